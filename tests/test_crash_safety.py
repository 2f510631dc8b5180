"""Stored data is unchanged by a command that fails or is killed."""

import resource
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import duckdb
import pytest
from support import INPUTS, fetch_ratings, generate_club_ratings, run_process

import cfduck
from cfduck import CfduckError
from cfduck.load import replacement

# Runs the CLI, and sends itself a signal just after a given script, in mid-transaction.
SIGNAL_AFTER_SCRIPT = """
import os, sys, time
from cfduck.cli.app import main
from cfduck.storage.database import Database
script, number, run = sys.argv.pop(1), int(sys.argv.pop(1)), Database.run_script
def run_script_then_signal(self, name, **variables):
    rows = run(self, name, **variables)
    if name == script:
        os.kill(os.getpid(), number)
        time.sleep(30)
    return rows
Database.run_script = run_script_then_signal
main()
"""


def read_state(path="cfduck.duckdb"):
    with cfduck.connect(path, read_only=True) as db:
        return (
            fetch_ratings(db),
            db.sql("from movies").to_json(),
            db.recommend("u1").to_json(),
            db.info().to_csv(),
        )


@pytest.fixture(scope="module")
def clubs_state(clubs_file):
    return read_state(clubs_file)


@pytest.fixture
def initial_state(clubs_file, clubs_state):
    shutil.copy(clubs_file, "cfduck.duckdb")
    generate_club_ratings(seed=1).to_csv("new.csv", index=False)
    return clubs_state


@pytest.mark.parametrize("signal_number", [signal.SIGKILL, signal.SIGINT])
@pytest.mark.parametrize(
    ("script", "command"),
    [
        ("load/store/insert_block", ["load", "new.csv", "--replace"]),
        ("load/store/add_missing_movies", ["load", "new.csv", "--replace"]),
        ("load/store/merge_ratings", ["load", "new.csv", "--append"]),
        ("model/fit/drop_model", ["build"]),
    ],
)
def test_signal_in_transaction_preserves_committed_state(initial_state, signal_number, script, command):
    process = subprocess.run(
        [sys.executable, "-c", SIGNAL_AFTER_SCRIPT, script, str(signal_number.value), *command],
        capture_output=True,
        text=True,
    )
    assert process.returncode == (-9 if signal_number == signal.SIGKILL else 130)
    assert "Traceback" not in process.stderr
    assert read_state() == initial_state


@pytest.mark.parametrize("target", ["cfduck.duckdb", "first.duckdb"])
def test_load_killed_before_build_is_recovered_from_wal(initial_state, connect, target):
    command = ["load", "new.csv", "--replace", "--db", target]
    subprocess.run(
        [sys.executable, "-c", SIGNAL_AFTER_SCRIPT, "model/fit/source", "9", *command], capture_output=True
    )
    assert Path(f"{target}.wal").exists()
    db = connect(target)
    assert fetch_ratings(db) == set(
        generate_club_ratings(seed=1).iloc[:, :3].itertuples(index=False, name=None)
    )
    assert db.recommend("u1").method[0] == "user"
    with pytest.raises(CfduckError, match="uplicate key"):
        db.sql("insert into ratings from ratings limit 1")


def test_full_disk_preserves_committed_state(initial_state):
    generate_club_ratings(users=3000).to_csv("new.csv", index=False)

    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000))

    process = run_process("load", "new.csv", "--replace", preexec_fn=limit_file_size)
    assert (process.returncode, process.stderr.startswith("Error: The disk is full")) == (1, True)
    assert read_state() == initial_state


def test_out_of_memory_error_names_memory_flag(initial_state, cli):
    cli("load", "new.csv", "--replace", "--memory", "2MB", fails="Raise --memory")
    assert read_state() == initial_state


def test_loading_over_ratings_requires_append_or_replace(initial_state, cli):
    cli("load", "new.csv", fails="--append")
    cli("load", "new.csv", "--append", "--replace", fails="Choose one")
    assert read_state() == initial_state


def test_multi_block_load_stores_all_rows_with_primary_key(load_database, monkeypatch):
    monkeypatch.setattr(replacement, "BLOCK_ROWS", 500)
    db = load_database(generate_club_ratings())
    assert fetch_ratings(db) == set(generate_club_ratings().iloc[:, :3].itertuples(index=False, name=None))
    with pytest.raises(CfduckError, match="uplicate key"):
        db.sql("insert into ratings from ratings where user_id = 'u9'")


def test_append_keeps_latest_rating(load_database, write_file):
    db = load_database(
        write_file("user,movie,rating,date\na,x,1,2020-01-01\na,y,1,2020-01-01\na,z,1,2020-01-01\n")
    )
    summary = db.load(
        write_file("user,movie,rating,date\na,x,2,2019-01-01\na,y,2,2021-01-01\na,z,,2021-01-01\nb,x,2,\n"),
        append=True,
    )
    assert fetch_ratings(db) == {("a", "x", 1), ("a", "y", 2), ("a", "z", 1), ("b", "x", 2)}
    assert (summary.loaded, summary.replaced) == (1, 3)


def test_replace_preserves_user_tables_settings_and_movies(clubs):
    clubs.sql("create table notes as select 1 as n; create view mine as select count(*) from ratings")
    clubs.sql("update settings set value = 3 where name = 'n'")
    clubs.load(generate_club_ratings()[:100], replace=True)
    assert clubs.database.execute("from notes, mine, (select count(*) from movies)") == [(1, 100, 62)]
    assert len(clubs.recommend("u0")) == 3
    with pytest.raises(CfduckError, match="uplicate key"):
        clubs.sql("insert into ratings from ratings limit 1")
    clubs.load(INPUTS / "same-clean.csv", replace=True, build=False)
    assert len(clubs.sql("from movies")) == 4
    assert clubs.info().built_at.isna().all()


def test_non_database_file_is_not_modified(cli, write_file):
    file = write_file("user,movie,rating\na,x,1\n")
    cli("load", file, "--db", file, "--replace", fails="not a DuckDB database")
    assert file.read_text() == "user,movie,rating\na,x,1\n"


def test_existing_user_tables_are_not_modified(cli):
    for name in ("Movies", "orders"):
        with duckdb.connect(f"{name}.db") as connection:
            connection.execute(f"create table {name} as select 42")
    cli("load", INPUTS / "same-clean.csv", "--db", "Movies.db", "--replace", fails="has its own movies")
    cli("recommend", "Ana", "--db", "Movies.db", fails="no cfduck ratings")
    cli("load", INPUTS / "same-clean.csv", "--db", "orders.db")
    for name in ("Movies", "orders"):
        with duckdb.connect(f"{name}.db") as connection:
            assert connection.execute(f"from main.{name}").fetchall() == [(42,)]


def test_newer_format_is_rejected(initial_state, cli):
    cli("sql", "--write", "update cf_internal.format set version = 99")
    cli("info", fails="format version 99")
    cli("load", "new.csv", "--replace", fails="Upgrade cfduck")


def test_failed_first_load_leaves_no_file(cli):
    cli("load", INPUTS / "bad-values.csv", fails="4 bad rows")
    assert list(Path().iterdir()) == []


def test_output_cannot_overwrite_database_or_input(initial_state, cli):
    Path("link.csv").symlink_to("cfduck.duckdb")
    text = Path("new.csv").read_text()
    for target in ("cfduck.duckdb", "link.csv", "cfduck.duckdb.wal"):
        cli("recommend", "u1", "--output", target, fails="is a database")
    cli("report", "--output", "cfduck.duckdb", fails="is a database")
    cli("predict", "--pairs", "new.csv", "--output", "./new.csv", fails="is an input")
    cli("sql", "from 'new.csv'", "--output", "new.csv", fails="is an input")
    cli("recommend", "nobody", "--output", "new.csv", fails="Unknown user")
    assert (read_state(), Path("new.csv").read_text()) == (initial_state, text)


def test_locked_database_error_mentions_other_program(initial_state):
    with duckdb.connect("cfduck.duckdb"):
        assert "is open in another program" in run_process("recommend", "u1").stderr
    with duckdb.connect("cfduck.duckdb", read_only=True):
        assert run_process("recommend", "u1").returncode == 0
        assert "is open in another program" in run_process("build").stderr
