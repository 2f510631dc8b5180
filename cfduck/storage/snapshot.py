"""The state of a file and its inbox that a query sees, and cached results that are valid in that state."""

import time
from bisect import bisect
from collections.abc import Collection, Hashable
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from typing import NamedTuple

from cfduck.storage.cache import CachedTable
from cfduck.storage.session import Row
from cfduck.storage.sql_text import render_call
lazy from cfduck.storage.database import Database


class Offsets(NamedTuple):
    """The number of the last applied inbox entry that changed each thing."""

    event_kinds: int = 0
    titles: int = 0
    products: int = 0
    config: int = 0
    events: int = 0


class Dependency(Enum):
    """What a cached result is computed from. Each includes the file."""

    FILE = auto()
    SETTINGS = auto()
    TITLES = auto()
    PRODUCTS = auto()
    CONFIG = auto()
    """Rules, placements and variants."""
    CATALOG = auto()
    """Settings, titles, products, config and the rules in force."""
    EVENTS = auto()
    """The catalog, and all users' events."""


@dataclass
class Snapshot:
    db: Database
    offsets: Offsets
    changed_movies: str | None = None
    """The table of the movies whose attributes pending entries have changed, if there are any."""
    last_rule_id: int = 0
    """The highest id that a pending entry has given to a rule."""

    @cached_property
    def can_cache(self) -> bool:
        return self.db.can_cache()

    @cached_property
    def _file_version(self) -> Hashable:
        return self.db.get_file_version()

    @cached_property
    def _elapsed_rule_times(self) -> int:
        """How many of the times at which rules start and end have passed."""
        return bisect(
            self.fetch_rows("from cf_internal.rule_times", Dependency.CONFIG), (time.time_ns() // 1000,)
        )

    def get_version(self, dependency: Dependency) -> Hashable:
        """A value that differs between two snapshots if the dependency does."""
        match dependency:
            case Dependency.FILE:
                return self._file_version
            case Dependency.SETTINGS:
                return self._file_version, self.offsets.event_kinds
            case Dependency.TITLES:
                return self._file_version, self.offsets.titles
            case Dependency.PRODUCTS:
                return self._file_version, self.offsets.products
            case Dependency.CONFIG:
                return self._file_version, self.offsets.config
            case Dependency.CATALOG:
                return self._file_version, self._elapsed_rule_times, self.offsets._replace(events=0)
            case Dependency.EVENTS:
                return self._file_version, self._elapsed_rule_times, self.offsets

    def should_cache(self, query: str, dependency: Dependency) -> bool:
        """Count a request for a query's result, and return whether it has been requested often enough to cache."""
        return (
            self.can_cache
            and self.db.cache.count_request(query, self.get_version(dependency)) >= self.db.cache_threshold
        )

    def fetch_rows(self, query: str, dependency: Dependency) -> list[Row]:
        if not self.can_cache:
            return self.db.execute(query)
        return self.db.cache.fetch_rows(query, self.get_version(dependency))

    def fetch_values(self, query: str, dependency: Dependency) -> frozenset[str]:
        """The distinct values of a query's only column."""
        if not self.can_cache:
            return frozenset(value for (value,) in self.db.execute(query))
        return self.db.cache.fetch_values(query, self.get_version(dependency))

    def get_table(self, query: str, dependency: Dependency) -> CachedTable:
        """The query's result as an in-memory table. It requires `can_cache`."""
        return self.db.cache.get_table(query, self.get_version(dependency))

    def resolve_users(self, user_ids: Collection[str]) -> dict[str, str]:
        """Map each id to the stored user's. With no stored visitors, an alphanumeric id needs no query."""
        has_visitors = user_ids and self.fetch_rows(
            "select 1 from cf_internal.visitors limit 1", Dependency.FILE
        )
        ambiguous_ids = [
            user_id for user_id in user_ids if has_visitors or not (user_id.isascii() and user_id.isalnum())
        ]
        resolved = (
            self.db.execute(render_call("cf_internal.resolve_users", ambiguous_ids)) if ambiguous_ids else []
        )
        return {user_id: user_id for user_id in user_ids} | dict(resolved)
