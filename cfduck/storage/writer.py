"""Read-write access to a file. The inbox's pending entries are stored in it."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from pathlib import Path

import duckdb

from cfduck.errors import InboxError
from cfduck.storage import install
from cfduck.storage.database import Database, Users
from cfduck.storage.inbox_location import has_inbox
from cfduck.storage.instance import Instance, get_instance
from cfduck.storage.opening import get_file_stamp, open_file
from cfduck.storage.snapshot import Snapshot


class Writer(Database):
    ingest_inbox: Callable[[], object] = staticmethod(lambda: None)
    """Stores the inbox's pending entries. The API sets it, since ingestion runs the loader's SQL."""

    def _connect_root(self, path: Path) -> tuple[duckdb.DuckDBPyConnection, Instance]:
        return open_file(path, read_only=False), get_instance(self.location)

    @contextmanager
    def acquire_write_lock(self) -> Iterator[None]:
        """The first write upgrades a file from an earlier release."""
        with self.instance.write_lock, self.acquire_connection():
            if self.has_overlay:
                with self.use_catalog(self.catalog), self.transaction():
                    install.upgrade(self)
                self.instance.is_upgraded = True
            try:
                yield
            finally:
                self.instance.write_count += 1

    def get_file_version(self) -> Hashable:
        return self.instance.write_count, get_file_stamp(self.location)

    def _apply_pending(self, users: Users) -> Snapshot:
        """Every pending entry is stored, whatever `users` is."""
        try:
            if has_inbox(self.path):
                self.ingest_inbox()
        except InboxError as error:
            self._report_inbox_error(error)
        return self.get_file_snapshot()
