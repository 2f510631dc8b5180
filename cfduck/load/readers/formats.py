"""Detect the format of a file or relation, and open it as a TextTable."""

import json
import re
from contextlib import suppress
from pathlib import Path

from cfduck.errors import CfduckError, NoRowsError
from cfduck.load.layouts.headers import HeaderFinder
from cfduck.load.readers.delimited import read_delimited
from cfduck.load.readers.files import File, convert_to_utf8, render_line_reader
from cfduck.load.readers.sources import LocatedSource, Relation, make_parquet_relation
from cfduck.load.readers.workbooks import convert_sheet_to_tsv
from cfduck.load.table import SAMPLE_ROWS, TextTable
from cfduck.storage.database import Database
from cfduck.storage.sql_text import identifier, literal, quote_path

MAX_JSON_KEYS = 1000


def open_table(db: Database, source: LocatedSource, finder: HeaderFinder, temp_directory: Path) -> TextTable:
    if isinstance(source, Relation):
        return _read_relation(db, source)
    if source.starts_with(b"PAR1"):
        return _read_relation(db, make_parquet_relation(source.name, [source.path]))
    if source.starts_with(b"\xd0\xcf\x11\xe0"):
        raise CfduckError(
            f"{source.name} is in Excel's legacy xls format, or is password-protected. Save it as xlsx or "
            "CSV.",
            code="invalid_file",
        )
    if source.starts_with(b"PK\x03\x04"):
        source = convert_sheet_to_tsv(source, finder, temp_directory)
    prefix = source.read_prefix(1000).replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe")
    is_array = re.match(rb"\s*\[\s*[{\]]", prefix) is not None
    text_file, line_count = convert_to_utf8(source, temp_directory, has_lines=not is_array)
    reader_arguments = f"{quote_path(text_file.path)}, hive_partitioning = false"
    if is_array:
        return _read_json_objects(
            db, text_file, f"select json from read_json_objects({reader_arguments}, format = 'array')"
        )
    if re.match(rb'\s*\{\s*"', prefix):
        # Lines are read as text, so that a malformed one is a bad row with its line number.
        return _read_json_objects(
            db, text_file, f"select line as json from {render_line_reader(text_file.path)}"
        )
    return read_delimited(text_file, line_count, finder, temp_directory)


def _read_relation(db: Database, source: Relation) -> TextTable:
    columns = [(column, column_type) for column, column_type, *_ in db.execute(f"describe from {source.sql}")]
    cell_expressions = [_render_text_cast(identifier(column), column_type) for column, column_type in columns]
    header = [column for column, _ in columns] if source.header is None else source.header
    return _build_table(db, source.name, header or None, cell_expressions, "null::varchar", source.sql)


def _render_text_cast(column: str, column_type: str) -> str:
    if column_type.startswith(("STRUCT", "MAP")) or column_type.endswith("]"):
        return f"to_json({column})::varchar"
    # pandas converts an integer column with a missing value to float, so strip ".0".
    if column_type in ("DOUBLE", "FLOAT"):
        return rf"if(isnan({column}), null, regexp_replace({column}::varchar, '\.0$', ''))"
    if column_type.startswith("DECIMAL"):
        return rf"regexp_replace({column}::varchar, '\.0*$|(\.\d*[1-9])0+$', '\1')"
    return f"{column}::varchar"


def _read_json_objects(db: Database, file: File, objects_sql: str) -> TextTable:
    """Return a Table with one column per JSON key. The keys of the sampled objects come first."""
    keys: dict[str, None] = {}
    first_objects = db.execute(f"{objects_sql} limit {SAMPLE_ROWS}")
    for (text,) in first_objects:
        # Malformed JSON is reported later, as a bad row.
        with suppress(ValueError, AttributeError, TypeError, RecursionError):
            keys.update(dict.fromkeys(json.loads(text).keys()))
    if not first_objects:
        raise NoRowsError(f"{file.name} has no rows.")
    keys_sql = f"select distinct unnest(try(json_keys(json))) from ({objects_sql}) order by 1 limit {MAX_JSON_KEYS + 1}"
    keys.update({key: None for (key,) in db.execute(keys_sql)})
    if not keys:
        raise CfduckError(
            f"{file.name} is JSON, but does not have one object per line. Convert it to JSON Lines.",
            code="invalid_file",
        )
    if len(keys) > MAX_JSON_KEYS:
        raise CfduckError(
            f"{file.name} has more than the limit of {MAX_JSON_KEYS:,} distinct keys.", code="limit_exceeded"
        )
    pointers = ["/" + key.replace("~", "~0").replace("/", "~1") for key in keys]
    parsed_sql = (
        f"(select json, try(json_extract_string(json, {literal(pointers)})) as cells from ({objects_sql}))"
    )
    problem_sql = "if(cells is null and trim(json) <> '', 'it is not valid JSON', null)"
    return _build_table(
        db, file.name, list(keys), [f"cells[{n}]" for n in range(1, len(keys) + 1)], problem_sql, parsed_sql
    )


def _build_table(
    db: Database,
    name: str,
    header: list[str] | None,
    cell_expressions: list[str],
    problem_sql: str,
    source_sql: str,
) -> TextTable:
    columns = ", ".join(f"{cell} as c{index}" for index, cell in enumerate(cell_expressions))
    sql = f"select {columns}, {problem_sql} as problem from {source_sql}"
    sample = [[cell or "" for cell in row[:-1]] for row in db.execute(f"{sql} limit {SAMPLE_ROWS}")]
    if not sample:
        raise NoRowsError(f"{name} has no rows.")
    return TextTable(name, header, sample, sql)
