"""Delimited text: separator detection, header detection and row parsing."""

import csv
import io
import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from functools import cache, partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from cfduck.errors import CfduckError, NoRowsError
from cfduck.load.layouts.exports import detect_export
from cfduck.load.layouts.headers import HeaderFinder
from cfduck.load.readers.files import MAX_LINE_BYTES, File, create_temp_path
from cfduck.load.table import SAMPLE_ROWS, TextTable
from cfduck.storage.sql_text import literal, quote_path

SEPARATORS = ("::", "\t", ";", "|", ",")
SAMPLE_CHARACTERS = 4_000_000


class Record(NamedTuple):
    line: int
    cells: list[str]
    problem: str
    text: str
    """The record's first line, unparsed."""


def read_delimited(file: File, line_count: int, finder: HeaderFinder, temp_directory: Path) -> TextTable:
    with file.path.open(encoding="utf-8-sig") as stream:
        sample_text = "".join(islice(io.StringIO(stream.read(SAMPLE_CHARACTERS)), 5 * SAMPLE_ROWS))
    records_by_separator = {
        separator: list(islice(_iter_records(io.StringIO(sample_text), separator), SAMPLE_ROWS))
        for separator in (*SEPARATORS, " ")
    }
    if not records_by_separator[","]:
        raise NoRowsError(f"{file.name} is empty.")
    if finder.needs_two_columns and re.match(r"\d+:\s*\n\d", sample_text):
        raise CfduckError(
            f"{file.name} has its ratings in blocks, each under a line with an item id. Put that id on "
            "each row, as user,item,rating,date.",
            code="invalid_file",
        )
    separator = max(
        records_by_separator,
        key=lambda separator: _score_separator(records_by_separator[separator], separator, finder),
    )
    if finder.has_baskets:
        separator = max(
            records_by_separator,
            key=lambda separator: _score_basket_separator(records_by_separator[separator], separator),
        )
    records = records_by_separator[separator]
    first_index, is_header = finder.find_header([cells for _, cells, *_ in records])
    first_line, first_cells, *_ = records[first_index]
    width = (
        len(_strip_trailing_blanks(first_cells)) if is_header else _get_modal_width(records[first_index:])[0]
    )
    if finder.has_baskets:
        width = max(len(cells) for _, cells, *_ in records[first_index:])
        first_cells = (first_cells + [""] * width)[:width]
    body = [record.cells for record in records[first_index + 1 :]]
    # R's write.table omits the header cell of the row-name column.
    has_row_names = (
        is_header
        and {len(cells) for cells in body} == {len(first_cells) + 1}
        and any(cells[-1] for cells in body)
    )
    if has_row_names:
        first_cells, width = ["", *first_cells], len(first_cells) + 1
    sample = [(cells + [""] * width)[:width] for _, cells, *_ in records[first_index + is_header :]]
    if not sample:
        raise NoRowsError(f"{file.name} has a header but no rows.")
    export = detect_export(first_cells, finder.layout.role)
    allows_short_rows = bool(export and export.has_short_rows)
    is_well_formed = first_line == 1 and not has_row_names and not finder.has_baskets
    return TextTable(
        file.name,
        header=[cell.strip() for cell in first_cells[:width]] if is_header else None,
        sample=sample,
        query=_render_read_csv(file.path, separator, width, is_header) if is_well_formed else None,
        first_line=1 + is_header,
        rows=line_count - is_header,
        build_tolerant_query=cache(
            partial(
                _normalize_csv,
                file,
                separator,
                first_line + is_header,
                width,
                temp_directory,
                finder.has_baskets,
                allows_short_rows,
            )
        ),
        is_ragged=len({len(cells) for cells in body}) > 2
        and _get_modal_width(records[first_index:])[1] < 0.8,
    )


def _score_separator(records: list[Record], separator: str, finder: HeaderFinder) -> tuple[float, ...]:
    """Sort key for a separator: recognized column names, then uniform row width, then width."""
    if not records:
        return (-1,)
    width, share = _get_modal_width(records)
    is_plausible = width > 1 and share > 0.5 and (separator != " " or finder.needs_two_columns)
    known_name_count = max(finder.count_known_names(cells) for _, cells, *_ in records[:30])
    # Titles contain spaces, so a space has the lowest priority as a separator.
    if separator == " ":
        return (known_name_count if is_plausible and known_name_count > 1 else 0, 0.5 if is_plausible else -1)
    return (
        known_name_count,
        is_plausible,
        round(share, 1) * is_plausible,
        width * is_plausible,
        separator == "," and width == 1,
    )


def _score_basket_separator(records: list[Record], separator: str) -> float:
    """Sort key for a separator: the number of rows that it splits. A space qualifies only between integers."""
    if separator == " " and not all(cell.isdecimal() for record in records for cell in record.cells):
        return -1
    return sum(len(record.cells) > 1 for record in records) + (separator == ",") / 2


def _get_modal_width(records: list[Record]) -> tuple[int, float]:
    """Return the most common cell count, and the fraction of records that have it."""
    width, count = Counter(len(cells) for _, cells, *_ in records).most_common(1)[0]
    return width, count / len(records)


def _strip_trailing_blanks(cells: list[str]) -> list[str]:
    width = max((number for number, cell in enumerate(cells, 1) if cell.strip()), default=0)
    return cells[:width]


def _iter_records(lines: Iterable[str], separator: str) -> Iterator[Record]:
    """Yield the non-blank records. After an unclosed quote, parsing resumes at the next line."""
    numbered_lines = enumerate(lines, 1)
    if separator == "::":
        yield from (
            Record(line_number, line.rstrip("\n").split("::"), "", line)
            for line_number, line in numbered_lines
            if line.strip(": \n")
        )
        return
    consumed_lines: list[tuple[int, str]] = []
    retry_lines: deque[tuple[int, str]] = deque()

    def iter_lines() -> Iterator[str]:
        while numbered_line := retry_lines.popleft() if retry_lines else next(numbered_lines, None):
            consumed_lines.append(numbered_line)
            yield numbered_line[1].strip(" \n") + "\n" if separator == " " else numbered_line[1]

    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_BYTES))
    reader = partial(csv.reader, delimiter=separator, skipinitialspace=True)
    while True:
        try:
            for cells in reader(iter_lines(), strict=True):
                if "".join(cells).strip():
                    yield Record(consumed_lines[0][0], cells, "", consumed_lines[0][1])
                consumed_lines.clear()
            return
        except csv.Error:
            (line_number, line), *later_lines = consumed_lines
            retry_lines.extendleft(reversed(later_lines))
            consumed_lines.clear()
            cells = next(reader([line[:MAX_LINE_BYTES]]))
            yield Record(line_number, cells, "a quote is never closed" if line.count('"') % 2 else "", line)


def _render_read_csv(path: Path, separator: str, width: int, has_header: bool) -> str:
    """Return a SELECT over read_csv with no auto-detection: all columns are varchar, and ragged rows raise."""
    columns = ", ".join(f"'c{index}': 'varchar'" for index in range(width))
    quote = literal("" if separator == "::" else '"')
    return (
        f"select *, null::varchar as problem from read_csv({quote_path(path)}, columns = {{{columns}}}, "
        f"delim = {literal(separator)}, quote = {quote}, escape = {quote}, header = {has_header}, "
        "auto_detect = false, strict_mode = true, compression = 'none', hive_partitioning = false)"
    )


def _normalize_csv(
    file: File,
    separator: str,
    first_line: int,
    width: int,
    temp_directory: Path,
    has_baskets: bool,
    allows_short_rows: bool,
    ends_in_title: bool,
) -> str:
    """Rewrite a malformed file as regular CSV with `line` and `problem` columns, and return a SELECT over it."""
    output_path = create_temp_path(temp_directory)
    with (
        file.path.open(encoding="utf-8-sig") as input_stream,
        output_path.open("w", encoding="utf-8", newline="") as output_stream,
    ):
        writer = csv.writer(output_stream, lineterminator="\n")
        for line, cells, problem, raw_line in _iter_records(input_stream, separator):
            if line < first_line:
                continue
            if has_baskets:
                cells = [*(cells + [""] * width)[: width - 1], "\x1f".join(cells[width - 1 :])]
            # In a single-column file or a final title column, extra separators belong to the title.
            elif (width == 1 or ends_in_title) and len(_strip_trailing_blanks(cells)) > width:
                title = raw_line.split(separator, width - 1)[-1].rstrip(f"{separator} \n")
                cells = [
                    *cells[: width - 1],
                    f"{separator} ".join(_strip_trailing_blanks(cells)[width - 1 :])
                    if '"' in raw_line
                    else title,
                ]
            elif len(cells) != width:
                is_truncated = not raw_line.endswith("\n") and len(cells) > 2
                if (len(cells) < width and (is_truncated or not allows_short_rows)) or len(
                    _strip_trailing_blanks(cells)
                ) > width:
                    problem = problem or f"it has {len(cells)} fields, not {width}"
                cells = (cells + [""] * width)[:width]
            writer.writerow([*cells, line, problem])
    sql = _render_read_csv(output_path, ",", width + 2, has_header=False)
    return f"select * exclude (problem), c{width}::bigint as line, c{width + 1} as problem from ({sql})"
