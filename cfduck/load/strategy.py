"""How a load treats the data that the database already has."""

from enum import Enum, auto

from cfduck.storage.database import Database


class LoadStrategy(Enum):
    INITIAL = auto()
    """The database has no movies."""
    KEEP_MOVIES = auto()
    """The database has movies, but no ratings."""
    APPEND = auto()
    REPLACE = auto()

    @property
    def keeps_movies(self) -> bool:
        """Whether the stored movies are known to describe the new rows."""
        return self in (LoadStrategy.KEEP_MOVIES, LoadStrategy.APPEND)


def choose_strategy(db: Database, is_append: bool) -> LoadStrategy:
    if is_append and has_ratings(db):
        return LoadStrategy.APPEND
    if not (db.is_installed and db.fetch_scalar("select exists (from main.movies)")):
        return LoadStrategy.INITIAL
    return LoadStrategy.REPLACE if has_ratings(db) else LoadStrategy.KEEP_MOVIES


def has_ratings(db: Database) -> bool:
    query = (
        "select exists (from main.ratings) or exists (from main.events) "
        "or exists (from cf_internal.spark_rating_stats)"
    )
    return db.is_installed and bool(db.fetch_scalar(db.resolve_name_conflicts(query)))
