"""A file written by an earlier release opens with no data loss. formats/README.md says how each was made."""

import json
import lzma
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import duckdb
import numpy as np
import pytest
from pytest import approx
from serving import Server, make_purchase
from support import fetch_ratings, generate_club_ratings

import cfduck
from cfduck import CfduckError
from cfduck.storage import install

FORMATS = Path(__file__).parent / "formats"
FORMAT_1_LISTS = json.loads((FORMATS / "1.json").read_text())

KILL_DURING_UPGRADE_SCRIPT = """
import os, sys
from cfduck import connect
from cfduck.storage import install
upgrade = install.upgrade
def upgrade_then_kill(db):
    upgrade(db)
    if sys.argv[1] == "before":
        os.kill(os.getpid(), 9)
install.upgrade = upgrade_then_kill
connect().sql("insert into notes values (43)")
os.kill(os.getpid(), 9)
"""


@pytest.fixture(autouse=True)
def released_defaults(monkeypatch):
    """Earlier releases counted a rating however far it was below its user's mean."""
    code = install.read_stored_code().replace("('neutral_margin', '0.2'", "('neutral_margin', '1'")
    monkeypatch.setattr(install, "read_stored_code", lambda: code)


@pytest.fixture
def format_1_bytes():
    """Extract a format 1 file to cfduck.duckdb, and return its bytes."""
    content = lzma.decompress((FORMATS / "1.duckdb.xz").read_bytes())
    Path("cfduck.duckdb").write_bytes(content)
    return content


def read_format_version():
    with duckdb.connect("cfduck.duckdb", read_only=True) as connection:
        return connection.execute("from cf_internal.format").fetchall()[0][0]


def assert_data_intact(db, methods=("auto",)):
    for method in methods:
        rows = db.recommend("u1", method=method)[["movie_id", "score", "predicted_rating"]].to_numpy()
        assert [list(row) for row in rows] == [
            [movie, approx(score, abs=1e-6), approx(rating, nan_ok=True)]
            for movie, score, rating in FORMAT_1_LISTS[method]
        ]
    assert fetch_ratings(db) == set(generate_club_ratings().iloc[:, :3].itertuples(index=False, name=None))
    assert list(db.sql("from picks").movie_id) == [row[0] for row in FORMAT_1_LISTS["auto"][:3]]
    assert db.database.execute("select twice(min(n)), min(what) from notes, events") == [(84, "mine")]
    status = db.info().iloc[0]
    assert (status.movies, status.ratings_changed, status.settings_changed) == (
        62,
        False,
        True,
    )  # Some defaults are new.


@pytest.mark.parametrize("read_only", [True, False])
def test_reading_returns_the_released_lists_and_does_not_modify_the_file(format_1_bytes, read_only):
    with cfduck.connect(read_only=read_only) as db:
        assert_data_intact(db, FORMAT_1_LISTS if read_only else ["auto"])
        assert len(db.basket("m1")) == 4
        assert len(db.sql("pivot ratings on rating using count(*) group by movie_id")) == 60
    assert Path("cfduck.duckdb").read_bytes() == format_1_bytes


def test_a_reader_cannot_write_to_the_overlay(format_1_bytes, cli):
    cli("sql", "explain analyze update settings set value = 1 where name = 'n'", fails="Add --write")
    cli("sql", "begin; delete from notes; commit", fails="Add --write")
    with cfduck.connect(read_only=True) as db, pytest.raises(CfduckError, match="read-only"):
        db.sql("create table lost (n integer)")
    assert "learned" in cli("evaluate", "--method", "auto").out
    assert Path("cfduck.duckdb").read_bytes() == format_1_bytes


def test_the_first_write_upgrades(format_1_bytes):
    with cfduck.connect() as db:
        db.sql("insert into notes values (43)")
        assert_data_intact(db, FORMAT_1_LISTS)
        settings = dict(db.database.execute("select name, value from settings"))
        assert [settings[name] for name in ("n", "user_neighbors", "model_short_run")] == ["4", "30", "7"]
        assert (settings["model_ridge"], settings["recency"]) == ("60", None)
    assert read_format_version() == install.FORMAT_VERSION
    with cfduck.connect() as db:
        db.load(Path(__file__).parent / "inputs/events/orders.csv", append=True)
        assert db.database.execute("select (from events), (select count(*) from cf_events)") == [("mine", 14)]
        assert db.recommend("ana", method="again").movie_id[0] == "tea"
        db.forget("ana")
        assert db.database.execute("select (from events), (select count(*) from cf_events)") == [("mine", 8)]


@pytest.mark.parametrize(("when", "expected"), [("before", 1), ("after", install.FORMAT_VERSION)])
def test_a_kill_before_or_after_the_commit_leaves_a_working_file(format_1_bytes, when, expected):
    assert (
        subprocess.run([sys.executable, "-c", KILL_DURING_UPGRADE_SCRIPT, when]).returncode == -signal.SIGKILL
    )
    assert read_format_version() == expected
    with cfduck.connect(read_only=True) as db:
        assert_data_intact(db)


def test_code_with_another_digest_is_reinstalled(clubs):
    expected = clubs.recommend("u1").to_json()
    clubs.sql(
        "update cf_internal.code set digest = 'other'; create macro cf_internal.leftover() as 1; "
        "create or replace macro recommend(who) as table select 1; "
        "create or replace macro cf_internal.auto_method() as 'user'"
    )
    clubs.close()
    with cfduck.connect("clubs.duckdb") as db:
        assert db.recommend("u1").to_json() == expected
        db.sql("create table mine (n integer)")
        assert db.recommend("u1").to_json() == expected
        assert db.sql(
            "from duckdb_functions() where function_name = 'leftover' and database_name = 'clubs'"
        ).empty


@pytest.mark.parametrize(("number", "events"), [(2, 14), (3, 24)])
def test_a_later_format_gives_its_lists_before_and_after_its_upgrade(number, events):
    extract_format(number)
    with cfduck.connect() as db:
        for change in ("from notes", "insert into notes values (43)"):
            db.sql(change)
            for user, expected in json.loads((FORMATS / f"{number}.json").read_text()).items():
                rows = db.recommend(user, include_seen=user == "ana")
                assert list(rows.movie_id) == [movie for movie, *_ in expected]
                assert rows[["score", "predicted_rating"]].to_numpy() == approx(
                    np.array([numbers for _, *numbers in expected]), rel=1e-4
                )
            counts = "select (select count(*) from events), (select count(*) from movie_attributes)"
            assert db.database.execute(counts) == [(events, 62)]
    assert read_format_version() == install.FORMAT_VERSION


def test_a_format_1_model_still_reports_changed_ratings(format_1_bytes):
    with duckdb.connect("cfduck.duckdb") as connection:
        connection.execute("update ratings set rating = 6 - rating where user_id = 'u1'")
    with cfduck.connect(read_only=True) as db:
        assert db.database.fetch_scalar("select ratings_changed from model_status") is True


def test_a_format_4_popularity_power_gives_the_released_lists():
    extract_format(4)
    with duckdb.connect("cfduck.duckdb") as connection:
        connection.execute(
            "update cf_internal.model set fitted = "
            "map_concat(fitted, map {'popularity_power': -0.4, 'typical_raters': 12}::map(varchar, double))"
        )
    with cfduck.connect() as db:
        for statement in ("from notes", "insert into notes values (43)"):
            db.sql(statement)
            for user, expected in json.loads((FORMATS / "4-popularity.json").read_text()).items():
                rows = db.recommend(user, n=6)[["movie_id", "score"]].to_numpy().tolist()
                assert rows == [[movie_id, approx(score, abs=1e-6)] for movie_id, score in expected]
    assert read_format_version() == install.FORMAT_VERSION


@pytest.mark.parametrize("is_upgraded", [False, True])
def test_a_format_5_file_and_inbox_lose_no_data(is_upgraded):
    for name, archive in (("cfduck.duckdb", "5.duckdb.xz"), ("cfduck.duckdb.inbox", "5.inbox.xz")):
        Path(name).write_bytes(lzma.decompress((FORMATS / archive).read_bytes()))
    if is_upgraded:
        with cfduck.changing() as db:
            db.sql("insert into notes values (43)")
    assert read_format_version() == (install.FORMAT_VERSION if is_upgraded else 5)
    with Server() as server:
        for expected in json.loads((FORMATS / "5.json").read_text()):
            response = server.get("/recommend", **expected["request"])
            assert response["variant"] == expected["variant"]
            assert [(item["movie_id"], item["score"]) for item in response["items"]] == [
                (movie_id, approx(score)) for movie_id, score in expected["items"]
            ]
        assert server.post("/events", [make_purchase("c119", "p1")])["new"] == 0
    with cfduck.connect(read_only=True) as db:
        assert db.database.execute("select min(n), max(action) from notes, rules") == [(42, "hide")]
        user_data = db.about("returning")
        events = user_data["events"] + [entry for entry in user_data["inbox"] if entry["entry"] == "event"]
        assert {(event["movie_id"], event["kind"]) for event in events} == {("p3", "view")}


# The old name, the new name and columns, the format that added the table, and a row to insert before the upgrade.
RENAMED_TABLES = [
    ("origin", "source_stamps", "stamp", 2, "(7)"),
    ("elsewhere", "spark_rating_stats", "ratings, rated, rating_sum, low, high, latest", 3, "(9, 8, 20, 1, 5, null)"),
    ("logged", "stored_event_sums", "user_id, movie_id, lines, event_weight, is_bought", 4, "('u', 'm', 2, 0.5, true)"),
    ("as_loaded", "load_checksum", "checksum", 4, "('abc')"),
    ("tuned", "tuned_settings", "name, value, previous_value, data_cutoff", 4, "('n', '5', '10', '2024-01-02')"),
    ("dealt_as", "assignment_visitors", "user_id, visitor", 5, "('u', 'visitor:v')"),
]  # fmt: skip
RENAMED_COLUMNS = [
    ("model_movies", "heat", "recent_popularity", 2),
    ("model_movies", "rise", "trend_ratio", 2),
    ("model_movies", "liveness", "recent_activity", 4),
    ("model_weights", "is_lent", "is_content_based", 2),
]


def extract_format(number):
    Path("cfduck.duckdb").write_bytes(lzma.decompress((FORMATS / f"{number}.duckdb.xz").read_bytes()))


@pytest.mark.parametrize("number", [1, 2, 3, 4, 5])
def test_renamed_tables_and_columns_have_the_same_rows_in_an_overlay_and_after_an_upgrade(number):
    extract_format(number)
    expected = {}
    with duckdb.connect("cfduck.duckdb") as connection:
        connection.execute("create view my_view as select count(*) from ratings, summary")
        expected["from my_view"] = connection.execute("from my_view").fetchall()
        for old_name, new_name, columns, first_format, row in RENAMED_TABLES:
            query = f"select {columns} from cf_internal.{new_name} order by all"
            if number >= first_format:
                connection.execute(f"insert into cf_internal.{old_name} values {row}")
                expected[query] = connection.execute(f"from cf_internal.{old_name} order by all").fetchall()
            elif old_name != "logged":  # The upgrade computes its rows from the events.
                expected[query] = []
        for table, old_name, new_name, first_format in RENAMED_COLUMNS:
            query = f"select movie_id, {{}} from cf_internal.{table} order by all"
            old_query = query.format(old_name if number >= first_format else "null")
            expected[query.format(new_name)] = connection.execute(old_query).fetchall()
    with cfduck.connect() as db:
        assert {query: db.database.execute(query) for query in expected} == expected
        assert db.database.has_overlay
        db.sql("insert into notes values (43)")
    with duckdb.connect("cfduck.duckdb") as connection:
        assert {query: connection.execute(query).fetchall() for query in expected} == expected
        tables = {name for (name,) in connection.execute("select table_name from duckdb_tables()").fetchall()}
        assert not tables & {old_name for old_name, *_ in RENAMED_TABLES}


def test_publish_and_restore_read_a_format_5_live_file():
    extract_format(5)
    with duckdb.connect("cfduck.duckdb") as connection:
        connection.execute("insert into cf_internal.dealt_as values ('u', 'visitor:v')")
    Path("backup").mkdir()
    shutil.copy("cfduck.duckdb", "backup/backup.duckdb")
    shutil.copy("cfduck.duckdb", "restored.duckdb")
    with cfduck.connect("new.duckdb") as db:
        db.load(generate_club_ratings(), build=False)
    cfduck.publish("new.duckdb", force=True)
    cfduck.restore("backup", "restored.duckdb")
    for path in ("cfduck.duckdb", "restored.duckdb"):
        with duckdb.connect(path) as connection:
            assert ("u", "visitor:v") in connection.execute("from cf_internal.assignment_visitors").fetchall()
