"""The Spark job: from input DataFrames to a model file and a directory of lists."""

from collections.abc import Callable, Mapping
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Unpack

from pyspark.sql import DataFrame, SparkSession

from cfduck.errors import CfduckError, Parameter
from cfduck.load.readers.sources import Source
from cfduck.load.strategy import has_ratings
from cfduck.model import fit
from cfduck.options import SparkOptions, Weights, validate_options
from cfduck.recommender.api import Recommender, connect
from cfduck.recommender.publish import publish
from cfduck.spark import driver, inputs, task_functions
from cfduck.spark.exchange import Exchange, StageMetrics
from cfduck.spark.output import OutputDirectory
from cfduck.spark.session import translate_spark_errors
from cfduck.spark.task import Task, TaskConfig
from cfduck.storage import install, swap
from cfduck.storage.database import Database
from cfduck.storage.reader import Reader
from cfduck.storage.session import Progress
from cfduck.storage.sql_text import render_call

ROWS_PER_PARTITION = 2_000_000
DEFAULT_TASK_MEMORY = "2GB"


def fit_and_list(
    spark: SparkSession,
    ratings: DataFrame | None = None,
    *,
    events: DataFrame | None = None,
    movies: DataFrame | Source | None = None,
    db: str | Path,
    output: str | Path,
    partitions: int | None = None,
    memory: str | None = None,
    settings: Mapping[str, object] | None = None,
    progress: Progress | None = None,
    more_options: Callable[[Recommender], SparkOptions] | None = None,
    **options: Unpack[SparkOptions],
) -> list[StageMetrics]:
    """Fit the learned model into the file `db`, and write all users' lists to the directory `output`.

    With only `events`, their user-movie pairs are the ratings. `memory` is the limit per task. `more_options`
    is called after the movies are loaded, for options that need them, such as the result of `read_list`.
    Returns each stage's duration and shuffled bytes.
    """
    query_options, path = validate_options(options, SparkOptions), Path(db)
    if partitions is not None and partitions < 1:
        raise CfduckError(
            t"{Parameter('partitions')} must be at least 1; got {partitions}.",
            code="out_of_range",
            parameter="partitions",
            value=partitions,
        )
    _validate_paths(path, Path(output))
    with translate_spark_errors(), ExitStack() as stack:
        frames, output_directory = (
            inputs.normalize_tables(ratings, events),
            OutputDirectory(spark, str(output)),
        )
        output_directory.validate_contents()
        directory = Path(
            stack.enter_context(TemporaryDirectory(prefix=".cfduck-", dir=path.resolve().parent))
        )
        model = stack.enter_context(_open_working_copy(path, directory / "model.duckdb", progress))
        _store_metadata(model, movies, settings or {}, frames.get("events"), query_options.get("weights", {}))
        partition_count = partitions or _choose_partition_count(spark, frames)
        variables = {
            "duckdb": model.database.fetch_scalar("select version()"),
            "has_ratings": ratings is not None,
            "has_returned": events is not None and inputs.has_column(events, "returned"),
        }
        config = TaskConfig(
            _serialize_database(model.database),
            partition_count,
            memory or DEFAULT_TASK_MEMORY,
            variables=variables,
        )
        driver_task = Task(model.database, directory, partition_count, partition_count)
        exchange = stack.enter_context(closing(Exchange(spark.sparkContext, driver_task, config)))

        users, time_ranks = driver.partition_and_count(exchange, frames)
        query_options |= more_options(model) if more_options else {}
        query_options.pop("weights", None)
        model.lazy.recommend_for(
            [], method="popular", **query_options
        ).records()  # Validate the options before fitting.
        driver.fit_model(exchange, users, time_ranks)

        exchange.reset_database(_serialize_database(model.database))
        schema = model.database.connection.sql(render_call("recommend_all")).limit(0).to_arrow_table().schema
        model.close()
        with (
            exchange.measure_stage("Listing"),
            output_directory.replace_contents(
                exchange.map_partitions(partial(task_functions.compute_user_lists, query_options), users),
                schema,
            ),
        ):
            _validate_paths(path, Path(output))
            publish(model.database.path, path, force=False)
        return exchange.metrics


def _choose_partition_count(spark: SparkSession, frames: Mapping[str, DataFrame]) -> int:
    row_count = sum(frame.count() for frame in frames.values())
    return max(spark.sparkContext.defaultParallelism, -(-row_count // ROWS_PER_PARTITION))


def _validate_paths(path: Path, output: Path) -> None:
    """Raise if `path` cannot be written, or if replacing it would lose data."""
    if not path.resolve().parent.is_dir():
        raise CfduckError(
            f"There is no directory {path.parent}.", code="not_found", parameter="db", value=str(path)
        )
    if output.resolve() in (path.resolve(), *path.resolve().parents):
        raise CfduckError(
            t"{path} is inside {Parameter('output')}, which each run replaces. Choose another path for "
            t"{Parameter('db')}.",
            code="data_loss",
            parameter="db",
            value=str(path),
        )
    if path.exists():
        with closing(Reader(path)) as existing:
            if not (
                existing.is_installed and (fit.is_fitted_on_spark(existing) or not has_ratings(existing))
            ):
                raise CfduckError(
                    t"{path} has ratings or tables of its own. Choose another file for {Parameter('db')}.",
                    code="data_loss",
                    parameter="db",
                    value=str(path),
                )


def _open_working_copy(path: Path, working_path: Path, progress: Progress | None) -> Recommender:
    """Open a database with no model, with the settings, movies and custom tables of `path` if that exists."""
    if path.exists():
        with connect(path, read_only=True) as existing:
            existing.copy(working_path)
    model = connect(working_path, progress=progress)
    db = model.database
    is_new = not db.is_installed
    with db.acquire_write_lock(), db.transaction():
        if is_new:
            install.install(db)
        db.execute("delete from cf_internal.spark_rating_stats")
        install.drop_model(db)
        db.run_script("load/store/drop_unrated_movies")
    return model


def _store_metadata(
    model: Recommender,
    movies: Any,
    settings: Mapping[str, object],
    events: DataFrame | None,
    weights: Weights,
) -> None:
    db = model.database
    if movies is not None:
        model.load(
            movies=movies.toArrow() if isinstance(movies, DataFrame) else movies, replace=True, build=False
        )
    known_names = [name for (name,) in db.execute("select name from cf_internal.defaults")]
    for name, value in validate_options(settings, known_names, kind="setting").items():
        db.change_setting(name, value)
    db.execute("select max(value) from cf_internal.validated_settings")
    with db.scope_temporary_tables():
        inputs.store_kinds(db, events, weights)


def _serialize_database(db: Database) -> bytes:
    """Return the bytes of a compacted copy of `db`."""
    copy = db.location.with_name("copy.duckdb")
    with swap.open_copy(db, copy):
        pass
    content = copy.read_bytes()
    copy.unlink()
    return content
