"""Runs user-supplied SQL."""

import itertools
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path

import duckdb

from cfduck.errors import CfduckError, ReadOnlyError
from cfduck.storage.database import Database
from cfduck.storage.export import check_not_an_input
from cfduck.storage.reader import Reader
from cfduck.storage.sql_text import identifier

_result_numbers = itertools.count()


def run_with_access[Result](db: Database, text: str, action: Callable[[], Result]) -> Result:
    """Call `action`, holding the write lock unless the statements in `text` only read."""
    with db.acquire_connection() as connection:
        statement_types = {statement.type for statement in connection.extract_statements(text)}
    if duckdb.StatementType.TRANSACTION in statement_types:
        db.mark_begun()
    if statement_types <= {duckdb.StatementType.SELECT} or (isinstance(db, Reader) and not db.has_overlay):
        return action()
    if db.has_overlay and duckdb.StatementType.TRANSACTION not in statement_types:
        # Detect writes with a read-only transaction: the in-memory overlay would accept them silently.
        try:
            with db.transaction("read only"):
                return action()
        except ReadOnlyError:
            if isinstance(db, Reader):
                raise
    with db.use_catalog(db.catalog) if isinstance(db, Reader) else db.acquire_write_lock():
        return action()


def run_statements(db: Database, text: str, output: Path | None) -> str | None:
    """Run the statements in one transaction, unless they manage their own. They may not read `output`.

    Returns a query for the rows of the last statement, if it has any to show.
    """
    with db.acquire_connection() as connection:
        statements = connection.extract_statements(text)
        if not statements:
            raise CfduckError("The query is empty.", code="invalid_input", value=text)
        is_managed = any(statement.type == duckdb.StatementType.TRANSACTION for statement in statements)
        with nullcontext() if is_managed else db.transaction(), _reject_reads_of(db, output):
            for statement in statements[:-1]:
                connection.execute(statement).fetchall()
            result = connection.sql(_strip_semicolon(statements[-1].query))
            if result is None:
                return None
            # Python has no type for a time with a zone unless pytz is installed.
            columns = [
                f"#{number}{'::varchar' if 'TIME ZONE' in str(column_type) else ''} as {identifier(name)}"
                for number, (name, column_type) in enumerate(
                    zip(result.columns, result.types, strict=True), 1
                )
            ]
            table = f"cf_result_{next(_result_numbers)}"
            connection.register("cf_typed", result.select(", ".join(columns)))
            connection.execute(f"create temp table {table} as from cf_typed")
    return f"from {table}"


@contextmanager
def _reject_reads_of(db: Database, output: Path | None) -> Iterator[None]:
    """Fail if DuckDB opens `output`, whether by its name, a pattern or a view."""
    if output is None or not output.is_file():
        yield
        return
    db.execute("call enable_logging('FileSystem', storage = 'memory')")
    try:
        yield
        opened_paths = db.execute(
            "select distinct path from duckdb_logs_parsed('FileSystem') where op = 'OPEN'"
        )
        check_not_an_input(output, [Path(path).expanduser() for (path,) in opened_paths])
    finally:
        with suppress(CfduckError):
            db.execute("call disable_logging()")


def _strip_semicolon(statement: str) -> str:
    """Remove the trailing semicolon, so that `statement` can be used as a subquery."""
    text = statement.encode()  # Token positions are byte offsets.
    semicolon_offsets = [start for start, _ in duckdb.tokenize(statement) if text[start : start + 1] == b";"]
    return text[: min(semicolon_offsets, default=len(text))].decode()
