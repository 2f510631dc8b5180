"""Assign columns to fields by their names and sampled cells.

A non-empty column is a candidate for a field if its name matches one of the field's tiers and its cells satisfy
that tier's predicate. Dense columns outrank sparse ones, and then earlier tiers outrank later ones. A remaining
tie raises an ambiguity error, unless the tied columns map one-to-one.
"""

import re
from collections.abc import Callable, Collection

from cfduck.errors import CfduckError, Message, Parameter, join_messages
from cfduck.load.layouts import cells, fields
from cfduck.load.layouts.fields import Layout, Tier, Tiers, normalize_name
from cfduck.load.table import TextTable
from cfduck.options import Columns

ColumnIndexes = dict[str, int]
"""The 0-based column index of each field that is present."""

LOG_FIELDS = {"kind", "quantity", "count", "order"}
SPARSE_FILL_RATIO = 0.5
"""A candidate is sparse if its fill rate is below this fraction of the highest among the candidates."""


def find_columns(table: TextTable, layout: Layout, column_overrides: Columns) -> ColumnIndexes:
    """Resolve `column_overrides` and detect the other fields. Raise if a required field is missing."""
    field_columns = {
        field: resolve_column(table, layout, field, name)
        for field, name in column_overrides.items()
        if name != ""
    }
    if len(set(field_columns.values())) < len(field_columns):
        raise create_column_error(table, layout, "one column is assigned to two fields")
    assigned_fields = {*column_overrides, *(["visitor"] if "user" in column_overrides else [])}
    unassigned_fields = [field for field in layout.fields if field not in assigned_fields]
    if table.header is None:
        field_columns |= _assign_by_position(table, layout, field_columns, unassigned_fields)
    else:
        field_columns = select_best_columns(table, layout, unassigned_fields, field_columns)
    if (
        layout is fields.RATINGS
        and _has_orders(table)
        and "movie" not in field_columns
        and not match_column_names(table, layout.fields["movie"])
    ):
        raise create_column_error(
            table, layout, "it has orders, but names no item. Export the orders' line items"
        )
    for group in layout.required:
        may_be_guest_orders = group[0] == "user" and bool(field_columns.keys() & {"order", "quantity"})
        is_blank = column_overrides.get(group[0]) == "" or bool(
            match_column_names(table, layout.fields[group[0]])
        )
        if not field_columns.keys() & set(group) and not (may_be_guest_orders and is_blank):
            missing_field = (
                "order" if column_overrides.get(group[0]) == "" and "order" in layout.fields else group[0]
            )
            hint = (
                t"If the orders have no user, add: {Parameter('columns', {'user': ''})}\n"
                if may_be_guest_orders
                else ""
            )
            empty_labels = [
                table.labels[n]
                for n in match_column_names(table, layout.fields[missing_field])
                if not table.fill_rates[n]
            ]
            noun = "item" if missing_field == "movie" else missing_field
            cause = (
                f"the column {empty_labels[0]} is empty"
                if empty_labels
                else f"no column is recognized as the {noun}"
            )
            raise create_column_error(table, layout, cause, hint)
    if "rating" in unassigned_fields and not field_columns.keys() & {"rating", *LOG_FIELDS}:
        # With an empty rating column, rows mean "seen": they are neither ratings nor purchases.
        if blank_columns := match_column_names(table, fields.RATING[:3]):
            return field_columns | {"rating": blank_columns[0]}
        if table.header or not column_overrides:
            _check_no_hidden_rating(table, field_columns)
    return field_columns


def select_best_columns(
    table: TextTable, layout: Layout, unassigned_fields: Collection[str], field_columns: ColumnIndexes
) -> ColumnIndexes:
    for field in unassigned_fields:
        ranks = (
            find_candidates(table, layout.fields[field], field_columns.values())
            if _is_field_applicable(field, field_columns)
            else {}
        )
        # A sparse id column still outranks a title column, which supplies the missing ids.
        if field == "movie":
            id_columns = find_candidates(table, fields.MOVIE_ID[:-1], field_columns.values())
            ranks = {
                column: rank for column, rank in ranks.items() if rank == 0 or column in id_columns
            } or ranks
        if not ranks:
            continue
        max_fill_rate = max(table.fill_rates[column] for column in ranks)
        sort_keys = {
            n: (table.fill_rates[n] < SPARSE_FILL_RATIO * max_fill_rate, rank) for n, rank in ranks.items()
        }
        tied_columns = [column for column in ranks if sort_keys[column] == min(sort_keys.values())]
        # Prefer the highest fill rate, such as a complete id over a SKU with blanks.
        if field == "movie":
            tied_columns = [
                n
                for n in tied_columns
                if table.fill_rates[n] == max(table.fill_rates[other] for other in tied_columns)
            ]
        is_loose = layout.fields[field][ranks[tied_columns[0]]].cell_predicate and field not in (
            "user",
            "movie",
            "rating",
        )
        if not is_loose and not all(
            _is_one_to_one(table, tied_columns[0], other) for other in tied_columns[1:]
        ):
            options = [
                t"{Parameter(layout.option, {field: table.labels[n]})}" for n in tied_columns if layout.option
            ]
            raise CfduckError(
                f"{table.name}: {' and '.join(table.labels[n] for n in tied_columns)} could each be the {field}.",
                code="ambiguous_input",
                parameter=layout.option,
                hint=t"Add one of: {join_messages('; ', options)}"
                if options
                else "Remove all but one of them.",
            )
        field_columns = field_columns | {
            field: max(tied_columns, key=lambda column: table.fill_rates[column])
        }
    return field_columns


def find_candidates(table: TextTable, tiers: Tiers, used_columns: Collection[int] = ()) -> dict[int, int]:
    """Return the tier index of each unused candidate column, in order of priority."""
    has_orders = _has_orders(table)
    ranks: dict[int, int] = {}
    for rank, tier in enumerate(tiers):
        for column in match_column_names(table, (tier,)) if tier.applies_to_orders or not has_orders else []:
            if (
                column not in used_columns
                and table.fill_rates[column]
                and (not tier.cell_predicate or tier.cell_predicate(table.get_column_sample(column)))
            ):
                ranks.setdefault(column, rank)
    return ranks


def match_column_names(table: TextTable, tiers: Collection[Tier]) -> list[int]:
    """Return the columns whose names match any of `tiers`, ignoring the cell predicates."""
    return [n for n, name in enumerate(table.header or []) if any(tier.matches_name(name) for tier in tiers)]


def _has_orders(table: TextTable) -> bool:
    return any(fields.ORDER_COLUMNS.fullmatch(normalize_name(name)) for name in table.header or [])


def _is_one_to_one(table: TextTable, column: int, other: int) -> bool:
    """Return whether two columns map one-to-one with repeated values, as a product id and its SKU may."""
    values, other_values = table.get_column_sample(column), table.get_column_sample(other)
    return (
        len(set(values))
        == len(set(other_values))
        == len(set(zip(values, other_values, strict=True)))
        < len(values)
    )


def _is_field_applicable(field: str, field_columns: ColumnIndexes) -> bool:
    """Return whether to detect `field`, given the fields that are already assigned.

    A count or an order id does not turn ratings into events, and count and quantity are mutually exclusive.
    """
    if field in ("price", "value", "currency"):
        return not field_columns.keys() & {"rating", "count"} and (
            field != "currency" or bool(field_columns.keys() & {"price", "value"})
        )
    if field == "count":
        return not field_columns.keys() & {"rating", "quantity"}
    return (
        field not in ("order", "event", "list")
        or "rating" not in field_columns
        or bool(field_columns.keys() & {"kind", "quantity"})
    )


def resolve_column(table: TextTable, layout: Layout, field: str, name: str | int) -> int:
    if field not in layout.fields:
        raise CfduckError(
            t'{Parameter(layout.option or "columns")} has no field "{field}". Choose from: {", ".join(layout.fields)}.',
            code="invalid_choice",
            parameter=layout.option,
            value=field,
        )
    for normalize in (str, normalize_name):
        if normalize(str(name)) in (names := [normalize(label) for label in table.labels]):
            return names.index(normalize(str(name)))
    if str(name).isdecimal() and 1 <= int(name) <= table.width:
        return int(name) - 1
    raise create_column_error(table, layout, f'it has no column "{name}"')


def _assign_by_position(
    table: TextTable, layout: Layout, field_columns: ColumnIndexes, unassigned_fields: list[str]
) -> ColumnIndexes:
    """Assign `unassigned_fields` by column position, for a table with no header."""
    used_width = max(number for row in table.sample for number, cell in enumerate(row, 1) if cell.strip())
    is_usual_width = layout is not fields.RATINGS or used_width <= len(layout.positional_fields)
    columns = [column for column in range(used_width) if column not in field_columns.values()]
    remaining_fields = [field for field in layout.positional_fields if field not in field_columns]
    # Amazon's files use the default order with user and item swapped. With any other override, only
    # the required fields are assigned by position.
    if field_columns and not (field_columns == {"movie": 0, "user": 1} and is_usual_width):
        missing_groups = [group for group in layout.required if not field_columns.keys() & set(group)]
        remaining_fields = [
            field for field in remaining_fields if any(field in group for group in missing_groups)
        ]
    if remaining_fields and not is_usual_width:
        is_wide_format = all(
            cells.is_numeric(table.get_column_sample(column)) for column in range(1, used_width)
        )
        hint = t"If each row is a user and each column an item, add: {Parameter('grid', True)}\n"
        raise create_column_error(
            table, layout, f"it has {used_width} columns and no header", hint if is_wide_format else ""
        )

    def is_column_matching(column: int, pattern: str) -> bool:
        return all(re.fullmatch(pattern, cell) for cell in table.get_column_sample(column))

    assigned = {}
    if "user" not in layout.fields and not field_columns:
        for column in [
            column for column in columns[1:] if is_column_matching(column, r"(18|19|20)\d\d|NULL|")
        ][:1]:
            assigned["year"] = columns.pop(columns.index(column))
        if "id" in unassigned_fields and not assigned and is_column_matching(0, r"\d+"):
            # A column of integers contains ids, not titles.
            remaining_fields[0] = "id"
    assigned |= dict(zip(remaining_fields, columns, strict=False))
    if "time" in assigned and not cells.is_timestamp_like(table.get_column_sample(assigned["time"])):
        del assigned["time"]
    elif (
        "rating" in assigned
        and used_width == 3
        and "time" in remaining_fields
        and cells.is_timestamp_like(table.get_column_sample(assigned["rating"]))
    ):
        assigned["time"] = assigned.pop("rating")
    return {field: column for field, column in assigned.items() if field in unassigned_fields}


def _check_no_hidden_rating(table: TextTable, field_columns: ColumnIndexes) -> None:
    """Raise if an unassigned column of small numbers may be the rating under an unrecognized name."""
    for column, label in enumerate(table.labels):
        if column not in field_columns.values() and _may_be_ratings(table, column, cells.is_rating_like):
            raise CfduckError(
                f'{table.name}: column "{label}" may be the rating.',
                code="ambiguous_input",
                parameter="columns",
                hint=t"If it is, add: {Parameter('columns', {'rating': column + 1})}\n"
                t"If it is a count, such as plays, add: {Parameter('columns', {'count': column + 1})}\n"
                t"If it is neither, add: {Parameter('columns', {'rating': ''})}",
            )


def _may_be_ratings(table: TextTable, column: int, cell_predicate: Callable[[cells.Cells], bool]) -> bool:
    is_excluded = table.header and fields.NOT_RATINGS.fullmatch(normalize_name(table.header[column]))
    return not is_excluded and cell_predicate(table.get_column_sample(column))


def find_unused_columns(table: TextTable, layout: Layout, used_columns: Collection[int]) -> dict[str, str]:
    """Return the possible field of each unused column that may be relevant, by column label."""
    possible_fields = {
        column: field
        for field, tiers in reversed(layout.fields.items())
        for column in find_candidates(table, tiers, used_columns)
    }
    for column, label in enumerate(table.labels):
        sample, words = table.get_column_sample(column), set(fields.split_words(label))
        if column in used_columns or column in possible_fields or not table.fill_rates[column]:
            continue
        is_unnamed = table.header is None
        if cells.is_date_like(sample) or (is_unnamed and cells.is_timestamp_like(sample)):
            possible_fields[column] = "time"
        elif (is_unnamed or words & {"rating", "stars", "score"}) and cells.is_rating_like(sample):
            possible_fields |= {column: "rating"} if len(set(sample)) > 1 or len(sample) < 3 else {}
        elif "title" in words or normalize_name(label) == "name":
            possible_fields[column] = "title"
        elif not is_unnamed and _may_be_ratings(table, column, cells.is_numeric):
            possible_fields[column] = "count"
    reported_fields = layout.fields.keys() - {"price", "value", "currency"}
    return {
        table.labels[n]: field for n, field in sorted(possible_fields.items()) if field in reported_fields
    }


def create_column_error(table: TextTable, layout: Layout, cause: str, hint: Message = "") -> CfduckError:
    labels = table.header or [f"{number} ({cell[:20]})" for number, cell in enumerate(table.sample[0], 1)]
    columns = ", ".join(name[:40] or "(no name)" for name in labels[:20]) + (
        ", ..." if len(labels) > 20 else ""
    )
    if layout.option:
        example = Parameter(layout.option, dict.fromkeys(layout.positional_fields, "..."))
        advice = t"Specify the columns, by name or number, with {example}"
    else:
        names = [
            f"{field}_id" if field in ("user", "movie", "imdb") else field
            for field in layout.positional_fields
        ]
        advice = t"Add a header with the names {', '.join(names)}."
    return CfduckError(
        f"{table.name}: {cause}. Its columns are: {columns}.",
        code="ambiguous_input",
        parameter=layout.option,
        hint=t"{hint}{advice}",
    )
