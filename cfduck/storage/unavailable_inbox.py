"""A null object for a shared inbox that was unreachable when a server started."""

from collections.abc import Sequence
from typing import Never

from cfduck.errors import InboxError
from cfduck.storage.inbox import Digests, Inbox
from cfduck.storage.inbox_stores import Store


class UnavailableStore(Store):
    def __init__(self, error: InboxError) -> None:
        self.error = error

    def execute(self, query: str, *values: object) -> Never:
        raise self.error.with_traceback(None)

    def execute_many(self, statement: str, rows: Sequence[Sequence[object]]) -> Never:
        raise self.error.with_traceback(None)

    def purge_deleted_rows(self) -> Never:
        raise self.error.with_traceback(None)

    def close(self) -> None:
        """It has no connection."""

    def _open_transaction(self) -> Never:
        raise self.error.with_traceback(None)


class UnavailableInbox(Inbox):
    """A reader can attach it. Every query of it raises `error`, so the reader serves the file alone."""

    def __init__(self, error: InboxError) -> None:
        self.store, self.id = UnavailableStore(error), ""

    def fetch_forgotten_digests(self) -> Digests:
        return set()
