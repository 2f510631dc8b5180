"""Rules, placements and variants of a served file are entries of its inbox."""

import lzma
import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path

import duckdb
import pytest
from fastapi.testclient import TestClient
from serving import make_purchase, query_file

import cfduck
from cfduck.errors import ReadOnlyError
from cfduck.serve import create_app
from cfduck.storage.inbox_location import open_inbox

DATABASE = Path("cfduck.duckdb")
FORMATS = Path(__file__).parents[1] / "formats"
USERS = [f"c{number}" for number in range(40)]
CONFIG_QUERIES = [
    "from rules order by rule_id",
    "from placements order by name",
    "select name, share, options from variants order by position",
    "from experiments order by experiment",
]


@contextmanager
def open_client(path=DATABASE):
    with TestClient(create_app(path, no_auth=True), base_url="http://localhost") as client:
        yield client


def fetch_ids(client, **parameters):
    response = client.get("/recommend", params={"user": "c1", **parameters})
    assert response.status_code == 200, response.text
    return [item["movie_id"] for item in response.json()["items"]]


def fetch_variants(client):
    return [client.get("/recommend", params={"user": user}).json()["variant"] for user in USERS[:12]]


def read_config(path=DATABASE):
    with cfduck.connect(path, read_only=True) as db, db.database.open_snapshot(users=()):
        return [db.database.execute(query) for query in CONFIG_QUERIES]


def ingest_inbox(path=DATABASE):
    with cfduck.changing(path) as db:
        db.sql("select 1")


@pytest.fixture
def served_file(store_file):
    shutil.copy(store_file, DATABASE)
    open_inbox(DATABASE).close()


def test_each_interface_appends_one_entry_that_applies_to_the_next_request(served_file, cli, monkeypatch):
    with open_client() as client, monkeypatch.context() as patch:
        patch.setattr("cfduck.storage.locks.copy_bytes", lambda *_: pytest.fail("The file was copied."))
        modified_at = DATABASE.stat().st_mtime_ns
        first, second, third, *_ = original = fetch_ids(client)
        cli("rule", "hide", first)
        assert fetch_ids(client)[0] == second
        assert client.post("/page/rules", json={"action": "hide", "movie": second}).json() == 2
        assert fetch_ids(client)[0] == third
        client.post("/movies", json=[{"movie_id": third, "clearance": "yes"}])
        cli("placement", "add", "pair", "--set", "n=2")
        with cfduck.changing() as db:
            assert db.add_rule("hide", attribute={"clearance": "yes"}, placement="pair") == 3
            assert db.rules().matches.tolist() == [1, 1, 1]
        assert fetch_ids(client, placement="pair") == original[3:5]
        client.post("/page/rules/drop", json={"number": 2})
        cli("rule", "drop", "1")
        assert fetch_ids(client) == original
        cli("placement", "drop", "cart")
        assert client.get("/basket", params={"movie": "p1", "placement": "cart"}).status_code == 400
        cli("variant", "add", "short", "--share", "1", "--set", "n=3")
        assert fetch_ids(client) == original[:3]
        assert "Experiment 1 is running" in client.get("/model").text
    assert DATABASE.stat().st_mtime_ns == modified_at
    with open_inbox(DATABASE) as inbox:
        assert inbox.count_entries(0, ["config"]) == 8
    pending_config = read_config()
    assert query_file("from rules") == []
    ingest_inbox()
    assert [query_file(query) for query in CONFIG_QUERIES] == pending_config


def test_a_pending_rule_with_an_end_time_invalidates_the_query_cache(served_file, monkeypatch):
    with cfduck.connect(read_only=True) as reader:
        original = [reader.recommend("c1").movie_id[0] for _ in range(3)][-1]
        with cfduck.changing() as db:
            db.add_rule("hide", original, ends="2999-01-01")
        assert reader.recommend("c1").movie_id[0] != original
        with reader.database.open_snapshot() as snapshot:
            monkeypatch.setattr("time.time_ns", lambda: 4 * 10**19)
            assert snapshot._elapsed_rule_times == 1
        with pytest.raises(ReadOnlyError):
            reader.drop_rule(1)


def test_concurrent_writers_get_distinct_rule_ids_and_ids_are_not_reused(served_file):
    def add_rule(movie_id):
        with cfduck.changing() as db:
            return db.add_rule("hide", movie_id), movie_id

    with ThreadPoolExecutor(4) as pool:
        added = sorted(pool.map(add_rule, ["p1", "p2", "p3", "p4"]))
    assert [number for number, _ in added] == [1, 2, 3, 4]
    with cfduck.changing() as db:
        db.drop_rule(4)
        assert db.add_rule("hide", "p5") == 5
        db.drop_rule(5)
        db.sql("insert into rules (action, movie_id) values ('hide', 'p6')")
        assert db.add_rule("hide", "p7") == 7
    assert query_file("select rule_id, movie_id from rules order by 1") == [*added[:3], (6, "p6"), (7, "p7")]


def test_machines_with_different_histories_agree(store_file):
    """The second file has a rule and two experiments of its own, with ids that the inbox then assigns."""
    paths = [Path(shutil.copy(store_file, name)) for name in (DATABASE, "second.duckdb")]
    with cfduck.connect(paths[1]) as db:
        db.add_rule("hide", "p1")
        db.add_variant("old", 0.5)
        db.add_variant("older", 0.1)
    open_inbox(DATABASE).close()
    Path("second.duckdb.inbox").symlink_to("cfduck.duckdb.inbox")
    with open_client() as first, open_client(paths[1]) as second:
        with cfduck.changing() as db:
            db.add_rule("hide", "p2")
            db.add_variant("short", 0.5, n=3)
        assert set(variants := fetch_variants(first)) == {"short", "control"}
        assert fetch_variants(second) == variants
    pending_config = read_config(paths[1])
    ingest_inbox(paths[1])
    assert [query_file(query, paths[1]) for query in CONFIG_QUERIES] == pending_config
    assert [(rule[0], rule[2]) for rule in pending_config[0]] == [(1, "p2"), (2, "p1")]
    assert [(row[0], row[2] is None) for row in pending_config[3]] == [(-2, False), (-1, False), (1, True)]


@pytest.mark.parametrize("number", [4, 5])
def test_an_upgrade_reassigns_no_user(number):
    for path, archive in ((DATABASE, f"{number}.duckdb.xz"), (f"{DATABASE}.inbox", f"{number}.inbox.xz")):
        Path(path).write_bytes(lzma.decompress((FORMATS / archive).read_bytes()))
    with duckdb.connect(DATABASE, read_only=True) as released:  # The file has that release's variant_of.
        expected = [released.execute("select variant_of(?)", [user]).fetchone()[0] for user in USERS]
    assert set(expected) == {"steady", "control"}
    query = f"select variant_of(user_id) as variant from unnest({USERS}) as users (user_id)"
    with cfduck.changing() as db:
        assert db.add_rule("hide", "p1") == 2
    for _ in ("overlay", "upgraded"):
        with cfduck.connect(read_only=True) as db:
            assert db.sql(query).variant.tolist() == expected
            assert db.rules().rule_id.tolist() == [1, 2]
        ingest_inbox()
    with closing(sqlite3.connect(f"{DATABASE}.inbox")) as inbox:
        query = "select sql from sqlite_schema where name like 'changes%'"
        assert ["'config'" in sql for (sql,) in inbox.execute(query)] == [True]


def test_a_list_belongs_to_the_experiment_that_assigned_it(served_file):
    with cfduck.changing() as db:
        db.add_variant("first", 1, n=3)
    with open_client() as client:
        listed = client.get("/recommend", params={"user": "c1"}).json()
        purchase = make_purchase("c1", listed["items"][0]["movie_id"], value=10, event_id="during")
        client.post("/events", json=[purchase])
        with cfduck.changing() as db:
            db.drop_variant("first")
            db.add_variant("second", 1, n=4)
        late_purchases = [
            make_purchase("c1", listed["items"][1]["movie_id"], value=200),
            make_purchase("c1", listed["items"][2]["movie_id"], value=300, list_id=listed["list_id"]),
        ]
        client.post("/events", json=late_purchases)
        assert client.get("/recommend", params={"user": "c2"}).json()["variant"] == "second"
    query = "select experiment, variant, credited_revenue from results order by all"
    with cfduck.changing() as db:
        assert db.sql(query).fillna(0).to_numpy().tolist() == [[1, "first", 10], [2, "second", 0]]
        # A request that was in flight during the change finishes after the next experiment has started.
        db.sql("update served set served_at = cf_internal.utc_now()")
        assert db.sql(query)[["experiment", "variant"]].to_numpy().tolist() == [[1, "first"], [2, "second"]]


def test_forget_sync_removes_the_users_forgotten_on_another_machine(served_file, cli):
    shutil.copy(DATABASE, "second.duckdb")
    Path("second.duckdb.inbox").symlink_to("cfduck.duckdb.inbox")
    cli("forget", fails="either USER or --sync")
    cli("forget", "c1")
    query = "select count(*) > 0 from events where user_id = 'c1'"
    assert query_file(query, "second.duckdb") == [(True,)]
    cli("forget", "--sync", "--db", "second.duckdb")
    assert query_file(query, "second.duckdb") == [(False,)]
