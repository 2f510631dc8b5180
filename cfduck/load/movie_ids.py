"""Finding the column by which a movies file and the ratings refer to the same movies."""

from collections.abc import Sequence
from dataclasses import replace

from cfduck.errors import CfduckError, Parameter
from cfduck.load.layouts import fields
from cfduck.load.layouts.columns import find_candidates, find_columns
from cfduck.load.layouts.fields import normalize_name
from cfduck.load.layouts.plans import render_cell_text
from cfduck.load.parsing import Parsed
from cfduck.load.read_options import ReadOptions
from cfduck.load.table import TextTable
from cfduck.storage.database import Database
from cfduck.storage.sql_text import literal

# If the movies file has a smaller share of the rated movies, the id column may be wrong.
MIN_MATCH_SHARE = 0.5


def find_id_columns(table: TextTable) -> list[int]:
    """Return the indexes of the columns whose names could be a movie id, most likely first."""
    return list(find_candidates(table, (*fields.MOVIES.fields["movie"], fields.Tier(".*id"))))


def find_shared_id_column(ratings: TextTable, movies: TextTable) -> str | None:
    """If `ratings` has several id columns, return the name of the one that `movies` has too."""
    movies_names = {normalize_name(movies.labels[column]) for column in find_id_columns(movies)}
    ratings_names = [ratings.labels[column] for column in find_candidates(ratings, fields.MOVIE_ID)]
    return (
        next((name for name in ratings_names if normalize_name(name) in movies_names), None)
        if len(set(ratings_names)) > 1
        else None
    )


def select_join_column(
    db: Database, table: TextTable, options: ReadOptions, id_column_name: str
) -> ReadOptions:
    """Return `options` with the column of the movies file that matches the ratings' column `id_column_name`."""
    columns = sorted(
        find_id_columns(table),
        key=lambda column: normalize_name(table.labels[column]) != normalize_name(id_column_name),
    )
    if "movie" in options.columns or len(columns) < 2:
        return options
    shares = _compute_match_shares(db, table, columns, "select movie_id from cf_rated_movies")
    # Sequential ids match by chance, so a less likely column must match much better to be selected.
    best_column = next(
        column for column, share in zip(columns, shares, strict=True) if share >= max(shares) * 0.8
    )
    return replace(options, columns={**options.columns, "movie": table.labels[best_column]})


def check_id_match(
    db: Database, ratings: TextTable, parsed: Parsed, options: ReadOptions, movies_name: str
) -> None:
    """Raise an error if most rated movies are not in cf_movies, but another column of `ratings` matches it."""
    catalog_ids = "select movie_id from cf_movies"
    if (
        "movie" in options.columns
        or parsed.export
        or options.baskets
        or _compute_catalog_share(db) >= MIN_MATCH_SHARE
    ):
        return
    field_columns = (
        find_columns(ratings, fields.RATINGS, options.selected_columns)
        if parsed.columns.get("rating") != "the grid"
        else {}
    )
    user_columns = [field_columns["user"]] if "user" in field_columns and ratings.header is None else []
    for column in user_columns + [
        column for column in find_id_columns(ratings) if column not in field_columns.values()
    ]:
        sample = literal(sorted(set(ratings.get_column_sample(column))))
        if (
            field_columns
            and db.fetch_scalar(
                f"select avg((id in ({catalog_ids}))::integer) from unnest({sample}) as sample (id)"
            )
            >= 0.8
        ):
            suggested_columns = (
                field_columns
                | {"movie": column}
                | ({"user": field_columns["movie"]} if column in user_columns else {})
            )
            columns = {field: index + 1 for field, index in suggested_columns.items()}
            raise CfduckError(
                f"{ratings.name}: few of its item ids are in {movies_name}, but its column "
                f"{ratings.labels[column]} matches that file.",
                code="ambiguous_input",
                parameter="columns",
                hint=t"To use that column as the item id, add: {Parameter('columns', columns)}",
            )


def _compute_catalog_share(db: Database) -> float:
    query = "select avg((movie_id in (select movie_id from cf_movies))::integer) from cf_rated_movies"
    return float(db.fetch_scalar(query) or 0)


def _compute_match_shares(
    db: Database, table: TextTable, columns: Sequence[int], ids_query: str
) -> Sequence[float]:
    """Return, for each of `columns`, the share of the ids from `ids_query` that it contains."""
    counts = [
        f"count(distinct {text}) filter ({text} in ({ids_query}))"
        for text in (render_cell_text(table, f"c{index}") for index in columns)
    ]
    id_count = max(db.fetch_scalar(f"select count(*) from ({ids_query})"), 1)
    return [
        count / id_count
        for count in db.execute(f"select {', '.join(counts)} from ({table.get_tolerant_query()})")[0]
    ]
