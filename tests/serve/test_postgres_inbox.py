"""The PostgreSQL inbox during an outage, through PgBouncer, and after `forget`."""

import os
import shlex
import shutil
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import urlsplit

import psycopg
import pytest
from psycopg.conninfo import conninfo_to_dict, make_conninfo
from serving import make_purchase, wait_until
from starlette.testclient import TestClient

import cfduck
from cfduck.errors import InboxError
from cfduck.serve import create_app
from cfduck.storage.inbox import Inbox
from cfduck.storage.inbox_location import open_inbox, share_inbox
from cfduck.storage.inbox_postgres import PostgresStore

RELATIONS_WITH_TEXT_QUERY = """
select relname from pg_class
where relnamespace = 'cfduck'::regnamespace and position(%s in pg_read_binary_file(pg_relation_filepath(oid))) > 0
"""


@pytest.fixture
def pgbouncer_url(inbox_url):
    """PgBouncer in transaction mode, with two server connections whose default isolation level is serializable."""
    if not (program := shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")):
        pytest.skip("it needs pgbouncer")
    url, user = urlsplit(inbox_url), "nobody" if os.geteuid() == 0 else None
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with TemporaryDirectory() as directory:
        if user:
            shutil.chown(directory, user)
        Path(directory, "users").write_text(f'"{url.username}" "{url.password}"\n')
        Path(directory, "pgbouncer.ini").write_text(
            f"[databases]\n* = host={url.hostname} port={url.port or 5432} "
            "connect_query='set default_transaction_isolation = serializable'\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            "auth_type = scram-sha-256\nauth_file = users\n"
            "pool_mode = transaction\ndefault_pool_size = 2\nserver_round_robin = 1\n"
        )
        with subprocess.Popen([program, "-q", "pgbouncer.ini"], cwd=directory, user=user) as process:
            try:
                wait_until(lambda: is_listening(port))
                yield make_conninfo(inbox_url, host="127.0.0.1", port=port)
            finally:
                process.terminate()


def is_listening(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


def create_client(path, url):
    return TestClient(create_app(path, inbox=url, no_auth=True), "http://localhost")


def fetch_ids(client, **parameters):
    response = client.get("/recommend", params=parameters)
    assert response.status_code == 200, response.text
    return [item["movie_id"] for item in response.json()["items"]]


def count_concurrent_writes(url):
    """Post 100 events from six threads, and return how many are stored."""
    with Inbox(PostgresStore(url)) as inbox, ThreadPoolExecutor(6) as executor:
        list(
            executor.map(inbox.add_entries, [[("event", [make_purchase(f"u{n}", "p1")])] for n in range(100)])
        )
        return inbox.count_entries(0)


def test_writes_through_pgbouncer_leave_no_session_state(pgbouncer_url):
    assert count_concurrent_writes(pgbouncer_url) == 100
    # Two open transactions hold both server connections.
    with psycopg.connect(pgbouncer_url) as first, psycopg.connect(pgbouncer_url) as second:
        for connection in (first, second):
            assert connection.execute("show search_path").fetchone() == ('"$user", public',)
            assert connection.execute("show idle_in_transaction_session_timeout").fetchone() == ("0",)
            assert connection.execute("select name from pg_prepared_statements").fetchall() == []


@pytest.mark.parametrize("level", [r"repeatable\ read", "serializable"])
def test_writes_at_a_stricter_default_isolation_level(inbox_url, level):
    url = make_conninfo(inbox_url, options=f"-c default_transaction_isolation={level}")
    assert count_concurrent_writes(url) == 100


def test_the_stored_url_has_every_setting_but_secrets(inbox_url):
    url = f"{inbox_url}?sslmode=disable&sslrootcert=/etc/shop/ca.pem&target_session_attrs=read-write"
    share_inbox(Path("cfduck.duckdb"), f"{url}&sslpassword=hunter2")
    expected = {name: value for name, value in conninfo_to_dict(url).items() if name != "password"}
    assert conninfo_to_dict(Path("cfduck.duckdb.inbox-shared").read_text()) == expected


def test_a_wrong_password_prevents_a_start(inbox_url, store_file):
    with pytest.raises(InboxError, match="password authentication failed"):
        create_client(
            shutil.copy(store_file, "."), inbox_url.replace(urlsplit(inbox_url).password, "hunter2")
        )


def test_lists_are_served_during_an_outage(inbox_url, store_file):
    if not (pg_ctl := shlex.split(os.environ.get("CFDUCK_PG_CTL", ""))):
        pytest.skip("set CFDUCK_PG_CTL to a pg_ctl command for that PostgreSQL")
    with ExitStack() as stack:
        running = stack.enter_context(create_client(shutil.copy(store_file, "running.duckdb"), inbox_url))
        ids_before_purchase = fetch_ids(running, user="c1")
        running.post("/events", json=[make_purchase("c1", ids_before_purchase[0])])
        ids_after_purchase = fetch_ids(running, user="c1")
        assert ids_after_purchase != ids_before_purchase

        subprocess.run([*pg_ctl, "stop"], check=True)
        try:
            assert fetch_ids(running, user="c1", visitor="browser-1") == ids_after_purchase
            started = stack.enter_context(create_client(shutil.copy(store_file, "started.duckdb"), inbox_url))
            assert fetch_ids(started, user="c1", visitor="browser-1") == ids_before_purchase
            assert started.get("/user?user=c1").status_code == 200
            for client in (running, started):
                response = client.post("/events", json=[make_purchase("c2", "p1")])
                assert response.status_code == client.get("/health").status_code == 503
                assert response.json()["error"] == "The inbox in PostgreSQL cannot be used."
        finally:
            subprocess.run([*pg_ctl, "start"], check=True)
        wait_until(lambda: fetch_ids(started, user="c1") == ids_after_purchase)
        for client in (running, started):
            wait_until(
                lambda client=client: client.post("/events", json=[make_purchase("c2", "p1")]).is_success
            )
            assert client.get("/health").json()["status"] == "ok"


def test_forget_purges_postgres_files_and_the_previous_inbox(inbox_url, critics_file):
    path = Path(shutil.copy(critics_file, "cfduck.duckdb"))
    batches = [("event", [make_purchase(user, "p1") for user in ("secret-one", "retained-one")])]
    with open_inbox(path) as inbox:
        inbox.add_entries(batches)
    cfduck.refresh()
    share_inbox(path, inbox_url)
    with open_inbox(path) as inbox:
        inbox.add_entries(batches * 3)
    with (
        psycopg.connect(inbox_url, autocommit=True) as connection,
        psycopg.connect(inbox_url) as other_client,
    ):

        def find_relations(text):
            connection.execute("checkpoint")
            return {name for (name,) in connection.execute(RELATIONS_WITH_TEXT_QUERY, [text])}

        connection.execute("analyze cfduck.entries")
        statistics = connection.execute(
            "select pg_stats::text from pg_stats where schemaname = 'cfduck'"
        ).fetchall()
        assert statistics and "secret-one" not in str(statistics)
        assert find_relations(b"secret-one") == {"entries", "events_by_user"}
        # VACUUM FULL would copy the deleted rows, since this snapshot can see them.
        other_client.execute("set transaction isolation level repeatable read; select 1")
        with cfduck.changing() as db:
            db.forget("secret-one")
        assert find_relations(b"secret-one") == set()
        assert find_relations(b"retained-one") == {"entries", "events_by_user"}
    assert [file for file in Path().iterdir() if b"secret-one" in file.read_bytes()] == []
    assert b"retained-one" in Path("cfduck.duckdb.inbox").read_bytes()
