"""Copy-on-write for a file that a server is reading: one writer at a time changes a copy, then swaps it in."""

import glob
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

lazy from filelock import FileLock, Timeout

from cfduck.errors import CfduckError
from cfduck.storage import swap
from cfduck.storage.database import Database
from cfduck.storage.handles import copy_bytes
from cfduck.storage.inbox_location import has_inbox
from cfduck.storage.opening import get_file_stamp, get_wal_path
from cfduck.storage.reader import Reader
from cfduck.storage.writer import Writer

LOCK_TIMEOUT_SECONDS = 600
"""How long to wait for another writer."""


@contextmanager
def acquire_file_lock(
    path: Path, operation: str = "write", timeout: float = LOCK_TIMEOUT_SECONDS
) -> Iterator[None]:
    try:
        with FileLock(f"{path.resolve()}.{operation}-lock", timeout=timeout):
            yield
    except Timeout:
        raise CfduckError(
            f"Another {operation} of {path} is in progress. Try again when it has finished.",
            code="file_locked",
        ) from None


@contextmanager
def open_writable(path: Path, **limits: Any) -> Iterator[Database]:
    """Open `path` for writing. If it has an inbox, a copy is opened, and replaces it on success."""
    if not (has_inbox(path) and path.exists()):
        with closing(Writer(path, **limits)) as db:
            yield db
        return
    with acquire_file_lock(path), create_working_copy(path, "write") as (copy, stamp):
        with open_working_copy(copy, path, **limits) as db:
            yield db
        commit_working_copy(copy, path, stamp)


@contextmanager
def create_working_copy(path: Path, operation: str) -> Iterator[tuple[Path, int]]:
    """Yield a byte copy of `path` and the original's stamp. The caller holds the lock for `operation`."""
    directory = get_work_directory(path, operation)
    shutil.rmtree(directory, ignore_errors=True)  # Left by a killed process.
    directory.mkdir(mode=0o700)
    copy = directory / "copy.duckdb"
    try:
        with closing(Reader(path)) as live:
            live.require_installed()
            stamp = get_file_stamp(live.location)
            copy_bytes(live.location, copy)
            if get_wal_path(path).exists():
                copy_bytes(get_wal_path(path), get_wal_path(copy))
        yield copy, stamp
    finally:
        shutil.rmtree(directory, ignore_errors=True)


def get_work_directory(path: Path, operation: str) -> Path:
    return path.resolve().with_name(f".cfduck-{path.resolve().name}-{operation}")


@contextmanager
def open_working_copy(copy: Path, path: Path, **limits: Any) -> Iterator[Database]:
    """Open `copy` under the name `path`, which error messages and the inbox lookup use."""
    with closing(Writer(copy, **limits)) as db:
        db.path = path
        yield db


def commit_working_copy(copy: Path, path: Path, stamp: int) -> None:
    with ExitStack() as lock_stack:
        swap.lock_live_file(path, lock_stack)
        if get_file_stamp(path) != stamp:
            raise CfduckError(
                f"Another process wrote to {path} concurrently, so this change was discarded. Try again.",
                code="data_loss",
            )
        with closing(Writer(copy)) as db, db.acquire_write_lock():
            db.execute("delete from cf_internal.source_stamps; checkpoint")
        swap.move_database(copy, path.resolve(), lock_stack.close)


def remove_stale_copies(path: Path) -> None:
    """Wait for a refresh to end, and remove the copies that killed ones left."""
    with acquire_file_lock(path, "refresh"), acquire_file_lock(path):
        for operation in ("refresh", "take"):
            for directory in path.resolve().parent.glob(
                f"{glob.escape(get_work_directory(path, operation).name)}*"
            ):
                shutil.rmtree(directory, ignore_errors=True)
