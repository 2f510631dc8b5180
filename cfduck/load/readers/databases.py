"""Read-only import of a table or a SELECT statement from DuckDB, SQLite or PostgreSQL."""

import re
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import duckdb

from cfduck.errors import CfduckError, Parameter
from cfduck.load.readers.files import is_sqlite_file
from cfduck.storage.database import Database
from cfduck.storage.handles import is_duckdb_file
from cfduck.storage.sql_text import identifier, literal

TEXT_CAST_BY_DRIVER = {
    "postgresql": "to_json({0}) #>> '{{}}'",
    # Blobs that are not printable ASCII, such as binary UUIDs, are converted to hexadecimal.
    "sqlite": "case when typeof({0}) = 'blob' and (cast({0} as text) glob '*[^ -~]*' or instr({0}, x'00')) "
    "then lower(hex({0})) else coalesce(cast({0} as text), '') end",
}


@dataclass(frozen=True)
class DatabaseSource:
    """The result of `sql` or, if that is None, the table `name`, in `database` (default: the open database)."""

    name: str
    sql: str | None = None
    database: str | Path | None = None


def copy_rows(db: Database, source: DatabaseSource, table_name: str) -> list[str] | None:
    """Copy `source` to the temp table `table_name`.

    Return the header, or None if the temp table's column names are the header.
    """
    location = str(source.database or db.location)
    if re.match("postgres(ql)?://", location):
        return _stream_rows(db, source, table_name, "postgresql", location)
    if is_sqlite_file(Path(location)):
        return _stream_rows(db, source, table_name, "sqlite", f"{Path(location).resolve().as_uri()}?mode=ro")
    if not is_duckdb_file(Path(location)):
        raise CfduckError(
            t"{Parameter('from_')} must be a DuckDB database, a SQLite file or a postgresql:// URL; got "
            t'"{location}".',
            code="invalid_file",
            parameter="from_",
            value=str(location),
        )
    sql = source.sql or f"from query_table({literal(source.name)})"
    with db.acquire_connection() as connection:
        if [statement.type for statement in connection.extract_statements(sql)] != [
            duckdb.StatementType.SELECT
        ]:
            raise CfduckError(
                t"{Parameter('query')} must be a single SELECT statement.",
                code="invalid_input",
                parameter="query",
                value=sql,
            )
    if Path(location).samefile(db.location):
        db.execute(f"create temp table {table_name} as {sql}")
        return None
    db.execute(f"attach {literal(Path(location))} as {table_name}_source (read_only)")
    try:
        with db.use_catalog(f"{table_name}_source"):
            db.execute(f"create temp table {table_name} as {sql}")
    finally:
        db.execute(f"detach {table_name}_source")
    return None


def _stream_rows(db: Database, source: DatabaseSource, table_name: str, driver: str, uri: str) -> list[str]:
    """Copy `source` through ADBC, and return its header.

    The source database casts each cell to text, because a SQLite column may mix types and Arrow lacks
    some PostgreSQL types.
    """
    try:
        adbc: Any = import_module(f"adbc_driver_{driver}.dbapi")
        import_module("pyarrow")
    except ImportError:
        raise CfduckError(
            'Reading from PostgreSQL or SQLite requires the extra "databases".',
            code="missing_package",
            hint='Run: pip install ".[databases]"',
        ) from None
    quoted_name = ".".join(identifier(part.strip('"')) for part in source.name.split("."))
    sql = (source.sql or f"select * from {quoted_name}").strip().rstrip(";")
    try:
        with adbc.connect(uri) as connection, connection.cursor() as cursor:
            if driver == "postgresql":
                cursor.execute("set transaction read only")
                cursor.execute("set local time zone 'UTC'")
            cursor.execute(f"select * from (\n{sql}\n) as source limit 0")
            header = cursor.fetch_arrow_table().column_names
            columns = [f"c{index}" for index in range(len(header))]
            select_list = ", ".join(
                f"{TEXT_CAST_BY_DRIVER[driver].format(column)} as {column}" for column in columns
            )
            cursor.execute(
                f"with cfduck_rows ({', '.join(columns)}) as (\n{sql}\n) select {select_list} from cfduck_rows"
            )
            with db.acquire_connection() as duckdb_connection:
                duckdb_connection.register(f"{table_name}_stream", cursor.fetch_record_batch())
            db.execute(f"create temp table {table_name} as from {table_name}_stream")
    except (adbc.Error, OSError, CfduckError) as error:
        raise CfduckError(
            f"{source.name} could not be read: {_redact_password(str(error), uri)}",
            code="io_error",
            parameter="from_",
        ) from None
    return list(header)


def _redact_password(message: str, uri: str) -> str:
    """Mask the password of `uri` in `message`: a driver that cannot parse a URI quotes fragments of it."""
    match = re.search(r"//[^:/]*:(.*)@|password=([^&]*)", uri)
    password = (match[1] or match[2] or "") if match else ""
    for part in sorted(
        {password, unquote(password), *re.split("[@/:?#%]", password)} - {""}, key=len, reverse=True
    ):
        message = re.sub(rf"(?<![^\W_]){re.escape(part)}(?![^\W_])", "***", message)
    driver_boilerplate = (
        r"^\w+: |\[(libpq|SQLite)\] |Failed to prepare query: |\s*(LINE \d+:|\n[Qq]uery( was)?:).*"
    )
    return re.sub(driver_boilerplate, "", message, flags=re.DOTALL).strip()
