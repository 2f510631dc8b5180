"""Select a sheet of an xlsx workbook and convert it to delimited text."""

import csv
import warnings
from itertools import islice
from pathlib import Path

lazy from openpyxl import load_workbook

from cfduck.errors import CfduckError, Parameter
from cfduck.load.layouts.fields import MOVIES, RATINGS
from cfduck.load.layouts.headers import HEADER_SEARCH_ROWS, HeaderFinder
from cfduck.load.readers.files import DECOMPRESSION_ERRORS, File, create_temp_path

MAX_CELLS = 50_000_000
UNSAVED = "#UNSAVED!"
"""Sentinel for a formula with no cached value. The parse stage marks its row as bad."""

Sheet = dict[int, dict[int, str]]
"""The text of each non-empty cell, by 1-based row and 0-based column."""


def convert_sheet_to_tsv(file: File, finder: HeaderFinder, temp_directory: Path) -> File:
    """Write the sheet with the required columns, or else with the most cells, as TSV with one line per row."""
    sheets = _read_sheets(file, saved_values=False)
    if any(UNSAVED in row.values() for sheet in sheets.values() for row in sheet.values()):
        sheets = _read_sheets(file, saved_values=True, formulas=sheets)
    title = _choose_sheet(file, sheets, finder)
    sheet, width = sheets[title], _get_table_width(sheets[title])
    _check_cell_count(file, len(sheet) * width)
    text_file = File(
        f"{file.name}, sheet {title}" if len(sheets) > 1 else file.name, create_temp_path(temp_directory)
    )
    with text_file.path.open("w", encoding="utf-8", newline="") as stream:
        rows = (sheet.get(line) for line in range(1, max(sheet, default=0) + 1))
        csv.writer(stream, delimiter="\t").writerows(
            [row.get(n, "") for n in range(width)] if row else [] for row in rows
        )
    return text_file


def _choose_sheet(file: File, sheets: dict[str, Sheet], finder: HeaderFinder) -> str:
    option = "movies_sheet" if finder.layout is MOVIES else "sheet"
    if finder.sheet is not None:
        for title in sheets:
            if title.strip().lower() == finder.sheet.strip().lower():
                return title
        raise CfduckError(
            f'{file.name} has no sheet "{finder.sheet}". Its sheets are: {", ".join(sheets)}.',
            code="invalid_choice",
            parameter=option,
            value=finder.sheet,
        )

    def find_matching_sheets(header_finder: HeaderFinder) -> list[str]:
        first_rows = {title: islice(sheet.values(), HEADER_SEARCH_ROWS) for title, sheet in sheets.items()}
        return [
            title
            for title, rows in first_rows.items()
            if any(header_finder.is_header([*row.values()]) for row in rows)
        ]

    matching_titles = find_matching_sheets(finder)
    # A sheet of orders also has product columns, so prefer the other sheets.
    if finder.layout is MOVIES:
        matching_titles = [
            title for title in matching_titles if title not in find_matching_sheets(HeaderFinder(RATINGS, {}))
        ] or matching_titles
    if len(matching_titles) > 1:
        advice = t"Choose one, as in: {Parameter(option, matching_titles[0])}"
        raise CfduckError(
            f"{file.name} has a matching table on each of the sheets {', '.join(matching_titles)}.",
            code="ambiguous_input",
            parameter=option,
            hint=advice if finder.layout in (RATINGS, MOVIES) else "Save one of them as a separate file.",
        )
    return (
        matching_titles[0]
        if matching_titles
        else max(sheets, key=lambda title: sum(map(len, sheets[title].values())))
    )


def _get_table_width(sheet: Sheet) -> int:
    """Return the index of the first empty column to the right of the top rows. Cells beyond it are ignored."""
    used_columns = {column for row in sheet.values() for column in row}
    top_rows = [row for row in islice(sheet.values(), HEADER_SEARCH_ROWS) if len(row) > 1] or list(
        sheet.values()
    )[:1]
    width = max((max(row) + 1 for row in top_rows), default=0)
    while width in used_columns:
        width += 1
    return width


def _read_sheets(
    file: File, saved_values: bool, formulas: dict[str, Sheet] | None = None
) -> dict[str, Sheet]:
    """Read the text of every sheet.

    If `saved_values` is false, every formula reads as UNSAVED. Otherwise only the cells of `formulas` that
    have no cached value do.
    """
    sheets: dict[str, Sheet] = {}
    cell_count = 0
    try:
        with file.path.open("rb") as stream, warnings.catch_warnings(action="ignore"):
            for worksheet in load_workbook(stream, read_only=True, data_only=saved_values).worksheets:
                worksheet.reset_dimensions()
                sheet = sheets[worksheet.title] = {}
                for line, row in enumerate(worksheet.iter_rows(), 1):
                    _check_cell_count(file, cell_count := cell_count + max(len(row), 1))
                    formula_row = formulas[worksheet.title].get(line, {}) if formulas else {}
                    texts = {
                        column: UNSAVED
                        if cell.data_type == "f" or cell.value is None
                        else " ".join(str(cell.value).splitlines())
                        for column, cell in enumerate(row)
                        if cell.value is not None or (column in formula_row and cell.data_type == "n")
                    }
                    if texts:
                        sheet[line] = texts
    except (KeyError, ValueError, SyntaxError, *DECOMPRESSION_ERRORS) as error:
        raise CfduckError(
            f"{file.name} cannot be read as a workbook: {error}", code="invalid_file"
        ) from error
    return sheets


def _check_cell_count(file: File, cell_count: int) -> None:
    if cell_count > MAX_CELLS:
        raise CfduckError(
            f"{file.name} spans more than the limit of {MAX_CELLS:,} cells. Save its table as CSV.",
            code="limit_exceeded",
        )
