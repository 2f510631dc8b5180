"""Ingesting the inbox's pending entries into the database, with the scripts that store a load."""

from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from cfduck.load.events import aggregate_events
from cfduck.load.scripts import run_scoped
from cfduck.load.storing import store_events
from cfduck.load.strategy import LoadStrategy
from cfduck.load.summary import LoadSummary
from cfduck.storage.config import store_config
from cfduck.storage.database import Database
from cfduck.storage.inbox import Inbox
from cfduck.storage.inbox_location import InboxOffset, get_inbox_offset, set_inbox_offset
from cfduck.storage.locks import get_work_directory
from cfduck.storage.pending import apply_fields
from cfduck.storage.retention import check_no_gap
from cfduck.storage.scripts import read_as_temporary
from cfduck.storage.sql_text import quote_path


def ingest_pending(db: Database, inbox: Inbox, until: int | None = None) -> LoadSummary | None:
    """Store the entries up to `until`, or all, in one transaction. Return a summary of the events, if any."""
    start, last = get_inbox_offset(db, inbox), inbox.get_last_entry_number() if until is None else until
    check_no_gap(inbox, start.entry)
    if last <= start.entry:
        return None
    prefix = get_work_directory(db.path, "take").name
    with (
        db.acquire_write_lock(),
        db.scope_temporary_tables(),
        db.transaction(),
        TemporaryDirectory(prefix=prefix, dir=db.location.parent) as directory,
    ):
        files = {kind: Path(directory, kind) for kind in ("movie", "event", "list", "login")}
        with ExitStack() as stack:
            writers = {
                kind: stack.enter_context(file.open("w", encoding="utf-8")) for kind, file in files.items()
            }
            for batch in inbox.iterate_entries(start.entry, last):
                for entry in batch:
                    if entry.kind == "config":
                        store_config(db, entry.body)
                    elif entry.kind in writers and (entry.kind != "movie" or entry.number > start.movie):
                        writers[entry.kind].write(f"{entry.body}\n")
        check_no_gap(inbox, start.entry)  # Another process may have pruned during the read.
        summary = None
        for kind, file in files.items():
            if not file.stat().st_size and kind != "list":
                continue
            db.execute(
                "create or replace temp table cf_entries as select row_number() over () as line, json as body "
                f"from read_json_objects({quote_path(file)}, format = 'newline_delimited', hive_partitioning = false)"
            )
            if kind == "movie":
                run_scoped(db, "storage/inbox/posted_fields")
                store_posted_movies(db)
            elif kind == "event":
                db.execute(
                    "create or replace temp table cf_posted_lines as from cf_internal.posted_lines('cf_entries')"
                )
                summary = store_posted_events(db)
            else:
                run_scoped(db, "storage/inbox/store_lists" if kind == "list" else "storage/inbox/logins")
        run_scoped(db, "model/fit/impression_counts")
        set_inbox_offset(db, inbox, InboxOffset(last, max(last, start.movie)))
    return summary


def store_posted_movies(db: Database) -> None:
    """Store the products in cf_posted."""
    apply_fields(db)
    run_scoped(db, "storage/inbox/record_posted_fields")


def store_posted_events(db: Database) -> LoadSummary:
    """Store the events and ratings in cf_posted_lines."""
    row_count = db.fetch_scalar("select count(*) from cf_posted_lines")
    db.execute(read_as_temporary("base/default_event_kinds") + read_as_temporary("events/lines"))
    run_scoped(db, "storage/inbox/lines")
    run_scoped(db, "load/pairs/new_events", has_sessions=False)
    counts = aggregate_events(db, LoadStrategy.APPEND)
    store_events(db, LoadStrategy.APPEND)
    [(retained_count, rating_count)] = db.execute(
        "select count(*), count(*) - count(kind) from cf_posted_lines"
    )
    loaded_count = rating_count + db.fetch_scalar("select count(*) from cf_new_events")
    return LoadSummary(
        "the inbox",
        rows=row_count,
        loaded=loaded_count,
        replaced=retained_count - loaded_count,
        skipped_forgotten=row_count - retained_count,
        events=counts,
    )
