"""Spark produces the same model and lists as a local fit, and preserves previous output on failure."""

import os
import shutil
import subprocess
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pytest
from support import generate_club_movies, generate_club_ratings, run_process

import cfduck
from cfduck import CfduckError
from cfduck.model import fit

pytest.importorskip("pyspark", reason='Spark needs: pip install ".[spark]"')
from cfduck.spark import driver, fit_and_list, session, task_functions

try:
    session.check_java()
except CfduckError as error:
    pytest.skip(str(error), allow_module_level=True)

pytestmark = [pytest.mark.xdist_group("spark"), pytest.mark.filterwarnings("ignore:PySpark does not yet")]
MODEL_COLUMNS = {
    "model_weights": "*",
    "model_residuals": "*",
    "model_movies": "*",
    "model": "* exclude (built_at, fingerprint)",
}


def make_dated_ratings():
    """Ratings that include a user with every movie, tied timestamps, and NULL ratings and timestamps."""
    rows = pd.concat(
        [
            generate_club_ratings(),
            generate_club_ratings(1, 1).assign(user_id="all"),
            generate_club_ratings(2, 30).assign(user_id="all"),
        ]
    )
    rows = rows.drop_duplicates(["user_id", "movie_id"], ignore_index=True)
    rows = rows.assign(
        rated_at=pd.to_datetime(rows.pop("timestamp") // 10**6 * 10**6, unit="s").astype("datetime64[us]")
    )
    return rows.assign(
        rating=rows.rating.mask(rows.index % 29 == 0), rated_at=rows.rated_at.mask(rows.index % 31 == 0)
    )


def make_event_log():
    """Repeated views and purchases, grouped in orders, including guest orders."""
    rng = np.random.default_rng(0)
    rows = (
        make_dated_ratings()
        .drop(columns="rating")
        .sample(2500, replace=True, random_state=0, ignore_index=True)
    )
    return rows.rename(columns={"rated_at": "happened_at"}).assign(
        order_id=rows.user_id + "-" + rng.integers(3, size=len(rows)).astype(str),
        user_id=rows.user_id.mask(rows.user_id.str.endswith("7")),
        kind=rng.choice(["view", "purchase", "sniff"], len(rows)),
        quantity=rng.integers(1, 4, len(rows)),
    )


@pytest.fixture(scope="module")
def spark():
    settings = {
        "spark.sql.session.timeZone": "Asia/Tokyo",
        # On data this small, the optimizing JIT compiler and the G1 collector double the JVM's CPU time.
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -Xms512m",
    }
    with session.open_session("local[2]", settings) as spark_session:
        yield spark_session


def to_spark_frame(spark, rows, name="rows.parquet"):
    rows.to_parquet(name)
    return spark.read.parquet(str(Path(name).absolute()))


def read_model(path):
    with duckdb.connect(str(path), read_only=True) as connection:
        return [
            connection.execute(f"select {columns} from cf_internal.{table} order by all").fetchall()
            for table, columns in MODEL_COLUMNS.items()
        ]


def read_lists(directory):
    return duckdb.execute(f"from '{directory}/*.parquet' order by user_id, rank").fetchall()


@pytest.fixture(autouse=True)
def blank_reference_file(blank_template):
    """The database that `fit_locally` loads into."""
    shutil.copy(blank_template, "reference.duckdb")


def fit_locally(rows, settings, weights=None, script=None, **options):
    """Return the reference model and lists, computed without Spark."""
    with cfduck.connect("reference.duckdb") as db:
        db.load(rows, movies=generate_club_movies(), build=False, weights=weights)
        for name, value in settings.items():
            db.database.change_setting(name, value)
        db.build()
        if script:
            db.sql(script)
        lists = [tuple(row.values()) for row in db.lazy.recommend_all(**options).records()]
    assert len(lists) > 300
    return read_model("reference.duckdb"), lists


@pytest.fixture(scope="module")
def spark_output_directory(spark, tmp_path_factory):
    """A directory with model.duckdb and lists, from dated ratings in three partitions."""
    directory = tmp_path_factory.mktemp("spark")
    ratings = to_spark_frame(spark, make_dated_ratings(), directory / "ratings.parquet")
    movies = to_spark_frame(spark, generate_club_movies(), directory / "movies.parquet")
    metrics = fit_and_list(
        spark,
        ratings,
        movies=movies,
        db=directory / "model.duckdb",
        output=directory / "lists",
        partitions=3,
        settings={"model_window": 6},
    )
    shuffling_stages = {stage.name for stage in metrics if stage.bytes_shuffled}
    assert shuffling_stages >= {stage.label for stage in (fit.PREFERENCES, fit.BIASES, *fit.WEIGHT_STAGES)}
    return directory


@pytest.fixture
def previous_output(spark_output_directory):
    """Copy the Spark output to the working directory, and return its model and lists."""
    shutil.copy(spark_output_directory / "model.duckdb", "model.duckdb")
    shutil.copytree(spark_output_directory / "lists", "lists")
    return read_model("model.duckdb"), read_lists("lists")


def test_dated_ratings_in_three_partitions_match_local_fit(previous_output):
    assert previous_output == fit_locally(make_dated_ratings(), {"model_window": 6})
    assert len(previous_output[0][0]) > 1000


def test_undated_ratings_in_two_partitions_replace_previous_output(spark, previous_output):
    """Movies, settings, rules and custom tables are preserved, and a forgotten user stays excluded."""
    rules = "insert into rules (action, movie_id, place) values ('ignore', 'm0', null), ('pin', 'm4', 2)"
    with cfduck.connect("model.duckdb") as db:
        db.sql(f"create table notes as select 42 as n; {rules}")
        db.forget("u5", may_be_unknown=True)
    rows, options = (
        make_dated_ratings().drop(columns="rated_at"),
        {"n": 5, "min_ratings": 25, "exclude_genre": "Horror"},
    )
    fit_and_list(
        spark,
        to_spark_frame(spark, rows),
        db="model.duckdb",
        output=Path("lists").absolute(),
        settings={"model_long_run": 12},
        **options,
    )
    assert (read_model("model.duckdb"), read_lists("lists")) == fit_locally(
        rows[rows.user_id != "u5"], {"model_window": 6, "model_long_run": 12}, script=rules, **options
    )
    with cfduck.connect("model.duckdb") as db:
        assert db.database.fetch_scalar("from notes") == 42
    assert not list(Path().glob(".cfduck-*"))


def test_event_log_in_four_partitions_matches_local_fit(spark, cli, monkeypatch):
    monkeypatch.setattr(type(spark), "stop", lambda self: None)
    expected = fit_locally(
        make_event_log(),
        {"model_min_ratings": 100, "model_use_order": 0},
        {"sniff": 2},
        include_seen=True,
        deny="Film 3",
    )
    Path("deny.txt").write_text("Film 3\n")
    make_event_log().to_parquet("log.parquet")
    generate_club_movies().to_csv("movies.csv", index=False)
    paths = [
        Path("log.parquet").absolute(),
        "--output",
        Path("lists").absolute(),
        "--db",
        "model.duckdb",
    ]
    options = [
        "--movies",
        "movies.csv",
        "--weights",
        "sniff=2",
        "--include-seen",
        "--set=model_min_ratings=100",
        "--set=model_use_order=0",
        "--deny-file",
        "deny.txt",
        "--partitions",
        4,
    ]
    assert "Pairing movies" in cli("spark", *paths, "--master", "local[2]", *options).out
    assert (read_model("model.duckdb"), read_lists("lists")) == expected
    assert "ndcg" in expected[0][3][0][-1]


def test_model_file_serves_queries_without_ratings(previous_output, cli):
    fit_locally(make_dated_ratings(), {"model_window": 6})
    queries = [
        "from recommend_for(map {'Film 1': 5, 'Film 4': 2}, min_ratings := 20)",
        "from recommend_for(['m2', 'm5'], diversity := 0.5)",
        "from recommend_for(['m2'], method := 'popular')",
        "from similar_movies('Film 3')",
        "from why_for(['m2', 'm5'], 'm8')",
    ]
    for shell in [None, *filter(None, os.environ.get("CFDUCK_SHELLS", "").split(":"))]:
        actual, expected = (
            subprocess.run(
                [shell, "-readonly", "-csv", path, "; ".join(queries)], capture_output=True, check=True
            ).stdout
            if shell
            else [cli("sql", query, "--db", path).out for query in queries]
            for path in ("model.duckdb", "reference.duckdb")
        )
        assert actual == expected
    assert "fitted on Spark" in cli("info", "--db", "model.duckdb").out


@pytest.mark.parametrize(
    "command",
    [
        "recommend u1",
        "recommend --all",
        "recommend --clicked m1 --method item",
        "basket m1",
        "audience m1",
        "evaluate",
    ],
)
def test_queries_that_need_ratings_fail_with_hint(previous_output, cli, command):
    cli(*command.split(), "--db", "model.duckdb", fails='in the directory that "cfduck spark" wrote')


def test_only_load_replace_drops_spark_model(previous_output, cli, write_file):
    cli("build", "--db", "model.duckdb", fails="run: cfduck spark")
    extra_ratings = write_file("user,movie,rating\nnew,m1,5\nnew,m4,4\n")
    cli("load", extra_ratings, "--db", "model.duckdb", fails="--append")
    cli("load", extra_ratings, "--db", "model.duckdb", "--append")
    assert read_model("model.duckdb") == previous_output[0]
    with cfduck.connect("model.duckdb") as db:
        pd.testing.assert_frame_equal(db.recommend("new"), db.recommend_for({"m1": 5, "m4": 4}))
        db.load(extra_ratings, replace=True)
        assert db.database.execute("select on_spark, ratings_at_build from model_status") == [(False, 2)]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            lambda rows: rows.rename(columns={"rated_at": "timestamp"}),
            "must be user_id, movie_id and any of rating, rated_at",
        ),
        (lambda rows: rows.astype({"rating": str}), "rating of the ratings has the type string"),
        (lambda rows: pd.concat([rows, rows[:1]]), '^User "u0" has movie "m0" in 2 rows'),
        (lambda rows: rows.assign(rating=np.inf), "has the rating inf"),
        (lambda rows: rows[:0], "no rows"),
    ],
)
def test_invalid_ratings_are_rejected(spark, previous_output, change, message):
    with pytest.raises(CfduckError, match=message):
        fit_and_list(
            spark,
            to_spark_frame(spark, change(make_dated_ratings())),
            db="model.duckdb",
            output=Path("lists").absolute(),
            partitions=1,
        )
    assert (read_model("model.duckdb"), read_lists("lists")) == previous_output


def test_failure_while_listing_preserves_previous_output(spark, previous_output, monkeypatch):
    def raise_error(options, task):
        raise ValueError("simulated disk failure")

    monkeypatch.setattr(driver, "fit_model", lambda *args: None)
    monkeypatch.setattr(task_functions, "compute_user_lists", raise_error)
    rows = make_dated_ratings().drop(columns=["rating", "rated_at"])
    with pytest.raises(CfduckError, match=r"^Spark failed: .*simulated disk failure$"):
        fit_and_list(
            spark,
            to_spark_frame(spark, rows),
            db="model.duckdb",
            output=Path("lists").absolute(),
            partitions=1,
        )
    assert (read_model("model.duckdb"), read_lists("lists")) == previous_output
    assert not list(Path().glob(".cfduck-*"))


def test_unrelated_files_are_not_overwritten(spark, previous_output, clubs_file):
    ratings = to_spark_frame(spark, make_dated_ratings())
    with pytest.raises(CfduckError, match="has ratings or tables of its own"):
        fit_and_list(spark, ratings, db=clubs_file, output=Path("new").absolute())
    Path("lists/mine.txt").touch()
    with pytest.raises(CfduckError, match="files that cfduck did not write"):
        fit_and_list(spark, ratings, db="model.duckdb", output=Path("lists").absolute())


def test_missing_java_reports_required_version():
    env = os.environ | {"PATH": "", "JAVA_HOME": ""}
    process = run_process("spark", "x.parquet", "--master", "local", "-o", "lists", env=env)
    assert (process.returncode, process.stderr.count("\n")) == (1, 1)
    assert "requires Java 17" in process.stderr
