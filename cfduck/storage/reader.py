"""Read-only access to a file. The inbox's pending entries are applied in memory."""

from contextlib import suppress
from pathlib import Path
from typing import Never

import duckdb

from cfduck.errors import InboxError, ReadOnlyError
from cfduck.storage.database import Database, Users
from cfduck.storage.inbox_location import has_inbox, open_inbox
from cfduck.storage.instance import Instance, configure_spill_directory, get_instance
from cfduck.storage.opening import open_file, open_isolated
from cfduck.storage.retention import register_file
from cfduck.storage.snapshot import Snapshot
from cfduck.storage.sql_text import literal
lazy from cfduck.storage.inbox import Inbox
lazy from cfduck.storage.pending import PendingState


class Reader(Database):
    pending: PendingState | None = None
    can_append_config = False
    """Whether it may change rules, placements and variants, which writes only to the inbox."""

    def _connect_root(self, path: Path) -> tuple[duckdb.DuckDBPyConnection, Instance]:
        root = open_file(path, read_only=True)
        self.settings |= configure_spill_directory(root, self.location)
        return root, get_instance(self.location)

    def close(self) -> None:
        super().close()
        self._close_inbox()

    def acquire_write_lock(self) -> Never:
        raise ReadOnlyError(f"{self.path} is open in read-only mode.", parameter="read_only", value=True)

    def get_file_version(self) -> None:
        """DuckDB's lock excludes writers for as long as the file is open."""

    def count_pending(self) -> int:
        with suppress(InboxError):
            return self.pending.count_entries() if self.pending else 0
        return 0

    def _apply_pending(self, users: Users) -> Snapshot:
        """If the inbox fails, the snapshot has what was applied before."""
        try:
            if not self.pending and has_inbox(self.path):
                with self.instance.write_lock:
                    self.pending = self.pending or PendingState(self, open_inbox(self.path))
            if self.pending:
                self.pending.apply_entries(users)
        except InboxError as error:
            self._report_inbox_error(error)
        if not self.pending:
            return self.get_file_snapshot()
        # The offsets are read before the views are set, so this thread sees at least what they describe.
        offsets = self.pending.offsets
        self.set_temporary_views(self.pending.render_views())
        changed_movies = f"{self.pending.catalog}.main.changed_movies" if offsets.products else None
        return Snapshot(self, offsets, changed_movies, self.pending.last_rule_id)

    def _close_inbox(self) -> None:
        if self.pending:
            self.pending.inbox.close()


class IsolatedReader(Reader):
    """A server's reader. It has its own DuckDB instance, so a replaced file and its successor can both be open."""

    cache_threshold = 1
    can_append_config = True
    inbox_error_count = 0
    """A result that was computed while this count increased may lack pending events."""

    def _connect_root(self, path: Path) -> tuple[duckdb.DuckDBPyConnection, Instance]:
        root = open_isolated(self.location)
        for name, value in self.settings.items():
            root.execute(f"set {name} = {literal(value)}")
        self.settings = {}
        return root, Instance()

    def attach_inbox(self, inbox: Inbox) -> PendingState:
        """Follow an inbox that the caller owns and closes."""
        self.pending = PendingState(self, inbox)
        with suppress(InboxError):
            register_file(self.path, inbox, self.pending.last_entry)
        return self.pending

    def can_cache(self) -> bool:
        """A server never runs a caller's transaction."""
        return True

    def _get_search_path(self) -> str:
        return super()._get_search_path() or f"{self.catalog}.main"

    def _report_inbox_error(self, error: InboxError) -> None:
        """/health reports it."""
        self.inbox_error_count += 1

    def _close_inbox(self) -> None:
        """The inbox outlives each file that is served."""
