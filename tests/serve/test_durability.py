"""Acknowledged data survives backups, inbox failures and replacement of the database file."""

import json
import lzma
import subprocess
from pathlib import Path

import pytest
from pytest import approx
from serving import Server, make_purchase, query_file, wait_until
from support import CFDUCK, generate_order_lines, generate_products

import cfduck

FORMATS = Path(__file__).parents[1] / "formats"
STOCK_QUERY = "select value from movie_attributes where name = 'stock' and movie_id = '{}'"


def fetch_posted_users(path="cfduck.duckdb"):
    with cfduck.connect(path, read_only=True) as db:
        return sorted(
            db.sql("select user_id from events where posted_at is not null and user_id is not null").user_id
        )


def stop_server(server):
    server.process.terminate()
    assert server.process.wait(60) == 0


def test_backup_and_restore_while_serving(start_server, cli):
    server = start_server()
    server.post("/events", [make_purchase("before", "p1")])
    cli("backup", "monday")
    cli("backup", "monday", fails="not an empty directory")
    server.post("/events", [make_purchase("after", "p1")])
    cli("rule", "hide", "p7")
    cli("restore", "monday")
    assert (fetch_posted_users(), query_file("select movie_id from rules")) == (
        ["after", "before"],
        [("p7",)],
    )
    assert "p7" not in server.fetch_ids(n=60)
    cli("restore", "monday", "--db", "restored.duckdb")
    assert fetch_posted_users("restored.duckdb") == ["before"]
    cli("restore", "tuesday", fails="is not a backup")


def test_outdated_deleted_and_corrupt_inboxes(start_server):
    inbox = Path("cfduck.duckdb.inbox")
    stop_server(start_server())
    outdated_bytes = inbox.read_bytes()
    server = start_server()
    server.post("/events", [make_purchase("first", f"p{item}") for item in range(3)])
    cfduck.refresh()
    stop_server(server)
    inbox.write_bytes(outdated_bytes)
    server = start_server()
    server.post("/events", [make_purchase("second", "p1")])
    assert fetch_posted_users() == [*["first"] * 3, "second"]

    inbox.unlink()
    assert server.client.post("/events", json=[make_purchase("third", "p1")]).status_code == 503
    assert server.client.get("/health").json()["status"] == "inbox failed"
    stop_server(server)

    server = start_server()
    server.post("/events", [make_purchase("fourth", "p1")])
    for path in Path().glob("cfduck.duckdb.inbox*"):
        with path.open("r+b") as file:
            file.write(b"x" * path.stat().st_size)
    wait_until(lambda: server.client.get("/health").json()["status"] == "inbox failed")


def test_publishing_a_new_file_preserves_posted_data(start_server, cli):
    server = start_server()
    posted = [make_purchase("c1", "p1", kind="return"), make_purchase(None, "p2"), make_purchase("new", "p3")]
    server.post("/events", posted[:2])
    server.post("/movies", [{"movie_id": "fresh", "title": "Fresh", "stock": 4}])
    cfduck.refresh()
    server.post("/events", posted[2:])
    with cfduck.connect("next.duckdb") as db:
        db.load(generate_order_lines(), movies=generate_products(), build=False)
        db.database.change_setting("model_min_ratings", 100)
    cli("publish", "next.duckdb")
    assert query_file(
        "select user_id, movie_id from events where posted_at is not null order by movie_id"
    ) == [(event["user_id"], event["movie_id"]) for event in posted]
    assert query_file(STOCK_QUERY.format("fresh")) == [("4",)]


def test_newer_stock_wins_in_a_copy(start_server, cli, write_file):
    server = start_server()
    server.post("/movies", [{"movie_id": "p1", "stock": 5}])
    cli("copy", "next.duckdb")
    cli("load", "--movies", write_file("sku,stock\np1,0\n"), "--no-build", "--db", "next.duckdb")
    cli("publish", "next.duckdb")
    assert query_file(STOCK_QUERY.format("p1")) == [("0",)]
    wait_until(lambda: server.get("/recommend", allow="p1")["items"][0]["attributes"]["stock"] == "0")


def test_a_replacing_load_during_a_refresh_gets_its_own_model(start_server):
    start_server()
    generate_order_lines().replace({"p1": "renamed"}).to_csv("other.csv", index=False)
    loads = []

    def write_during_build(task, done, total):
        if task == "Storing the model" and not loads:
            loads.append(
                subprocess.run([*CFDUCK, "load", "other.csv", "--replace", "--no-build"], check=True)
            )

    cfduck.refresh(progress=write_during_build)
    with cfduck.connect(read_only=True) as db:
        assert db.similar_movies("renamed").method[0] == "learned"


def test_a_refresh_that_cannot_start_is_recorded(start_server, cli):
    server = start_server()
    cli("refresh", "missing.csv", fails="missing.csv")
    assert "missing.csv" in server.get("/health")["refresh"]["error"]


@pytest.mark.parametrize("is_refreshed", [False, True])
def test_an_inbox_of_format_4_keeps_its_pending_entries(cli, is_refreshed):
    for name, archive_name in (("cfduck.duckdb", "4.duckdb.xz"), ("cfduck.duckdb.inbox", "4.inbox.xz")):
        Path(name).write_bytes(lzma.decompress((FORMATS / archive_name).read_bytes()))
    if is_refreshed:
        cli("refresh")
        assert query_file(
            "select user_id from events where user_id in ('waiting', 'taken') order by all"
        ) == [
            ("taken",),
            ("waiting",),
        ]
        assert (query_file(STOCK_QUERY.format("p7")), query_file("select count(*) from notes")) == (
            [("0",)],
            [(1,)],
        )
        return
    with Server() as server:
        for user, expected in json.loads((FORMATS / "4.json").read_text()).items():
            assert server.fetch_scores(user=user, n=4, trend=1) == [
                (item, approx(score)) for item, score in expected
            ]
        assert server.post("/events", [make_purchase("c119", "p1")])["new"] == 0


def test_a_forgotten_id_is_erased_everywhere(start_server, cli, write_file, tmp_path_factory):
    other_directory = tmp_path_factory.mktemp("outside")
    server = start_server()
    server.post("/events", [make_purchase("secret-one", "p1")])
    cli("refresh")
    cli("recommend", "--all", "--table", "lists")
    cli("copy", other_directory / "older.duckdb")
    cli(
        "refresh",
        write_file("customer,sku,date\nsecret-one,p1,secret-one\n", other_directory / "bad.csv"),
        fails="bad row",
    )
    assert "secret-one" in server.client.get("/health").text
    user_data = json.loads(cli("about", "secret-one").out)
    assert ([row["movie_id"] for row in user_data["events"]], len(user_data["lists"])) == (["p1"], 10)

    server.post("/forget", {"user": "secret-one"})
    server.post("/forget", {"user": "secret-later"})
    assert [path for path in Path().rglob("*") if path.is_file() and b"secret-" in path.read_bytes()] == []
    assert "secret-one" not in server.client.get("/health").text
    cli("publish", other_directory / "older.duckdb", "--force")
    cli("load", write_file("customer,sku,date\nsecret-later,p1,2020-10-01\n"), "--append", "--no-build")
    assert query_file("from events where user_id like 'secret%'") == []
    user_data = json.loads(cli("about", "secret-one").out)
    assert (user_data["was_forgotten"], user_data["events"], user_data["lists"]) == (True, [], [])
