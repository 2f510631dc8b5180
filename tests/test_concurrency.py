"""Concurrent access to one file by several connections, threads and processes."""

import os
import shutil
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

import duckdb
import pytest
from support import generate_club_ratings, run_process

import cfduck
from cfduck import CfduckError, errors
from cfduck.storage.export import check_output
from cfduck.storage.handles import is_duckdb_file, is_open_in_process

HANG_TIMEOUT = 300
"""Seconds after which a thread is considered deadlocked. A passing test never waits this long."""
SETTINGS_QUERY = "select name, value from duckdb_settings() where scope = 'GLOBAL' order by name"
SPILLING_QUERY = "select count(*) from (select md5(range::varchar) as text from range(1500000) group by text)"


def is_locked(path):
    """Whether a lock prevents another process from opening `path` for writing."""
    code = f"import duckdb; duckdb.connect({str(path)!r})"
    return b"Could not set lock" in subprocess.run([sys.executable, "-c", code], capture_output=True).stderr


def execute_and_crash(path, statement):
    code = f"import duckdb, os; db = duckdb.connect({path!r}); db.execute({statement!r}); os._exit(9)"
    subprocess.run([sys.executable, "-c", code])
    assert Path(f"{path}.wal").exists()


def count_ratings(path):
    with cfduck.connect(path, read_only=True) as db:
        return db.info().ratings[0]


@pytest.fixture
def live_and_next_files(critics_file, clubs_file):
    """cfduck.duckdb has 31 ratings, and next.duckdb has over 1,000."""
    shutil.copy(critics_file, "cfduck.duckdb")
    shutil.copy(clubs_file, "next.duckdb")


@pytest.mark.parametrize("read_only", [False, True])
def test_failed_operations_do_not_release_the_file_lock(live_and_next_files, read_only):
    Path("link.csv").symlink_to("cfduck.duckdb")
    with cfduck.connect(read_only=read_only) as db:
        cfduck.connect(read_only=read_only).close()
        with pytest.raises(CfduckError, match="already has that file open in another way"):
            cfduck.connect(read_only=not read_only)
        with pytest.raises(CfduckError, match="is a database"):
            db.predict_pairs("link.csv")
        with pytest.raises(CfduckError, match="is a database"):
            check_output(Path("link.csv"), Path("other.duckdb"), [])
        assert is_locked("cfduck.duckdb")


def test_failed_load_does_not_release_lock_on_callers_database(critics):
    with duckdb.connect("caller.duckdb") as caller_connection:
        caller_connection.execute("create table orders as select 'a' as user, 'x' as item")
        for source in ({"ratings": "caller.duckdb"}, {"table": "orders", "from_": "caller.duckdb"}):
            with pytest.raises(CfduckError, match="caller"):
                critics.load(**source, append=True)
        assert is_locked("caller.duckdb")


def test_threads_get_their_own_results_during_writes(clubs):
    users = [f"u{n}" for n in range(8)]
    expected = {user: list(clubs.recommend(user).movie_id) for user in users}
    with ThreadPoolExecutor(6) as pool:
        writes = [pool.submit(clubs.rate, "new", {f"m{n}": 4}) for n in range(4)]
        lists = list(pool.map(lambda user: list(clubs.recommend(user).movie_id), users * 3))
    assert lists == [expected[user] for user in users * 3]
    assert [future.result() for future in writes] == [(1, 0)] * 4


def test_query_completes_during_a_build(clubs):
    methods = []

    def query_during_build(task, done, total):
        if task == "Storing the model":
            reader = threading.Thread(target=lambda: methods.append(clubs.recommend("u1").method[0]))
            reader.start()
            reader.join(HANG_TIMEOUT)
            assert not reader.is_alive()

    clubs.database.progress = query_during_build
    clubs.build()
    assert methods == ["learned"]


def test_script_results_are_independent(critics):
    first, second = (critics.script(f"select {number} as n") for number in (1, 2))
    assert first.records() + second.records() == [{"n": 1}, {"n": 2}]


def test_callers_duckdb_settings_are_restored(live_and_next_files):
    with duckdb.connect("cfduck.duckdb") as caller_connection:
        caller_connection.execute(
            "set threads = 3; set memory_limit = '1GB'; set temp_directory = 'mine'; "
            "set disabled_optimizers = 'top_n'; set checkpoint_threshold = '33MB'"
        )
        initial_settings = caller_connection.execute(SETTINGS_QUERY).fetchall()
        with cfduck.connect(memory="500MB", threads=1) as db:
            assert db.sql("select current_setting('threads') as n").n[0] == 1
            db.load(cfduck.storage.scripts.CRITICS, replace=True)
            assert caller_connection.execute(SETTINGS_QUERY).fetchall() == initial_settings


def test_read_only_directory_spills_to_temp_directory_and_allows_new_connections(
    live_and_next_files, monkeypatch
):
    monkeypatch.setattr(os, "access", lambda *_: False)  # Root may write anywhere.
    with cfduck.connect(read_only=True, memory="60MB", threads=1) as db:
        db.sql(SPILLING_QUERY)
        temp_directory = Path(db.sql("select current_setting('temp_directory') as path").path[0])
        assert temp_directory.is_dir()
        assert Path.cwd() not in temp_directory.parents
        assert count_ratings("cfduck.duckdb") == 31


def test_publish_applies_new_wal_and_discards_old_wal(live_and_next_files, cli):
    Path("cfduck.duckdb").chmod(0o640)
    execute_and_crash("cfduck.duckdb", "delete from ratings")
    execute_and_crash(
        "next.duckdb", "delete from ratings where user_id <> 'u1'; delete from ratings where movie_id > 'm1'"
    )
    cli("publish", "next.duckdb")
    assert (
        count_ratings("cfduck.duckdb")
        == len(generate_club_ratings().query("user_id == 'u1' and movie_id <= 'm1'"))
        > 0
    )
    assert [(path.name, path.stat().st_mode & 0o777) for path in Path().iterdir()] == [
        ("cfduck.duckdb", 0o640)
    ]


def test_connecting_while_replaced_file_is_open_raises(live_and_next_files):
    with duckdb.connect("cfduck.duckdb", read_only=True) as reader:
        assert run_process("publish", "next.duckdb").returncode == 0
        assert reader.execute("select count(*) from ratings").fetchall() == [(31,)]
        with pytest.raises(CfduckError, match="Close its other connections"):
            cfduck.connect(read_only=True)
    assert count_ratings("cfduck.duckdb") > 1000


@pytest.mark.parametrize("locked_path", ["cfduck.duckdb", "next.duckdb"])
def test_publish_fails_while_a_writer_is_connected(live_and_next_files, locked_path):
    with duckdb.connect(locked_path):
        assert "is open in another program" in run_process("publish", "next.duckdb").stderr
    assert count_ratings("cfduck.duckdb") == 31


def test_copy_includes_wal_and_stale_copy_requires_force(live_and_next_files, cli):
    execute_and_crash("cfduck.duckdb", "delete from ratings where user_id = 'Toby'")
    cli("copy", "next.duckdb", fails="already exists")
    cli("copy", "copy.duckdb")
    assert count_ratings("copy.duckdb") == 28
    cli("copy", "second.duckdb", "--db", "copy.duckdb")
    cli("publish", "second.duckdb")
    Path("copy.duckdb").unlink()
    with cfduck.connect() as db:
        db.sql("create table notes (n integer)")
        db.copy("third.duckdb")
    cli("publish", "third.duckdb")
    cli("copy", "copy.duckdb")
    cli("sql", "--write", "insert into notes values (1)")
    cli("publish", "copy.duckdb", fails="would be lost")
    cli("publish", "copy.duckdb", "--force")
    assert count_ratings("cfduck.duckdb") == 28


def test_mismatched_wal_error_says_to_move_it(live_and_next_files, cli):
    execute_and_crash("cfduck.duckdb", "delete from ratings")
    Path("next.duckdb").replace("cfduck.duckdb")
    cli("info", fails="Move it away")
    Path("cfduck.duckdb.wal").unlink()
    cli("info")


def test_windows_lock_error_is_translated():
    message = (
        'IO Error: Cannot open file "c:\\a.duckdb": The process cannot access the file because it is being '
        "used by another process.\n\nFile is already open in \nduckdb.exe (PID 7)"
    )
    with (
        pytest.raises(CfduckError, match=r"a.duckdb is open in another program \(PID 7\)"),
        errors.translate_errors(),
    ):
        raise duckdb.IOException(message)


def test_close_waits_for_other_threads(clubs):
    is_building, can_resume = threading.Event(), threading.Event()
    clubs.database.progress = lambda *_: (is_building.set(), can_resume.wait(HANG_TIMEOUT))
    with ThreadPoolExecutor(2) as pool:
        building = pool.submit(clubs.build)
        assert is_building.wait(HANG_TIMEOUT)
        closing = pool.submit(clubs.close)
        while not (closing.running() or closing.done()):
            time.sleep(0.01)
        closed_early = wait([closing], timeout=0.2).done
        can_resume.set()
        assert not closed_early
        assert (building.result(), closing.result()) == (None, None)
    with pytest.raises(CfduckError, match="has been closed"):
        clubs.recommend("u1")


def test_query_timeout_raises_cfduck_error(critics):
    critics.sql("set max_execution_time = 50")
    with pytest.raises(CfduckError, match="max_execution_time"):
        critics.sql("select sum(hash(range)) from range(100000000000)")


def test_open_file_is_identified_without_a_python_subprocess(critics, monkeypatch):
    monkeypatch.setattr(sys, "executable", "uwsgi")
    assert is_duckdb_file(Path("critics.duckdb"))


def test_publish_and_forget_work_where_open_files_cannot_be_renamed(live_and_next_files, monkeypatch):
    def replace_as_on_windows(source, target):
        if any(path.exists() and is_open_in_process(path) for path in (source, Path(target))):
            raise PermissionError(13, "Access is denied")
        return os.rename(source, target)  # noqa: PTH104

    monkeypatch.setattr(Path, "replace", replace_as_on_windows)
    cfduck.publish("next.duckdb")
    with cfduck.connect() as db:
        assert db.forget("u1")["ratings"] > 0
        assert db.info().users[0] == 89


@pytest.mark.parametrize(
    "address", ["postgresql://me:s3:c@ret@127.0.0.1:{port}/shop", "md:shop?password=s3:c@ret"]
)
def test_errors_redact_passwords(cli, address):
    with socket.socket() as unused:  # Bound but not listening, so connections are refused.
        unused.bind(("127.0.0.1", 0))
        address = address.format(port=unused.getsockname()[1])
        for arguments in (["--table", "orders", "--from", address], [address]):
            assert "s3" not in cli("load", *arguments, fails="***").err


@pytest.mark.parametrize(
    ("memory", "expected_bytes"), [("500MB", 400e6), ("1.5 GB", 800e6), ("2GB", 1150e6), ("10GiB", 8 * 2**30)]
)
def test_buffer_limit_is_below_memory_limit(connect, critics_file, memory, expected_bytes):
    db = connect(shutil.copy(critics_file, "limited.duckdb"), memory=memory).database
    limit = db.fetch_scalar("select parse_formatted_bytes(current_setting('memory_limit'))")
    assert limit == pytest.approx(expected_bytes, rel=0.07)  # DuckDB shows a size to one decimal.
