"""Query endpoints: lists, explanations and search."""

from collections.abc import Awaitable, Callable, Sequence
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import JSONResponse
from pydantic_core import to_json

from cfduck.options import PlacementQueryType
from cfduck.serve import lists, schemas
from cfduck.serve.errors import HttpError
from cfduck.serve.ids import RequestParameters
from cfduck.serve.query_strings import QueryRoute, create_query_schema
from cfduck.serve.reloader import ServedDatabase
from cfduck.serve.service import Service, get_service
from cfduck.storage.session import Record

QueryHandler = Callable[[Service, RequestParameters], Awaitable[Response]]

router = APIRouter()


def register_query(name: str, schema: type[schemas.RequestSchema]) -> Callable[[QueryHandler], QueryHandler]:
    """Register a handler at /`name` for GET with a query string, and for POST with a JSON body."""

    def register(handler: QueryHandler) -> QueryHandler:
        async def handle_get(
            request: Request,
            query: Annotated[create_query_schema(schema), Query()],  # type: ignore[valid-type]
        ) -> Response:
            return await handler(get_service(request), schemas.RequestSchema.to_parameters(query))

        async def handle_post(request: Request, body: schema) -> Response:  # type: ignore[valid-type]
            for field in request.query_params:
                if schemas.ALIASES.get(field, field) in schema.model_fields:
                    raise HttpError(
                        422,
                        "A POST request takes this field in the JSON body, not in the query string.",
                        field,
                    )
            return await handler(get_service(request), schemas.RequestSchema.to_parameters(body))

        route_options: dict[str, Any] = {"path": f"/{name}", "name": name, "description": handler.__doc__}
        router.add_api_route(
            endpoint=handle_get, methods=["GET"], route_class_override=QueryRoute, **route_options
        )
        router.add_api_route(endpoint=handle_post, methods=["POST"], **route_options)
        return handler

    return register


@register_query("recommend", schemas.Recommend)
async def handle_recommend(service: Service, parameters: RequestParameters) -> Response:
    """Recommendations for a user, for the items clicked in a visit, for both, or for an anonymous user."""
    return await _respond_with_list(service, "recommend", parameters)


@register_query("similar", schemas.Similar)
async def handle_similar(service: Service, parameters: RequestParameters) -> Response:
    """The items most similar to one item."""
    return await _respond_with_list(service, "similar", parameters)


@register_query("basket", schemas.Basket)
async def handle_basket(service: Service, parameters: RequestParameters) -> Response:
    """Items bought together with the given ones. If there are none, the list for a visitor who clicked them."""
    return await _respond_with_list(service, "basket", parameters)


@router.post("/shelves", name="shelves")
async def get_shelves(request: Request, page: schemas.Shelves) -> Response:
    """The lists of several placements on one page, with no item twice."""
    results = await lists.serve_shelves(get_service(request), page.to_parameters())
    parts = [
        b'{"placement":%s,%s}' % (to_json(name), _serialize_members(served_list))
        for name, _, served_list, _ in results
    ]
    return Response(b'{"shelves":[%s]}' % b",".join(parts), media_type="application/json")


@register_query("audience", schemas.Audience)
async def handle_audience(service: Service, parameters: RequestParameters) -> Response:
    """The users most likely to want one item. Here allow and deny name users."""
    options = dict(parameters)
    [movie] = add_id_prefix([options.pop("movie")])
    rows = await service.run_read(lambda served: served.lazy.audience(movie, **options).records())
    return JSONResponse({"users": rows})


@register_query("why", schemas.Why)
async def handle_why(service: Service, parameters: RequestParameters) -> Response:
    """Every term in an item's score."""
    rows = await service.run_read(lambda served: fetch_score_terms(served, parameters))
    return JSONResponse({"score": rows[0]["score"], "terms": rows})


@register_query("search", schemas.Search)
async def handle_search(service: Service, options: RequestParameters) -> Response:
    """The items whose titles match some text."""
    text = options.pop("text")
    rows = await service.run_read(lambda served: served.lazy.find_movies(text, **options).records())
    return JSONResponse({"items": rows})


def fetch_score_terms(served: ServedDatabase, parameters: dict[str, Any]) -> list[Record]:
    user, _, options = lists.apply_variant(served, schemas.Why, *served.ids.normalize_ids([parameters]))
    [movie], clicked = add_id_prefix([options.pop("movie")]), add_id_prefix(options.pop("clicked", []))
    if not user:
        return served.lazy.why_for(clicked, movie, lenient=True, **options).records()
    return served.lazy.why(user, movie, clicked=clicked, lenient=True, **options).records()


def add_id_prefix(ids: Sequence[str]) -> list[str]:
    return [f"id:{movie_id}" for movie_id in ids]


async def _respond_with_list(
    service: Service, query_type: PlacementQueryType, parameters: RequestParameters
) -> Response:
    versions, parameters = await lists.prepare_request(service, parameters)
    return Response(
        b"{%s}" % _serialize_members(await lists.serve_list(service, versions, query_type, parameters)),
        media_type="application/json",
    )


def _serialize_members(served_list: lists.ServedList) -> bytes:
    return b'"list_id":"%s","variant":%s,"items":%s' % (
        served_list.list_id.encode(),
        to_json(served_list.variant),
        served_list.response.items,
    )
