"""The response cache for lists. Concurrent cache misses are computed in one query per batch."""

import asyncio
import json
from collections.abc import Hashable, Mapping, Sequence, Set
from concurrent.futures import Executor
from hashlib import sha256
from typing import Any, NamedTuple

from cachetools import LRUCache
from pydantic_core import to_json

from cfduck.errors import InboxError
from cfduck.options import Cutoffs, PlacementQueryType, Variety
from cfduck.query.execute import execute_query
from cfduck.query.registry import PLACEMENT_QUERY_TYPES
from cfduck.query.request import QueryRequest, fetch_owned_items
from cfduck.serve.batcher import Batcher
from cfduck.serve.ids import VISITOR_PREFIX, RequestParameters
from cfduck.serve.in_flight import InFlightCounter
from cfduck.serve.reloader import DatabaseReloader, ServedDatabase
from cfduck.storage.snapshot import Dependency

COLUMNS = ("rank", "movie_id", "title", "score", "because", "because_ids", "attributes", "method")
MAX_CACHE_BYTES = 64_000_000
MAX_OWNED_ITEM_PAIRS = 200_000
OVERFETCH_FACTOR = 4
"""Over-fetch factor: request `OVERFETCH_FACTOR * n` items, then remove the excluded ones."""


class ListResponse(NamedTuple):
    items: bytes
    """The serialized JSON array."""
    movie_ids: list[str]
    is_current: bool
    """False if reading the inbox failed, so that pending events may be missing. It is then not cached."""


class DataVersions(NamedTuple):
    """The versions of all data that a response can depend on, read after the request arrived."""

    served: ServedDatabase
    catalog_version: Hashable
    last_event: int
    last_user_event: int

    def get_cache_version(self, request: QueryRequest, options: Mapping[str, Any]) -> Hashable:
        is_learned = self.served.is_learned and options.get("method", "auto") in ("auto", "learned")
        if not is_learned or options.keys() & {"min_ratings", *Cutoffs.__annotations__}:
            return self.served.generation, self.catalog_version, self.last_event
        return self.served.generation, self.catalog_version, self.last_user_event if request.who else 0


class ResponseCache:
    def __init__(
        self,
        reloader: DatabaseReloader,
        version_executor: Executor,
        list_executor: Executor,
        in_flight: InFlightCounter,
    ) -> None:
        self.reloader, self._in_flight = reloader, in_flight
        self._version_batcher = Batcher(self._read_versions, version_executor)
        self._list_batchers = {
            "recommend": Batcher(self._compute_lists, list_executor, in_flight),
            "similar": Batcher(self._compute_lists, list_executor, in_flight),
            "basket": Batcher(self._compute_lists, list_executor, in_flight, split_size=16),
        }
        self._responses: LRUCache[Hashable, tuple[Hashable, ListResponse]] = LRUCache(
            MAX_CACHE_BYTES, _estimate_bytes
        )
        self._owned_item_batcher = Batcher(self._fetch_owned_items, list_executor, in_flight)
        self._owned_items: LRUCache[str, tuple[Hashable, frozenset[str]]] = LRUCache(
            MAX_OWNED_ITEM_PAIRS, lambda entry: min(len(entry[1]) + 5, MAX_OWNED_ITEM_PAIRS)
        )

    async def fetch_versions(self, parameters: RequestParameters) -> tuple[DataVersions, RequestParameters]:
        """Return the current data versions, and `parameters` with their ids in stored form."""
        # Under load, serve the old file while the new one opens. With no other request in flight, wait for it.
        if self._in_flight.count <= 1 and self.reloader.is_stale():
            await asyncio.to_thread(self.reloader.reload)
        return await self._version_batcher.submit(None, parameters)

    async def get_response(
        self,
        versions: DataVersions,
        query_type: PlacementQueryType,
        request: QueryRequest,
        options: Mapping[str, Any],
    ) -> ListResponse:
        batch_key, version = (
            (query_type, json.dumps(options, sort_keys=True)),
            versions.get_cache_version(request, options),
        )
        key = sha256(to_json((batch_key, request))).digest()
        entry = self._responses.get(key)
        if not entry or entry[0] != version:
            entry = version, await self._list_batchers[query_type].submit(batch_key, request)
            if entry[1].is_current and _estimate_bytes(entry) < MAX_CACHE_BYTES // 10:
                self._responses[key] = entry
        return entry[1]

    async def get_owned_items(self, user: str, versions: DataVersions) -> frozenset[str]:
        """Return the items that `similar` and `basket` exclude for `user`."""
        version = versions.served.generation, versions.catalog_version, versions.last_user_event
        if (entry := self._owned_items.get(user)) is None or entry[0] != version:
            entry = self._owned_items[user] = version, await self._owned_item_batcher.submit(None, user)
        return entry[1]

    async def get_filtered_response(
        self,
        excluded_ids: Set[str],
        versions: DataVersions,
        query_type: PlacementQueryType,
        request: QueryRequest,
        options: Mapping[str, Any],
    ) -> ListResponse:
        """Return a list without `excluded_ids`. Where possible, filter a longer cached list that all users share."""
        n = options.get("n")
        if not (excluded_ids and n):
            response = await self.get_response(versions, query_type, request, options)
            if excluded_ids.isdisjoint(response.movie_ids):
                return response
            n = len(response.movie_ids)
        if not options.keys() & Variety.__annotations__:
            overfetched = await self.get_response(
                versions, query_type, request, {**options, "n": OVERFETCH_FACTOR * n}
            )
            items = json.loads(overfetched.items)
            remaining = [item for item in items if item["movie_id"] not in excluded_ids][:n]
            is_complete = len(remaining) == n or len(items) < OVERFETCH_FACTOR * n
            if is_complete and remaining and all(item["method"] != "pinned" for item in items):
                return _create_response(
                    [item | {"rank": rank} for rank, item in enumerate(remaining, 1)], overfetched.is_current
                )
        denied = (*request.denied, *sorted(excluded_ids))
        return await self.get_response(versions, query_type, request._replace(denied=denied), options)

    def _fetch_owned_items(self, _: None, users: Sequence[str]) -> list[frozenset[str]]:
        with self.reloader.acquire(should_reload=False) as served, served.db.open_snapshot(users) as snapshot:
            owned_items = fetch_owned_items(snapshot, set(users))
        return [frozenset(owned_items.get(user, ())) for user in users]

    def _read_versions(
        self, _: None, requests: Sequence[RequestParameters]
    ) -> list[tuple[DataVersions, RequestParameters]]:
        """While the inbox is failing, no new event can apply, so responses are cached under event number -1."""
        with (
            self.reloader.acquire(should_reload=False) as served,
            served.db.open_snapshot(users=()) as snapshot,
        ):
            served.update_config(snapshot)
            catalog_version, resolved = (
                snapshot.get_version(Dependency.CATALOG),
                served.ids.normalize_ids(requests),
            )
            users = [
                parameters.get("user") or VISITOR_PREFIX + parameters.get("visitor", "")
                for parameters in resolved
            ]
            served.assigner.fetch_positions({served.state.first_visitors.get(user, user) for user in users})
            try:
                last_event = served.inbox.get_last_event_number()
                last_user_events = served.inbox.fetch_last_event_numbers(
                    {*users} - {VISITOR_PREFIX}, served.last_entry
                )
            except InboxError:
                last_event, last_user_events = -1, {}
        return [
            (
                DataVersions(
                    served, catalog_version, last_event, last_user_events.get(user, min(last_event, 0))
                ),
                parameters,
            )
            for user, parameters in zip(users, resolved, strict=True)
        ]

    def _compute_lists(
        self, batch_key: tuple[PlacementQueryType, str], batched_requests: Sequence[QueryRequest]
    ) -> list[ListResponse]:
        query_spec, requests = PLACEMENT_QUERY_TYPES[batch_key[0]], list(dict.fromkeys(batched_requests))
        options = json.loads(batch_key[1]) | {"lenient": True}
        with self.reloader.acquire(should_reload=False) as served:
            previous_error_count = served.db.inbox_error_count
            rows = execute_query(
                served.db, query_spec, requests, options, columns=COLUMNS, is_resolved=True
            ).records()
            is_current = served.db.inbox_error_count == previous_error_count
        items: list[list[dict[str, Any]]] = [[] for _ in requests]
        for row in rows:
            items[row.pop("list_key")].append(row)
        responses = dict(
            zip(requests, (_create_response(list_items, is_current) for list_items in items), strict=True)
        )
        return [responses[request] for request in batched_requests]


def _create_response(items: list[dict[str, Any]], is_current: bool) -> ListResponse:
    return ListResponse(to_json(items), [item["movie_id"] for item in items], is_current)


def _estimate_bytes(entry: tuple[Hashable, ListResponse]) -> int:
    return len(entry[1].items) + 60 * len(entry[1].movie_ids) + 500
