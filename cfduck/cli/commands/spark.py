"""The command that fits and lists on Spark."""

from pathlib import Path
from typing import Annotated

from cfduck.cli.groups import DEFAULT_DATABASE, ListFiles
from cfduck.cli.input_files import add_list_files
from cfduck.cli.parsing import Settings, SparkProperties
from cfduck.cli.signature import Argument, Flag
from cfduck.cli.terminal import escape_control_characters, show_progress_bar
from cfduck.options import SparkOptions
lazy from cfduck.spark import fit_and_list, inputs, session


def run_spark(
    *,
    ratings: Annotated[
        str, Argument("A Parquet file or directory with the columns of ratings, or of events.")
    ],
    master: Annotated[str, Flag("Spark's master, such as yarn, spark://HOST:7077 or 'local[4]'.")],
    output: Annotated[str, Flag("The directory for everyone's lists, as Parquet.", flags=("--output", "-o"))],
    events: Annotated[
        str | None, Flag("A Parquet file or directory of the events behind the ratings.")
    ] = None,
    movies: Annotated[Path | None, Flag("A file on this machine of ids, titles and attributes.")] = None,
    settings: Annotated[
        Settings | None, Flag("Change a setting, as recency=0.35. May be repeated.", flags=("--set",))
    ] = None,
    conf: Annotated[
        SparkProperties | None, Flag("One of Spark's properties, as NAME=VALUE. May be repeated.")
    ] = None,
    partitions: Annotated[
        int | None, Flag("The number of user partitions.  [default: one for 2 million rows]", minimum=1)
    ] = None,
    db: Annotated[Path, Flag("The file for the model.", envvar="CFDUCK_DB")] = DEFAULT_DATABASE,
    memory: Annotated[str | None, Flag("Memory for each task's DuckDB.  [default: 2GB]")] = None,
    options: SparkOptions,
    files: ListFiles,
) -> None:
    """Fit the model and compute every user's list on Spark.

    \b
    Example:
      cfduck spark ratings.parquet --master yarn --db model.duckdb -o lists
    """
    with session.open_session(master, conf or {}) as spark_session:
        ratings_frame = spark_session.read.parquet(ratings)
        events_frame = spark_session.read.parquet(events) if events else None
        is_log = events_frame is None and inputs.is_event_log(ratings_frame)
        with show_progress_bar() as progress:
            stages = fit_and_list(
                spark_session,
                None if is_log else ratings_frame,
                events=ratings_frame if is_log else events_frame,
                movies=movies,
                db=db,
                output=output,
                partitions=partitions,
                memory=memory,
                settings=settings or {},
                progress=progress,
                more_options=lambda model: add_list_files(model, options, files),
                **options,
            )
    print(f"{'Stage':20} {'Seconds':>8} {'MB shuffled':>12}")
    for stage in stages:
        print(f"{stage.name:20} {stage.seconds:8,.1f} {stage.bytes_shuffled / 1e6:12,.1f}")
    print(escape_control_characters(f"\nWrote the model to {db}, and the lists to {output}."))
