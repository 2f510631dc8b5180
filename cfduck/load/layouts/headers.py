"""Detect the first row of a table in delimited text, and whether that row is a header."""

import re
from dataclasses import dataclass
from functools import lru_cache

from cfduck.load.layouts import baskets
from cfduck.load.layouts.cells import NUMBER, is_numeric
from cfduck.load.layouts.exports import detect_export
from cfduck.load.layouts.fields import Layout, normalize_name, split_words
from cfduck.load.table import BLANKS
from cfduck.options import Columns

HEADER_SEARCH_ROWS = 30


@dataclass(frozen=True, eq=False)
class HeaderFinder:
    layout: Layout
    column_overrides: Columns
    has_baskets: bool = False
    sheet: str | None = None

    @property
    def needs_two_columns(self) -> bool:
        return len(self.layout.required) > 1

    def count_known_names(self, cells: list[str]) -> int:
        return len({normalize_name(cell) for cell in cells if _is_known_name(self, cell)})

    def is_header(self, cells: list[str]) -> bool:
        """Return whether `cells` match a known export or name every required field."""
        names = set(map(normalize_name, cells))
        return detect_export(cells, self.layout.role) is not None or all(
            any(self.layout.is_field_name(cell, *group) for cell in cells)
            or any(normalize_name(str(self.column_overrides.get(field))) in names for field in group)
            for group in self.layout.required
        )

    def find_header(self, rows: list[list[str]]) -> tuple[int, bool]:
        """Return the index of the first row after any title rows, and whether it is a header."""
        for row_index, cells in enumerate(rows[:HEADER_SEARCH_ROWS]):
            if detect_export(cells, self.layout.role):
                return row_index, True
        if self.has_baskets:
            return baskets.find_header(rows)
        filled_counts = [sum(bool(cell.strip()) for cell in cells) for cells in rows]
        known_name_counts = [
            0 if any(map(NUMBER.fullmatch, cells)) else self.count_known_names(cells)
            for cells in rows[:HEADER_SEARCH_ROWS]
        ]
        if max(known_name_counts) >= 2:
            # A metadata table may precede the data. If the header is repeated, use its first occurrence.
            last_index = max(
                row_index
                for row_index, count in enumerate(known_name_counts)
                if count == max(known_name_counts)
            )
            is_complete_header = self.is_header(rows[last_index])
            return (
                rows.index(rows[last_index])
                if is_complete_header
                else known_name_counts.index(max(known_name_counts))
            ), True
        is_one_column = (
            sum(count > 1 for count in filled_counts) <= len(rows) / 2 and not self.needs_two_columns
        )
        # In a single column, a known name may be an item title, so require the suffix "id" or "title".
        for row_index, cells in enumerate(rows[:5] if is_one_column else []):
            if known_name_counts[row_index] and normalize_name(cells[0]).endswith(("id", "title")):
                return row_index, True
        first_index = (
            0
            if is_one_column
            else next((row_index for row_index, count in enumerate(filled_counts) if count > 1), 0)
        )
        first_row, *body = rows[first_index:]
        if (
            self.count_known_names(first_row[:1])
            or known_name_counts[first_index : first_index + 1] == [1]
            or not first_row[0].strip()
        ):
            return first_index, True
        # Compound names such as buyer_email and productCode indicate a header if they contain known words.
        words_by_cell = [split_words(cell) for cell in first_row if not re.search(r"[\d ]", cell)]
        if (
            len(first_row) > 1
            and sum(self.count_known_names(cell_words) > 0 for cell_words in words_by_cell) > 1
        ):
            return first_index, True
        # Text above every numeric column indicates a header, even if no name is recognized.
        numeric_columns = [
            n for n in range(len(first_row)) if is_numeric([cells[n] for cells in body if n < len(cells)])
        ]
        return first_index, bool(numeric_columns) and all(
            first_row[n].strip().lower() not in BLANKS and not is_numeric([first_row[n]])
            for n in numeric_columns
        )


@lru_cache(maxsize=4096)
def _is_known_name(finder: HeaderFinder, cell: str) -> bool:
    if len(cell) > 100 or NUMBER.fullmatch(cell):
        return False
    override_names = [
        normalize_name(str(name))
        for name in finder.column_overrides.values()
        if name and not str(name).isdigit()
    ]
    return normalize_name(cell) in override_names or finder.layout.is_field_name(cell)
