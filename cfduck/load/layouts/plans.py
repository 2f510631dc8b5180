"""Render the SQL that maps a TextTable's columns c0, c1, ... to the named fields that sql/load reads."""

import re
from dataclasses import dataclass, field
from functools import partial

from cfduck.errors import CfduckError, Parameter
from cfduck.load.layouts import cells, fields
from cfduck.load.layouts.attributes import render_movie_fields
from cfduck.load.layouts.baskets import TRUE_FLAGS, BasketFormat, detect_basket_format, has_basket_rows
from cfduck.load.layouts.columns import (
    find_candidates,
    find_unused_columns,
)
from cfduck.load.layouts.exports import Export, Location, detect_export
from cfduck.load.layouts.fields import Layout, normalize_name
from cfduck.load.layouts.locations import RATING_KINDS, FieldLocations, find_locations
from cfduck.load.layouts.wide_format import WideFormat, detect_wide_format
from cfduck.load.read_options import ReadOptions
from cfduck.load.table import TextTable
from cfduck.storage.sql_text import literal

# The cf_raw column of each layout field.
COLUMNS = {
    "user": "user_id",
    "movie": "movie_id",
    "id": "id",
    "title": "title",
    "original_title": "original_title",
    "year": "year",
    "imdb": "imdb_id",
    "genres": "genres",
    "rating": "rating",
    "time": "rated_at",
    "zone": "zone",
    "kind": "kind",
    "quantity": "quantity",
    "count": "quantity",
    "order": "order_id",
    "status": "status",
    "value": "value",
    "price": "price",
    "currency": "currency",
    "event": "event_id",
    "list": "list_id",
    "rank": "quantity",
    "score": "id",
    "attributes": "attributes",
    "visitor": "other_ids",
    "skus": "other_ids",
}
AUXILIARY_COLUMNS = ("attributes", "value", "price", "currency")
"""A row with values only in these columns counts as empty."""
KEY_FIELDS = ("user", "visitor", "movie", "id", "order", "time", "imdb", "kind")


@dataclass(frozen=True)
class ReadPlan:
    columns: dict[str, str]
    """The user-facing column label of each field that is read."""
    select_list: list[str]
    """The expressions that are copied from each input row into cf_text."""
    rows_sql: str
    """A SELECT of the fields from `numbered`, which is cf_text with line numbers."""
    unique_column: str | None = None
    """A column of cf_text that must be unique if the layout was detected correctly."""
    ends_in_title: bool = False
    unused: dict[str, str] = field(default_factory=dict)
    """The possible field of each unused column, by label."""
    export: Export | None = None

    @property
    def raw_sql(self) -> str:
        """`rows_sql` with all cf_raw columns (NULL if absent), and without empty rows."""
        present_columns = list(dict.fromkeys(COLUMNS[name] for name in self.columns))
        expressions = [
            name if name in present_columns else f"null::varchar as {name}"
            for name in dict.fromkeys(COLUMNS.values())
        ]
        content_columns = [name for name in present_columns if name not in AUXILIARY_COLUMNS]
        is_nonempty_sql = f"coalesce(problem, {', '.join(content_columns)}) is not null"
        return (
            f"select line, problem, {', '.join(expressions)} from ({self.rows_sql}) where {is_nonempty_sql}"
        )


def make_plan(table: TextTable, layout: Layout, options: ReadOptions) -> ReadPlan:
    export = detect_export(table.header, layout.role)
    if layout is fields.RATINGS and options.baskets:
        return _make_basket_plan(table, detect_basket_format(table, options.columns))
    if layout is fields.RATINGS and not export:
        if catalog_export := detect_export(table.header, "movies"):
            raise CfduckError(
                t"{table.name} is a catalogue ({catalog_export.name}). Load it with {Parameter('movies')}.",
                code="invalid_file",
                parameter="ratings",
                value=table.name,
            )
        if not (options.columns or options.grid) and has_basket_rows(table):
            raise CfduckError(
                f"{table.name} appears to have one basket per line.",
                code="ambiguous_input",
                parameter="baskets",
                hint=t"If so, add: {Parameter('baskets', True)}",
            )
        if wide_format := detect_wide_format(table, options):
            return _make_wide_format_plan(
                table, wide_format, is_implicit="rating" in options.selected_columns
            )
    locations = find_locations(table, layout, options, export)
    texts = {
        name: _render_field_text(table, name, field_locations, export, name in options.columns)
        for name, field_locations in locations.items()
        if name in COLUMNS
    }
    labels = {
        name: " or ".join(dict.fromkeys(location.label for location in locations[name])) for name in texts
    }
    used_columns = {
        location.column
        for field_locations in locations.values()
        for location in field_locations
        if location.column is not None
    }
    if layout is fields.RATINGS:
        derived_fields = _render_derived_fields(table, locations, texts, options, used_columns)
        if export:
            derived_fields |= _render_export_overrides(
                table, locations, texts | {name: text for name, (_, text) in derived_fields.items()}, export
            )
    else:
        render_text = partial(render_cell_text, table)
        derived_fields = (
            render_movie_fields(table, locations, export, options, render_text)
            if layout is fields.MOVIES
            else {}
        )
    for name, (label, text) in derived_fields.items():
        labels[name], texts[name] = label, text
    # Concatenated files repeat the header row, so filter it out.
    header_conditions = [
        f"{COLUMNS[name]} = {literal(locations[name][0].label)}"
        for name in texts
        if name in locations.keys() - derived_fields.keys() - {"time", "user"}
    ]
    is_header = (
        " and ".join(header_conditions)
        if table.header and len(locations) > 1 and header_conditions
        else "false"
    )
    select_list, rows_sql = [f"{text} as {COLUMNS[name]}" for name, text in texts.items()], "numbered"
    if export and (
        line_item_locations := export.locate_headings(table.header or [], export.line_item_columns)
    ):
        line_item_arrays = [
            f"nullif(try(json_extract({location.sql}, '$[*]')), [])" for location in line_item_locations
        ]
        items = f"coalesce({', '.join(line_item_arrays)}, [null])"
        unnested_sql = f"select *, unnest({items}) as item from numbered"
        rows_sql = f"(select line, problem, {', '.join(select_list)} from ({unnested_sql}))"
        select_list = sorted(set(re.findall(r"\bc\d+\b", rows_sql)) & {f"c{n}" for n in range(table.width)})
    if export and export.fills_down:
        last_movie_id = "last_value(movie_id ignore nulls) over (order by line)"
        rows_sql = f"(select * replace ({last_movie_id} as movie_id) from numbered)"
    unused = find_unused_columns(table, layout, used_columns)
    return ReadPlan(
        labels,
        select_list,
        f"from {rows_sql} where ({is_header}) is not true",
        ends_in_title=[location.column for location in locations.get("title", [])] == [table.width - 1],
        unused={
            label: possible_field
            for label, possible_field in unused.items()
            if options.selected_columns.get(possible_field) != ""
        },
        export=export,
    )


def _render_field_text(
    table: TextTable, name: str, locations: list[Location], export: Export | None, is_overridden: bool
) -> str:
    heading = locations[0].label
    # In a title, "2.0" is literal text and not an integer formatted as a float.
    is_title = name == "movie" and fields.PROFILE.is_field_name(heading, "title")
    texts = [
        render_cell_text(table, location.sql, name in KEY_FIELDS and not is_title) for location in locations
    ]
    # With decimal commas, "." is the thousands separator.
    if name in ("quantity", "count") and _has_decimal_commas(table):
        texts = [
            f"regexp_replace({text}, '^([-(]?[1-9]\\d?\\d?)\\.(\\d{{3}}[-)]?)$', '\\1\\2')" for text in texts
        ]
    is_known_export = export and export.columns and not export.is_exact
    if is_known_export or len(texts) > 1:
        texts = [f"coalesce({', '.join(f'cf_nullif_blank({text})' for text in texts)})"]
    if name in ("user", "visitor") and "mail" in heading.lower() and not is_overridden:
        return f"lower({texts[0]})"
    return (
        f"replace({texts[0]}, ' ', '|')" if name == "genres" and heading.endswith(":token_seq") else texts[0]
    )


def render_cell_text(table: TextTable, cell: str, is_key: bool = True) -> str:
    """Return SQL for the cleaned text of `cell`. If `is_key`, strip a float suffix: 17850.0 becomes 17850."""
    text = f"cf_clean({cell})"
    if is_key:
        has_commas = _has_decimal_commas(table)
        text = (
            f"cf_strip_zero_decimals(regexp_replace({text}, '^(-?\\d+),00?$', '\\1'))"
            if has_commas
            else f"cf_strip_zero_decimals({text})"
        )
    return f"cf_unescape_formula({text})" if table.build_tolerant_query else text


def _has_decimal_commas(table: TextTable) -> bool:
    return any(cells.has_decimal_commas(table.get_column_sample(n)) for n in range(table.width))


def _render_derived_fields(
    table: TextTable,
    locations: FieldLocations,
    texts: dict[str, str],
    options: ReadOptions,
    used_columns: set[int],
) -> dict[str, tuple[str, str]]:
    """Return (label, SQL) for each field derived from several columns, and add those to `used_columns`."""
    derived_fields = {}
    names = [normalize_name(name) for name in table.labels]
    time_location = locations.get("time", [Location("", None)])[0]
    time_of_day_name = re.sub("date(created)?$", "time", normalize_name(time_location.label))
    if (
        time_of_day_name != normalize_name(time_location.label)
        and time_of_day_name in names
        and not cells.is_timestamp_like(table.get_column_sample(names.index(time_of_day_name)))
    ):
        used_columns.add(names.index(time_of_day_name))
        derived_fields["time"] = (
            time_location.label,
            f"cf_clean(concat_ws(' ', {time_location.sql}, c{names.index(time_of_day_name)}))",
        )
    if "subtracted_quantity" in locations and "quantity" in locations:
        subtractions = "".join(
            f" - coalesce(try_cast({location.sql} as double), 0)"
            for location in locations["subtracted_quantity"]
        )
        text = (
            f"coalesce((try_cast({texts['quantity']} as double){subtractions})::varchar, {texts['quantity']})"
        )
        derived_fields["quantity"] = (
            " less ".join(
                location.label for location in locations["quantity"] + locations["subtracted_quantity"]
            ),
            text,
        )
    if "parent_line" in locations:
        derived_fields["movie"] = (
            locations["movie"][0].label,
            f"if(cf_is_blank(cf_clean({locations['parent_line'][0].sql})), {texts['movie']}, null)",
        )
    status_columns = [
        *find_candidates(
            table, (fields.STATUS, *[fields.CANCELLED_AT] * ("order" in locations)), used_columns
        )
    ]
    if (
        status_columns
        and not locations.keys() & {"rating", "count"}
        and options.selected_columns.get("quantity") != ""
    ):
        used_columns.update(status_columns)
        text = f"concat_ws('|', {', '.join(_render_status(table, column) for column in status_columns)})"
        derived_fields["status"] = (" and ".join(table.labels[column] for column in status_columns), text)
    return derived_fields


def _render_export_overrides(
    table: TextTable, locations: FieldLocations, texts: dict[str, str], export: Export
) -> dict[str, tuple[str, str]]:
    """Return (label, SQL) for each field that the rules of `export` override."""
    overrides = {}
    conditions = [f"lower({texts['movie']}) not in {literal(export.excluded_items)}"] * bool(
        export.excluded_items
    )
    if export.item_event_kinds and "kind" in texts:
        conditions.append(f"lower({texts['kind']}) in {literal(export.item_event_kinds)}")
    if conditions:
        overrides["movie"] = (
            locations["movie"][0].label,
            f"if({' and '.join(conditions)}, {texts['movie']}, null)",
        )
    for location in export.locate_headings(table.header or [], export.blank_in_cart_exports):
        if "kind" not in texts and not table.fill_rates[location.column or 0]:
            overrides["kind"] = (f"cart, since no row has a {location.label}", "'cart'")
    if "stars" in locations and "kind" in texts:
        is_low_rating = f"try_cast({locations['stars'][0].sql} as double) <= 2"
        overrides["kind"] = (locations["kind"][0].label, f"if({is_low_rating}, 'dislike', {texts['kind']})")
    if "rating" in texts and "kind" in texts and export.is_exact:
        is_rating = f"lower({texts['kind']}) in {literal(RATING_KINDS)}"
        overrides["rating"] = (locations["rating"][0].label, f"if({is_rating}, {texts['rating']}, null)")
        overrides["kind"] = (locations["kind"][0].label, f"if({is_rating}, 'review', {texts['kind']})")
    return overrides


def _render_status(table: TextTable, column: int) -> str:
    """Return SQL for a status, derived from a flag or a date if the heading itself names the status.

    The prefix "@" marks the status of a line, as opposed to that of the order.
    """
    name = normalize_name(table.labels[column])
    if fields.CANCELLED_AT.matches_name(name):
        return f"if(cf_is_blank(cf_clean(c{column})), null, 'cancelled')"
    if not re.search("stat(us|e)", name):
        return f"if(lower(trim(c{column})) in ('yes', 'y', 'true', '1'), '@returned', null)"
    return f"'{'@' * name.startswith(('line', 'item'))}' || cf_clean(c{column})"


def _make_basket_plan(table: TextTable, baskets: BasketFormat) -> ReadPlan:
    """Unnest each basket into one row per item.

    A basket with no order id gets a hash of the first ten lines and of all lines up to its own.
    """
    row = f"[{', '.join(f'c{column}' for column in baskets.item_columns)}]::varchar[]"
    items = {
        "cells": f"flatten([string_split(cell, chr(31)) for cell in {row} if cell is not null])",
        "list": f"cf_values(({row})[1], true)",
        "flags": f"list_where({literal([table.labels[n] for n in baskets.item_columns])}::varchar[], "
        f"[list_contains({literal(TRUE_FLAGS)}, lower(trim(coalesce(cell, '')))) for cell in {row}])",
    }[baskets.encoding]
    texts = {
        COLUMNS[name]: render_cell_text(table, f"c{column}") for name, column in baskets.field_columns.items()
    }
    if "user" in baskets.field_columns and "mail" in table.labels[baskets.field_columns["user"]].lower():
        texts["user_id"] = f"lower({texts['user_id']})"
    prefix_hash = "(select sum(md5_number_lower(items::varchar)) from (from numbered order by line limit 10))"
    running_hash = "sum(md5_number_lower(items::varchar)) over (order by line)"
    digest = f", md5({prefix_hash} || ':' || {running_hash})[:16] as order_id"
    labels = {"order": "each line"} | {
        name: table.labels[column] for name, column in baskets.field_columns.items()
    }
    return ReadPlan(
        labels | {"movie": "the header" if baskets.encoding == "flags" else "each cell"},
        [*(f"{text} as {name}" for name, text in texts.items()), f"{items} as items"],
        "select *, cf_strip_zero_decimals(cf_clean(item)) as movie_id "
        f"from (select *, unnest(items) as item from (select * {digest * ('order_id' not in texts)} from numbered)) "
        "where not cf_is_blank(cf_clean(item))",
    )


def _make_wide_format_plan(table: TextTable, wide_format: WideFormat, is_implicit: bool) -> ReadPlan:
    """Unpivot each non-blank cell into a row. A malformed line becomes one bad row."""
    row_field, column_field = COLUMNS[wide_format.row_field], COLUMNS[wide_format.column_field]
    headings = list(wide_format.headings.values())
    is_total = f"list_contains({literal(fields.AGGREGATE_LABELS)}, replace(lower({row_field}), ' ', ''))"
    unpivot_sql = (
        f"select line, {row_field}, coalesce(problem, if({is_total}, 'it is a row of totals', null)) as problem, "
        f"unnest(cells) as cell, unnest({literal(headings)}) as heading from numbered"
    )
    # The `unrated` placeholder counts as blank. For implicit feedback, so does 0.
    is_filled = "not cf_is_blank(cf_clean(cell)) and not cf_is_unrated(cf_clean(cell))"
    is_filled += " and try_cast(cell as double) is distinct from 0" * is_implicit
    label_sql = (
        "(row_number() over ())::varchar"
        if wide_format.label_column is None
        else render_cell_text(table, f"c{wide_format.label_column}")
    )
    excluded_columns = [
        n for n in range(table.width) if n != wide_format.label_column and n not in wide_format.headings
    ]
    return ReadPlan(
        {
            wide_format.row_field: "the row's number"
            if wide_format.label_column is None
            else f"column {wide_format.label_column + 1}",
            wide_format.column_field: "the header" if table.header else "the column's number",
        }
        | ({} if is_implicit else {"rating": "the grid"}),
        [
            f"{label_sql} as {row_field}",
            f"[{', '.join(f'c{column}' for column in wide_format.headings)}] as cells",
        ],
        f"select *, cf_clean(cell) as rating, cf_unescape_formula(cf_clean(heading)) as {column_field} "
        f"from ({unpivot_sql}) "
        f"where if(problem is null, {is_filled}, heading = {literal(headings[:1])}[1])",
        unique_column=row_field,
        unused={
            table.labels[n]: "rating"
            for n in excluded_columns
            if cells.is_rating_like(table.get_column_sample(n))
        },
    )
