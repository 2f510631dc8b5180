"""Commits a change to the rules, the placements or the variants, as one config entry."""

import json
from collections.abc import Callable
from contextlib import nullcontext

from cfduck.errors import InboxError
from cfduck.storage.config import store_config
from cfduck.storage.database import Database
from cfduck.storage.inbox_location import get_inbox_offset, has_inbox, open_inbox
from cfduck.storage.reader import Reader
from cfduck.storage.retention import check_no_gap
from cfduck.storage.snapshot import Snapshot
from cfduck.storage.sql_text import Struct
lazy from cfduck.storage.inbox import Body

MAX_ATTEMPTS = 100


def commit_change(db: Database, create_entry: Callable[[Snapshot], str]) -> Body:
    """Append the entry to the inbox or, if there is none, store it in the file. Return its body.

    `create_entry` validates the change against a snapshot, and returns the entry as JSON. Concurrency control is
    optimistic: it is called again if another writer has appended a config entry that the snapshot lacks.
    """
    is_appender = isinstance(db, Reader) and db.can_append_config
    with nullcontext() if is_appender else db.acquire_write_lock(), db.use_timeout(0):
        if not (is_appender or has_inbox(db.path)):
            with db.transaction(), db.open_snapshot(users=()) as snapshot:
                store_config(db, text := create_entry(snapshot))
            return dict(json.loads(text))
        pending = db.pending if isinstance(db, Reader) else None
        with nullcontext(pending.inbox) if pending else open_inbox(db.path) as inbox:
            check_no_gap(inbox, get_inbox_offset(db, inbox).entry)
            for _ in range(MAX_ATTEMPTS):
                with db.open_snapshot(users=()) as snapshot:
                    offset = max(get_inbox_offset(db, inbox).entry, snapshot.offsets.config)
                    body: Body = json.loads(create_entry(snapshot))
                if inbox.add_config(body, after=offset):
                    with db.open_snapshot(users=()):  # Applies the entry.
                        return body
    raise InboxError(
        f"The change conflicted with another writer's in each of {MAX_ATTEMPTS} attempts. Try again."
    )


def render_entry(db: Database, **fields: object) -> str:
    """DuckDB serializes the entry, so that every reader can parse its text."""
    return str(db.fetch_scalar(t"select to_json({Struct(fields)})"))
