"""Resolve the user's source arguments to files and relations that can each be opened as a TextTable."""

import glob
import itertools
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import duckdb
lazy import pandas as pd

from cfduck.errors import CfduckError, Parameter
from cfduck.load.readers import files
from cfduck.load.readers.databases import DatabaseSource, copy_rows
from cfduck.load.readers.files import File
from cfduck.storage.database import Database
from cfduck.storage.sql_text import format_path, identifier, literal, quote_path


class ArrowData(Protocol):
    """An Arrow table, a Polars frame, or any other object that exports an Arrow C stream."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


@dataclass(frozen=True)
class Relation:
    """A source with typed columns that DuckDB reads natively."""

    name: str
    sql: str
    header: list[str] | None = None
    """Overrides the relation's column names. [] means that there is no header."""


type SingleSource = str | Path | pd.DataFrame | duckdb.DuckDBPyRelation | ArrowData | DatabaseSource
type Source = SingleSource | Sequence[SingleSource]
type LocatedSource = File | Relation

_temp_table_counter = itertools.count()


def collect_sources(
    ratings: Source | None,
    movies: Source | None,
    links: Source | None,
    table: str | None,
    query: str | None,
    movies_table: str | None,
    database: str | Path | None,
) -> dict[str, Source]:
    """Validate a load's source arguments, and return the sources by role: "ratings", "movies" or "links"."""

    def make_table_source(name: str | None) -> DatabaseSource | None:
        return DatabaseSource(name, None, database) if name else None

    alternatives = {
        "ratings": [
            ratings,
            make_table_source(table),
            DatabaseSource("the query", query, database) if query else None,
        ],
        "movies": [movies, make_table_source(movies_table)],
        "links": [links],
    }
    sources_by_role = {
        role: [source for source in sources if source is not None] for role, sources in alternatives.items()
    }
    if database and not (table or query or movies_table):
        raise CfduckError(
            t"{Parameter('from_')} requires {Parameter('table')} or {Parameter('query')}.",
            code="missing_argument",
            parameter="table",
        )
    if not any(sources_by_role.values()):
        raise CfduckError(
            t"Specify the ratings as files, {Parameter('table')} or {Parameter('query')}, "
            t"or a catalogue as {Parameter('movies')}.",
            code="missing_argument",
            parameter="ratings",
        )
    if max(map(len, sources_by_role.values())) > 1:
        raise CfduckError(
            t"Specify the ratings only once, as files, {Parameter('table')} or {Parameter('query')}, and "
            t"the catalogue only once, as {Parameter('movies')} or {Parameter('movies_table')}.",
            code="conflicting_options",
            parameter="ratings",
        )
    return {role: sources[0] for role, sources in sources_by_role.items() if sources}


def locate_sources(
    db: Database, source: Source, temp_directory: Path, role: str
) -> dict[str, list[LocatedSource]]:
    """Return the files and relations in `source` by role. A single one is assigned `role`."""
    if isinstance(source, str | os.PathLike):
        return _locate_path(Path(source), temp_directory, role)
    if not isinstance(source, list | tuple):
        return {role: [_register_source(db, source, temp_directory)]}
    sources_by_role: dict[str, list[LocatedSource]] = {role: []}
    for element in source:
        for member_role, members in locate_sources(db, element, temp_directory, role).items():
            sources_by_role.setdefault(member_role, []).extend(
                member for member in members if member not in sources_by_role[member_role]
            )
    return sources_by_role


def make_parquet_relation(name: str, paths: Sequence[Path], root: Path | None = None) -> Relation:
    """Return the union of Parquet files. Directories named key=value below `root` are Hive partitions."""
    path_list = ", ".join(map(quote_path, paths))
    reader_call = f"read_parquet([{path_list}], hive_partitioning = false, union_by_name = true"
    directory_names = [part for path in paths for part in path.relative_to(root).parent.parts] if root else []
    partition_keys = dict.fromkeys(part.partition("=")[0] for part in directory_names if "=" in part)
    if not root or not partition_keys:
        return Relation(name, f"{reader_call})")
    relative_path_sql = f"replace(cf_file[{len(format_path(root))}:], '\\', '/')"
    partition_columns = [
        f"nullif(nullif(url_decode(regexp_extract({relative_path_sql}, {literal(f'/{re.escape(key)}=([^/]*)/')}, 1)), "
        f"'__HIVE_DEFAULT_PARTITION__'), 'NULL') as {identifier(key)}"
        for key in partition_keys
    ]
    file_columns = f"columns(lambda name: name not in {literal([*partition_keys, 'cf_file'])})"
    return Relation(
        name,
        f"(select {file_columns}, {', '.join(partition_columns)} from {reader_call}, filename = 'cf_file'))",
    )


def _locate_path(source: Path, temp_directory: Path, role: str) -> dict[str, list[LocatedSource]]:
    root = source
    if not source.exists() and glob.has_magic(str(source)):
        root = Path(*itertools.takewhile(lambda part: not glob.has_magic(part), source.parts))
        paths = [
            path for path in sorted(root.glob(str(source.relative_to(root)))) if _is_data_file(path, root)
        ]
        if not paths:
            raise CfduckError(
                f"No file matches {source}.", code="not_found", parameter=role, value=str(source)
            )
    elif source.is_dir() and not files.has_member(source, role):
        paths = _find_part_files(source)
    else:
        paths = []
    if not paths:
        return {
            member_role: [file]
            for member_role, file in files.locate_files(source, temp_directory, role).items()
        }
    if all(path.suffix == ".parquet" for path in paths):
        return {role: [make_parquet_relation(str(source), paths, root)]}
    return {role: [files.locate_files(path, temp_directory, role)[role] for path in paths]}


def _is_data_file(path: Path, root: Path) -> bool:
    """Exclude names starting with "_" or ".": success markers, checksums and incomplete job output."""
    return path.is_file() and not any(part.startswith(("_", ".")) for part in path.relative_to(root).parts)


def _find_part_files(source: Path) -> list[Path]:
    """Return a directory's Parquet files, or else its CSV files if there are several with the same header."""
    if parts := [path for path in sorted(source.rglob("*.parquet")) if _is_data_file(path, source)]:
        return parts
    parts = [
        path for path in sorted(source.glob("*.csv")) if _is_data_file(path, source) and path.stat().st_size
    ]
    return (
        parts
        if len(parts) > 1 and len({File(path.name, path).read_first_line() for path in parts}) == 1
        else []
    )


def _register_source(db: Database, source: Any, temp_directory: Path) -> Relation:
    package_name, table_name = (
        type(source).__module__.partition(".")[0],
        f"cf_input_{next(_temp_table_counter)}",
    )
    if isinstance(source, DatabaseSource):
        return Relation(source.name, table_name, copy_rows(db, source, table_name))
    with db.acquire_connection() as connection:
        # The relation belongs to the caller's connection, so transfer it through a file.
        if isinstance(source, duckdb.DuckDBPyRelation):
            path = files.create_temp_path(temp_directory, ".parquet")
            source.write_parquet(format_path(path))
            return make_parquet_relation("the relation", [path])
        if hasattr(source, "iloc") and hasattr(source, "columns"):
            frame, header = _normalize_frame(source)
            connection.register(table_name, frame)
            return Relation("the DataFrame", table_name, header)
        if not hasattr(source, "__arrow_c_stream__") and package_name not in ("polars", "pyarrow"):
            raise CfduckError(
                f"An object of type {type(source).__name__} cannot be loaded. Pass a path, a pandas or Polars "
                "frame, an Arrow table or a DuckDB relation.",
                code="invalid_input",
            )
        connection.register(f"{table_name}_stream", source)
    db.execute(
        f"create temp table {table_name} as from {table_name}_stream"
    )  # A stream can be read only once.
    return Relation("the table", table_name)


def _normalize_frame(frame: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """Return `frame` with its index as columns and only dtypes that DuckDB supports, and its header."""
    is_numbered = all(str(name) == str(index) for index, name in enumerate(frame.columns))
    has_header = not is_numbered or any(frame.index.names) or frame.index.dtype.kind not in "iu"
    # The index may contain user or item ids. A column of row numbers is ignored later.
    if has_header:
        frame = frame.reset_index(allow_duplicates=True, names=[name or "" for name in frame.index.names])
    header = [str(name) for name in frame.columns] if has_header else []
    frame = frame.set_axis([f"c{n}" for n in range(frame.shape[1])], axis=1)
    for name, dtype in frame.dtypes.items():
        if str(dtype).startswith("period"):
            frame[name] = frame[name].dt.to_timestamp()
        elif not re.match("u?int\\d|float(32|64)|bool|object|str|datetime64", str(dtype).lower()):
            frame[name] = frame[name].astype(object).astype("string")
    return frame, header
