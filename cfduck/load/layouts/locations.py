"""Locate each field in a table. Precedence: the user's overrides, exports.toml, detection in columns.py."""

from cfduck.errors import CfduckError
from cfduck.load.layouts import fields
from cfduck.load.layouts.cells import is_rating_like
from cfduck.load.layouts.columns import (
    LOG_FIELDS,
    find_candidates,
    find_columns,
    match_column_names,
    resolve_column,
    select_best_columns,
)
from cfduck.load.layouts.exports import Export, Location
from cfduck.load.layouts.fields import Layout
from cfduck.load.read_options import ReadOptions
from cfduck.load.table import TextTable
from cfduck.options import Columns

FieldLocations = dict[str, list[Location]]
"""The locations of each field. In each row, the first non-blank value is used."""

RATING_KINDS = ["rating", "rate", "rated"]


def find_locations(
    table: TextTable, layout: Layout, options: ReadOptions, export: Export | None
) -> FieldLocations:
    column_overrides = options.selected_columns
    if export and export.columns:
        locations = _find_export_locations(table, layout, column_overrides, export)
    else:
        locations = {
            name: [_make_location(table, column)]
            for name, column in find_columns(table, layout, column_overrides).items()
        }
    if event_value_locations := locations.pop("rating_of_kind", None):
        kinds = {
            cell.lower()
            for location in locations.get("kind", [])
            for cell in table.get_column_sample(location.column or 0)
        }
        is_scale = is_rating_like(table.get_column_sample(event_value_locations[0].column or 0))
        if "rating" not in column_overrides and (kinds & {*RATING_KINDS} or (is_scale and not kinds)):
            locations["rating"] = event_value_locations
            locations = {
                name: field_locations
                for name, field_locations in locations.items()
                if name != "kind" or kinds - {*RATING_KINDS}
            }
    if (
        layout is fields.MOVIES
        and not export
        and table.fill_rates[(id_column := locations["movie"][0].column or 0)] < 1
    ):
        # Fall back to the id column for products with no SKU.
        complete_columns = [
            n
            for n in find_candidates(table, (*fields.MOVIE_ID, fields.Tier("id")), [id_column])
            if table.fill_rates[n] == 1
        ]
        locations["movie"] += [_make_location(table, column) for column in complete_columns[:1]]
    if (
        "visitor" in locations
        and "user" not in locations
        and not (export or match_column_names(table, fields.USER))
    ):
        locations["user"] = locations.pop("visitor")
    if "rating" in locations and "user" in locations and not locations.keys() & LOG_FIELDS:
        locations.pop("visitor", None)
    # A rating's timestamp is the time of its last update.
    if "rating" in locations and "time" in locations and "time" not in column_overrides:
        time_columns = [location.column or 0 for location in locations["time"]]
        updated_at_columns = (
            {}
            if time_columns[0] in match_column_names(table, fields.RATED_AT)
            else find_candidates(table, (fields.UPDATED_AT,), time_columns)
        )
        locations["time"][:0] = [_make_location(table, column) for column in updated_at_columns]
    if (
        "value" in locations
        and "value" not in {*column_overrides, *(export.columns if export else ())}
        and _may_be_order_total(table, locations)
    ):
        del locations["value"]
    has_events = layout is fields.RATINGS and "rating" not in locations
    if (
        has_events
        and "title" in locations
        and not export
        and table.fill_rates[locations["movie"][0].column or 0] < 1
    ):
        locations["movie"] += locations["title"]
    field_order = [*layout.fields, *locations]
    return dict(sorted(locations.items(), key=lambda entry: field_order.index(entry[0])))


def _may_be_order_total(table: TextTable, locations: FieldLocations) -> bool:
    """Return whether the value column may be the order total instead of the line total."""
    if fields.LINE_TOTAL.matches_name(locations["value"][0].label):
        return False
    if "price" in locations or "order" not in locations:
        return "price" in locations
    lines = list(
        zip(
            *(table.get_column_sample(locations[name][0].column or 0) for name in ("order", "value")),
            strict=True,
        )
    )
    return len(set(lines)) == len(dict(lines)) < len(lines) - 2


def _find_export_locations(
    table: TextTable, layout: Layout, column_overrides: Columns, export: Export
) -> FieldLocations:
    locations_by_field: FieldLocations = {}
    for name, headings in export.columns.items():
        locations = export.locate_headings(table.header or [], headings)
        if name not in column_overrides and (locations or not headings):
            locations_by_field[name] = [
                location
                for location in locations
                if location.column is None or table.fill_rates[location.column]
            ]
    field_columns = {
        name: resolve_column(table, layout, name, override)
        for name, override in column_overrides.items()
        if override != ""
    }
    used_columns = {
        location.label: location.column
        for locations in locations_by_field.values()
        for location in locations
        if location.column is not None
    }
    unassigned_fields = [
        name for name in layout.fields if name not in {*locations_by_field, *column_overrides, "count"}
    ]
    field_columns = select_best_columns(
        table,
        layout,
        unassigned_fields,
        {f"the {label}": column for label, column in used_columns.items()} | field_columns,
    )
    if "currency" in unassigned_fields and locations_by_field.keys() & {"price", "value"}:
        field_columns |= dict(
            zip(["currency"], find_candidates(table, layout.fields["currency"]), strict=False)
        )
    locations_by_field |= {
        name: [_make_location(table, column)]
        for name, column in field_columns.items()
        if name in layout.fields
    }
    # An analytics export may contain only login events, and therefore no item column.
    if not locations_by_field.get("movie") and locations_by_field.get("visitor"):
        locations_by_field["movie"] = [Location("nothing", None)]
    if not locations_by_field.get("movie"):
        raise CfduckError(
            f"{table.name} matches the layout {export.name}, but names no items. Export the orders' line "
            "items too.",
            code="invalid_file",
        )
    return {name: locations for name, locations in locations_by_field.items() if locations}


def _make_location(table: TextTable, column: int) -> Location:
    return Location(table.labels[column] if table.header else f"column {column + 1}", column)
