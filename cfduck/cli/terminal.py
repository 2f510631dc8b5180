"""Terminal output: tables, messages and progress bars.

The tables are laid out here because rich.table has no cell that spans columns, which a footnote needs, and crops
numbers when the columns do not fit. It is also slow to import and to render.
"""

import re
import shutil
import sys
import textwrap
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from decimal import Decimal

from rich.cells import cell_len, chop_cells
lazy from rich import progress
lazy from rich.console import Console

from cfduck.storage.session import Progress

GAP = "  "
MIN_COLUMN_WIDTH = 10
# Control characters, and those that reorder text, could make a title act on the terminal.
_CONTROL_CHARACTERS = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def escape_control_characters(text: str) -> str:
    return _CONTROL_CHARACTERS.sub(lambda match: ascii(match[0])[1:-1], text)


def print_message(text: str) -> None:
    """Print to stderr, so that stdout has only the result."""
    print(escape_control_characters(text), file=sys.stderr)


def wrap_text(text: str, indent: str = "") -> str:
    return "\n".join(indent + line for line in _wrap_cell(text, _get_terminal_width() - len(indent)))


def format_cell(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:.4f}" if value == 0 or 0.001 <= abs(value) < 1e9 else f"{value:.2e}"
    if isinstance(value, list):
        return ", ".join(map(format_cell, value))
    return "" if value is None else escape_control_characters(str(value))


def format_table(
    names: Sequence[str], rows: Sequence[Sequence[object]], footnotes: Sequence[str] = ()
) -> str:
    """A table, wrapped to the terminal width. A row's footnote goes on a line of its own below it."""
    header = [escape_control_characters(name) for name in names]
    cells = [[format_cell(value) for value in row] for row in rows]
    is_number = [any(_is_number(row[column]) for row in rows) for column in range(len(names))]
    widths = [max(map(cell_len, column)) for column in zip(header, *cells, strict=True)]
    while sum(widths) + len(GAP) * (len(widths) - 1) > _get_terminal_width():
        widest = max(range(len(widths)), key=lambda column: 0 if is_number[column] else widths[column])
        if is_number[widest] or widths[widest] <= MIN_COLUMN_WIDTH:
            return _format_vertically(header, cells)
        widths[widest] = min(widths[widest] - 1, _get_terminal_width())

    def format_row(row: list[str]) -> Iterator[str]:
        parts = [_wrap_cell(cell, width) for cell, width in zip(row, widths, strict=True)]
        for line_index in range(max(map(len, parts))):
            pieces = [part[line_index] if line_index < len(part) else "" for part in parts]
            yield GAP.join(map(_pad_cell, pieces, widths, is_number, strict=False)).rstrip()

    lines = [*format_row(header), GAP.join("─" * width for width in widths)]
    for index, row in enumerate(cells):
        lines += format_row(row)
        if footnotes and footnotes[index]:
            lines.append(
                wrap_text(escape_control_characters(footnotes[index]), " " * (widths[0] + 2 * len(GAP)))
            )
    return "\n".join(lines)


def _format_vertically(header: list[str], cells: list[list[str]]) -> str:
    """The vertical layout, with one line for each field, for columns that do not fit the terminal."""
    name_width = min(max(map(cell_len, header)), _get_terminal_width() // 2)

    def format_field(name: str, cell: str) -> str:
        value = f"\n{' ' * name_width}{GAP}".join(
            _wrap_cell(cell, _get_terminal_width() - name_width - len(GAP))
        )
        return f"{_pad_cell(name, name_width, is_right_aligned=False)}{GAP}{value}".rstrip()

    return "\n\n".join("\n".join(map(format_field, header, row, strict=False)) for row in cells)


class FormattedNumber(str):
    """A number that is already formatted."""


def _is_number(value: object) -> bool:
    return isinstance(value, int | float | Decimal | FormattedNumber) and not isinstance(value, bool)


def _get_terminal_width() -> int:
    return max(shutil.get_terminal_size().columns, 40)


def _wrap_cell(text: str, width: int) -> list[str]:
    if cell_len(text) <= width and "\n" not in text:
        return [text]
    return [piece for line in textwrap.wrap(text, width) for piece in chop_cells(line, width)] or [""]


def _pad_cell(text: str, width: int, is_right_aligned: bool) -> str:
    padding = " " * (width - cell_len(text))
    return padding + text if is_right_aligned else text + padding


@contextmanager
def show_progress_bar() -> Iterator[Progress | None]:
    """A bar on stderr if that is a terminal. It clears itself when the work is done."""
    if not sys.stderr.isatty():
        yield None
        return
    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TimeElapsedColumn(),
    )
    with progress.Progress(
        *columns, console=Console(stderr=True), transient=True, redirect_stdout=False
    ) as bar:

        def update_bar(task: str, done: int, total: int) -> None:
            if not bar.tasks or bar.tasks[0].description != escape_control_characters(task):
                for finished in bar.task_ids:
                    bar.remove_task(finished)
                bar.add_task(escape_control_characters(task), total=total or None)
            bar.update(bar.task_ids[0], completed=done)

        yield update_bar
