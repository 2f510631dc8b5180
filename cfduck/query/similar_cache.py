"""Similar movies are the same for every user, so a reader with many such requests caches every movie's list."""

from collections.abc import Sequence
from dataclasses import replace

from cfduck.query.plan import Cte, Plan
from cfduck.query.registry import SIMILAR_ALL, SIMILAR_MOVIES
from cfduck.query.request import QueryRequest
from cfduck.storage.cache import CachedTable
from cfduck.storage.snapshot import Snapshot

MOVIES_PER_QUERY = 500
"""About how many movies' lists take as long to compute as one more query takes to plan."""
MAX_CACHED_ROWS = 250_000


def find_similar_lists(
    snapshot: Snapshot, plan: Plan, requests: Sequence[QueryRequest]
) -> CachedTable | None:
    """Every movie's list, once the queries so far have cost as much as that table, if it serves all `requests`."""
    if plan.query_type is not SIMILAR_MOVIES or not plan.tables or plan.method != "learned":
        return None
    if plan.allowed_ids is not None or any(request.denied for request in requests):
        return None
    cache, catalog = snapshot.db.cache, plan.tables["catalog"]
    (length,), (movie_count,) = plan.tables["options"].fetch_row("n"), catalog.fetch_row("count(*)")
    # The query names the cached tables that it reads, so it needs no version.
    query = replace(plan, query_type=SIMILAR_ALL, inputs={}).render()
    if (
        movie_count * length > MAX_CACHED_ROWS
        or cache.count_request(query, None) <= movie_count // MOVIES_PER_QUERY
    ):
        return None
    movie_ids = cache.fetch_values(f"select movie_id from {catalog.name}", None)
    return cache.get_table(query, None) if all(request.movie in movie_ids for request in requests) else None


def render_lookup(plan: Plan, lists: CachedTable) -> list[Cte]:
    lookup = (
        f"select * exclude (source_id, source_ids, denied) from {lists.name} "
        "inner join cf_requests on source_id = source_ids[1]"
    )
    return [Cte("cf_requests", plan.inputs["cf_requests"]), Cte("result", lookup)]
