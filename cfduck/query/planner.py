"""Chooses the method for a call, and stores the steps that its requests share."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from cfduck.options import Cutoffs
from cfduck.query.plan import Plan, QueryType
from cfduck.storage.cache import CachedTable
from cfduck.storage.database import Database
from cfduck.storage.snapshot import Dependency, Snapshot
from cfduck.storage.sql_text import literal


def render_method_query(query_type: QueryType, options: Mapping[str, Any]) -> str:
    """A query for the scoring method that the options select, with "auto" resolved."""
    cutoffs = " ".join(name for name in Cutoffs.__annotations__ if options.get(name) is not None)
    return f"select {query_type.render_method_call(literal(options.get('method')), literal(cutoffs))}"


def plan_query(snapshot: Snapshot, query_type: QueryType, options: Mapping[str, Any]) -> Plan:
    [(method,)] = snapshot.fetch_rows(render_method_query(query_type, options), Dependency.FILE)
    return Plan(query_type, method, options)


def reads_all_events(plan: Plan) -> bool:
    """Whether the result depends on what other users have done since the build."""
    return plan.query_type.reads_all_events or _counts_raters(plan)


def cache_shared_steps(snapshot: Snapshot, plan: Plan) -> Plan:
    """Replace the shared steps by cached tables, once each has been requested often enough."""
    queries = {
        step.name: (plan.render_shared_step(step), _get_dependency(plan, step.dependency))
        for step in plan.iter_steps()
        if step.dependency
    }
    # Where there is a catalog it decides, since the other steps cost little.
    if not queries or not snapshot.should_cache(*queries.get("catalog", next(iter(queries.values())))):
        return plan
    snapshot.db.materialize_overlay()
    return replace(plan, tables={name: _get_table(snapshot, *query) for name, query in queries.items()})


def store_shared_steps(db: Database, plan: Plan) -> Plan:
    """Store each shared step as the temporary table cf_NAME, for a job that runs in blocks."""
    tables = {}
    for step in plan.iter_steps():
        if step.dependency:
            db.execute(f"create or replace temp table cf_{step.name} as {plan.render_shared_step(step)}")
            tables[step.name] = CachedTable(db, f"cf_{step.name}")
    return replace(plan, tables=tables)


def _counts_raters(plan: Plan) -> bool:
    return plan.method != "learned" or plan.arguments.get("min_ratings") is not None


def _get_dependency(plan: Plan, declared: Dependency) -> Dependency:
    return Dependency.EVENTS if declared is Dependency.CATALOG and _counts_raters(plan) else declared


def _get_table(snapshot: Snapshot, query: str, dependency: Dependency) -> CachedTable:
    """A step that depends on products has a row per movie, so a posted change recomputes only that movie's."""
    if dependency is not Dependency.PRODUCTS:
        return snapshot.get_table(query, dependency)
    stored = snapshot.get_table(query, Dependency.FILE)
    if not snapshot.changed_movies:
        return stored
    is_changed = f"movie_id in (from {snapshot.changed_movies})"
    return snapshot.get_table(
        f"from {stored.name} where not {is_changed} union all from ({query}) where {is_changed}", dependency
    )
