"""Running SQL in a DuckDB file, from any number of threads."""

import itertools
import re
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from pathlib import Path
from string.templatelib import Template
from typing import Any
from weakref import WeakSet

import duckdb

from cfduck.errors import CfduckError, translate_errors
from cfduck.storage.handles import OPEN_LOCK
from cfduck.storage.instance import Instance, override_settings, parse_resource_limits
from cfduck.storage.scripts import read_script
from cfduck.storage.sql_text import identifier, literal, render_sql

Progress = Callable[[str, int, int], None]
"""Called with a task description, the completed step count, and the total (0 if unknown)."""

Row = tuple[Any, ...]
Record = dict[str, Any]

ENABLE_PERFECT_HASH_AGGREGATE = "set session perfect_ht_threshold = 22"
"""Enables array-based aggregation where the group keys span up to 2^22 values."""

_catalog_numbers = itertools.count()


def fetch_records(result: duckdb.DuckDBPyConnection) -> list[Record]:
    names = [column[0] for column in result.description]
    return [dict(zip(names, row, strict=True)) for row in result.fetchall()]


class _ThreadState(threading.local):
    connection: duckdb.DuckDBPyConnection | None = None
    search_path: str | None = None
    is_active = False
    has_begun = False
    views_script = ""
    timeout = 0.0
    applied_timeout = 0.0


class Session(ABC):
    """An open DuckDB file. Each thread has its own connection."""

    def __init__(
        self,
        path: Path,
        *,
        memory: str | None = None,
        threads: int | None = None,
        progress: Progress | None = None,
    ) -> None:
        self.path, self.location = path, path.resolve()
        self.progress: Progress = progress or (lambda task, done, total: None)
        self.settings = parse_resource_limits(memory, threads)
        self._idle = threading.Condition()
        self._active_threads = 0
        self._is_closed = False
        self._thread = _ThreadState()
        self.open()

    @abstractmethod
    def _connect_root(self, path: Path) -> tuple[duckdb.DuckDBPyConnection, Instance]:
        """Open the connection from which each thread takes a cursor. Its current catalog must be the file."""

    def open(self) -> None:
        with OPEN_LOCK, translate_errors():
            self._root, self.instance = self._connect_root(
                self.path if self.path.resolve() == self.location else self.location
            )
            self.catalog: str = self._root.execute("select current_database()").fetchall()[0][0]
        self._connections: WeakSet[duckdb.DuckDBPyConnection] = WeakSet()
        self._overlay: str | None = None
        self._memory_catalogs: list[str] = []
        self._is_installed = False
        self.taken_names: list[str] = []

    def close(self) -> None:
        """Reject new calls, wait for other threads' active calls, and close the file."""
        with self._idle:
            self._is_closed = True
            self._idle.wait_for(lambda: self._active_threads == self._thread.is_active)
        self.release()

    def release(self) -> None:
        """Close the DuckDB connection until the next `open`."""
        with OPEN_LOCK, translate_errors():
            for catalog in self._memory_catalogs:
                with suppress(duckdb.Error), self._root.cursor() as cursor:
                    cursor.execute(f"detach {catalog}")
            self._root.close()

    @property
    def has_overlay(self) -> bool:
        """Whether the file is read through an in-memory overlay, because its code is another release's."""
        return self._overlay is not None and not self.instance.is_upgraded

    @property
    def connection(self) -> duckdb.DuckDBPyConnection:
        thread = self._thread
        if thread.connection is None or thread.connection not in self._connections:
            with OPEN_LOCK:
                thread.connection = self._root.cursor()
                thread.search_path, thread.applied_timeout, thread.views_script = None, 0, ""
                self._connections.add(thread.connection)
            thread.connection.execute("set enable_progress_bar = false")
        if thread.search_path != (path := self._get_search_path()):
            thread.connection.execute(
                f"set search_path = {literal(path or f'{identifier(self.catalog)}.main')}"
            )
            thread.search_path = path
        if thread.applied_timeout != thread.timeout:
            thread.connection.execute(f"set session max_execution_time = {round(1000 * thread.timeout)}")
            thread.applied_timeout = thread.timeout
        return thread.connection

    @property
    def code_catalog(self) -> str:
        """The catalog that has the current tables and code."""
        return self._overlay if self._overlay and self.has_overlay else self.catalog

    def _get_search_path(self) -> str | None:
        """None selects DuckDB's default."""
        return _format_search_path(self.code_catalog, self.catalog) if self.has_overlay else None

    def set_temporary_views(self, views: str) -> None:
        """Replace the temporary views on this thread's connection with those of the script `views`."""
        with self.acquire_connection() as connection:
            if (previous_script := self._thread.views_script) != views:
                drops = [
                    f"drop view if exists temp.{name};"
                    for name in re.findall(r"temp view ([\w.]+)", previous_script)
                ]
                connection.execute("\n".join([*drops, views]))
                self._thread.views_script = views

    @contextmanager
    def use_separate_connection(self, catalog: str) -> Iterator[None]:
        """Work in another catalog, on a connection that has none of this thread's temporary views."""
        saved_state = dict(vars(self._thread))
        self._thread.connection = None
        try:
            with (
                self.acquire_connection() as connection,
                closing(connection),
                self.use_catalog(catalog, then=self.code_catalog),
            ):
                yield
        finally:
            self._connections.discard(self._thread.connection)  # type: ignore[arg-type]
            vars(self._thread).clear()
            vars(self._thread).update(saved_state)

    def attach_memory(self) -> str:
        """Attach an in-memory catalog, and return its name. `release` detaches it."""
        catalog = f"cf_memory_{next(_catalog_numbers)}"
        self.execute(f"attach ':memory:' as {catalog} (read_write)")
        self._memory_catalogs.append(catalog)
        return catalog

    def interrupt(self) -> None:
        """Stop every thread's query."""
        for connection in list(self._connections):
            with suppress(duckdb.Error):
                connection.interrupt()

    def has_other_connections(self) -> bool:
        """Whether anything else in this process has the file open."""
        return bool(self.fetch_scalar("from duckdb_connection_count()") > 1 + len(self._connections))

    @contextmanager
    def acquire_connection(self) -> Iterator[duckdb.DuckDBPyConnection]:
        """Yield this thread's connection, with the resource limits applied and DuckDB's errors translated."""
        with (
            translate_errors(),
            self._count_active_thread(),
            self.instance.use_settings(lambda: self._root, self.settings),
        ):
            connection = self.connection
            try:
                yield connection
            except KeyboardInterrupt, RuntimeError:
                connection.interrupt()  # Otherwise DuckDB's worker threads keep running.
                raise

    @contextmanager
    def _count_active_thread(self) -> Iterator[None]:
        if self._thread.is_active:
            yield
            return
        with self._idle:
            if self._is_closed:
                raise CfduckError(
                    f"The connection to {self.path.name} has been closed.", code="connection_closed"
                )
            self._active_threads += 1
        self._thread.is_active = True
        try:
            yield
        finally:
            self._thread.is_active = False
            with self._idle:
                self._active_threads -= 1
                self._idle.notify_all()

    def execute(self, sql: str | Template) -> list[Row]:
        """Run statements, and return the rows of the last. render_sql quotes the values of a t-string."""
        with self.acquire_connection() as connection:
            return connection.execute(render_sql(sql)).fetchall()

    def fetch_scalar(self, sql: str | Template) -> Any:
        return self.execute(sql)[0][0]

    def fetch_records(self, sql: str | Template) -> list[Record]:
        with self.acquire_connection() as connection:
            return fetch_records(connection.execute(render_sql(sql)))

    def set_variables(self, **variables: object) -> None:
        """Set session variables, which scripts read with getvariable()."""
        if variables:
            self.execute(
                "; ".join(f'set variable "{name}" = {literal(value)}' for name, value in variables.items())
            )

    def change_setting(self, name: str, value: object) -> None:
        """Change one of cfduck's settings, whose row the user may have deleted."""
        if not self.fetch_scalar(t"update main.settings set value = {value} where name = {name}"):
            self.execute(t"insert into main.settings (name, value) values ({name}, {value})")

    @contextmanager
    def override_variables(self, **variables: object) -> Iterator[None]:
        """Set session variables for the duration of the context."""
        try:
            self.set_variables(**variables)
            yield
        finally:
            with suppress(CfduckError):
                self.set_variables(**dict.fromkeys(variables))

    def run_script(self, name: str, /, **variables: object) -> list[Row]:
        """Run a script from sql."""
        self.set_variables(**variables)
        return self.execute(self.resolve_name_conflicts(read_script(name)))

    def resolve_name_conflicts(self, sql: str) -> str:
        """Rewrite `sql` to use cf_NAME for each public name that a user's object already has."""
        for name in self.taken_names:
            sql = re.sub(rf"(\bmain\.|\bmacro (?:table )?|^from ){name}\b", rf"\1cf_{name}", sql)
        return sql

    def track_progress[Step](self, task: str, steps: Sequence[Step]) -> Iterator[Step]:
        """Yield `steps`, reporting progress."""
        for done, step in enumerate(steps):
            self.progress(task, done, len(steps))
            yield step

    def is_in_transaction(self) -> bool:
        """Two statements have the same id only in a transaction. That check takes a millisecond, so it is skipped
        until this thread has begun one."""
        query = "select txid_current()"
        return self._thread.has_begun and bool(self.fetch_scalar(query) == self.fetch_scalar(query))

    def mark_begun(self) -> None:
        """Record that this thread is about to run a statement that may begin a transaction."""
        self._thread.has_begun = True

    @contextmanager
    def transaction(self, mode: str = "") -> Iterator[None]:
        """Run the context in a transaction. A nested call joins the outer transaction."""
        with self.acquire_connection() as connection:
            if self.is_in_transaction():
                yield
                return
            self.mark_begun()
            self.execute(f"begin transaction {mode}")
            try:
                yield
                self.execute("commit")
            except BaseException:
                self._is_installed = False  # The rollback may undo an install.
                with suppress(duckdb.Error):  # A failed commit has rolled back already.
                    connection.execute("rollback")
                raise

    @contextmanager
    def use_catalog(self, catalog: str, then: str | None = None) -> Iterator[None]:
        """Make `catalog` current for this thread. Names that it lacks are resolved in the catalog `then`."""
        previous = self.fetch_scalar("select current_setting('search_path')")
        path = (
            f"{_format_search_path(catalog, then)},{identifier(then)}.cf_internal"
            if then
            else _format_search_path(catalog)
        )
        self.execute(t"set search_path = {path}")
        try:
            yield
        finally:
            with suppress(CfduckError):
                self.execute(f"set search_path = {literal(previous)}" if previous else "reset search_path")

    @contextmanager
    def use_timeout(self, seconds: float) -> Iterator[None]:
        """Set this thread's query timeout for the duration of the context. 0 disables it."""
        previous = self._thread.timeout
        try:
            self._thread.timeout = seconds
            yield
        finally:
            self._thread.timeout = previous

    def override_settings(self, **settings: object) -> AbstractContextManager[None]:
        """Change DuckDB settings for the duration of the context."""
        return override_settings(self.connection, settings)

    @contextmanager
    def scope_temporary_tables(self) -> Iterator[None]:
        """On exit, drop the temporary cf_ tables and views that were created in the context."""
        listing = (
            "select table_name, table_type = 'VIEW' from information_schema.tables "
            "where table_catalog = 'temp' and starts_with(table_name, 'cf_')"
        )
        with self.acquire_connection():
            previous = self.execute(listing)
            try:
                yield
            finally:
                with suppress(CfduckError):
                    for name, is_view in set(self.execute(listing)) - set(previous):
                        self.execute(f"drop {'view' if is_view else 'table'} temp.{name}")


def _format_search_path(*catalogs: str) -> str:
    return ",".join(f"{identifier(catalog)}.main" for catalog in catalogs)
