"""The stage `describe`: movie metadata from the ratings, as cf_rated_movies, and from a movies file, as cf_movies."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from cfduck.load import movie_ids
from cfduck.load.context import LoadContext
from cfduck.load.layouts import fields
from cfduck.load.layouts.fields import normalize_name
from cfduck.load.metadata_files import (
    METADATA_LAYOUTS,
    count_stored_titles,
    get_metadata_options,
    parse_metadata_file,
)
from cfduck.load.parsing import Parsed
from cfduck.load.scripts import run_scoped
from cfduck.load.strategy import LoadStrategy, has_ratings
from cfduck.load.summary import describe_unused_columns
from cfduck.storage import install
from cfduck.storage.database import Database

IS_LOG_QUERY = "select count(rating) = 0 from main.ratings"
FILM_YEAR_PATTERN = r"\((18|19|20)\d\d\)\s*$"
"""The year at the end of a film's title, as MovieLens writes it."""


@dataclass(frozen=True)
class MovieDescription:
    ratings: Parsed | None
    """The ratings file, without its title column if that does not hold titles."""
    are_films: bool | None
    """The new value of the setting `films`. None leaves it unchanged."""
    drops_movies: bool


def describe_movies(context: LoadContext, cleaned: Parsed | None) -> MovieDescription | None:
    """Run the stage, and decide whether the stored movies are dropped. Return None if there is nothing to store."""
    if cleaned:
        return _describe_new_ratings(context, cleaned)
    return _describe_stored_ratings(context) if context.tables.keys() & METADATA_LAYOUTS else None


def _describe_new_ratings(context: LoadContext, cleaned: Parsed) -> MovieDescription:
    db, strategy = context.db, context.strategy
    ratings = _collect_rated_movies(context, cleaned)
    _assign_catalog_ids(context, "from cf_stored_movies union all by name from cf_cleaned")
    _parse_remaining_metadata(context, ratings.columns["movie"])
    are_films = _detect_films(context, ratings, strategy.keeps_movies)
    if movies := context.metadata.get("movies"):
        movie_ids.check_id_match(db, context.tables["ratings"][0], ratings, context.options, movies.name)
    if strategy is not LoadStrategy.REPLACE:
        is_default = strategy is LoadStrategy.INITIAL and are_films is None
        return MovieDescription(ratings, True if is_default else are_films, drops_movies=False)
    if movies or not _should_keep_movies(context):
        return MovieDescription(ratings, are_films, drops_movies=True)
    return MovieDescription(ratings, None if count_stored_titles(db) else are_films, drops_movies=False)


def _describe_stored_ratings(context: LoadContext) -> MovieDescription:
    """Handle a movies or links file that is loaded without ratings."""
    db = context.db
    install.check_no_clashes(db)
    query = "select '' as movie_id limit 0"
    if db.is_installed:
        run_scoped(db, "load/clean/moved_movies")
        _assign_catalog_ids(context, "from main.movies")
        query = "select movie_id from main.ratings except select old_id from cf_moved_movies"
    db.execute(
        f"create or replace temp table cf_rated_movies as select *, null::varchar as title from ({query})"
    )
    _parse_remaining_metadata(context, id_column_name="")
    are_films = _detect_films(context, None, keeps_movies=True)
    return MovieDescription(None, are_films, drops_movies=context.is_replace and "movies" in context.metadata)


def _collect_rated_movies(context: LoadContext, parsed: Parsed) -> Parsed:
    """Create cf_rated_movies from cf_cleaned. Return `parsed`, without a title column that does not hold titles."""
    has_reviews = any(fields.REVIEW_TEXT.fullmatch(normalize_name(name)) for name in parsed.header)
    [(has_titles,)] = run_scoped(
        context.db,
        "load/describe/rated_movies",
        may_be_headlines=has_reviews and normalize_name(parsed.columns.get("title", "")) == "title",
        is_title_explicit="title" in context.options.columns,
    )
    if "title" in parsed.columns and not has_titles:
        columns = {field: label for field, label in parsed.columns.items() if field != "title"}
        unused_columns = parsed.unused_columns | {parsed.columns["title"]: "title"}
        parsed = replace(parsed, columns=columns, unused_columns=unused_columns)
    context.notes.extend(describe_unused_columns(parsed.columns, parsed.unused_columns, bool(parsed.export)))
    return parsed


def _assign_catalog_ids(context: LoadContext, sales_query: str) -> None:
    """If the catalog has no ids, take them from the rows of `sales_query` that have the same titles."""
    if (movies := context.metadata.get("movies")) and movies.export and movies.export.has_no_ids:
        context.db.execute(
            f"create or replace temp view cf_sold as select movie_id, title from ({sales_query})"
        )
        run_scoped(context.db, "load/describe/assign_catalog_ids")


def _parse_remaining_metadata(context: LoadContext, id_column_name: str) -> None:
    """Parse the metadata files that the stage `parse` deferred. `id_column_name` is the ratings' movie id column."""
    for role in METADATA_LAYOUTS:
        if role in context.tables and role not in context.metadata:
            options = get_metadata_options(context.options, role)
            if role == "movies":
                options = movie_ids.select_join_column(
                    context.db, context.tables[role][0], options, id_column_name
                )
            parse_metadata_file(context, role, options)


def _detect_films(context: LoadContext, ratings: Parsed | None, keeps_movies: bool) -> bool | None:
    """Return whether the items are films, or None to leave the setting unchanged."""
    db, metadata = context.db, context.metadata
    headers = [ratings.header] if ratings else []
    exports = [parsed.export for parsed in (ratings, *metadata.values()) if parsed]
    if context.options.baskets or any(export and not export.is_exact for export in exports):
        return False
    is_log = "rating" not in ratings.columns if ratings else has_ratings(db) and db.fetch_scalar(IS_LOG_QUERY)
    all_headers = [*headers, *(parsed.header for parsed in metadata.values())]
    if is_log and any("movie_id" in header for header in all_headers):
        # movie_id is cfduck's name for any item, so in an event log it is not evidence of films.
        other_names = [[name for name in header if name != "movie_id"] for header in all_headers]
        source = "cf_movies" if "movies" in metadata else "cf_rated_movies"
        return _classify_items(db, source, *other_names) or (None if keeps_movies else False)
    if movies := metadata.get("movies"):
        has_only_attributes = movies.columns.keys() == {"movie", "attributes"} and not keeps_movies
        return False if has_only_attributes else _classify_items(db, "cf_movies", movies.header, *headers)
    return None if keeps_movies else _classify_items(db, "cf_rated_movies", *headers)


def _classify_items(db: Database, source: str, *headers: Sequence[str]) -> bool | None:
    """Return whether the table `source` holds films, by its titles or else by the first conclusive header."""
    has_year = t"regexp_matches(coalesce(title, movie_id), {FILM_YEAR_PATTERN})"
    if db.fetch_scalar(t"select avg({has_year:sql}::integer) > 0.5 from {source:identifier}"):
        return True
    for header in headers:
        for pattern, are_films in ((fields.PRODUCT_COLUMNS, False), (fields.FILM_COLUMNS, True)):
            if any(pattern.fullmatch(normalize_name(name)) for name in header):
                return are_films
    return None


def _should_keep_movies(context: LoadContext) -> bool:
    db = context.db
    title_count = count_stored_titles(db)
    should_keep = context.options.keep_movies or bool(
        run_scoped(db, "load/describe/stored_movies_match")[0][0]
    )
    if title_count and should_keep:
        context.notes.append(f"Kept the {title_count:,} stored titles, which describe these ratings too.")
    elif title_count:
        context.notes.append(
            f"Dropped the {title_count:,} stored titles: nothing shows that they describe these ratings. "
            "Give titles with --movies, or keep the stored ones next time with --keep-movies."
        )
    return should_keep
