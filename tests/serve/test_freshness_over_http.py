"""Posted data applies immediately, is interpreted as a load would interpret it, and is stored exactly once."""

import itertools
import json
import random
import resource
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import duckdb
import httpx
import pandas as pd
import pytest
from serving import get_scores, make_purchase, query_file, wait_until
from support import CFDUCK

import cfduck

PAUSING_REFRESH_SCRIPT = """
import sys
import cfduck

tasks = set()

def pause_at_task(task, done, total):
    tasks.add(task)
    if len(tasks) == int(sys.argv[1]):
        print("paused", flush=True)
        sys.stdin.read()

cfduck.refresh(progress=pause_at_task)
"""


def test_posted_events_match_loaded_events(start_server, store):
    rng, server = random.Random(1), start_server()
    kinds = ["view", "Add to cart", "purchase", "purchase", "refund", "dislike", "like"]
    events = [
        {
            "user_id": rng.choice(["c1", "c2", "c3", "new"]),
            "movie_id": f"p{rng.randrange(16)}",
            "kind": rng.choice(kinds),
            "quantity": rng.choice([1, 1, 3]),
            "happened_at": f"2020-10-01T10:{minute:02}:00Z",
        }
        for minute in range(1, 60)
    ]
    before = server.fetch_scores(user="c1")
    assert server.post("/events", events) == {"received": 59, "new": 59}
    store.load(pd.DataFrame(events), append=True, build=False)
    expected = {user: get_scores(store.lazy.recommend(user)) for user in ("c1", "c2", "c3", "new")}
    assert expected["c1"] != before
    assert {user: server.fetch_scores(user=user) for user in expected} == expected
    with ThreadPoolExecutor(16) as pool:
        assert (
            list(pool.map(lambda user: server.fetch_scores(user=user), [*expected] * 8))
            == [*expected.values()] * 8
        )


def test_a_posted_rating_applies_and_is_checked_against_the_scale(start_server, clubs):
    clubs.copy("films.duckdb")
    server, rating = (
        start_server("--db", "films.duckdb"),
        {"user_id": "u1", "movie_id": "m2", "happened_at": "2024-01-01"},
    )
    assert server.client.post("/events", json=[rating | {"rating": 9}]).json()["field"] == "[0].rating"
    server.post("/events", [rating | {"rating": 5}])
    clubs.load(pd.DataFrame([rating | {"rating": 5}]), append=True, build=False)
    assert server.fetch_scores(user="u1", method="learned") == get_scores(
        clubs.lazy.recommend("u1", method="learned")
    )
    cfduck.refresh("films.duckdb")
    with cfduck.connect("films.duckdb", read_only=True) as db:
        assert (
            db.database.fetch_scalar("select rating from ratings where user_id = 'u1' and movie_id = 'm2'")
            == 5
        )


def test_events_are_deduplicated_by_event_id(start_server, write_file):
    server = start_server()
    event = {
        "user_id": "new",
        "movie_id": "p1",
        "kind": "purchase",
        "happened_at": "2020-10-01",
        "event_id": "e1",
    }
    assert [server.post("/events", [event, event])["new"] for _ in range(2)] == [1, 0]
    export = write_file("user_id,movie_id,kind,timestamp,event_id\nnew,p1,purchase,2020-10-01 00:00:02,e1\n")
    cfduck.refresh(ratings=export)
    cfduck.refresh()
    expected_scores = server.fetch_scores(user="new")
    server.post("/events", [event])
    assert server.fetch_scores(user="new") == expected_scores
    server.post("/events", [event | {"event_id": "e2"}])
    cfduck.refresh()
    assert query_file("select event_id from events where user_id = 'new' order by 1") == [("e1",), ("e2",)]


def test_stock_rules_rate_and_forget_while_serving(start_server, cli):
    server = start_server("--workers", 2)
    first, second, *_ = server.fetch_ids(user="c1", at_least="stock=1")
    cli("rule", "hide", "--at-most", "stock=0")
    server.post("/movies", [{"movie_id": first, "stock": 9}, {"movie_id": first, "stock": 0}])
    server.post("/movies", [{"movie_id": "fresh", "title": "<b>New</b>", "category": "Range 2", "price": 3}])
    wait_until(lambda: server.fetch_ids(user="c1")[0] == second)
    assert {int(movie[1:]) % 6 for movie in server.fetch_ids("/similar", movie="fresh", n=3)} == {2}
    cli("rate", "c1", "--rate", f"id:{second}")
    wait_until(lambda: second not in server.fetch_ids(user="c1"))

    server.post("/events", [make_purchase(user, "p1") for user in ("secret-one", "secret-two")])
    cli("refresh")
    assert query_file(
        f"select value from movie_attributes where name = 'stock' and movie_id = '{first}'"
    ) == [("0",)]
    server.post("/events", [make_purchase("secret-three", "p1")])
    cli("forget", "secret-one")
    cli("forget", "secret-three")
    assert server.post("/forget", {"user": "secret-two"})["removed"]["events"] == 1
    assert server.post("/events", [make_purchase("secret-one", "p1")])["new"] == 0
    assert server.fetch_ids(user="secret-one") == server.fetch_ids()
    assert [path for path in Path().rglob("*") if path.is_file() and b"secret-" in path.read_bytes()] == []
    server.process.send_signal(signal.SIGTERM)
    assert server.process.wait(60) == 0


def test_a_write_during_a_refresh_is_preserved(start_server):
    server = start_server()
    server.post("/events", [make_purchase("new", "p1")])
    built_at = server.get("/health")["built_at"]
    rule_commands = []

    def write_during_build(task, done, total):
        if task == "Storing the model" and not rule_commands:
            statement = "insert into rules (action, movie_id) values ('hide', 'p7')"
            rule_commands.append(
                subprocess.run([*CFDUCK, "sql", "--write", statement], capture_output=True, check=True)
            )

    cfduck.refresh(progress=write_during_build)
    assert query_file("select (select count(*) from rules), count(*) from events where user_id = 'new'") == [
        (1, 1)
    ]
    assert server.get("/health")["built_at"] > built_at
    assert query_file("select ratings_changed from model_status") == [(False,)]


def test_a_failed_refresh_keeps_the_old_model_and_is_reported(start_server, cli, write_file):
    server = start_server()
    before = server.fetch_scores(user="c1")
    cli("refresh", write_file("customer,sku,date\na,p1,never\n"), fails="1 bad row")
    assert (server.get("/health")["status"], server.fetch_scores(user="c1")) == ("refresh failed", before)
    built_at, refreshing_server = server.get("/health")["built_at"], start_server("--refresh-every", "0.1s")
    server.post("/events", [make_purchase("new", "p1")])
    wait_until(lambda: server.get("/health")["built_at"] > built_at)
    assert "1 bad row" in server.get("/health")["refresh"]["error"]  # The export is still missing.
    refreshing_server.process.terminate()
    assert refreshing_server.process.wait(60) == 0
    with duckdb.connect("cfduck.duckdb", read_only=True) as shell:
        assert len(shell.sql("from recommend('c1')")) == 10


def test_no_request_fails_across_twenty_swaps(start_server):
    server, is_done = start_server(), threading.Event()
    expected = {user: server.fetch_ids(user=user) for user in ("c1", "c2")}

    def request_until_done(user):
        while not is_done.is_set():
            assert server.fetch_ids(user=user) == expected[user]

    with ThreadPoolExecutor() as pool:
        futures = [pool.submit(request_until_done, user) for user in expected]
        for swap in range(20):
            with cfduck.changing() as db:
                db.sql("update movie_attributes set value = ? where name = 'margin'", [swap])
            wait_until(
                lambda swap=swap: (
                    server.get("/recommend", user="c1")["items"][0]["attributes"]["margin"] == str(swap)
                )
            )
        is_done.set()
        for future in futures:
            future.result()


def test_killing_the_server_and_a_refresh_loses_and_duplicates_nothing(start_server):
    """Each kill follows a progress report or a count of responses, never a delay."""
    user_ids, acknowledged = (f"k{index}" for index in itertools.count()), []

    def post_batch(server):
        user_id = next(user_ids)
        event = {"user_id": user_id, "movie_id": "p1", "kind": "view", "happened_at": "2020-10-01"}
        server.post("/events", [event] * 3)
        acknowledged.append(user_id)

    def post_until_killed(server):
        with suppress(httpx.TransportError):
            while True:
                post_batch(server)

    for task_number in range(1, 5):
        server = start_server()
        for _ in range(3):
            post_batch(server)
        command = [sys.executable, "-c", PAUSING_REFRESH_SCRIPT, str(task_number)]
        with (
            subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as refresh,
            ThreadPoolExecutor(1) as pool,
        ):
            assert refresh.stdout.readline() == "paused\n"
            target_count = len(acknowledged) + 4
            posting = pool.submit(post_until_killed, server)
            try:
                wait_until(lambda count=target_count: len(acknowledged) >= count)
            finally:
                refresh.kill()
                server.process.kill()
            posting.result()
        assert refresh.returncode == -signal.SIGKILL
        assert list(Path().glob(".cfduck-*"))
    cfduck.refresh()
    counts = dict(query_file("select user_id, count(*) from events where user_id like 'k%' group by 1"))
    assert len(acknowledged) > 20
    assert set(acknowledged) <= counts.keys()
    assert set(counts.values()) == {3}
    assert not list(Path().glob(".cfduck-*"))


def test_a_full_disk_rejects_events_and_serves_lists(start_server):
    max_file_bytes, batch_size = 300_000, 500
    server = start_server(preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (max_file_bytes,) * 2))
    batch = [{"user_id": "bulk", "movie_id": "p1", "kind": "view"}] * batch_size
    # These batches exceed the inbox and its write-ahead log together, whenever SQLite checkpoints.
    batch_count = 2 * max_file_bytes // len(json.dumps(batch, separators=(",", ":"))) + 1
    statuses = [server.client.post("/events", json=batch).status_code for _ in range(batch_count)]
    assert (statuses[0], statuses[-1], set(statuses)) == (200, 507, {200, 507})
    assert len(server.fetch_ids(user="c1")) == len(server.fetch_ids(user="bulk")) == 10
    cfduck.refresh()
    assert query_file("select count(*) from events where user_id = 'bulk'") == [
        (batch_size * statuses.count(200),)
    ]


@pytest.mark.parametrize(
    ("options", "message"), [([], "no database"), (["--refresh-every", "often"], "such as 30s")]
)
def test_startup_errors(cli, options, message):
    cli("serve", "--port", "0", *options, fails=message)


def test_lists_are_recorded_under_the_variant_that_sql_assigns(start_server, cli):
    cli("variant", "add", "plain", "--share", "0.5", "--set", "method=popular")
    insert_old_list = (
        "insert into served values ('old', '2001-01-01', 'c1', 'recommend', null, [], null, null)"
    )
    cli("sql", "--write", insert_old_list)
    server = start_server()
    responses = {f"c{n}": server.get("/recommend", user=f"c{n}", n=2) for n in range(16)}
    assert {(response["variant"], response["items"][0]["method"]) for response in responses.values()} == {
        ("plain", "popular"),
        ("control", "learned"),
    }
    assert server.get("/similar", movie="p1", user="c1")["variant"] is None  # No variant changes it.
    server.post(
        "/events",
        [{"user_id": "c1", "movie_id": "p0", "kind": "click", "list_id": responses["c1"]["list_id"]}],
    )
    server.process.terminate()
    server.process.wait(60)
    cfduck.refresh()
    served_query = (
        "select user_id, list_id, variant_of(user_id), movie_ids from served where question = 'recommend'"
    )
    assert sorted(query_file(served_query)) == sorted(
        (user, response["list_id"], response["variant"], [item["movie_id"] for item in response["items"]])
        for user, response in responses.items()
    )
    assert query_file("select variant, question from results where click_rate > 0") == [
        (responses["c1"]["variant"], "recommend")
    ]


def test_ids_are_normalized_by_every_endpoint(start_server):
    server = start_server()
    server.post("/events", [make_purchase(77777.0, " p1")])
    assert server.fetch_scores(user="77777") == server.fetch_scores(user="77777.0\t") != server.fetch_scores()
    assert server.post("/forget", {"user": "77777.0"})["removed"]["the inbox"] >= 1
    assert b'"77777' not in Path("cfduck.duckdb.inbox").read_bytes()


def test_the_later_change_wins(start_server, cli, write_file):
    server, rating = start_server(), {"user_id": "new", "movie_id": "p1"}
    server.post("/events", [rating | {"rating": 2, "event_id": "first"}, rating | {"rating": 5}])
    server.post("/movies", [{"movie_id": "p1", "stock": 0, "price": 1}])
    cli("load", "--movies", write_file("sku,stock\np1,50\n"), "--no-build")
    for _ in range(2):
        attributes = server.get("/recommend", allow="p1")["items"][0]["attributes"]
        assert (attributes["stock"], attributes["price"]) == ("50", "1")
        cfduck.refresh()
    assert server.post("/events", [rating | {"rating": 2, "event_id": "first"}])["new"] == 0
    assert query_file("select rating from ratings where user_id = 'new'") == [(5,)]
