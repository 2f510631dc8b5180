"""Writing a command's result to stdout or to --output, in the requested format."""

import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory

from cfduck.cli.connection import open_recommender, show_progress
from cfduck.cli.groups import Connection, Format, Output, QueryOutput
from cfduck.cli.terminal import escape_control_characters
from cfduck.cli.views import View, format_records
from cfduck.errors import CfduckError
from cfduck.query.result import QueryResult
from cfduck.recommender.api import Recommender
from cfduck.storage.export import check_output, write_atomically

FORMATS_BY_SUFFIX = {
    "": Format.CSV,
    ".csv": Format.CSV,
    ".json": Format.JSON,
    ".parquet": Format.PARQUET,
    ".txt": Format.TABLE,
}


def validate_output(output: Output, connection: Connection, *inputs: Path | None) -> None:
    """Reject an invalid --output before any work is done."""
    if output.output:
        check_output(output.output, connection.db, inputs)
        if not output.format and output.output.suffix.lower() not in FORMATS_BY_SUFFIX:
            raise CfduckError(
                f'--output must end in .csv, .json, .parquet or .txt unless --format is given; got "{output.output}".',
                parameter="output",
                value=str(output.output),
            )
    elif output.format == Format.PARQUET:
        raise CfduckError(
            "--format parquet needs a file: add --output FILE.", parameter="format", value="parquet"
        )


def write_result(
    recommender: Recommender, result: QueryResult, output: Output, view: View = format_records
) -> None:
    if isinstance(output, QueryOutput) and output.show_sql:
        print(f"{result.expand_sql()};")
        return
    target = output.output
    output_format = output.format or (FORMATS_BY_SUFFIX[target.suffix.lower()] if target else Format.TABLE)
    progress = show_progress(recommender) if result.is_slow else nullcontext()
    if output_format != Format.TABLE:
        with _open_destination(target) as path, progress:
            result.write(path, output_format)
        return
    with progress:
        table = view(result.records(), recommender.noun())
    if target is None:
        print(table)
        return
    with _open_destination(target) as path:
        path.write_text(table + "\n", encoding="utf-8")


@contextmanager
def _open_destination(target: Path | None) -> Iterator[Path]:
    """Yield a temporary file, which then replaces `target`, or is copied to it if it is a pipe, a device or stdout."""
    if target and (target.is_file() or not target.exists()):
        with write_atomically(target) as path:
            yield path
        return
    with TemporaryDirectory(prefix="cfduck-") as directory:
        yield Path(directory, "rows")
        if not target and sys.stdout.isatty():
            print(escape_control_characters(Path(directory, "rows").read_text(encoding="utf-8")), end="")
            return
        with (
            Path(directory, "rows").open("rb") as rows,
            target.open("wb") if target else nullcontext(sys.stdout.buffer) as destination,
        ):
            shutil.copyfileobj(rows, destination)


def run_query(
    create_query: Callable[[Recommender], QueryResult],
    output: Output,
    connection: Connection,
    view: View = format_records,
    inputs: tuple[Path | None, ...] = (),
) -> None:
    """Open the database read-only, and write the result of one query. --output must not be one of `inputs`."""
    validate_output(output, connection, *inputs)
    with open_recommender(connection) as recommender:
        write_result(recommender, create_query(recommender), output, view)
