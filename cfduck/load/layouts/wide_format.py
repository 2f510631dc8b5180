"""Wide format (the option `grid`): one row per user and one column per item, or the transpose."""

import re
from dataclasses import dataclass
from itertools import pairwise

from cfduck.load.layouts import fields
from cfduck.load.layouts.cells import is_numeric, is_rating_like
from cfduck.load.layouts.columns import resolve_column
from cfduck.load.layouts.fields import RATINGS, normalize_name
from cfduck.load.read_options import ReadOptions
from cfduck.load.table import TextTable, get_nonblank_cells

# Names that are typical of long-format fields and not of items: wine_id, productCode, watch_ratio.
_FIELD_NAME = re.compile(r"[a-z]+(_[a-z]+|[A-Z][A-Za-z]+)+|.*[ _](?i:id|code)")
_ORDER_AMOUNT_COLUMN = re.compile(
    "subtotal|(order|grand|shipping|tax|discount|net)(total|amount)|total(price|tax|amount)"
)
# The heading that a web form exports for each row of a rating matrix: "Prompt [Item]".
_FORM_HEADING = re.compile(r".+\[(.+)\]")


@dataclass(frozen=True)
class WideFormat:
    row_field: str
    """The field that identifies a row: "user" or "movie"."""
    column_field: str
    label_column: int | None
    """The column that contains `row_field`, or None if rows are identified by their number."""
    headings: dict[int, str]
    """The heading of each rating column. Text columns, unnamed columns and aggregates are excluded."""


def detect_wide_format(table: TextTable, options: ReadOptions) -> WideFormat | None:
    column_overrides = options.selected_columns
    columns = [
        [cell for cell in table.get_column_sample(n) if not _is_placeholder(cell, options)]
        for n in range(table.width)
    ]
    explicit_label_column = (
        resolve_column(table, RATINGS, "user", column_overrides["user"])
        if column_overrides.get("user")
        else None
    )
    if table.header is None:
        return _detect_headerless_format(table, explicit_label_column, options) if options.grid else None
    if not options.grid and (
        table.width < 3 or set(column_overrides) - {"user", "rating"} or column_overrides.get("rating")
    ):
        return None
    header, names = table.header, [normalize_name(name) for name in table.header]

    def find_field_columns(field: str) -> list[int]:
        return [column for column, name in enumerate(header) if RATINGS.is_field_name(name, field)]

    row_field, column_field = (
        ("movie", "user")
        if 0 in find_field_columns("movie") and explicit_label_column is None
        else ("user", "movie")
    )
    label_columns = find_field_columns(row_field) or [
        column for column, name in enumerate(names) if re.fullmatch("(your|full)?name|id", name)
    ]
    label_column = (label_columns or [0])[0] if explicit_label_column is None else explicit_label_column
    headings = _find_rating_columns(header, columns, label_column)
    wide_format = WideFormat(row_field, column_field, label_column, headings)
    if options.grid:
        return wide_format

    known_name_count = sum(
        RATINGS.is_field_name(name) or bool(fields.ORDER_COLUMNS.fullmatch(normalize_name(name)))
        for name in header
    )
    amount_column_count = sum(bool(_ORDER_AMOUNT_COLUMN.fullmatch(name)) for name in names)
    if known_name_count >= max(3, table.width / 5) or amount_column_count >= max(2, table.width / 50):
        return None
    # Among many item columns, one may be titled "Stars" or "Film", but not both. Among few columns,
    # either name indicates long format.
    has_many_columns = len(headings) > 4
    if bool(find_field_columns(column_field)) + bool(find_field_columns("rating")) > has_many_columns:
        return None
    labels = [label for label in table.get_column_sample(label_column) if label]
    field_name_count = sum(
        bool(_FIELD_NAME.fullmatch(name) or fields.NOT_RATINGS.fullmatch(normalize_name(name)))
        for name in headings.values()
    )
    is_row_numbers = labels == [str(n) for n in range(len(labels))]
    is_labeled = (
        bool(label_columns)
        or explicit_label_column is not None
        or (not names[0].isalpha() and not is_row_numbers)
    )
    if (not has_many_columns and (field_name_count or not is_labeled)) or (
        find_field_columns(column_field) and field_name_count
    ):
        return None
    cells = [cell for column in headings for cell in columns[column]]
    # Large numbers may be play counts, unless most headings are field names such as billing_city.
    has_ratings = is_rating_like(cells) or (
        has_many_columns and is_numeric(cells) and field_name_count <= len(headings) / 2
    )
    return wide_format if len(headings) > 1 and len(set(labels)) == len(labels) and has_ratings else None


def _find_rating_columns(header: list[str], columns: list[list[str]], label_column: int) -> dict[int, str]:
    rating_columns = [
        column
        for column, name in enumerate(header)
        if column != label_column and name and not _is_text_column(columns[column])
        if not (normalize_name(name) and fields.RESPONDENT_COLUMNS.fullmatch(normalize_name(name)))
    ]
    while rating_columns and fields.AGGREGATE_COLUMNS.fullmatch(normalize_name(header[rating_columns[-1]])):
        rating_columns.pop()
    form_matches = {
        column: match for column in rating_columns if (match := _FORM_HEADING.fullmatch(header[column]))
    }
    if len(form_matches) > len({match[0][: match.start(1)] for match in form_matches.values()}):
        return {column: match[1] for column, match in form_matches.items()}
    return {column: header[column] for column in rating_columns}


def _detect_headerless_format(table: TextTable, label_column: int | None, options: ReadOptions) -> WideFormat:
    """Number the items from 1. The first column may contain user ids, or each user's rating count."""
    first_column = table.get_column_sample(0)
    rating_counts = [
        len(get_nonblank_cells([cell for cell in row[1:] if not _is_placeholder(cell, options)]))
        for row in table.sample
    ]
    is_count = first_column == list(map(str, rating_counts))
    is_increasing = all(map(str.isdecimal, first_column)) and all(
        int(a) < int(b) for a, b in pairwise(first_column)
    )
    if label_column is None and (is_increasing or not is_numeric(first_column)):
        label_column = 0
    if label_column == 0 and is_count:
        label_column = None
    columns = [column for column in range(is_count, table.width) if column != label_column]
    return WideFormat(
        "user", "movie", label_column, {column: str(number) for number, column in enumerate(columns, 1)}
    )


def _is_placeholder(cell: str, options: ReadOptions) -> bool:
    if options.unrated is None:
        return False
    texts = [text.strip().lower() for text in (cell, str(options.unrated))]
    return texts[0] == texts[1] or len({re.sub(r"\.0*$", "", text) for text in texts}) == 1


def _is_text_column(cells: list[str]) -> bool:
    return bool(get_nonblank_cells(cells)) and not any(is_numeric([cell]) for cell in cells)
