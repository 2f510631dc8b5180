"""The stage `pairs` for an event log: finding the lines that are new events, and aggregating them into pairs."""

import re

from cfduck.load.context import LoadContext
from cfduck.load.parsing import Parsed
from cfduck.load.scripts import run_scoped
from cfduck.load.strategy import LoadStrategy
from cfduck.load.summary import EventCounts
from cfduck.storage.database import Database


def find_new_events(context: LoadContext, parsed: Parsed) -> EventCounts:
    """Create cf_new_events and the view cf_incoming from the view cf_lines."""
    db = context.db
    if context.strategy is LoadStrategy.APPEND or len(parsed.file_names) > 1 or "event" in parsed.columns:
        has_sessions = re.search("session|visit", parsed.columns.get("order", "").lower())
        run_scoped(db, "load/pairs/new_events", has_sessions=bool(has_sessions))
    else:
        run_scoped(db, "load/pairs/all_new_events")
    if line_count := db.fetch_scalar("select count(*) from cf_superseded_events"):
        context.notes.append(
            f"Replaced {line_count:,} stored order line{'s' * (line_count > 1)} that had changed."
        )
    return aggregate_events(db, context.strategy)


def aggregate_events(db: Database, strategy: LoadStrategy) -> EventCounts:
    """Apply returns to cf_new_events, and create cf_incoming."""
    if strategy is LoadStrategy.APPEND and any(
        db.fetch_scalar(f"select count(posted_at) from {table}")
        for table in ("cf_new_events", "cf_stored_events")
    ):
        run_scoped(db, "load/pairs/posted_purchases")
    run_scoped(db, "load/pairs/returns")
    run_scoped(db, "load/pairs/logged_pairs")
    [counts] = db.fetch_records("from cf_event_counts()")
    weights = db.execute(
        "select kind, weight from cf_kinds where is_in_log and meaning <> 'return' order by weight, kind"
    )
    return EventCounts(**counts, weights=dict(weights))
