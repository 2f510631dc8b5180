"""User deletion, and the permissions and overwrite protection of output files."""

import shutil
from pathlib import Path

import duckdb
import pytest
from support import INPUTS

import cfduck
from cfduck import CfduckError, errors
from cfduck.recommender import user_deletion

USER_EMAIL = "zoe@example.org"


def test_forget_erases_user_from_all_tables_and_file_bytes(cli, write_file):
    log = (INPUTS / "events/orders.csv").read_text().replace(
        "ana", USER_EMAIL
    ) + f"o10,{USER_EMAIL},tea,many,2024-03-04\n"
    cli("load", write_file(log), "--skip-bad-rows")
    cli("sql", "--write", "create view mine as select count(*) as n from recommend('ben')")
    Path("cfduck.duckdb").chmod(0o600)
    assert USER_EMAIL.encode() in Path("cfduck.duckdb").read_bytes()
    out = " ".join(cli("forget", USER_EMAIL).out.split())
    assert "2 in ratings, 6 in events, 1 in rejected_rows" in out
    assert "until you run: cfduck build" in out
    assert sorted(path.name for path in Path().iterdir()) == ["cfduck.duckdb", "input.csv"]
    assert USER_EMAIL[:7].encode() not in Path("cfduck.duckdb").read_bytes()
    assert Path("cfduck.duckdb").stat().st_mode & 0o777 == 0o600
    assert cli("sql", "from mine", "--format", "csv").frame.n[0] > 0
    cli("sql", "--write", "insert into ratings from ratings", fails="uplicate key")
    cli("forget", USER_EMAIL, fails="Unknown user")


def test_forget_requires_exclusive_access_and_keeps_connection_usable(critics):
    with duckdb.connect("critics.duckdb"), pytest.raises(CfduckError, match="other connections"):
        critics.forget("Toby")
    assert critics.forget("Toby")["ratings"] == 3
    critics.rate("me", {"Just My Luck": 3})
    critics.close()
    with cfduck.connect("critics.duckdb") as db:
        assert db.info().ratings[0] == 29


def test_forget_matches_user_id_exactly(load_database, write_file):
    db = load_database(write_file("user,movie,rating\n1,2,3\n2,1,bad\n1,3,bad\n"), skip_bad_rows=True)
    db.sql("insert into ratings (user_id, movie_id) values ('1 ', '2')")
    assert db.forget("1 ") == {"ratings": 1, "events": 0, "rejected_rows": 0}
    assert db.forget("1") == {"ratings": 1, "events": 0, "rejected_rows": 1}


def test_output_file_permissions_are_preserved(cli, critics_file, write_file):
    write_file("", "top.csv").chmod(0o600)
    cli("recommend", "Toby", "--db", critics_file, "--output", "top.csv")
    assert (Path("top.csv").stat().st_mode & 0o777, len(Path("top.csv").read_text().splitlines())) == (
        0o600,
        4,
    )


@pytest.mark.parametrize(
    "query", ["from './in.csv'", "from '*.csv'", "from read_csv('i' || 'n.csv')", "from outside"]
)
def test_sql_output_cannot_overwrite_a_query_input(cli, critics_file, write_file, query):
    shutil.copy(critics_file, "cfduck.duckdb")
    write_file("a\n1\n", "in.csv")
    cli("sql", "--write", "create view outside as from 'in.csv'")
    cli("sql", f"{query} limit 5", "--output", "in.csv", fails="is an input")
    assert Path("in.csv").read_text() == "a\n1\n"
    cli("sql", "select 'in.csv' as name", "--output", "in.csv")


def test_loads_skip_forgotten_user_until_undo(cli):
    orders = INPUTS / "events/orders.csv"
    cli("load", orders)
    cli("forget", "ana")
    for mode in ("--append", "--replace"):
        assert "Left out 6 rows of forgotten users" in cli("load", orders, mode, "--no-build").out
        cli("recommend", "ana", fails="Unknown user")
    cli("rate", "ana", "--rate", "tea", fails="--undo")
    cli("load", orders, "--db", "next.duckdb", "--no-build")
    cli("publish", "next.duckdb")
    cli("recommend", "ana", fails="Unknown user")
    cli("forget", "ana", "--undo")
    assert "6 loaded" in cli("load", orders, "--append", "--no-build").out
    cli("forget", "ana", "--undo", fails="has not been forgotten")


def test_forget_removes_items_of_only_that_user_unless_in_catalog(load_database, write_file):
    log = write_file("customer,sku,item_name\nzoe,m1,Mug for Zoe\nzoe,tea,Tea\nzoe,jam,Jam\nben,tea,Tea\n")
    db = load_database(log, movies=write_file("sku,name\njam,Jam\n", "products.csv"), build=True)
    db.forget("zoe")
    assert db.database.execute("select movie_id, support from recommend('ben', method := 'learned')") == [
        ("jam", 0)
    ]


def test_forget_matches_rejected_rows_by_user_column_only(load_database, write_file):
    rows = "time,tea,3,2024-01-01\nben,tea,3,never\nann,time,3,2024-01-01\nann,time,bad,\n"
    assert (
        load_database(write_file(f"user,movie,rating,date\n{rows}"), skip_bad_rows=True).forget("time")[
            "rejected_rows"
        ]
        == 0
    )


@pytest.mark.parametrize("successful_copy_count", [0, 1])
def test_forget_on_full_disk_changes_nothing(critics, monkeypatch, successful_copy_count):
    calls, original_copy = iter(range(successful_copy_count)), user_deletion.open_copy

    def copy_until_disk_full(db, path):
        if next(calls, None) is None:
            raise CfduckError(errors.DISK_FULL)
        return original_copy(db, path)

    monkeypatch.setattr(user_deletion, "open_copy", copy_until_disk_full)
    with pytest.raises(CfduckError, match="disk is full"):
        critics.forget("Toby")
    assert critics.info().ratings[0] == 31
