"""An LRU cache of query results, as in-memory tables or Python values. Each entry is valid for one version."""

import itertools
import threading
import weakref
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, cast

from cachetools import LRUCache

from cfduck.storage.session import Row, Session

MAX_ROWS = 1_000_000
"""The capacity over all entries, which is about 250 MB."""
MIN_TABLE_ROWS = 10_000
"""The least size that a table is charged, since even an empty one uses memory."""


@dataclass(eq=False)
class CachedTable:
    """The table is dropped after this object is garbage-collected."""

    db: Session
    name: str
    _rows_by_columns: dict[str, Row] = field(default_factory=dict)

    def fetch_row(self, columns: str) -> Row:
        """The one row of `select columns` over the table, computed once."""
        if columns not in self._rows_by_columns:
            [self._rows_by_columns[columns]] = self.db.execute(f"select {columns} from {self.name}")
        return self._rows_by_columns[columns]


class _Entry(NamedTuple):
    version: Hashable
    value: Any
    row_count: int


class QueryCache:
    def __init__(self, db: Session) -> None:
        self.db = db
        self._catalog: str | None = None
        self._entries: LRUCache[str, _Entry] = LRUCache(
            MAX_ROWS, lambda entry: min(entry.row_count, MAX_ROWS // 4)
        )
        self._request_counts: LRUCache[Hashable, int] = LRUCache(1000)
        self._lookup_lock, self._fill_lock = threading.Lock(), threading.RLock()
        self._table_numbers = itertools.count()
        self._unused_tables: list[str] = []

    def count_request(self, query: str, version: Hashable) -> int:
        """Record a request for a query's result, and return the number so far."""
        with self._lookup_lock:
            count = self._request_counts[query, version] = self._request_counts.get((query, version), 0) + 1
        return count

    def get_table(self, query: str, version: Hashable) -> CachedTable:
        def create_table() -> tuple[CachedTable, int]:
            self._catalog = self._catalog or self.db.attach_memory()
            while self._unused_tables:
                self.db.execute(f"drop table {self._unused_tables.pop()}")
            name = f"{self._catalog}.cf_cached_{next(self._table_numbers)}"
            row_count = self.db.fetch_scalar(f"create table {name} as {query}")
            weakref.finalize(table := CachedTable(self.db, name), self._unused_tables.append, name)
            return table, max(row_count, MIN_TABLE_ROWS)

        return self._get_or_fill(query, version, create_table)

    def fetch_rows(self, query: str, version: Hashable) -> list[Row]:
        return self._get_or_fill(query, version, lambda: (rows := self.db.execute(query), len(rows) + 100))

    def fetch_values(self, query: str, version: Hashable) -> frozenset[str]:
        return self._get_or_fill(
            query,
            version,
            lambda: (values := frozenset(value for (value,) in self.db.execute(query)), len(values)),
        )

    def _get_or_fill[Value](
        self, query: str, version: Hashable, compute: Callable[[], tuple[Value, int]]
    ) -> Value:
        def get_entry() -> _Entry | None:
            with self._lookup_lock:
                entry = self._entries.get(query)
            return entry if entry and entry.version == version else None

        if not (entry := get_entry()):
            # Disable the query timeout: a cache fill that times out would be retried by every request.
            with self._fill_lock, self.db.use_timeout(0):
                if not (entry := get_entry()):
                    entry = _Entry(version, *compute())
                    with self._lookup_lock:
                        self._entries[query] = entry
        return cast(Value, entry.value)
