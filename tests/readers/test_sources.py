"""The same rows load identically from every source type."""

import shutil
from pathlib import Path

import duckdb
import pandas as pd
import polars
import pyarrow
import pytest
from support import INPUTS, fetch_ratings, generate_club_movies, generate_club_ratings

from cfduck import CfduckError

CLEAN = pd.read_csv(INPUTS / "same-clean.csv")
EXPECTED = set(CLEAN.itertuples(index=False, name=None))


@pytest.mark.parametrize(
    "convert",
    [
        duckdb.from_df,
        pyarrow.Table.from_pandas,
        polars.from_pandas,
        lambda frame: polars.from_pandas(frame).lazy(),
    ],
)
def test_in_memory_sources(load_database, convert):
    assert fetch_ratings(load_database(convert(CLEAN))) == EXPECTED


@pytest.mark.parametrize(
    "source", [["days/a.csv", "days/b.csv", "days/a.csv"], "days/*.csv", "days", "parts", "parts/*/*.parquet"]
)
def test_several_files(load_database, write_file, source):
    write_file(CLEAN[:5].to_csv(index=False), "days/a.csv")
    write_file(CLEAN[5:].to_csv(index=False), "days/b.csv")
    duckdb.from_df(CLEAN).write_parquet("parts", partition_by=["user"])
    write_file("", "parts/_SUCCESS")
    db = load_database(source)
    assert (fetch_ratings(db), db.summary.rows) == (EXPECTED, 11)


def test_files_share_date_order_and_bad_rows_report_their_file(load_database, write_file):
    first = write_file("user,movie,rating,date\na,x,4,01/02/2024\n", "a.csv")
    second = write_file("date;user;movie;rating\n13/02/2024;b;x;3\n\n13/02/2024;b;y;good\n", "b.csv")
    with pytest.raises(CfduckError, match=r"b.csv, line 4: the rating"):
        load_database([first, second])
    db = load_database([first, second], skip_bad_rows=True)
    assert db.database.execute("select month(min(rated_at)) from ratings") == [(2,)]
    assert db.database.execute("select file, line from rejected_rows") == [("b.csv", 4)]


def test_tables_and_queries_from_same_and_external_database(cli):
    with duckdb.connect("warehouse.duckdb") as warehouse:
        warehouse.execute(
            "create schema sales; create table sales.lines as from CLEAN; create table events as from CLEAN"
        )
        warehouse.execute("create table products as select 'Salt, Again' as sku, 'Acme' as brand")
    before = Path("warehouse.duckdb").read_bytes()
    source_options = ["--from", "warehouse.duckdb", "--no-build"]
    assert (
        "11 loaded"
        in cli("load", "--table", "sales.lines", "--movies-table", "products", *source_options).out
    )
    assert (
        "3 loaded"
        in cli("load", "--query", "from events where user = 'Ana';", "--replace", *source_options).out
    )
    cli("load", "--query", "delete from events", "--append", *source_options, fails="single SELECT")
    cli("load", "--table", "missing", "--append", *source_options, fails="missing does not exist")
    assert Path("warehouse.duckdb").read_bytes() == before
    assert "11 loaded" in cli("load", "--table", "events", "--db", "warehouse.duckdb", "--no-build").out


def test_movies_can_be_loaded_before_ratings(cli, write_file):
    cli("load", "--movies", write_file(generate_club_movies().to_csv(index=False), "movies.csv"))
    cli("load", write_file("user,movie_id,rating\na,m1,4\nb,m2,5\n"))
    assert "Film 2" in cli("recommend", "a").out


@pytest.mark.parametrize(
    ("ratings", "options", "expected_message"),
    [
        (generate_club_ratings(seed=1).assign(user_id=lambda rows: rows.user_id + "x"), [], "Dropped the 62"),
        (
            generate_club_ratings(seed=1).assign(user_id=lambda rows: rows.user_id + "x"),
            ["--keep-movies"],
            "Kept the 62",
        ),
        (generate_club_ratings()[::2], [], "Kept the 62"),
    ],
)
def test_replace_retains_movies_only_on_overlap_or_keep_movies(
    cli, clubs_file, write_file, ratings, options, expected_message
):
    shutil.copy(clubs_file, "cfduck.duckdb")
    assert (
        expected_message
        in cli("load", write_file(ratings.to_csv(index=False)), "--replace", "--no-build", *options).out
    )
    assert ("Film 1" in cli("search", "film 1").out) == expected_message.startswith("Kept")
