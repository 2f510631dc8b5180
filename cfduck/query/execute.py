"""The one entry point for a query, from Python, the CLI and HTTP."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from typing import Any

from cfduck.options import merge_options, to_tuple, validate_options
from cfduck.query import blocks
from cfduck.query.fallback import add_fallback, needs_fallback, plan_fallback, store_result
from cfduck.query.placements import get_placement_options
from cfduck.query.plan import Plan, QueryType, render_query
from cfduck.query.planner import cache_shared_steps, plan_query, reads_all_events
from cfduck.query.request import MovieResolver, QueryRequest, fetch_owned_items
from cfduck.query.result import QueryResult
from cfduck.query.similar_cache import find_similar_lists, render_lookup
from cfduck.storage.database import ALL_USERS, Database
from cfduck.storage.snapshot import Snapshot
from cfduck.storage.sql_text import render_call


def execute_query(
    db: Database,
    query_type: QueryType,
    requests: Sequence[QueryRequest],
    options: Mapping[str, Any],
    *,
    columns: Sequence[str] | None = None,
    is_resolved: bool = False,
) -> QueryResult:
    """Validate the options, merge them over their placement's, and return a result that runs when it is read.

    With `columns`, the result has those and `list_key`, which is the index of each row's request. Several requests
    need that. `is_resolved` says that the caller has merged the placement's options and resolved the ids, as the
    server does for the key of its response cache.
    """
    options = validate_options(options, query_type.options)
    if "placement" in options and not is_resolved:
        options = merge_options(get_placement_options(db, options["placement"], query_type.question), options)
    query = _Query(db, query_type, requests, options, columns, is_resolved)
    return QueryResult(db, query.open_sql, query.render_call, query.render_steps, is_slow=query_type.is_bulk)


@dataclass(frozen=True)
class _Query:
    db: Database
    query_type: QueryType
    requests: Sequence[QueryRequest]
    options: Mapping[str, Any]
    columns: Sequence[str] | None
    is_resolved: bool

    def render_call(self) -> str:
        """The call of the public macro that gives the same rows."""
        [request], query_type = self.requests, self.query_type
        required = [getattr(request, name) for name in query_type.parameters]
        optional = {name: getattr(request, name) for name in query_type.leading_parameters}
        named = {name: getattr(request, name) for name in query_type.named_parameters}
        return self.db.resolve_name_conflicts(
            render_call(query_type.name, *required, **optional, **self.options, **named)
        )

    def render_steps(self) -> str:
        """The steps that the call needs, with no cached table, for a stock shell."""
        with self._open_snapshot() as (snapshot, plan, requests):
            plan = _bind_requests(snapshot, replace(plan, expands_macros=True), requests)
            ctes = plan.render_ctes()
            if fallback := plan_fallback(snapshot, plan):
                ctes = add_fallback(ctes, plan, fallback)
            return render_query(ctes, self._get_output())

    @contextmanager
    def open_sql(self) -> Iterator[str]:
        """The query to run. The tables that it reads last until the block ends."""
        with self._open_snapshot() as (snapshot, plan, requests):
            if self.query_type.is_bulk and requests[0].clicked is None:
                with self.db.scope_temporary_tables():
                    yield blocks.compute_lists(self.db, plan, requests[0])
                return
            plan, requests = self._use_cache(snapshot, plan, requests)
            plan = _bind_requests(snapshot, plan, requests)
            lists = find_similar_lists(snapshot, plan, requests)
            ctes = render_lookup(plan, lists) if lists else plan.render_ctes()
            if fallback := plan_fallback(snapshot, plan):
                ctes = store_result(self.db, ctes)
                if needs_fallback(self.db, ctes, plan):
                    fallback = cache_shared_steps(snapshot, fallback)
                    ctes = add_fallback(ctes, plan, fallback)
            yield render_query(ctes, self._get_output())

    @contextmanager
    def _open_snapshot(self) -> Iterator[tuple[Snapshot, Plan, list[QueryRequest]]]:
        """Resolve the method and the ids, which decide whose pending events to apply, and apply those."""
        with (
            nullcontext(self.db.get_file_snapshot())
            if self.is_resolved
            else self.db.open_snapshot(users=()) as snapshot
        ):
            plan = replace(plan_query(snapshot, self.query_type, self.options), columns=self.columns)
            requests = list(self.requests) if self.is_resolved else self._resolve_ids(snapshot)
        is_global = reads_all_events(plan) or self.query_type.is_bulk or requests[0].users is not None
        with self.db.open_snapshot(ALL_USERS if is_global else _get_user_ids(requests)) as snapshot:
            yield snapshot, plan, _exclude_owned_items(snapshot, plan, requests)

    def _resolve_ids(self, snapshot: Snapshot) -> list[QueryRequest]:
        user_ids = snapshot.resolve_users(_get_user_ids(self.requests))
        resolver = MovieResolver(snapshot, self.options)
        return [
            resolver.resolve_request(request)._replace(
                who=None if request.who is None else user_ids[str(request.who)]
            )
            for request in self.requests
        ]

    def _use_cache(
        self, snapshot: Snapshot, plan: Plan, requests: list[QueryRequest]
    ) -> tuple[Plan, list[QueryRequest]]:
        """`allow` and `deny` differ between calls, so the catalog is cached without them. Later steps apply them."""
        if not self.query_type.steps[0].render_input:
            return cache_shared_steps(snapshot, plan), requests
        filters = {name: to_tuple(self.options[name]) for name in self.options.keys() & {"allow", "deny"}}
        shared_options = {name: value for name, value in self.options.items() if name not in filters}
        cached_plan = cache_shared_steps(snapshot, replace(plan, arguments=shared_options))
        if not cached_plan.tables:
            return plan, requests
        if not self.is_resolved:
            resolver = MovieResolver(snapshot, self.options)
            filters = {name: resolver.resolve_filter(name, names) for name, names in filters.items()}
        denied = filters.get("deny", ())
        return (
            replace(cached_plan, allowed_ids=filters.get("allow")),
            [request._replace(denied=request.denied + denied) for request in requests],
        )

    def _get_output(self) -> str:
        if self.columns is None:
            return self.query_type.output
        return f"select list_key, {', '.join(self.columns)} from result order by list_key, rank"


def _exclude_owned_items(snapshot: Snapshot, plan: Plan, requests: list[QueryRequest]) -> list[QueryRequest]:
    """A list of similar movies or a basket excludes its user's items."""
    user_ids = _get_user_ids(requests)
    if (
        not user_ids
        or plan.query_type.question not in ("similar", "basket")
        or plan.arguments.get("include_seen")
    ):
        return requests
    owned = fetch_owned_items(snapshot, user_ids)
    return [
        request._replace(denied=(*request.denied, *owned.get(str(request.who), ()))) for request in requests
    ]


def _bind_requests(snapshot: Snapshot, plan: Plan, requests: Sequence[QueryRequest]) -> Plan:
    """Pass the requests to the plan's input steps."""
    options = plan.arguments
    rated_movies = [
        name for request in requests if isinstance(request.opinions, Mapping) for name in request.opinions
    ]
    if rated_movies and MovieResolver(snapshot, options).has_only_unambiguous_ids(rated_movies):
        options = {**options, "by_id": True}
    inputs = {
        step.name: step.render_input(requests, options) for step in plan.iter_steps() if step.render_input
    }
    fields = {name: value for name, value in requests[0]._asdict().items() if value is not None}
    return replace(plan, inputs=inputs, arguments={**plan.arguments, **fields})


def _get_user_ids(requests: Sequence[QueryRequest]) -> set[str]:
    return {str(request.who) for request in requests if request.who is not None}
