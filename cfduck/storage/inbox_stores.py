"""The interface of an inbox backend, and the default one: a SQLite file beside the database."""

import os
import sqlite3
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from pathlib import Path
from shutil import disk_usage
from typing import Any

from cfduck.errors import DISK_FULL, InboxError, InboxFullError

WRITE_RETRY_SECONDS = 5.0
"""How long after a failed write a health check tries one of its own."""
MIN_FREE_BYTES = 1 << 20
TABLES_QUERY = "select name from sqlite_master where type = 'table'"


class Store(ABC):
    """It is thread-safe, and a transaction belongs to its thread. Queries use ? placeholders."""

    _write_failure: tuple[float, InboxError] | None = None

    @abstractmethod
    def execute(self, query: str, *values: object) -> list[Any]: ...

    @abstractmethod
    def execute_many(self, statement: str, rows: Sequence[Sequence[object]]) -> int:
        """Execute `statement` for each of `rows`, in the open transaction. Return the number of changed rows."""

    @abstractmethod
    def purge_deleted_rows(self) -> None:
        """Remove the bytes of deleted rows."""

    @abstractmethod
    def close(self) -> None: ...

    def lock_for_creation(self) -> None:  # noqa: B027
        """Block concurrent table creation until this transaction ends, unless every transaction does."""

    def disable_statistics(self) -> None:  # noqa: B027
        """Prevent the query planner's statistics from storing samples of user ids."""

    def check_integrity(self, is_cancelled: Callable[[], bool]) -> None:  # noqa: B027
        """Read the whole store. If it is corrupt, later writes and health checks fail."""

    def check_health(self) -> None:
        """Raise InboxError if the store cannot be read, or if the last write failed. It takes constant time."""
        self.execute("select last_entry from counter")
        if failure := self._write_failure:
            if time.monotonic() < failure[0] + WRITE_RETRY_SECONDS:
                raise failure[1].with_traceback(None)
            with self.transaction():  # A load balancer may have stopped sending requests that write.
                self.execute("update counter set last_entry = last_entry + 1")

    @contextmanager
    def transaction(self) -> Iterator[None]:
        try:
            with self._open_transaction():
                yield
        except InboxError as error:
            self._write_failure = time.monotonic(), error
            raise
        self._write_failure = None

    @abstractmethod
    def _open_transaction(self) -> AbstractContextManager[None]: ...


class SqliteStore(Store):
    """Each thread has its own connection."""

    def __init__(self, path: Path) -> None:
        self.path, self.name = path, path.name
        self._thread = threading.local()
        self._connections: list[sqlite3.Connection] = []
        self._is_corrupt = False
        self._checked_stat = path.stat()
        self.execute("pragma journal_mode = wal")

    def execute(self, query: str, *values: object) -> list[Any]:
        with self._translate_errors():
            return self._get_connection().execute(query, values).fetchall()

    def execute_many(self, statement: str, rows: Sequence[Sequence[object]]) -> int:
        with self._translate_errors():
            return self._get_connection().executemany(statement, rows).rowcount if rows else 0

    def purge_deleted_rows(self) -> None:
        self.execute("vacuum")
        if self.execute("pragma wal_checkpoint(truncate)")[0][0]:
            raise InboxError(
                f"{self.name} has an active reader, so its write-ahead log could not be truncated. Try again."
            )

    def check_integrity(self, is_cancelled: Callable[[], bool]) -> None:
        self._check_file()
        with self._translate_errors(), closing(self._connect()) as connection:
            connection.set_progress_handler(is_cancelled, 10_000)
            if connection.execute("pragma quick_check(1)").fetchall() != [("ok",)]:
                self._is_corrupt = True

    def check_health(self) -> None:
        """The free space is checked too, since another process's write may be the one that failed."""
        self._check_file()
        if disk_usage(self.path.parent).free < MIN_FREE_BYTES:
            raise InboxFullError(DISK_FULL)
        super().check_health()

    def close(self) -> None:
        while self._connections:
            self._connections.pop().close()

    @contextmanager
    def _open_transaction(self) -> Iterator[None]:
        self._check_file()
        self.execute("begin immediate")
        try:
            yield
            self.execute("commit")
        except BaseException:
            with suppress(InboxError):
                self.execute("rollback")
            raise
        self._stat_same_file()

    def _check_file(self) -> None:
        """If the file has changed, read each table's first row on a new connection.

        An open connection has cached pages, and would commit to the write-ahead log of a corrupt file.
        Normally only a checkpoint changes the file.
        """
        stat, previous = self._stat_same_file(), self._checked_stat
        if not stat.st_size:  # A new connection would treat it as a new database, and delete the log.
            self._is_corrupt = True
        elif (stat.st_mtime_ns, stat.st_size) != (previous.st_mtime_ns, previous.st_size):
            with self._translate_errors(), closing(self._connect()) as connection:
                for (table,) in connection.execute(TABLES_QUERY).fetchall():
                    connection.execute(f'select * from "{table}" limit 1').fetchall()
            self._checked_stat = stat
        if self._is_corrupt:
            raise self._create_corruption_error()

    def _stat_same_file(self) -> os.stat_result:
        """SQLite would otherwise keep writing to an unlinked file."""
        with suppress(FileNotFoundError):
            if os.path.samestat(self._checked_stat, stat := self.path.stat()):
                return stat
        raise InboxError(
            f"{self.name} was deleted or replaced while it was open.", hint="Restart the server."
        )

    def _get_connection(self) -> sqlite3.Connection:
        if not hasattr(self._thread, "connection"):
            self._thread.connection = self._connect()
            self._connections.append(self._thread.connection)
        connection: sqlite3.Connection = self._thread.connection
        return connection

    def _connect(self) -> sqlite3.Connection:
        self._stat_same_file()
        connection = sqlite3.connect(self.path, timeout=30, isolation_level=None, check_same_thread=False)
        try:
            connection.executescript("pragma synchronous = full; pragma secure_delete = on")
        except sqlite3.Error:
            connection.close()
            raise
        return connection

    def _create_corruption_error(self) -> InboxError:
        return InboxError(
            f"{self.name} is damaged.",
            hint="Stop the server, move the file away, and run: cfduck restore FOLDER",
        )

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            error_name = getattr(error, "sqlite_errorname", "")
            if error_name in ("SQLITE_FULL", "SQLITE_IOERR_WRITE", "SQLITE_IOERR_SHMSIZE"):
                raise InboxFullError(DISK_FULL) from None
            if error_name.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
                self._is_corrupt = True
                raise self._create_corruption_error() from None
            raise InboxError(f"{self.name} cannot be used: {str(error).rstrip('.')}.") from None
