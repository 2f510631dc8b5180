"""The health and metrics endpoints."""

from datetime import UTC, datetime
from typing import Any

from fastapi import APIRouter, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from cfduck.errors import InboxError
from cfduck.recommender.refresh import get_last_refresh
from cfduck.recommender.refresh_failure import get_flagged_failure
from cfduck.serve.authentication import IS_AUTHENTICATED
from cfduck.serve.reloader import DatabaseReloader, ServedDatabase
from cfduck.serve.service import get_service
from cfduck.storage.inbox_identity import describe_deleted_inbox
from cfduck.storage.retention import check_no_gap

router = APIRouter()


@router.get("/health", name="health")
async def get_health(request: Request, response: Response) -> dict[str, Any]:
    """The model's age, the pending entry count and the last refresh's result. 503 if the inbox has failed."""
    service, is_authenticated = get_service(request), bool(request.scope.get(IS_AUTHENTICATED))
    health = await service.run_read(lambda served: fetch_health(service.reloader, served, is_authenticated))
    health["untrusted_proxy"] = service.metrics.untrusted_proxy
    response.status_code = 503 if health["status"] == "inbox failed" else 200
    return health if is_authenticated else {"status": health["status"]}


@router.get("/metrics", name="metrics")
async def get_metrics(request: Request) -> Response:
    """All workers' counts and times, for Prometheus."""
    health, metrics = await get_health(request, Response()), get_service(request).metrics
    metrics.model_age.set(health["model_age_seconds"] or 0)
    metrics.pending_entries.set(health["inbox_entries"])
    metrics.inbox_failed.set(health["status"] in ("inbox failed", "inbox deleted"))
    has_refresh_error = (health["refresh"] or {}).get("error") or get_service(request).reloader.problem
    metrics.refresh_failed.set(bool(has_refresh_error))
    return Response(generate_latest(metrics.get_combined_registry()), media_type=CONTENT_TYPE_LATEST)


def fetch_health(
    reloader: DatabaseReloader, served: ServedDatabase, should_count_entries: bool = True
) -> dict[str, Any]:
    """Without `should_count_entries`, the cost is independent of the inbox's size."""
    built_at = served.get_cached(
        "built", lambda: served.db.fetch_scalar("select max(built_at) from cf_internal.model")
    )
    built_at = built_at and built_at.replace(tzinfo=UTC)
    inbox, refresh, pending_count, inbox_error = reloader.inbox, None, 0, None
    try:
        refresh = get_last_refresh(reloader.path, inbox)
        pending_count = inbox.count_entries(served.last_entry) if should_count_entries else 0
        inbox.store.check_health()
        check_no_gap(inbox, served.last_entry)
    except InboxError as error:
        inbox_error = str(error)
    if not (refresh and refresh["error"]):
        refresh = get_flagged_failure(reloader.path) or refresh
    problems = {
        "inbox failed": inbox_error,
        "inbox deleted": describe_deleted_inbox(reloader.path, inbox.id),
        "refresh failed": reloader.problem or (refresh and refresh["error"]),
        "bad variant": served.assigner.problem,
    }
    status = next((name for name, problem in problems.items() if problem), "ok")
    return {
        "status": status,
        "problem": problems.get(status),
        "built_at": built_at and built_at.isoformat(),
        "model_age_seconds": built_at and round((datetime.now(UTC) - built_at).total_seconds(), 1),
        "inbox_entries": pending_count,
        "refresh": refresh,
    }
