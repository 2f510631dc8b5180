"""Opening and parsing a load's metadata files: the movies file into cf_movies, and the links file into cf_links."""

from dataclasses import replace

from cfduck.load.context import LoadContext
from cfduck.load.layouts import fields
from cfduck.load.read_options import ReadOptions
from cfduck.storage.database import Database

METADATA_LAYOUTS = {"movies": fields.MOVIES, "links": fields.LINKS}


def get_metadata_options(options: ReadOptions, role: str) -> ReadOptions:
    """Return the part of a load's `options` that applies to the metadata file `role`."""
    if role == "links":
        return ReadOptions(skip_bad_rows=options.skip_bad_rows)
    return ReadOptions(
        options.movie_columns,
        skip_bad_rows=options.skip_bad_rows,
        sheet=options.movies_sheet,
        date_order=options.date_order,
        link_template=options.link_template,
        image_template=options.image_template,
    )


def open_metadata_files(context: LoadContext) -> None:
    for role, layout in METADATA_LAYOUTS.items():
        if role in context.files:
            options = get_metadata_options(context.options, role)
            context.tables[role] = context.parser.open_tables(context.files[role], layout, options)


def parse_metadata_file(context: LoadContext, role: str, options: ReadOptions) -> None:
    db, notes = context.db, context.notes
    parsed = context.parser.parse_and_validate(context.tables[role], METADATA_LAYOUTS[role], options)
    db.execute(f"alter table cf_parsed rename to cf_{role}")
    if parsed.export:
        notes.append(f"Layout of {parsed.name}: {parsed.export.name}")
    if role == "movies":
        if "title" in parsed.columns and not parsed.bad_count:
            totals_count = db.fetch_scalar(
                "delete from cf_movies where line = (select max(line) from cf_movies) and title is null "
                "and regexp_full_match(lower(movie_id), '(grand )?totals?|sum')"
            )
            parsed = replace(parsed, row_count=parsed.row_count - totals_count)
        if "title" not in parsed.columns and not count_stored_titles(db):
            notes.append(
                f"No titles were found in {parsed.name}. If it has them, add: --movie-columns title=COLUMN"
            )
        if parsed.columns.keys() != {"movie", "title", "genres"}:
            notes.append(f"Columns of {parsed.name}: " + ", ".join(map(" = ".join, parsed.columns.items())))
    context.metadata[role] = parsed


def count_stored_titles(db: Database) -> int:
    """Count the stored movies that have a title, genres or attributes, and not only an id."""
    query = (
        "select count(*) from main.movies where title not in (movie_id, cf_internal.display_title(movie_id)) "
        "or genres <> [] or movie_id in (select movie_id from main.movie_attributes where name <> 'unlisted')"
    )
    return int(db.fetch_scalar(db.resolve_name_conflicts(query))) if db.is_installed else 0
