"""Validating and storing posted events. Concurrent requests share one validation query and one commit."""

from collections.abc import Mapping, Sequence

from cfduck.serve.errors import HttpError
from cfduck.serve.ids import VISITOR_PREFIX, Cell, ParsedCell
from cfduck.serve.reloader import DatabaseReloader
from cfduck.storage.inbox import Body
from cfduck.storage.session import Row

PARSED_FIELDS = ("movie_id", "user_id", "kind", "happened_at", "order_id")
RATING_SCALE_QUERY = "select low, high, slack from cf_internal.cached_scale where low < high"


def store_events(reloader: DatabaseReloader, requests: Sequence[list[Body]]) -> list[int | HttpError]:
    """Return, for each request, its number of new events or the error that rejects all of its events."""
    with reloader.acquire(should_reload=False) as served, served.db.open_snapshot(users=()):
        parsed_cells = served.ids.parse_cells(
            {cell for events in requests for event in events for cell in _get_cells(event)}
        )
        scale = served.get_cached("rating scale", lambda: served.db.execute(RATING_SCALE_QUERY))
    batches: list[list[Body]] = []
    errors: dict[int, HttpError] = {}
    for request_index, events in enumerate(requests):
        try:
            batches.append(
                [_validate_event(index, event, parsed_cells, scale) for index, event in enumerate(events)]
            )
        except HttpError as error:
            errors[request_index] = error
            batches.append([])
    batches = [
        [event for event in events if event.get("user_id") not in served.forgotten] for events in batches
    ]
    new_cells = {(field, parsed.stored) for (field, _), parsed in parsed_cells.items() if parsed.is_new}
    mentioned = (
        new_cells & {cell for events in batches for event in events for cell in _get_cells(event)}
        if new_cells
        else set()
    )
    mentions = [{field: name} for field, name in mentioned]
    _, *counts = reloader.inbox.add_entries(
        [("mention", mentions), *(("event", events) for events in batches)], served.last_entry
    )
    return [errors.get(request_index, count) for request_index, count in enumerate(counts)]


def _get_cells(event: Body) -> list[Cell]:
    return [(field, event[field]) for field in PARSED_FIELDS if field in event]


def _validate_event(
    index: int, event: Body, parsed_cells: Mapping[Cell, ParsedCell], scale: Sequence[Row]
) -> Body:
    def create_error(field: str, problem: str, code: str = "invalid_input") -> HttpError:
        return HttpError(422, problem, f"[{index}].{field}", code=code)

    body, rating = dict(event), event.get("rating")
    for field, cell in _get_cells(event):
        if problem := parsed_cells[field, cell].problem:
            raise create_error(field, problem)
        body[field] = (
            None
            if parsed_cells[field, cell].is_guest and rating is None
            else parsed_cells[field, cell].stored
        )
    has_user = body.get("user_id") and not parsed_cells["user_id", event["user_id"]].is_placeholder
    if (visitor := body.pop("visitor", None)) and not has_user:
        body["user_id"] = VISITOR_PREFIX + visitor
    if rating is None and not body.get("kind") and not event.keys() & {"quantity", "order_id"}:
        raise create_error(
            "kind", "An event requires a kind, such as view or purchase, or a rating.", "missing_argument"
        )
    if rating is not None and not body.get("user_id"):
        raise create_error("user_id", "An event with a rating requires a user_id.", "missing_argument")
    for low, high, slack in scale if rating is not None else []:
        if not low - slack <= rating <= high + slack:
            raise create_error(
                "rating", f"The rating must be from {low:g} to {high:g}; got {rating:g}.", "out_of_range"
            )
    return ({"kind": "purchase"} if rating is None else {}) | {
        name: value for name, value in body.items() if value is not None
    }
