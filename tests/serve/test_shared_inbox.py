"""Several machines, each with its own file, and one inbox in PostgreSQL."""

import os
import shlex
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from serving import make_purchase, query_file, wait_until

from cfduck.storage.inbox import Inbox
from cfduck.storage.inbox_postgres import PostgresStore


def test_two_servers(inbox_url, start_server, cli):
    if not (pg_ctl := shlex.split(os.environ.get("CFDUCK_PG_CTL", ""))):
        pytest.skip("set CFDUCK_PG_CTL to a pg_ctl command for that PostgreSQL")
    files = ["cfduck.duckdb", shutil.copy("cfduck.duckdb", "second.duckdb")]
    first, second = (start_server("--db", file, "--inbox", inbox_url) for file in files)
    item = second.fetch_ids(user="c1")[0]
    first.post("/events", [make_purchase("c1", item), make_purchase("secret-one", "p1")])
    assert item not in second.fetch_ids(user="c1")

    subprocess.run([*pg_ctl, "stop"], check=True)
    try:
        rejected = first.client.post("/events", json=[make_purchase("retried", "p1", event_id="e")])
        health = second.client.get("/health")
    finally:
        subprocess.run([*pg_ctl, "start"], check=True)
    assert (rejected.status_code, health.status_code) == (503, 503)
    wait_until(
        lambda: first.client.post("/events", json=[make_purchase("retried", "p1", event_id="e")]).is_success
    )
    wait_until(lambda: second.client.get("/health").is_success)
    assert item not in second.fetch_ids(user="c1")

    cli("refresh", "--db", "second.duckdb")
    assert query_file("select count(*) from events where posted_at is not null", "second.duckdb") == [(3,)]
    first.post("/forget", {"user": "secret-one"})
    assert second.fetch_scores(user="secret-one") == second.fetch_scores()
    wait_until(lambda: b"secret-one" not in Path("second.duckdb").read_bytes())
    password = urlsplit(inbox_url).password
    assert password not in rejected.text + health.text
    assert [
        path for path in Path().iterdir() if path.is_file() and password.encode() in path.read_bytes()
    ] == []


def test_a_wrong_password_is_not_printed(inbox_url, store_file, cli):
    shutil.copy(store_file, "cfduck.duckdb")
    wrong_url = inbox_url.replace(urlsplit(inbox_url).password, "hunter2")
    assert "hunter2" not in cli("refresh", "--inbox", wrong_url, fails="PostgreSQL cannot be used").err


def test_a_reader_skips_no_entry_during_concurrent_writes(inbox_url):
    with Inbox(PostgresStore(inbox_url)) as inbox, ThreadPoolExecutor(6) as pool:
        writes = [
            pool.submit(inbox.add_entries, [("event", [make_purchase(f"u{n}", "p1")] * (1 + n % 9))])
            for n in range(90)
        ]
        read_count, last_number = 0, 0
        while True:
            is_done = all(future.done() for future in writes)
            if entries := inbox.fetch_events(last_number, None, 10_000):
                read_count, last_number = read_count + len(entries), entries[-1].number
            if is_done:
                break
        assert read_count == sum(future.result()[0] for future in writes) == 450


def test_one_of_concurrent_config_entries_is_appended(inbox_url):
    with Inbox(PostgresStore(inbox_url)) as inbox, ThreadPoolExecutor(6) as pool:
        entries = [{"action": "drop_rule", "rule_id": rule_id} for rule_id in range(6)]
        assert sum(pool.map(lambda entry: inbox.add_config(entry, after=0), entries)) == 1
        assert [entry.kind for entry in inbox.fetch_changes(0)] == ["config"]
