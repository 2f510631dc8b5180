"""Opens or creates the database file that a path currently refers to."""

import hashlib
import os
from pathlib import Path
from tempfile import gettempdir
from uuid import uuid4

import duckdb

from cfduck.errors import CfduckError, FileLockedError, create_missing_database_error, translate_errors
from cfduck.storage.handles import is_duckdb_file, is_open_in_process
from cfduck.storage.sql_text import format_path, literal

# The oldest storage version that supports all of cfduck's SQL, so that a DuckDB 1.5 shell can open the file.
STORAGE_VERSION = "v1.4.0"
LOAD_HINT = "Create one with: cfduck load FILE"


def get_wal_path(path: Path) -> Path:
    """Return the path of DuckDB's write-ahead log for `path`."""
    return Path(f"{path.resolve()}.wal")


def get_file_stamp(path: Path) -> int:
    """Return a number that changes with any write to the database or its write-ahead log."""
    file_states = [
        (file.stat().st_size, file.stat().st_mtime_ns) for file in (path, get_wal_path(path)) if file.exists()
    ]
    return int(hashlib.sha256(str(file_states).encode()).hexdigest()[:30], 16)


def open_file(path: Path, read_only: bool) -> duckdb.DuckDBPyConnection:
    location = format_path(path.resolve())
    # A full disk or a kill during creation leaves an empty file.
    if not path.exists() or (path.is_file() and not path.stat().st_size):
        if read_only:
            raise create_missing_database_error(path, hint=LOAD_HINT)
        _create_database(Path(location))
    elif not _may_be_database(path):
        raise CfduckError(
            f"{path} is not a DuckDB database. Choose another database file.",
            code="invalid_file",
            parameter="path",
            value=str(path),
        )
    while True:
        initial_stat = path.stat()
        connection = duckdb.connect(location, read_only=read_only)
        if is_open_in_process(path) is not False:
            return connection
        # DuckDB returned this process's cached instance for the path, which has another file open.
        connection.close()
        if os.path.samestat(initial_stat, path.stat()):
            raise CfduckError(
                f"{path} has been replaced, but this process still has the old file open. Close its other "
                "connections to that path, and connect again.",
                code="configuration_conflict",
                parameter="path",
                value=str(path),
            )


def open_isolated(path: Path) -> duckdb.DuckDBPyConnection:
    """Attach `path` as `live` in a separate instance, so that a file that replaces it can be open too."""
    if not _may_be_database(path):
        raise create_missing_database_error(path, hint=LOAD_HINT)
    connection = duckdb.connect(config={"temp_directory": str(Path(gettempdir(), f"cfduck-{uuid4().hex}"))})
    connection.execute(f"attach {literal(path)} as live (read_only); use live")
    return connection


def _may_be_database(path: Path) -> bool:
    try:
        return is_duckdb_file(path)
    except PermissionError:  # Windows denies reads of a locked file. DuckDB reports the lock holder.
        return True


def _create_database(path: Path) -> None:
    mode = path.stat().st_mode if path.exists() else None
    path.unlink(missing_ok=True)
    try:
        with translate_errors():
            duckdb.connect(str(path), config={"storage_compatibility_version": STORAGE_VERSION}).close()
    except BaseException as error:
        if not isinstance(error, FileLockedError):  # Otherwise another program is creating it.
            path.unlink(missing_ok=True)
        raise
    if mode is not None:
        path.chmod(mode)
