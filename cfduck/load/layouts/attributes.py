"""Render the remaining columns of a catalog file as the JSON that sql/load reads."""

import re
from collections.abc import Callable, Sequence

from cfduck.load.layouts import cells, fields
from cfduck.load.layouts.exports import Export
from cfduck.load.layouts.fields import normalize_name
from cfduck.load.layouts.locations import FieldLocations
from cfduck.load.layouts.url_templates import render_url_attributes
from cfduck.load.read_options import ReadOptions
from cfduck.load.table import TextTable, get_nonblank_cells
from cfduck.storage.sql_text import literal


def get_attribute_columns(header: Sequence[str], export: Export | None) -> dict[str, int]:
    """Return the column index for each attribute name."""
    names_by_column = {
        location.column: name
        for name, heading in (export.attribute_headings.items() if export else [])
        for location in (export.locate_headings(header, [heading]) if export else [])
    }
    return {
        names_by_column.get(column, "_".join(fields.split_words(name))): column
        for column, name in enumerate(header)
        if normalize_name(name) and not name.startswith("Unnamed: ")
    }


def render_movie_fields(
    table: TextTable,
    locations: FieldLocations,
    export: Export | None,
    options: ReadOptions,
    render_text: Callable[[str], str],
) -> dict[str, tuple[str, str]]:
    """Return (label, SQL) by field: genres from MovieLens 100K's flags, attributes and SKUs.

    `render_text` converts a cell's SQL expression to that of its cleaned text.
    """
    genres = fields.GENRE_FLAGS.split("|")
    header, rendered_fields = table.header or [], {}
    if not header and table.width == 5 + len(genres):
        flags = [f"if(c{n} = '1', {literal(genre)}, null)" for n, genre in enumerate(genres, 5)]
        rendered_fields["genres"] = ("the flags", f"concat_ws('|', {', '.join(flags)})")
    used_columns = {location.column for name in fields.MOVIES.fields for location in locations.get(name, [])}
    attribute_indexes = {
        name: column
        for name, column in get_attribute_columns(header, export).items()
        if table.fill_rates[column]
        if column not in used_columns
        or re.fullmatch("categor(y|ies)|type|.*desc(ription)?", normalize_name(header[column]))
    }
    values = {
        name: _render_iso_date(render_text(f"c{n}"), table.get_column_sample(n), options.date_order)
        for name, n in attribute_indexes.items()
    }
    values |= render_url_attributes(table, export, options, attribute_indexes, render_text)
    for tracker in (
        export.locate_headings(header, export.stock_tracker_columns) if export and "stock" in values else []
    ):
        values["stock"] = f"if(cf_clean({tracker.sql}) is null, null, {values['stock']})"
    entries = ", ".join(
        f"{{'name': {literal(name)}, 'value': {value}, "
        f"'is_list': {bool(fields.LIST_ATTRIBUTES.fullmatch(name))}}}"
        for name, value in values.items()
    )
    if values:
        rendered_fields["attributes"] = (", ".join(values), f"to_json([{entries}])::varchar")
    if export:
        sku_locations = {
            name: locations.get(name, []) for name in ("parent", "children", "aliases", "options")
        }
        lists = [
            f"{name}: [{', '.join(render_text(location.sql) for location in field_locations)}]::varchar[]"
            for name, field_locations in sku_locations.items()
        ]
        label = (
            ", ".join(
                location.label for field_locations in sku_locations.values() for location in field_locations
            )
            or "the title"
        )
        rendered_fields["skus"] = (label, f"to_json({{{', '.join(lists)}}})::varchar")
    return rendered_fields


def _render_iso_date(text_sql: str, sample: Sequence[str], date_order: str | None) -> str:
    """Convert a date column to ISO 8601, so that filters can compare it. Other columns are unchanged."""
    values = get_nonblank_cells(sample)
    if not cells.is_date_like(values) or all(re.match(r"\d{4}-\d\d-", cell) for cell in values):
        return text_sql
    if matches := [
        match for cell in values if (match := re.match(r"(\d\d?)[-/. ]+(\d\d?)[-/., ]+\d\d", cell))
    ]:
        orders = [
            order
            for order, month_group in (("dmy", 2), ("mdy", 1))
            if all(int(match[month_group]) <= 12 for match in matches)
        ]
        date_order = orders[0] if len(orders) == 1 else date_order
        if not date_order:
            return text_sql
    timestamp_sql = f"cf_time({text_sql}, 'year', {literal(date_order)}::varchar)"
    return f"coalesce(replace({timestamp_sql}::varchar, ' 00:00:00', ''), {text_sql})"
