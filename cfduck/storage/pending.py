"""Applies an inbox's pending entries in memory, for a read-only file, with the SQL that a load uses."""

import json
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import groupby

from cfduck.storage.config import apply_config
from cfduck.storage.database import ALL_USERS, Users
from cfduck.storage.inbox import Entry, ForgottenUsers, Inbox
from cfduck.storage.inbox_location import get_inbox_offset
from cfduck.storage.scripts import read_script
from cfduck.storage.session import Session
from cfduck.storage.snapshot import Offsets
from cfduck.storage.sql_text import identifier, literal

EVENT_BATCH_SIZE = 100_000
EVENT_WEIGHTS_QUERY = "select kind, event_weight from cf_internal.event_kinds order by kind"


class PendingState:
    """Catalog changes and config entries are applied eagerly, and a user's events when a query needs them."""

    def __init__(self, db: Session, inbox: Inbox) -> None:
        last_entry, last_movie = get_inbox_offset(db, inbox)
        self.db, self.inbox, self.last_entry = db, inbox, last_entry
        self.offsets = Offsets(events=last_entry)
        self.forgotten = ForgottenUsers(inbox.fetch_forgotten_digests())
        self.first_visitors: dict[str, str] = {}
        """Pending rows of cf_internal.assignment_visitors, as a map of user to visitor."""
        self.last_rule_id = 0
        """The highest id of a pending rule, including one that has been dropped."""
        self.catalog: str | None = None
        self._last_movie, self._last_change = last_movie, min(last_entry, last_movie)
        self._applied: dict[str | None, int] = {}
        """The last entry that has been applied for each user who is ahead of offsets.events."""
        self._scripts: tuple[str, ...] = ()
        self._event_weights_changed = False
        self._lock = threading.Lock()

    def apply_entries(self, users: Users) -> None:
        """Apply the new catalog changes, and the new events of `users`."""
        if self.inbox.fetch_changes(self._last_change, limit=1):
            with self._lock, self.db.use_timeout(0):
                while entries := self.inbox.fetch_changes(self._last_change):
                    self._apply_changes(entries)
        if self._is_behind(users):
            with self._lock, self.db.use_timeout(0):
                self._apply_events(users)

    def render_views(self) -> str:
        """Return the script whose temporary views merge the applied entries into the file's tables."""
        if not self._scripts:
            return ""
        variables = {**self._get_catalog_variables(), "cf_event_weights_changed": self._event_weights_changed}
        settings = [f"set variable {name} = {literal(value)};" for name, value in variables.items()]
        return self.db.resolve_name_conflicts(
            "\n".join([*settings, *(read_script(f"storage/pending/{name}") for name in self._scripts)])
        )

    def count_entries(self) -> int:
        """Return the number of posted events, products and config entries that the file lacks."""
        return self.inbox.count_entries(self.last_entry, ("event", "movie", "config"))

    def has_catalog_copy(self) -> bool:
        return "catalog_views" in self._scripts

    def _is_behind(self, users: Users) -> bool:
        if users is ALL_USERS:
            return self.inbox.get_last_event_number() > self.offsets.events
        latest = self.inbox.fetch_last_event_numbers(users, self.offsets.events)
        return any(number > self._applied.get(user, 0) for user, number in latest.items())

    def _apply_changes(self, entries: Sequence[Entry]) -> None:
        new_entries = [
            entry
            for entry in entries
            if entry.number > (self._last_movie if entry.kind == "movie" else self.last_entry)
        ]
        if any(entry.kind == "forget" for entry in entries):
            self.forgotten = ForgottenUsers(self.inbox.fetch_forgotten_digests())
        for login in (json.loads(entry.body) for entry in new_entries if entry.kind == "login"):
            if login["deals"]:
                self.first_visitors.setdefault(login["user_id"], login["visitor"])
        for entry in new_entries:
            if entry.kind == "config" and entry.number > self.offsets.config:
                self._apply_config(entry)
        offsets = self.offsets
        new_entries = [entry for entry in new_entries if entry.kind in ("movie", "mention")]
        if new_entries and not self.has_catalog_copy():
            with self._use_memory_catalog():
                self.db.run_script("storage/pending/copy_catalog", **self._get_catalog_variables())
            self._scripts += ("catalog_views",)
        for kind, group in groupby(new_entries, lambda entry: entry.kind):
            changes = list(group)
            last = changes[-1].number
            if kind == "movie":
                with self._use_memory_catalog(), self.db.transaction():
                    self.db.set_variables(posted=_join_bodies(changes))
                    self.db.execute(
                        "create temp view cf_entries as from cf_internal.split_entries(getvariable('posted'))"
                    )
                    self.db.run_script("storage/inbox/posted_fields")
                    apply_fields(self.db)
                    self.db.execute("insert into main.changed_movies select distinct movie_id from cf_posted")
                offsets = offsets._replace(titles=last, products=last)
            else:
                self._apply_mentions(changes)
                offsets = offsets._replace(titles=last, event_kinds=last)
        self.offsets = offsets
        self._last_change = entries[-1].number

    def _apply_config(self, entry: Entry) -> None:
        with self._use_memory_catalog():
            if "config_views" not in self._scripts:
                with self.db.transaction():
                    self.db.run_script("storage/pending/copy_config", **self._get_catalog_variables())
                self._scripts += ("config_views",)
            with self.db.transaction():
                self.last_rule_id = max(self.last_rule_id, apply_config(self.db, entry.body))
        self.offsets = self.offsets._replace(config=entry.number)

    def _apply_mentions(self, entries: Sequence[Entry]) -> None:
        self.db.set_temporary_views(self.render_views())
        previous_weights = self.db.execute(EVENT_WEIGHTS_QUERY)
        with self._use_memory_catalog(), self.db.transaction():
            self.db.run_script("storage/pending/apply_mentions", posted=_join_bodies(entries))
        if previous_weights != self.db.execute(EVENT_WEIGHTS_QUERY):
            self._event_weights_changed = True
            self._create_pairs_table()

    def _apply_events(self, users: Users) -> None:
        after = self.offsets.events
        if users is not ALL_USERS:
            after = max(after, min(self._applied.get(user, 0) for user in users))
        while entries := self.inbox.fetch_events(
            after, None if users is ALL_USERS else users, EVENT_BATCH_SIZE
        ):
            if new_entries := [
                entry for entry in entries if entry.number > self._applied.get(entry.user_id, 0)
            ]:
                self._create_pairs_table()
                self.db.set_temporary_views(self.render_views())
                with self.db.use_catalog(f"{self.catalog}", then=self.db.code_catalog):
                    self.db.run_script("storage/pending/apply_events", posted=_join_bodies(new_entries))
            after = entries[-1].number
            if users is ALL_USERS:
                self.offsets = self.offsets._replace(events=after)
            else:
                self._applied.update((entry.user_id, entry.number) for entry in new_entries)

    def _create_pairs_table(self) -> None:
        if "pair_views" not in self._scripts:
            with self._use_memory_catalog():
                self.db.run_script("storage/pending/create_pairs")
            self._scripts += ("pair_views",)

    def _get_catalog_variables(self) -> dict[str, object]:
        return {"cf_file": identifier(self.db.code_catalog), "cf_live": self.catalog}

    @contextmanager
    def _use_memory_catalog(self) -> Iterator[None]:
        self.catalog = self.catalog or self.db.attach_memory()
        with self.db.use_separate_connection(self.catalog):
            yield


def apply_fields(db: Session) -> None:
    """Apply the fields in cf_posted to the current database's item catalog."""
    db.run_script("load/cells")
    for batch_index in range(db.run_script("storage/inbox/store_movies")[0][0]):
        db.execute(
            f"create or replace temp view cf_cells as from cf_attribute_batches where batch_number = {batch_index + 1}"
        )
        db.run_script("load/catalog/offers")
        db.run_script("load/catalog/attributes")


def _join_bodies(entries: Sequence[Entry]) -> str:
    return "\n".join(entry.body for entry in entries)
