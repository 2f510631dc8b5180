"""Inputs with one basket per row: one item per cell, a list in one cell, or one flag column per item."""

import re
from dataclasses import dataclass

from cfduck.load.layouts import cells
from cfduck.load.layouts.columns import (
    ColumnIndexes,
    find_candidates,
    match_column_names,
    resolve_column,
    select_best_columns,
)
from cfduck.load.layouts.fields import ORDER, RATINGS, VISITOR, normalize_name
from cfduck.load.table import TextTable, get_nonblank_cells
from cfduck.options import Columns

TRUE_FLAGS = ("1", "1.0", "true", "t", "yes", "y", "x")
FALSE_FLAGS = ("0", "0.0", "false", "f", "no", "n", "?")
_NUMBERED_COLUMN = re.compile(r"(item|product|article|sku|col|column|v|x)?\d+")
_ITEM_LIST_COLUMN = re.compile("items|products|skus|basket|itemlist|productlist")
_ROW_NUMBER_COLUMN = re.compile(r"|id|tid|index|unnamed\d*")


@dataclass(frozen=True)
class BasketFormat:
    field_columns: ColumnIndexes
    """The user, order and time columns, if present."""
    item_columns: list[int]
    encoding: str
    """How the items are written: "cells", "list" or "flags"."""


def find_header(rows: list[list[str]]) -> tuple[int, bool]:
    """Return the index of the first row, and whether it is a header.

    Item names are arbitrary text, so a row counts as a header only on strong evidence.
    """
    for row_index, row in enumerate(rows[:5]):
        names = [normalize_name(cell) for cell in row]
        numeric_suffixes = [re.sub(r"\D", "", name) for name in names if _NUMBERED_COLUMN.fullmatch(name)]
        is_numbered = len(numeric_suffixes) > 1 and numeric_suffixes in [
            [str(n + start) for n in range(len(numeric_suffixes))] for start in (0, 1)
        ]
        has_labels = not all(map(str.isdecimal, names)) or names[0] == "0"
        is_known = any(
            _ITEM_LIST_COLUMN.fullmatch(name) or (RATINGS.is_field_name(name) and name.endswith("id"))
            for name in names
        )
        is_above_flags = len(row) > 1 and _are_boolean_flags(
            [cell for later_row in rows[row_index + 1 :] for cell in later_row[-2:]]
        )
        if (is_numbered and has_labels) or is_known or is_above_flags:
            return row_index, True
    return 0, False


def detect_basket_format(table: TextTable, column_overrides: Columns) -> BasketFormat:
    field_columns = {
        field: resolve_column(table, RATINGS, field, name)
        for field, name in column_overrides.items()
        if name != ""
    }
    field_columns = select_best_columns(
        table,
        RATINGS,
        [field for field in ("user", "order", "time") if field not in column_overrides],
        field_columns,
    )
    if "user" not in {*field_columns, *column_overrides} and (
        visitor_columns := find_candidates(table, VISITOR, field_columns.values())
    ):
        field_columns["user"] = next(iter(visitor_columns))
    names = {
        n: normalize_name(name)
        for n, name in enumerate(table.header or ["0"] * table.width)
        if n not in field_columns.values()
    }
    item_columns = [
        n for n, name in names.items() if not _ROW_NUMBER_COLUMN.fullmatch(name) or (n and not name)
    ]
    flag_columns = [
        n
        for n in item_columns
        if table.header and _are_boolean_flags(table.get_column_sample(n), allow_empty=True)
    ]
    if len(flag_columns) > len(item_columns) / 2 and _are_boolean_flags(
        [cell for n in flag_columns for cell in table.get_column_sample(n)]
    ):
        return BasketFormat(field_columns, flag_columns, "flags")
    if numbered_columns := [n for n in item_columns if _NUMBERED_COLUMN.fullmatch(names[n])]:
        return BasketFormat(field_columns, numbered_columns, "cells")
    list_columns = [n for n in item_columns if _ITEM_LIST_COLUMN.fullmatch(names[n])]
    return (
        BasketFormat(field_columns, list_columns[:1], "list")
        if list_columns
        else BasketFormat(field_columns, item_columns, "cells")
    )


def has_basket_rows(table: TextTable) -> bool:
    if table.header is None:
        last_column = table.get_column_sample(table.width - 1)
        is_padded = (
            table.width > 2
            and "" in last_column
            and bool(get_nonblank_cells(last_column))
            and not cells.is_numeric(table.get_column_sample(2))
        )
        is_padded = is_padded and bool(set(get_nonblank_cells(last_column)) & set(table.get_column_sample(0)))
        is_ragged = table.is_ragged or (
            table.width == 1 and any(re.search("[;|\t]", cell) for cell in last_column)
        )
        return is_padded or (is_ragged and bool(set(table.get_column_sample(0)) & set(last_column)))
    if (
        sum(
            bool(re.fullmatch(r"(item|product|article|sku)\d+", normalize_name(name)))
            for name in table.header
        )
        > 1
    ):
        return not cells.is_numeric([cell for row in table.sample for cell in row[1:]])
    list_cells = [
        cell
        for n, name in enumerate(table.header)
        if _ITEM_LIST_COLUMN.fullmatch(normalize_name(name))
        for cell in table.get_column_sample(n)
    ]
    if any(re.search("[,;|]", cell) for cell in list_cells) and not match_column_names(
        table, RATINGS.fields["movie"]
    ):
        return True
    has_order_rows = bool(match_column_names(table, ORDER)) or _are_boolean_flags(table.get_column_sample(0))
    other_cells = [cell for row in table.sample for cell in row[1:]]
    return (
        has_order_rows
        and table.width > 2
        and _are_boolean_flags(other_cells)
        and not match_column_names(table, RATINGS.fields["movie"][:4])
    )


def _are_boolean_flags(column: cells.Cells, allow_empty: bool = False) -> bool:
    values = {cell.lower() for cell in get_nonblank_cells(column)}
    return values <= {*TRUE_FLAGS, *FALSE_FLAGS} and (allow_empty or bool(values))
