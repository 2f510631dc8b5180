"""Predicates on a sample of a column's cells, for column type detection."""

import re
from collections.abc import Callable, Sequence
from functools import cache

import duckdb

from cfduck.load.table import get_nonblank_cells
from cfduck.storage.scripts import read_as_temporary

Cells = Sequence[str]

NUMBER = re.compile(r"[-+−]?\d*[.,]?\d+([eE][-+]?\d+)?")
# Binary ratings written as words. LIKE_VALUES identify a rating column regardless of its name.
LIKE_VALUES = {"like": 1, "dislike": 0, "liked": 1, "disliked": 0, "thumbs up": 1, "thumbs down": 0}
BOOLEAN_VALUES = {"true": 1, "false": 0, "yes": 1, "no": 0, "up": 1, "down": 0, "positive": 1, "negative": 0}

_DATE = re.compile(
    r"\d[-/.]\d\d?[-/.]\d|\d{8}T\d|(?i:\b(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\b.*\d\d)"
)


def _is_mostly_matching(cells: Cells, predicate: Callable[[str], object]) -> bool:
    values = get_nonblank_cells(cells)
    return sum(bool(predicate(cell)) for cell in values) > 0.7 * len(values)


def _parse_number(cell: str) -> float:
    return float(cell.translate({44: ".", 8722: "-"}))


def is_numeric(cells: Cells) -> bool:
    """Return whether more than 70% of the non-blank cells are numbers."""
    return _is_mostly_matching(cells, NUMBER.fullmatch)


def is_quantity_like(cells: Cells) -> bool:
    """Like is_numeric, but accept the accounting notations (2) and 2- for negative numbers."""
    return is_numeric([cell.strip("()-").replace(",", "") for cell in cells])


def is_count_like(cells: Cells) -> bool:
    return is_numeric(cells) and not is_rating_like(cells)


def is_rating_scale_like(cells: Cells) -> bool:
    """Return whether the cells are ratings with at most one decimal digit, which is rare for prices."""
    return is_rating_like(cells) and _is_mostly_matching(cells, re.compile(r"[-+−]?\d+([.,]\d0*)?").fullmatch)


def has_decimal_commas(cells: Cells) -> bool:
    numbers = [cell.strip("()-€ ") for cell in get_nonblank_cells(cells)]
    is_european_format = all(re.fullmatch(r"(\d+|\d{1,3}(\.\d{3})+)(,\d+)?", number) for number in numbers)
    return is_european_format and any(re.search(r",\d\d?$", number) for number in numbers)


def is_email_like(cells: Cells) -> bool:
    return _is_mostly_matching(cells, lambda cell: "@" in cell)


def is_rating_like(cells: Cells) -> bool:
    """Return whether the cells are numbers with absolute values of at most 100."""
    return is_numeric(cells) and all(
        abs(_parse_number(cell)) <= 100 for cell in get_nonblank_cells(cells) if NUMBER.fullmatch(cell)
    )


def is_money_like(cells: Cells) -> bool:
    return _is_mostly_matching(
        cells, lambda cell: NUMBER.fullmatch(cell) or re.fullmatch(r"[^\d]{0,5}\d[\d., ]*[^\d]{0,4}", cell)
    )


def is_price_like(cells: Cells) -> bool:
    """Return whether the cells are amounts with two decimals or a currency sign, unlike ratings and counts."""
    return is_money_like(cells) and any(re.search(r"\d[.,]\d\d|[$£€]", cell) for cell in cells)


def is_binary_rating_like(cells: Cells) -> bool:
    return _is_mostly_matching(cells, lambda cell: cell.lower() in LIKE_VALUES | BOOLEAN_VALUES)


def is_like_or_dislike(cells: Cells) -> bool:
    """Return whether all non-blank cells are in LIKE_VALUES, and at least one is a dislike."""
    words = {cell.lower() for cell in get_nonblank_cells(cells)}
    return words <= LIKE_VALUES.keys() and any(LIKE_VALUES[word] == 0 for word in words)


def is_date_like(cells: Cells) -> bool:
    return _is_mostly_matching(
        cells, lambda cell: len(cell) < 70 and not NUMBER.fullmatch(cell) and _DATE.search(cell)
    )


def is_timestamp_like(cells: Cells) -> bool:
    """Return whether the cells are dates, or numeric times: YYYYMMDD, Unix time, Excel serial dates or years."""

    def is_numeric_timestamp(cell: str) -> bool:
        number = _parse_number(cell) if NUMBER.fullmatch(cell) else 0
        return (
            number >= 19_000_101 or 30_000 <= number <= 60_000 or (len(cell) == 4 and 1900 <= number <= 2100)
        )

    return is_date_like(cells) or _is_mostly_matching(cells, is_numeric_timestamp)


def is_year_like(cells: Cells) -> bool:
    return _is_mostly_matching(cells, re.compile(r"\b(1[5-9]|20)\d\d\b").search)


def is_name_like(cells: Cells) -> bool:
    """Return whether the cells are non-numeric text of at most 100 characters."""
    return _is_mostly_matching(cells, lambda cell: len(cell) <= 100 and not NUMBER.fullmatch(cell))


def is_categorical(cells: Cells) -> bool:
    return len({cell.lower() for cell in cells}) <= 20 and _is_mostly_matching(
        cells, lambda cell: len(cell) <= 30
    )


def has_known_kind(cells: Cells) -> bool:
    """Return whether the cells are categorical and include a known event kind, unlike product types."""
    return is_categorical(cells) and bool(_filter_known_kinds(cells))


def is_mostly_known_kinds(cells: Cells) -> bool:
    """Return whether more than 70% of the cells are known event kinds, with at least two distinct kinds."""
    is_categorical_text = is_categorical(cells) and not is_numeric(cells)
    return (
        is_categorical_text
        and len(set(known_kinds := _filter_known_kinds(cells))) > 1
        and len(known_kinds) > 0.7 * len(get_nonblank_cells(cells))
    )


def _filter_known_kinds(cells: Cells) -> list[str]:
    return [kind for cell in cells if (kind := re.sub(r"[\W_]+", "", cell.lower())) in _load_known_kinds()]


@cache
def _load_known_kinds() -> frozenset[str]:
    with duckdb.connect() as connection:
        connection.execute(read_as_temporary("base/default_event_kinds"))
        return frozenset(
            name for (name,) in connection.execute("select name from cf_default_event_kinds").fetchall()
        )


def accept_any_cells(cells: Cells) -> bool:
    return True
