"""The input steps for requests whose ids are resolved. Each request's index is its list_key.

They replace the public macros' input steps, which take one request and plan title matching.
"""

from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import Any

from cfduck.options import to_tuple
from cfduck.query.request import QueryRequest
from cfduck.storage.sql_text import Sql, literal, render_call


def render_interactions(requests: Sequence[QueryRequest], options: Mapping[str, Any]) -> str:
    """The rows of stored and anonymous users, with the roles that sql/api/steps/interactions.sql lists."""
    lenient = options.get("lenient")
    users = [(key, request) for key, request in enumerate(requests) if request.who is not None]
    parts = [
        f"(with requests as ({_render_values([(key, request.who) for key, request in group], 'list_key, user_id')}) "
        f"{_render_user_rows(lenient, events)})"
        for events, group in groupby(users, lambda user: user[1].events)
    ]
    item_rows: list[tuple[int, str, str, int]] = []
    for key, request in enumerate(requests):
        movies_by_role = {"profile": request.opinions, "clicked": request.clicked, "denied": request.denied}
        if isinstance(request.opinions, Mapping):
            rated_rows = render_call(
                "cf_internal.anonymous_interactions",
                movies_by_role.pop("profile"),
                lenient,
                options.get("by_id"),
            )
            parts.append(f"select * replace ({key} as list_key) {rated_rows}")
        elif request.who is None and not request.opinions:
            item_rows.append((key, "profile", Sql("null::varchar"), 0))  # Every list has at least one row.
        item_rows += [
            (key, role, movie_id, position)
            for role, movie_ids in movies_by_role.items()
            for position, movie_id in enumerate(to_tuple(movie_ids), 1)
        ]
    if item_rows:
        values = _render_values(item_rows, "list_key, role, movie_id, position")
        parts.append(
            f"(with request_items as ({values}) {render_call('cf_internal.request_item_rows', 'request_items')})"
        )
    return " union all ".join(parts)


def render_source_items(requests: Sequence[QueryRequest], options: Mapping[str, Any]) -> str:
    """One row per request, with its source items and its excluded items."""
    rows = [
        (key, _render_ids(request.movies or to_tuple(request.movie)), _render_ids(request.denied))
        for key, request in enumerate(requests)
    ]
    return _render_values(rows, "list_key, source_ids, denied")


def render_target(requests: Sequence[QueryRequest], options: Mapping[str, Any]) -> str:
    [request] = requests
    return f"select {literal(request.movie)} as movie_id"


def _render_user_rows(lenient: bool | None, events: str | None) -> str:
    if events is None:
        return render_call("cf_internal.user_rows", "requests", lenient)
    return render_call("cf_internal.user_rows_with_events", "requests", lenient, events)


def _render_ids(ids: Sequence[object]) -> Sql:
    return Sql(literal(ids) if ids else "[]::varchar[]")


def _render_values(rows: Sequence[Sequence[object]], columns: str) -> str:
    tuples = ", ".join(f"({', '.join(map(literal, row))})" for row in rows)
    return f"from (values {tuples}) as cf_rows ({columns})"
