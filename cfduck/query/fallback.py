"""The steps that replace a list that has no score. sql/api/steps/fallback.sql has their SQL."""

from collections.abc import Sequence
from dataclasses import replace

from cfduck.query.plan import Cte, Plan, render_query
from cfduck.query.planner import plan_query
from cfduck.storage.database import Database
from cfduck.storage.snapshot import Snapshot
from cfduck.storage.sql_text import Sql, render_call


def plan_fallback(snapshot: Snapshot, plan: Plan) -> Plan | None:
    """None unless the query type has a fallback and the call is lenient."""
    if not (query_type := plan.query_type.fallback) or not plan.arguments.get("lenient"):
        return None
    options = {
        name: value for name, value in plan.arguments.items() if name in query_type.options.__annotations__
    }
    return replace(plan_query(snapshot, query_type, options), allowed_ids=plan.allowed_ids, columns=())


def store_result(db: Database, ctes: Sequence[Cte]) -> list[Cte]:
    """Run the steps now, so that the fallback is planned only if a list needs it. The input step stays."""
    db.execute(f"create or replace temp table cf_scored as {render_query(ctes, 'from result')}")
    return [ctes[0], Cte("result", "from cf_scored")]


def needs_fallback(db: Database, ctes: Sequence[Cte], plan: Plan) -> bool:
    return bool(
        db.execute(render_query(_add_requests(ctes, plan), "select 1 from fallback_requests limit 1"))
    )


def add_fallback(ctes: Sequence[Cte], plan: Plan, fallback_plan: Plan) -> list[Cte]:
    return [
        *_add_requests(ctes, plan),
        Cte("fallback", f"\n{render_query(fallback_plan.render_ctes(), 'from result')}\n"),
        Cte("result", render_call("cf_internal.with_fallback", "scored", lenient=plan.arguments["lenient"])),
    ]


def _add_requests(ctes: Sequence[Cte], plan: Plan) -> list[Cte]:
    """Rename the result to `scored`, and add the requests for which it has no score."""
    *earlier, result = ctes
    arguments = {name: plan.arguments.get(name, Sql("null")) for name in ("lenient", "min_support")}
    unscored = render_call("cf_internal.unscored_requests", "scored", **arguments)
    return [*earlier, result._replace(name="scored"), Cte("fallback_requests", unscored)]
