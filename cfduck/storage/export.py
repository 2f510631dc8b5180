"""Exports a query's rows as CSV, JSON or Parquet, with atomic writes and overwrite checks."""

import os
import re
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from cfduck.errors import CfduckError, Parameter
from cfduck.keys import get_key_path
from cfduck.storage.database import Database
from cfduck.storage.handles import is_duckdb_file
from cfduck.storage.inbox_location import get_inbox_path
from cfduck.storage.opening import get_wal_path
from cfduck.storage.sql_text import identifier, literal

# Text that starts like a formula, even after apostrophes, is escaped unless it is a number.
FORMULA_PATTERN = r"^'*[-=+@\t\r]"
NUMBER_PATTERN = r"[-+]?[\d.]+"
COPY_OPTIONS = {"csv": "format csv, header", "json": "format json, array true", "parquet": "format parquet"}


def check_output(output: Path, database: Path, inputs: Iterable[Path | None]) -> None:
    """Reject an `output` that would overwrite a database, a key file or an input, or is not writable."""
    is_wal = output.resolve().suffix == ".wal" and is_duckdb_file(output.resolve().with_suffix(""))
    if (
        is_duckdb_file(output)
        or is_wal
        or output.resolve() in (database.resolve(), get_wal_path(database), get_inbox_path(database))
    ):
        raise CfduckError(
            t"{output} is a database. Choose another file for {Parameter('output')}.",
            code="data_loss",
            parameter="output",
            value=str(output),
        )
    target = output.resolve()
    if target == get_key_path(database).resolve() or any(
        path.suffix == ".key" and is_duckdb_file(path.with_suffix("")) for path in (output, target)
    ):
        raise CfduckError(
            t"{output} is a database's key file. Choose another file for {Parameter('output')}.",
            code="data_loss",
            parameter="output",
            value=str(output),
        )
    check_not_an_input(output, inputs)
    if output.is_dir():
        raise CfduckError(
            t"{Parameter('output')} must be a file; {output} is a directory.",
            code="invalid_input",
            parameter="output",
            value=str(output),
        )
    if not output.parent.is_dir():
        raise CfduckError(
            f"There is no directory {output.parent}.", code="not_found", parameter="output", value=str(output)
        )


def check_not_an_input(output: Path, inputs: Iterable[Path | None]) -> None:
    for path in filter(None, inputs):
        if (
            output.is_file()
            and path.exists()
            and (output.samefile(path) or path.resolve() in output.resolve().parents)
        ):
            raise CfduckError(
                t"{output} is an input. Choose another file for {Parameter('output')}.",
                code="data_loss",
                parameter="output",
                value=str(output),
            )


@contextmanager
def write_atomically(target: Path) -> Iterator[Path]:
    """Yield a path in a private temporary directory, and rename it to `target` on success."""
    target = target.resolve()
    with TemporaryDirectory(prefix=".cfduck-", dir=target.parent) as directory:
        temporary_path = Path(directory, "partial")
        yield temporary_path
        replace_file(temporary_path, target)


def replace_file(source: Path, target: Path, release: Callable[[], object] = lambda: None) -> None:
    """Rename `source` to `target`, preserving the owner and permissions of `target`.

    Windows cannot rename an open file, so `release` is called there to close both. On other systems their
    locks are held throughout.
    """
    if target.exists():
        target_stat = target.stat()
        for user_id in (-1, target_stat.st_uid):
            with suppress(PermissionError, AttributeError):  # Only root can change owners, on POSIX.
                os.chown(source, user_id, target_stat.st_gid)
        shutil.copymode(target, source)
    try:
        source.replace(target)
    except PermissionError:
        release()
        source.replace(target)


def export_query(db: Database, query: str, output_format: str, path: Path) -> None:
    if output_format == "csv":
        # Select columns by position, since a query's column names may repeat.
        columns = [(name, column_type) for name, column_type, *_ in db.execute(f"describe {query}")]
        cells = [
            f"{_render_csv_cell(f'#{position}', column_type)} as {identifier(name)}"
            for position, (name, column_type) in enumerate(columns, 1)
        ]
        query = f"select {', '.join(cells)} from ({query})"
    db.execute(f"copy ({query}) to {literal(path)} ({COPY_OPTIONS[output_format]}, use_tmp_file false)")


def escape_spreadsheet_formula(text: str) -> str:
    return f"'{text}" if re.match(FORMULA_PATTERN, text) and not re.fullmatch(NUMBER_PATTERN, text) else text


def _render_csv_cell(column: str, column_type: str) -> str:
    """Join a list with "|", and prefix an apostrophe to text that a spreadsheet would evaluate."""
    if column_type == "VARCHAR[]":
        column = f"array_to_string({column}, '|')"
    elif column_type != "VARCHAR":
        return column
    is_formula = (
        f"regexp_matches({column}, {literal(FORMULA_PATTERN)}) "
        f"and not regexp_full_match({column}, {literal(NUMBER_PATTERN)})"
    )
    return f"if({is_formula}, '''' || {column}, nullif({column}, ''))"
