"""Preserves posted events, ratings and product changes when publish, restore or a load replaces the data."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import gettempdir

from cfduck.load.scripts import run_scoped
from cfduck.storage.database import Database
from cfduck.storage.sql_text import literal, quote_path
from cfduck.storage.work_directories import create_work_directory
lazy from cfduck.load import ingest

POSTED_QUERIES = {
    "events": "from main.events where posted_at is not null",
    "ratings": "from cf_internal.posted_ratings",
    "fields": "from cf_internal.posted_fields",
}


@contextmanager
def preserve_posted_rows(
    source: Database, target: Database, notes: list[str], after: int = 0
) -> Iterator[None]:
    """Read the rows posted to `source` after the entry `after`, run the body, and store those that `target` lacks.

    `source` may be `target`. The caller holds a transaction on `target`.
    """
    with stage_rows(source, target, POSTED_QUERIES):
        yield
        _drop_load_relations(target)
        [(line_count, field_count, login_count)] = run_scoped(target, "load/posted_rows", after=after)
        if field_count:
            ingest.store_posted_movies(target)
        if line_count:
            stored_count = ingest.store_posted_events(target).loaded
            notes.append(f"Posted events and ratings that were preserved: {stored_count:,}.")
        if login_count:
            run_scoped(target, "storage/inbox/logins")
        if line_count:
            run_scoped(target, "model/fit/impression_counts")


@contextmanager
def stage_rows(source: Database, target: Database, queries: Mapping[str, str]) -> Iterator[None]:
    """Expose the result in `source` of each of `queries` as the temporary view cf_live_NAME in `target`."""
    # A process cannot attach a file that it has open, so rows are exchanged as Parquet.
    with create_work_directory(source.path, Path(gettempdir())) as directory:
        for name, query in queries.items():
            path = Path(directory, name)
            source.execute(
                f"copy ({source.resolve_name_conflicts(query)}) to {literal(path)} (format parquet)"
            )
            target.execute(
                f"create or replace temp view cf_live_{name} as from read_parquet({quote_path(path)})"
            )
        yield


def _drop_load_relations(db: Database) -> None:
    """Drop the temporary relations that are a table in a load and a view in ingestion, or the reverse."""
    for name, is_view in db.execute(
        "select table_name, table_type = 'VIEW' from information_schema.tables where table_catalog = 'temp' and "
        "table_name in ('cf_incoming', 'cf_files', 'cf_cells', 'cf_superseded_events')"
    ):
        db.execute(f"drop {'view' if is_view else 'table'} temp.{name}")
