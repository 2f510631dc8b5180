"""Replacing the stored ratings atomically and in bounded memory."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

from cfduck.errors import CfduckError
from cfduck.load.scripts import reset_new_variables, run_scoped
from cfduck.storage import install
from cfduck.storage.database import Database
from cfduck.storage.scripts import read_ratings_table_script
from cfduck.storage.sql_text import identifier, literal

BLOCK_ROWS = 2_500_000
STANDARD_COLUMNS = {
    "ratings": ("user_id", "movie_id", "rating", "rated_at"),
    "movies": ("movie_id", "title", "year", "genres", "imdb_id"),
}


@contextmanager
def replace_ratings(db: Database) -> Iterator[None]:
    """Replace the ratings with cf_incoming, in one transaction with the body of the `with` statement.

    DuckDB holds a new index in memory until a checkpoint, at about 170 bytes a row. So the rows
    first go into a staging table, a block at a time, and the transaction only renames it.
    A load that is killed may leave that table behind, for the next one to drop.
    """
    install.check_no_clashes(db)
    is_installed = db.is_installed
    definition = re.sub(r"(table|column) ratings\b", r"\1 cf_loading", read_ratings_table_script())
    try:
        db.execute(f"drop table if exists main.cf_loading; {definition}")
        custom_columns = list_custom_columns(db, "ratings") if is_installed else []
        for column in custom_columns:
            db.execute(f"alter table main.cf_loading add column {column.definition}")
            db.execute(f"comment on column cf_loading.{column.name} is {literal(column.comment)}")
        blocks = run_scoped(
            db,
            "query/user_blocks",
            source="cf_incoming",
            first_user=None,
            last_user=None,
            user_cost=0,
            block_cost=BLOCK_ROWS,
        )
        # Each statement goes straight to a checkpoint, which also saves writing it to the WAL first.
        with db.override_settings(checkpoint_threshold="0KB", auto_checkpoint_skip_wal_threshold=0):
            for block_index, (first_user, last_user) in enumerate(
                db.track_progress("Storing ratings", blocks or [("", "")])
            ):
                run_scoped(db, "load/store/insert_block", first_user=first_user, last_user=last_user)
                if block_index == 0:  # Over committed rows, DuckDB builds the key on every thread.
                    db.execute("alter table main.cf_loading add primary key (user_id, movie_id)")
        if custom_columns:
            db.execute(
                f"update main.cf_loading as new set {_format_assignments(custom_columns)} from main.ratings as old "
                "where new.user_id = old.user_id and new.movie_id = old.movie_id"
            )
        with db.transaction():
            if not is_installed:
                with reset_new_variables(db):
                    install.install(db)
            indexes = db.execute(f"select sql from duckdb_indexes() {_format_table_filter('ratings')}")
            db.execute("drop table main.ratings; alter table main.cf_loading rename to ratings")
            for (index,) in indexes:
                db.execute(index)
            db.execute("delete from cf_internal.spark_rating_stats")
            with reset_new_variables(db):
                install.drop_model(db)
            yield
    finally:
        with suppress(CfduckError):
            db.execute("drop table if exists main.cf_loading")


@contextmanager
def preserve_movie_columns(db: Database, notes: list[str]) -> Iterator[None]:
    """Restore the IMDb ids and custom columns of the movies that the body of the `with` statement stores again."""
    custom_columns = list_custom_columns(db, "movies")
    db.execute("create or replace temp table cf_old_movies as from main.movies")
    yield
    run_scoped(db, "load/store/unchanged_movies")
    if custom_columns:
        db.execute(
            f"update main.movies as new set {_format_assignments(custom_columns)} from cf_unchanged_movies as old "
            "where new.movie_id = old.movie_id"
        )
    names = ["imdb_id", *(column.name for column in custom_columns)]
    has_values = " or ".join(f"{name} is not null" for name in names)
    if lost_count := db.fetch_scalar(
        f"select count(*) from cf_old_movies anti join cf_unchanged_movies using (movie_id) where {has_values}"
    ):
        notes.append(
            f"{lost_count:,} stored rows of movies are gone or now another title, and so is their {', '.join(names)}."
        )


class CustomColumn(NamedTuple):
    name: str
    definition: str
    comment: str | None


def list_custom_columns(db: Database, table: str) -> list[CustomColumn]:
    """Return the columns that the user added to `table`, which is ratings or movies."""
    query = "select column_name, data_type, column_default, comment from duckdb_columns()"
    return [
        CustomColumn(identifier(name), f"{identifier(name)} {data_type} default {default or 'null'}", comment)
        for name, data_type, default, comment in db.execute(
            f"{query} {_format_table_filter(table)} order by column_index"
        )
        if name not in STANDARD_COLUMNS[table]
    ]


def _format_table_filter(table: str) -> str:
    return f"where database_name = current_database() and schema_name = 'main' and table_name = '{table}'"


def _format_assignments(columns: list[CustomColumn]) -> str:
    return ", ".join(f"{column.name} = old.{column.name}" for column in columns)
