"""The model view: data and fit statistics, server health, rules and experiment results."""

import statistics
import time
from typing import Annotated

from fastapi import APIRouter, Request, Response
from fastapi.responses import JSONResponse
from pydantic import Field

from cfduck.merchandising import rules
from cfduck.options import Action, RuleOptions, validate_options
from cfduck.query.result import QueryResult
from cfduck.report.experiments import NO_RESULTS, ExperimentSummary, summarize_experiments
from cfduck.serve import schemas
from cfduck.serve.metrics import Metrics
from cfduck.serve.page.rendering import TemplateContext, render_view
from cfduck.serve.reloader import ServedDatabase
from cfduck.serve.routes.status import fetch_health
from cfduck.serve.service import get_service
from cfduck.storage.session import Record

RECENT_SECONDS = 60

Rule = schemas.create_options_schema(
    "Rule",
    RuleOptions,
    action=(Action, ...),
    movie=(schemas.Id | None, None),
    factor=(schemas.Text | None, None),
    place=(Annotated[int, Field(ge=1, le=999_999)] | None, None),
)

router = APIRouter()


class RuleNumber(schemas.RequestSchema):
    number: Annotated[int, Field(ge=0, le=10**9)]


@router.get("/model")
async def show_model(request: Request) -> Response:
    service = get_service(request)
    traffic = _summarize_traffic(service.metrics)

    def build_context(served: ServedDatabase) -> TemplateContext:
        return {
            "info": served.get_cached("info", lambda: _fetch_stored(served, served.lazy.info()))[0],
            "health": fetch_health(service.reloader, served),
            "traffic": traffic,
            "rules": served.lazy.rules().records(),
            "variants": served.lazy.variants().records(),
            "experiments": _summarize_experiments(served),
            "no_results": NO_RESULTS,
        }

    return await render_view(request, "model", build_context)


@router.post("/page/rules")
async def add_rule(request: Request, rule: Rule) -> JSONResponse:  # type: ignore[valid-type]
    options = schemas.RequestSchema.to_parameters(rule)
    action, movie, factor, place = (
        options.pop(name, None) for name in ("action", "movie", "factor", "place")
    )
    number = await get_service(request).run_write(
        lambda served: rules.add_rule(
            served.db, action, movie, factor, place, validate_options(options, RuleOptions)
        )
    )
    return JSONResponse(number)


@router.post("/page/rules/drop")
async def drop_rule(request: Request, rule: RuleNumber) -> JSONResponse:
    await get_service(request).run_write(lambda served: rules.drop_rule(served.db, rule.number))
    return JSONResponse(None)


def _summarize_experiments(served: ServedDatabase) -> list[ExperimentSummary]:
    """Summarize the file's stored results, with the experiments that pending entries have started or ended."""
    results = served.get_cached("results", lambda: _fetch_stored(served, served.lazy.results()))
    with served.db.open_snapshot(users=()) as snapshot:
        return served.get_cached(
            ("experiments", snapshot.offsets.config), lambda: summarize_experiments(served.db, results)
        )


def _fetch_stored(served: ServedDatabase, result: QueryResult) -> list[Record]:
    """Return the rows without pending entries, so that they can be cached for as long as the file is served."""
    with served.db.open_stored_rows():
        return served.db.fetch_records(result.sql())


def _summarize_traffic(metrics: Metrics) -> TemplateContext | None:
    """Return the rate and latency of this worker's list requests in the last minute."""
    now = time.monotonic()
    recent = [(end, seconds) for end, seconds in metrics.recent if end > now - RECENT_SECONDS]
    if not recent:
        return None
    milliseconds = sorted(1000 * seconds for _, seconds in recent)
    return {
        "rate": len(recent) / max(now - recent[0][0], 1),
        "median": statistics.median(milliseconds),
        "p99": milliseconds[int(0.99 * len(milliseconds))],
    }
