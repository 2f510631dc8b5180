"""The Python API: opening a file, and changing it. queries.py has the rest of Recommender."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from pathlib import Path
from typing import Any, Self, Unpack, cast

lazy import pandas as pd  # noqa: F401
lazy import polars as pl  # noqa: F401
lazy import pyarrow as pa  # noqa: F401

from cfduck.errors import CfduckError, Parameter
from cfduck.merchandising import placements, rules, variants
from cfduck.model import fit
from cfduck.options import Action, Id, IdTypes, ListOptions, Loading, Reading, RuleOptions, validate_options
from cfduck.query.result import QueryResult
from cfduck.recommender.deferred import DeferredCopy
from cfduck.recommender.queries import Queries
from cfduck.storage.database import Database
from cfduck.storage.inbox_location import has_inbox, open_inbox
from cfduck.storage.reader import Reader
from cfduck.storage.retention import skip_gap
from cfduck.storage.session import Progress
from cfduck.storage.statements import run_statements, run_with_access
from cfduck.storage.writer import Writer
lazy from cfduck.load.ingest import ingest_pending
lazy from cfduck.load.pipeline import Mode, load
lazy from cfduck.load.profiles import (
    Profile,
    RatingsByMovie,
    read_list,
    read_profile,
    read_users,
    store_user_ratings,
)
lazy from cfduck.load.read_options import ReadOptions
lazy from cfduck.load.readers.sources import Source, collect_sources
lazy from cfduck.load.strategy import has_ratings
lazy from cfduck.load.summary import LoadSummary
lazy from cfduck.recommender import backup, user_deletion
lazy from cfduck.recommender.publish import publish as publish_file
lazy from cfduck.recommender.refresh import Inputs, RefreshResult
lazy from cfduck.recommender.refresh import refresh as refresh_file
lazy from cfduck.recommender.refresh_failure import flag_refresh_failure
lazy from cfduck.storage import swap
lazy from cfduck.storage.inbox_identity import warn_if_inbox_deleted
lazy from cfduck.storage.inbox_location import get_inbox_id_path
lazy from cfduck.storage.locks import (
    acquire_file_lock,
    get_work_directory,
    open_writable,
    remove_stale_copies,
)


def connect(
    path: str | Path = "cfduck.duckdb",
    *,
    read_only: bool = False,
    memory: str | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
    id_types: IdTypes | None = None,
) -> Recommender:
    """Open a cfduck file, or create it. `id_types`, such as {"user_id": int}, returns ids in those types."""
    types = validate_options(id_types or {}, ["user_id", "movie_id"], kind="id")
    return Recommender(
        (Reader if read_only else Writer)(Path(path), memory=memory, threads=threads, progress=progress),
        types,
    )


class Recommender(Queries["pd.DataFrame"]):
    """An open cfduck file. Close it, or use it in a `with` block. Threads may share it."""

    def __init__(self, database: Database, id_types: IdTypes | None = None) -> None:
        super().__init__(database, lambda rows: rows.frame(id_types))
        if isinstance(database, Writer):
            database.ingest_inbox = self._ingest_inbox
        self.has_forgotten = False
        self.arrow = Queries["pa.Table"](database, lambda rows: rows.arrow(id_types))
        """The same queries, returning Arrow tables."""
        self.polars = Queries["pl.DataFrame"](database, lambda rows: rows.polars(id_types))
        """The same queries, returning Polars frames."""
        self.lazy = Queries[QueryResult](database, lambda rows: rows)
        """The same queries, returning a QueryResult, which needs no pandas and can be written to a file."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Close the file, so that other programs can write to it. It waits for other threads' calls."""
        self.database.close()

    def load(
        self,
        ratings: Source | None = None,
        *,
        movies: Source | None = None,
        links: Source | None = None,
        table: str | None = None,
        query: str | None = None,
        movies_table: str | None = None,
        from_: str | Path | None = None,
        append: bool = False,
        replace: bool = False,
        keep_movies: bool = False,
        drop_posted: bool = False,
        build: bool = True,
        **reading: Unpack[Loading],
    ) -> LoadSummary:
        """Load files, directories, frames or relations; or a table or query, here or in the database `from_`."""
        if append and replace:
            raise CfduckError(
                t"{Parameter('append')} and {Parameter('replace')} are mutually exclusive. Choose one.",
                code="conflicting_options",
                parameter="replace",
                value=replace,
            )
        if drop_posted and not replace:
            raise CfduckError(
                t"{Parameter('drop_posted', True)} requires {Parameter('replace', True)}.",
                code="conflicting_options",
                parameter="drop_posted",
                value=drop_posted,
            )
        mode: Mode = "append" if append else "replace" if replace else "new"
        sources = collect_sources(ratings, movies, links, table, query, movies_table, from_)
        options = ReadOptions(
            **validate_options(reading, Loading), keep_movies=keep_movies, drop_posted=drop_posted
        )
        with (
            self.database.acquire_write_lock(),
            self.database.open_snapshot() if self.database.is_installed else nullcontext(),
        ):
            summary = load(self.database, sources, mode, options)
            if drop_posted and has_inbox(self.database.path):
                with open_inbox(self.database.path) as inbox:
                    skip_gap(self.database, inbox)
            summary.notes.extend(
                f"Rule {number} matches nothing." for number in rules.find_unmatched_rules(self.database)
            )
            if build and self.needs_build(summary):
                self.build()
        return summary

    def needs_build(self, summary: LoadSummary) -> bool:
        """Whether there are ratings, and the model is out of date after a load."""
        if not self.has_ratings() or fit.is_fitted_on_spark(self.database):
            return False
        is_current = "select not (ratings_changed or settings_changed) from model_status"
        return bool(summary.loaded or summary.metadata_files or not self.database.fetch_scalar(is_current))

    def has_ratings(self) -> bool:
        """Whether anything has been loaded, so that a load needs append or replace."""
        return has_ratings(self.database)

    def noun(self) -> str:
        """The noun for this file's items: "movie" or "item"."""
        return str(self.database.fetch_scalar("from cf_internal.item_noun"))

    def build(self) -> None:
        """Fit the learned model to the ratings as they are now."""
        self.database.require_installed()
        with self.database.acquire_write_lock(), self.database.open_snapshot():
            fit.build_model(self.database)

    def build_script(self) -> str:
        """SQL with which a stock shell builds the same model, for data that fits in memory."""
        self.database.require_installed()
        return fit.render_build_script(self.database)

    def read_profile(self, source: Source, **reading: Unpack[Reading]) -> Profile:
        """Match an export from a film site, or a list of titles and ratings, to this file's movies."""
        return read_profile(self.database, source, ReadOptions(**validate_options(reading, Loading)))

    def read_list(self, source: Source) -> Profile:
        """Match a file of movies to allow or deny. It may be empty, or name movies that are not known."""
        return read_list(self.database, source)

    def read_users(self, source: Source) -> list[str]:
        """The ids in a file of users to allow or deny."""
        return read_users(self.database, source)

    def rate(self, user: Id, opinions: RatingsByMovie | Profile | Sequence[Id]) -> tuple[int, int]:
        """Store ratings, or a list of ids as seen. Returns their count, and how many the user already had."""
        self.database.require_installed()
        with self.database.acquire_write_lock(), self.database.open_snapshot():
            return store_user_ratings(self.database, user, opinions)

    def add_rule(
        self,
        action: Action,
        movie: Id | None = None,
        *,
        factor: float | str | None = None,
        place: int | None = None,
        **options: Unpack[RuleOptions],
    ) -> int:
        """Hide, ignore, boost or pin a movie, or all that pass a filter. Returns the rule's number."""
        self.database.require_installed()
        number = rules.add_rule(
            self.database, action, movie, factor, place, validate_options(options, RuleOptions)
        )
        rules.warn_if_ineffective(self.database, number, action)
        return number

    def drop_rule(self, number: int) -> None:
        """Delete one rule."""
        self.database.require_installed()
        rules.drop_rule(self.database, number)

    def add_variant(self, name: str, share: float, **options: Unpack[ListOptions]) -> None:
        """Give a share of the users some options of their own."""
        self.database.require_installed()
        variants.add_variant(self.database, name, share, options)

    def drop_variant(self, name: str) -> None:
        """Delete one variant. Its rows in served stay."""
        self.database.require_installed()
        variants.drop_variant(self.database, name)

    def add_placement(
        self, name: str, question: str = "recommend", *, fields: Sequence[str] = (), **options: Any
    ) -> None:
        """Store a query type with its options. A browser gets the attributes in `fields` too."""
        self.database.require_installed()
        placements.add_placement(self.database, name, question, fields, options)

    def drop_placement(self, name: str) -> None:
        """Delete one placement."""
        self.database.require_installed()
        placements.drop_placement(self.database, name)

    def forget(self, user: Id, *, may_be_unknown: bool = False) -> dict[str, int]:
        """Remove a user from every table, and from the file's bytes. Returns the deleted row count by table."""
        self.has_forgotten = True
        return user_deletion.forget_user(self.database, str(user), may_be_unknown)

    def unforget(self, user: Id) -> None:
        """Let loads store a forgotten user's rows again."""
        user_deletion.unforget_user(self.database, str(user))

    def about(self, user: Id) -> dict[str, Any]:
        """All that is stored about one person, as values that JSON can hold."""
        return user_deletion.export_user_data(self.database, str(user))

    def backup(self, folder: str | Path) -> None:
        """Copy the file and its inbox to a new directory."""
        warn_if_inbox_deleted(self.database.path)
        backup.create_backup(self.database, Path(folder))

    def copy(self, path: str | Path) -> None:
        """Write everything in the file to a new one, to be changed and then published."""
        swap.copy_database(self.database, Path(path))

    def script(self, statements: str, output: Path | None = None) -> QueryResult | None:
        """Run statements atomically, without reading `output`. Returns the last one's rows, for this thread."""
        self.database.require_installed()
        query = run_with_access(
            self.database, statements, lambda: run_statements(self.database, statements, output)
        )
        return QueryResult.from_sql(self.database, query) if query else None

    def _erase_forgotten_users(self) -> None:
        with open_inbox(self.database.path) as inbox:
            self.has_forgotten = True
            user_deletion.erase_forgotten_users(self.database, inbox.fetch_forgotten_digests())

    def _ingest_inbox(self) -> None:
        if self.database.is_installed:
            with open_inbox(self.database.path) as inbox:
                ingest_pending(self.database, inbox)


def publish(source: str | Path, path: str | Path = "cfduck.duckdb", *, force: bool = False) -> None:
    """Atomically replace `path` with the database `source`, while others read `path`."""
    with acquire_file_lock(Path(path)) if has_inbox(Path(path)) else nullcontext():
        publish_file(Path(source), Path(path), force)


def restore(folder: str | Path, path: str | Path = "cfduck.duckdb", *, force: bool = False) -> None:
    """Atomically replace `path` with a backup, plus the entries posted since. With `force`, some may be lost."""
    backup.restore_backup(Path(folder), Path(path), force)
    get_inbox_id_path(Path(path)).unlink(missing_ok=True)


def connect_for_config(path: Path, **limits: Any) -> Recommender:
    """Open a file to change its rules, placements or variants. If it has an inbox, only that is written."""
    recommender = connect(path, read_only=has_inbox(path) and path.exists(), **limits)
    if isinstance(recommender.database, Reader):
        recommender.database.can_append_config = True
    return recommender


@contextmanager
def changing(
    path: str | Path = "cfduck.duckdb", *, memory: str | None = None, threads: int | None = None
) -> Iterator[Recommender]:
    """Open a file to write, in a `with` block, even while it is being served."""
    writers: list[Recommender] = []
    with ExitStack() as stack:

        def open_writer() -> Recommender:
            database = stack.enter_context(open_writable(Path(path), memory=memory, threads=threads))
            writers.append(Recommender(database))
            return writers[0]

        if has_inbox(Path(path)) and Path(path).exists():
            reader = stack.enter_context(connect_for_config(Path(path), memory=memory, threads=threads))
            yield cast(Recommender, DeferredCopy(reader, open_writer))
        else:
            yield open_writer()
    may_have_copies = has_inbox(Path(path)) or get_work_directory(Path(path), "refresh").exists()
    if writers and writers[0].has_forgotten and may_have_copies:  # A refresh's copy may have that user.
        remove_stale_copies(Path(path))


def refresh(
    path: str | Path = "cfduck.duckdb",
    ratings: Source | None = None,
    *,
    movies: Source | None = None,
    table: str | None = None,
    query: str | None = None,
    movies_table: str | None = None,
    from_: str | Path | None = None,
    memory: str | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
    **reading: Unpack[Loading],
) -> RefreshResult:
    """Add the server's inbox and any sources to a copy, build it, and publish it, while others read the file."""
    source_arguments = (ratings, movies, None, table, query, movies_table, from_)
    has_export = any(source is not None for source in source_arguments)

    def get_inputs() -> Inputs:
        return collect_sources(*source_arguments) if has_export else {}, ReadOptions(
            **validate_options(reading, Loading)
        )

    warn_if_inbox_deleted(Path(path))
    with flag_refresh_failure(Path(path)):
        return refresh_file(
            Path(path), get_inputs, has_export, memory=memory, threads=threads, progress=progress
        )
