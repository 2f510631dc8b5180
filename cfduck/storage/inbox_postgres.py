"""The inbox backend for PostgreSQL. Through a pooler such as PgBouncer, it sets no session state."""

import logging
import re
import threading
import time
import weakref
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import batched, chain
from typing import Any, Self

from cfduck.errors import DISK_FULL, CfduckError, InboxError, InboxFullError, InboxUnreachableError, Parameter
from cfduck.storage.inbox_stores import Store

try:
    import psycopg
    from psycopg_pool import ConnectionPool, PoolTimeout
except ImportError:
    raise CfduckError(
        'An inbox in PostgreSQL requires the extra "postgresql".',
        code="missing_package",
        hint='Run: pip install ".[postgresql]"',
    ) from None

DEFAULT_SETTINGS = {"connect_timeout": 3, "tcp_user_timeout": 10_000}
SECRET_SETTING_PATTERN = re.compile("password|secret|^scram_")
MAX_POOL_SIZE = 16
"""One connection for each thread of a server's worker process."""
POOL_TIMEOUT_SECONDS = 30
SETTINGS_SCRIPT = (
    "set {scope} transaction isolation level read committed; set {keyword} search_path = cfduck; "
    "set {keyword} idle_in_transaction_session_timeout = '60s'"
)
"""At a stricter isolation level, a writer that waited for the counter's row lock would fail."""
SESSION_SETTINGS = SETTINGS_SCRIPT.format(scope="session characteristics as", keyword="session")
TRANSACTION_SETTINGS = SETTINGS_SCRIPT.format(scope="", keyword="local")
INSERT_PATTERN = re.compile(r"(insert .* values )(\([?, ]+\))( on conflict do nothing)")
INSERT_BATCH_SIZE = 1000
USER_ID_COLUMNS = {"entries": ("user_id", "body"), "facts": ("value",)}

# The pool logs every reconnection attempt. The caller gets the same error as an InboxError.
logging.getLogger("psycopg.pool").addHandler(logging.NullHandler())


class PostgresStore(Store):
    """Its tables are in the schema cfduck."""

    def __init__(self, url: str) -> None:
        try:
            self._settings: dict[str, Any] = psycopg.conninfo.conninfo_to_dict(url)
        except psycopg.Error:  # The driver's message would include the URL's password.
            raise CfduckError(
                t"{Parameter('inbox')} must be a URL such as postgresql://USER@HOST/DATABASE.",
                code="invalid_input",
                parameter="inbox",
            ) from None
        self._thread = threading.local()
        self._connect_error: psycopg.Error | None = None
        store = self

        class ErrorRecordingConnection(psycopg.Connection[Any]):
            """The pool connects in its own threads, and would report every failure as a timeout."""

            @classmethod
            def connect(cls, *arguments: Any, **settings: Any) -> Self:
                try:
                    return super().connect(*arguments, **settings)
                except psycopg.Error as error:
                    store._connect_error = error
                    raise

        self._pool: ConnectionPool[Any] = ConnectionPool(
            connection_class=ErrorRecordingConnection,
            kwargs=DEFAULT_SETTINGS | self._settings | {"autocommit": True, "prepare_threshold": None},
            configure=_configure_session,
            min_size=1,
            max_size=MAX_POOL_SIZE,
            reconnect_timeout=1,  # No exponential backoff: the next request starts a new attempt.
            open=True,
        )
        self._close_pool = weakref.finalize(self, self._pool.close)

    @property
    def redacted_url(self) -> str:
        """The connection string without its secrets."""
        return psycopg.conninfo.make_conninfo(
            **{
                name: value
                for name, value in self._settings.items()
                if not SECRET_SETTING_PATTERN.search(name)
            }
        )

    def execute(self, query: str, *values: object) -> list[Any]:
        with self._translate_errors():
            if connection := getattr(self._thread, "connection", None):
                cursor = connection.execute(_translate_placeholders(query), values)
            else:
                cursor = self._acquire_and_execute(query, values)
                self._pool.putconn(cursor.connection)  # The cursor has buffered its result.
            return cursor.fetchall() if cursor.rownumber is not None else []

    def execute_many(self, statement: str, rows: Sequence[Sequence[object]]) -> int:
        """An insert takes many rows per statement, since through a pooler each statement is planned again."""
        insert, row_count = INSERT_PATTERN.fullmatch(statement), 0
        with self._translate_errors():
            cursor = psycopg.RawCursor(self._thread.connection)
            for batch in batched(rows, INSERT_BATCH_SIZE if insert else 1, strict=False):
                query = (
                    f"{insert[1]}{', '.join([insert[2]] * len(batch))}{insert[3]}" if insert else statement
                )
                row_count += cursor.execute(_number_placeholders(query), [*chain(*batch)]).rowcount
        return row_count

    def lock_for_creation(self) -> None:
        self.execute("select pg_advisory_xact_lock(hashtext('cfduck'))")
        if not self.execute("select 1 from pg_namespace where nspname = 'cfduck'"):
            self.execute("create schema cfduck")

    def disable_statistics(self) -> None:
        for table in USER_ID_COLUMNS:
            self._alter_user_id_columns(table, "set statistics 0")

    def purge_deleted_rows(self) -> None:
        """Rewrite the tables and their indexes, and drop the columns' statistics.

        VACUUM leaves deleted bytes in the pages, and VACUUM FULL copies rows that an older snapshot can see.
        """
        for table in USER_ID_COLUMNS:
            with self.transaction():
                self.execute("set local lock_timeout = '5s'")  # Every query queues behind a waiting rewrite.
                self._alter_user_id_columns(table, "type text using {column} || ''")
                self._alter_user_id_columns(table, "set statistics 0")
            self.execute(f"analyze {table}")

    def close(self) -> None:
        self._close_pool()

    @contextmanager
    def _open_transaction(self) -> Iterator[None]:
        with self._translate_errors():
            connection = self._thread.connection = self._acquire_and_execute("begin", ()).connection
            try:
                yield
                connection.commit()
            finally:
                del self._thread.connection
                self._release_connection(connection)

    def _acquire_and_execute(
        self, query: str, values: Sequence[object], may_retry: bool = True
    ) -> psycopg.Cursor[Any]:
        """Execute `query` on a connection from the pool. On success, the caller returns that connection.

        Retry once if the idle connection was lost, as when the server restarts.
        """
        connection = self._acquire_connection()
        try:
            return _execute_with_settings(connection, _translate_placeholders(query), values)
        except BaseException as error:
            should_retry = may_retry and connection.broken and isinstance(error, psycopg.Error)
            self._release_connection(connection)
            if not should_retry:
                raise
        self._pool.drain()
        return self._acquire_and_execute(query, values, may_retry=False)

    def _release_connection(self, connection: psycopg.Connection[Any]) -> None:
        with suppress(psycopg.Error):
            connection.rollback()
        self._pool.putconn(connection)

    def _acquire_connection(self) -> psycopg.Connection[Any]:
        """After a failed connection attempt, fail without waiting, while the pool reconnects in the background."""
        deadline = time.monotonic() + POOL_TIMEOUT_SECONDS
        while True:
            try:
                connection: psycopg.Connection[Any] = self._pool.getconn(
                    0.002 if self._connect_error else 0.05
                )
            except PoolTimeout:
                if error := self._connect_error:
                    raise error.with_traceback(None) from None
                if time.monotonic() > deadline:
                    raise
            else:
                self._connect_error = None
                return connection

    def _alter_user_id_columns(self, table: str, action: str) -> None:
        clauses = (f"alter {column} {action.format(column=column)}" for column in USER_ID_COLUMNS[table])
        self.execute(f"alter table {table} {', '.join(clauses)}")

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        """The driver's message names the host and the user, so it is a hint, which HTTP responses omit."""
        try:
            yield
        except psycopg.errors.DiskFull:
            raise InboxFullError(DISK_FULL) from None
        except psycopg.Error as error:
            is_rejected = error.pgconn and (error.pgconn.used_password or error.pgconn.needs_password)
            is_unreachable = isinstance(error, psycopg.OperationalError) and not is_rejected
            raise (InboxUnreachableError if is_unreachable else InboxError)(
                "The inbox in PostgreSQL cannot be used.",
                hint=f"Cause: {str(error).partition('\n')[0].rstrip('.')}.",
            ) from None


def _configure_session(connection: psycopg.Connection[Any]) -> None:
    """Use session settings and prepared statements for speed, unless there is a pooler.

    A pooler reports a process id of its own to the client, since any backend may run the client's next transaction.
    """
    if connection.execute("select pg_backend_pid()").fetchone() == (connection.info.backend_pid,):
        connection.execute(SESSION_SETTINGS)
        connection.prepare_threshold = 5


def _execute_with_settings(
    connection: psycopg.Connection[Any], query: str, values: Sequence[object]
) -> psycopg.Cursor[Any]:
    """Through a pooler, send the settings and `query` in one message, which runs as one transaction."""
    if connection.prepare_threshold is not None:
        return connection.execute(query, values)
    return psycopg.ClientCursor(connection).execute(f"{TRANSACTION_SETTINGS}; {query}", values).set_result(-1)


def _number_placeholders(query: str) -> str:
    first, *parts = query.split("?")
    return first + "".join(f"${index}{part}" for index, part in enumerate(parts, 1))


def _translate_placeholders(query: str) -> str:
    return query.replace("%", "%%").replace("?", "%s")
