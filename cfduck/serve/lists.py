"""Turning request parameters into lists, for one query or a page's shelves, and recording them as served."""

from collections.abc import Set
from datetime import UTC, datetime
from secrets import token_hex
from typing import Any, NamedTuple

from cfduck.errors import CfduckError, InboxError, InboxFullError
from cfduck.options import PlacementQueryType, to_tuple
from cfduck.query.placements import Placement, find_placement
from cfduck.query.request import QueryRequest
from cfduck.serve import schemas
from cfduck.serve.assignment import Assignment
from cfduck.serve.ids import VISITOR_PREFIX, RequestParameters
from cfduck.serve.reloader import ServedDatabase
from cfduck.serve.response_cache import DataVersions, ListResponse
from cfduck.serve.service import Service

SCHEMAS_BY_QUERY_TYPE = {"recommend": schemas.Recommend, "similar": schemas.Similar, "basket": schemas.Basket}


class ServedList(NamedTuple):
    list_id: str
    variant: str | None
    response: ListResponse


def apply_variant(
    served: ServedDatabase, schema: type[schemas.RequestSchema], parameters: RequestParameters
) -> tuple[str | None, Assignment, dict[str, Any]]:
    """Return the user, their assignment and the options. Precedence is request, then variant, then placement."""
    user = served.filter_forgotten(
        parameters.get("user")
        or (VISITOR_PREFIX + parameters["visitor"] if parameters.get("visitor") else None)
    )
    options = {name: value for name, value in parameters.items() if name not in ("user", "visitor")}
    defaults = {}
    if name := options.get("placement"):
        query_type = next(
            (key for key, candidate in SCHEMAS_BY_QUERY_TYPE.items() if candidate is schema), None
        )
        defaults = find_placement(served.placements, name, query_type).options
    return user, *served.assigner.assign(
        user and served.state.first_visitors.get(user, user), schema, options, defaults
    )


async def prepare_request(
    service: Service, parameters: RequestParameters
) -> tuple[DataVersions, RequestParameters]:
    """Return the current data versions, and `parameters` with stored ids. A visitor with a user is a login."""
    if parameters.get("user") and parameters.get("visitor"):
        try:
            await service.log_in(parameters["visitor"], parameters["user"])
        except CfduckError as error:  # If the inbox has failed, a later request repeats the login.
            if error.code not in (InboxError.code, InboxFullError.code):
                raise
        parameters = await service.drop_guest_id(parameters)
    return await service.response_cache.fetch_versions(parameters)


async def serve_list(
    service: Service,
    versions: DataVersions,
    query_type: PlacementQueryType,
    parameters: RequestParameters,
    excluded_ids: Set[str] = frozenset(),
) -> ServedList:
    """Return one list, and queue it to be recorded. `excluded_ids` are the items that the page already has."""
    user, assignment, options = apply_variant(versions.served, SCHEMAS_BY_QUERY_TYPE[query_type], parameters)
    placement = options.get("placement")
    if placement not in versions.served.placements_with_rules:
        # With no rules of its own, it can share cached responses with other placements.
        options.pop("placement", None)
    movies = to_tuple(options.pop("clicked", None) or options.pop("movie", ()))
    request = QueryRequest(denied=tuple(options.pop("deny", ())))
    if query_type == "recommend":
        request = request._replace(who=user, clicked=movies) if user else request._replace(opinions=movies)
    else:
        request = (
            request._replace(movie=movies[0]) if query_type == "similar" else request._replace(movies=movies)
        )
    if query_type != "recommend" and not options.pop("include_seen", False) and user:
        excluded_ids = excluded_ids | await service.response_cache.get_owned_items(user, versions)
    response = await service.response_cache.get_filtered_response(
        excluded_ids, versions, query_type, request, options
    )
    list_id = token_hex(16)
    service.served_lists.append(
        {
            "list_id": list_id,
            "variant": assignment.variant,
            "experiment": assignment.experiment,
            "question": query_type,
            "placement": placement,
            "user_id": user,
            "movie_ids": response.movie_ids,
            "served_at": str(datetime.now(UTC).replace(tzinfo=None)),
        }
    )
    return ServedList(list_id, assignment.variant, response)


async def serve_shelves(
    service: Service, page: RequestParameters
) -> list[tuple[str, Placement, ServedList, list[str]]]:
    """Return each shelf's name, placement, list and stored `item_ids`.

    No item is repeated, and no list has an item of the page's `excluded_ids` or of any shelf's `item_ids`.
    """
    identity = dict(page)
    shelves = identity.pop("shelves")
    ids = [*identity.pop("excluded_ids"), *(item_id for shelf in shelves for item_id in shelf["item_ids"])]
    versions, normalized = await prepare_request(service, identity | {"clicked": ids})
    stored_ids = dict(zip(ids, normalized.pop("clicked"), strict=True))
    placements = [find_placement(versions.served.placements, shelf["placement"]) for shelf in shelves]
    excluded_ids = set(stored_ids.values())
    results = []
    for shelf, placement in zip(shelves, placements, strict=True):
        items = [stored_ids[item_id] for item_id in shelf["item_ids"]]
        item_parameters = {
            "recommend": {"clicked": items},
            "similar": {"movie": items[-1:] or [""]},
            "basket": {"movie": items or [""]},
        }
        parameters = normalized | item_parameters[placement.question] | {"placement": shelf["placement"]}
        served_list = await serve_list(
            service, versions, placement.question, parameters, frozenset(excluded_ids)
        )
        results.append((shelf["placement"], placement, served_list, items))
        excluded_ids.update(served_list.response.movie_ids)
    return results
