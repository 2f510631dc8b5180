"""/health, /metrics and commands report a full disk, and a corrupt or deleted SQLite inbox."""

import os
import resource
import shutil
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest
from serving import make_purchase, wait_until
from starlette.testclient import TestClient
from support import CFDUCK

from cfduck.errors import InboxError, InboxFullError
from cfduck.serve import create_app
from cfduck.storage import inbox_stores
from cfduck.storage.inbox_location import open_inbox

DATABASE_PATH, INBOX_PATH = Path("cfduck.duckdb"), Path("cfduck.duckdb.inbox")


def create_client():
    app = create_app()
    return TestClient(app, "http://localhost", headers={"authorization": f"Bearer {app.state.key}"})


def test_a_full_disk_is_reported(start_server, cli):
    """A file size limit of 1 byte makes every write fail."""
    server, limits = start_server(), (1, resource.RLIM_INFINITY)
    server.post("/events", [make_purchase("c1", "p1")])
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, limits)
    assert server.client.post("/events", json=[make_purchase("c1", "p2")]).status_code == 507
    health = server.client.get("/health")
    assert (health.status_code, "disk is full" in health.json()["problem"]) == (503, True)
    refresh = subprocess.run(
        [*CFDUCK, "refresh"],
        capture_output=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, limits),
        env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1"},
    )
    assert refresh.returncode == 1
    metrics = server.client.get("/metrics").text.splitlines()
    assert {"cfduck_refresh_failed 1.0", "cfduck_inbox_failed 1.0"} <= set(metrics)

    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    server.post("/events", [make_purchase("c1", "p2")])
    assert server.get("/health")["status"] == "refresh failed"
    cli("refresh")
    assert server.get("/health")["status"] == "ok"


def test_health_recovers_without_a_post(monkeypatch):
    with open_inbox(DATABASE_PATH) as inbox:
        inbox.store.execute("pragma max_page_count = 1")
        with pytest.raises(InboxFullError):
            inbox.add_entries([("event", [make_purchase("c1", "p" * 50_000)])])
        monkeypatch.setattr(inbox_stores, "WRITE_RETRY_SECONDS", 3600)
        with pytest.raises(InboxFullError):
            inbox.store.check_health()
        monkeypatch.setattr(inbox_stores, "WRITE_RETRY_SECONDS", 0)
        inbox.store.check_health()


@pytest.mark.parametrize("damage", ["overwritten", "truncated", "emptied"])
def test_a_corrupt_inbox_rejects_the_next_write(damage):
    batches = [("event", [make_purchase("c1", "p1")])]
    with open_inbox(DATABASE_PATH) as inbox:
        inbox.add_entries(batches)
        inbox.store.execute("pragma wal_checkpoint(truncate)")
        inbox.add_entries(batches)
        os.utime(INBOX_PATH, (0, 0))  # The damage may fall within the same clock tick as the checkpoint.
        inbox.store.check_health()
        size = INBOX_PATH.stat().st_size
        INBOX_PATH.write_bytes(
            {"overwritten": b"x" * size, "truncated": INBOX_PATH.read_bytes()[:5000], "emptied": b""}[damage]
        )
        with pytest.raises(InboxError, match="damaged"):
            inbox.add_entries(batches)


def test_a_corrupt_page_is_found_in_the_background(store_file):
    shutil.copy(store_file, DATABASE_PATH)
    with open_inbox(DATABASE_PATH) as inbox:
        inbox.add_entries([("list", [{"user_id": f"user-{index}"} for index in range(2000)])])
    with closing(sqlite3.connect(INBOX_PATH)) as connection:
        [(page_size,)] = connection.execute("pragma page_size")
    with INBOX_PATH.open("r+b") as file:
        file.seek(file.read().index(b'"user-1000"') // page_size * page_size)
        file.write(b"x" * page_size)
    with create_client() as client:
        wait_until(lambda: client.get("/health", headers={"authorization": ""}).status_code == 503)
        assert client.post("/events", json=[make_purchase("c1", "p1")]).status_code == 503
        assert client.get("/recommend?user=c1&visitor=browser-1").status_code == 200


def test_health_without_the_key_scans_nothing(store_file, monkeypatch):
    shutil.copy(store_file, DATABASE_PATH)
    monkeypatch.setattr(inbox_stores.SqliteStore, "check_integrity", lambda *_: None)
    statements, connect = [], sqlite3.connect

    def connect_with_trace(*arguments, **options):
        connection = connect(*arguments, **options)
        connection.set_trace_callback(statements.append)
        return connection

    monkeypatch.setattr(sqlite3, "connect", connect_with_trace)
    with create_client() as client:
        statements.clear()
        assert client.get("/health", headers={"authorization": ""}).json() == {"status": "ok"}
    assert statements
    assert [text for text in statements if "count(" in text or "_check" in text] == []


def test_a_deleted_inbox_is_reported_until_a_restore(store_file, cli, caplog):
    shutil.copy(store_file, DATABASE_PATH)
    with create_client() as client:
        client.post("/events", json=[make_purchase("c1", "p1")])
    cli("backup", "monday")
    for path in Path().glob(f"{INBOX_PATH}*"):
        path.unlink()
    for command in (["backup", "tuesday"], ["refresh"]):
        with pytest.warns(UserWarning, match="has been deleted"):
            cli(*command)
    with create_client() as client:
        assert client.get("/health").json()["status"] == "inbox deleted"
    assert "has been deleted" in caplog.text
    cli("restore", "monday")
    with create_client() as client:
        assert client.get("/health").json()["status"] == "ok"
