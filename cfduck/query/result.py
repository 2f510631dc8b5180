"""The result of a query. It runs when one of its methods reads it."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any, Self, cast

import duckdb
lazy import pandas as pd
lazy import polars as pl
lazy import pyarrow as pa

from cfduck.errors import CfduckError
from cfduck.options import IdTypes
from cfduck.storage.database import ALL_USERS, Database, Users
from cfduck.storage.export import export_query
from cfduck.storage.session import Record, fetch_records
from cfduck.storage.sql_text import identifier, render_call
from cfduck.storage.statements import run_with_access

STORED_TABLE_COMMENT = "Lists that cfduck stored. The next such command replaces them."


@dataclass(frozen=True)
class QueryResult:
    database: Database
    open_sql: Callable[[], AbstractContextManager[str]]
    """Gives the SQL to run, in a block in which the tables that it reads exist."""
    render_sql: Callable[[], str] | None = None
    """Gives a standalone query with the same rows, where that differs."""
    render_steps: Callable[[], str] | None = None
    parameters: Sequence[object] | Mapping[str, object] | None = None
    is_user_sql: bool = False
    """Whether the user wrote the query, so that it may write."""
    is_slow: bool = False
    """Whether running it reports progress."""

    @classmethod
    def from_sql(cls, database: Database, query: str, users: Users = ALL_USERS, **fields: Any) -> Self:
        """A query that sees the pending events of `users`."""

        @contextmanager
        def open_sql() -> Iterator[str]:
            with database.open_snapshot(users):
                yield query

        return cls(database, open_sql, lambda: query, **fields)

    @classmethod
    def from_job(
        cls, database: Database, run_job: Callable[[], str], render_sql: Callable[[], str] | None = None
    ) -> Self:
        """Create a result from `run_job`, which fills temporary tables and returns the query that reads them."""

        @contextmanager
        def open_sql() -> Iterator[str]:
            with database.open_snapshot(), database.scope_temporary_tables():
                yield run_job()

        return cls(database, open_sql, render_sql, is_slow=True)

    @classmethod
    def from_records(cls, database: Database, compute_records: Callable[[], list[Record]]) -> Self:
        """A job that returns records. It reads the file's stored rows, and not the inbox."""

        @contextmanager
        def open_sql() -> Iterator[str]:
            with database.open_stored_rows(), database.scope_temporary_tables():
                frame = pd.DataFrame(compute_records())
                empty_columns = [name for name in frame if frame[name].isna().all()]
                database.connection.register("cf_records", frame.astype(dict.fromkeys(empty_columns, float)))
                yield "from cf_records"

        return cls(database, open_sql, is_slow=True)

    def sql(self) -> str:
        """The query, as a stock DuckDB shell would run it."""
        if self.render_sql:
            return self.render_sql()
        with self._open_query() as query:
            return query

    def expand_sql(self) -> str:
        """The same query with its steps written out, to read or to edit."""
        if not self.render_steps:
            return self.sql()
        with self._suggest_users():
            steps = self.render_steps()
        heading = f"-- The same as: {' '.join(self.sql().splitlines())[:200]}"
        if self.database.count_pending():
            heading += "\n-- In a stock shell, this leaves out what was posted since the last refresh."
        return f"{heading}\n{steps}"

    def store(self, table: str) -> None:
        """Save the rows as a table in the file. It replaces only a table that an earlier `store` made."""
        db, name = self.database, f"main.{identifier(table)}"
        with db.acquire_write_lock(), self._open_query() as query, db.transaction():
            is_replaceable = db.execute(
                t"select 1 from duckdb_tables() where database_name = current_database() "
                t"and schema_name = 'main' and lower(table_name) = lower({table}) and comment = {STORED_TABLE_COMMENT}"
            )
            db.execute(f"create {'or replace ' if is_replaceable else ''}table {name} as {query}")
            db.execute(t"comment on table {name:sql} is {STORED_TABLE_COMMENT}")

    def records(self) -> list[Record]:
        return self._fetch_result(fetch_records)

    def frame(self, id_types: IdTypes | None = None) -> pd.DataFrame:
        frame = self._fetch_result(lambda result: result.df())
        with _translate_cast_errors():
            return frame.astype(types) if (types := _get_column_types(frame.columns, id_types)) else frame

    def arrow(self, id_types: IdTypes | None = None) -> pa.Table:
        _require_package("pyarrow")
        table: Any = self._fetch_result(lambda result: result.to_arrow_table())
        for name, column_type in _get_column_types(table.column_names, id_types).items():
            with _translate_cast_errors():
                column = table[name].cast(pa.from_numpy_dtype(column_type))
            table = table.set_column(table.column_names.index(name), name, column)
        return table

    def polars(self, id_types: IdTypes | None = None) -> pl.DataFrame:
        _require_package("polars")
        return cast("pl.DataFrame", pl.from_arrow(self.arrow(id_types)))

    def write(self, path: Path, form: str) -> None:
        """Write the rows as csv, json or parquet."""
        with self._open_query() as query:
            export_query(self.database, query, form, path)

    def _fetch_result[Result](self, fetch: Callable[[duckdb.DuckDBPyConnection], Result]) -> Result:
        with self._open_query() as query:

            def run_query() -> Result:
                with self.database.acquire_connection() as connection:
                    return fetch(connection.execute(query, self.parameters))

            return run_with_access(self.database, query, run_query) if self.is_user_sql else run_query()

    @contextmanager
    def _open_query(self) -> Iterator[str]:
        with self._suggest_users(), self.open_sql() as query:
            yield query

    @contextmanager
    def _suggest_users(self) -> Iterator[None]:
        """Add the nearest ids to the error for an unknown user, unless it has aborted the caller's transaction."""
        try:
            yield
        except CfduckError as error:
            if error.code == "unknown_user":
                with suppress(CfduckError):
                    error.extend_message(
                        self.database.fetch_scalar(render_call("cf_internal.unknown_user_hint", error.value))
                    )
            raise


def _get_column_types(columns: Iterable[str], id_types: IdTypes | None) -> dict[str, type]:
    types = dict(id_types or {})
    if "movie_id" in types and "similar_to" in columns:
        types["source_id"] = types["movie_id"]
    return {name: types[name] for name in columns if name in types}


@contextmanager
def _translate_cast_errors() -> Iterator[None]:
    try:
        yield
    except (ValueError, TypeError) as error:
        raise CfduckError(
            f"An id does not fit its type in id_types: {error}", parameter="id_types"
        ) from error


def _require_package(name: str) -> None:
    try:
        import_module(name)
    except ImportError:
        raise CfduckError(
            f"This output format requires the package {name}. Install it with: pip install {name}",
            code="missing_package",
        ) from None
