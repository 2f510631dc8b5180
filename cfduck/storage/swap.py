"""Copies a database, and atomically replaces one that others are reading."""

import errno
import shutil
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

from cfduck.errors import CfduckError
from cfduck.storage.database import Database
from cfduck.storage.export import replace_file, write_atomically
from cfduck.storage.opening import get_file_stamp, get_wal_path
from cfduck.storage.reader import Reader
from cfduck.storage.sql_text import identifier
from cfduck.storage.writer import Writer


@contextmanager
def open_copy(db: Database, path: Path) -> Iterator[None]:
    """Copy the committed data to `path`, and hold that file's lock for the duration of the context."""
    storage_version = db.fetch_scalar(
        t"select rtrim(tags['storage_version'], '+') from duckdb_databases() "
        t"where database_name = {db.catalog}"
    )
    db.execute(t"attach {path} as cf_copy (read_write, storage_version {storage_version})")
    try:
        db.execute(f"copy from database {identifier(db.catalog)} to cf_copy; checkpoint cf_copy")
        yield
    finally:
        with suppress(CfduckError):
            db.execute("detach cf_copy")


def copy_database(db: Database, target: Path) -> None:
    db.require_installed()
    if target.exists() or get_wal_path(target).exists():
        raise CfduckError(
            f"{target if target.exists() else get_wal_path(target)} already exists. Choose a new file.",
            code="already_exists",
            parameter="path",
            value=str(target),
        )
    if not target.parent.is_dir():
        raise CfduckError(
            f"There is no directory {target.parent}.", code="not_found", parameter="path", value=str(target)
        )
    with db.instance.write_lock, write_atomically(target) as temporary_path:
        if isinstance(db, Writer):
            # Otherwise the checkpoint on close would change the stamp, as a write does.
            db.execute(f"checkpoint {identifier(db.catalog)}")
        with open_copy(db, temporary_path):
            stamp = get_file_stamp(db.location)
        with closing(Writer(temporary_path)) as copy, copy.acquire_write_lock():
            copy.execute(f"insert into cf_internal.source_stamps values ({stamp})")
        shutil.copymode(db.location, temporary_path)


def lock_live_file(path: Path, lock_stack: ExitStack) -> Database | None:
    """Open `path` read-only to block writers. Return None if a mismatched WAL already blocks them."""
    try:
        live = lock_stack.enter_context(closing(Reader(path)))
    except CfduckError as error:
        if error.code == "wal_mismatch":
            return None
        raise
    live.require_installed()
    return live


def move_database(source: Path, target: Path, release: Callable[[], object]) -> None:
    """Replace `target`. Its WAL is moved away first, since `source` cannot be opened with that WAL."""
    wal_path, old_wal_path = get_wal_path(target), Path(f"{target}.old-wal")
    with suppress(FileNotFoundError):
        replace_file(wal_path, old_wal_path, release)
    try:
        try:
            replace_file(source, target, release)
        except OSError as error:
            if error.errno != errno.EXDEV:
                raise
            with write_atomically(target) as temporary_path:
                shutil.copyfile(source, temporary_path)
            source.unlink()
    except BaseException:
        if old_wal_path.exists() and source.exists():
            old_wal_path.replace(wal_path)
        raise
    old_wal_path.unlink(missing_ok=True)
