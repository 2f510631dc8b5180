"""Endpoints that browsers call without the key. They exist only if the server has an allowed origin."""

import json
from functools import cache
from pathlib import Path
from typing import Any

import jwt
from fastapi import APIRouter, Request, Response
from fastapi.responses import JSONResponse
from pydantic import TypeAdapter, ValidationError

from cfduck.load.card_urls import find_card_url
from cfduck.merchandising.placements import PRIVATE_ATTRIBUTE_PATTERN
from cfduck.report.templating import format_number
from cfduck.serve import lists, schemas
from cfduck.serve.errors import HttpError
from cfduck.serve.reloader import ServedDatabase
from cfduck.serve.routes.ingestion import ingest_events
from cfduck.serve.service import get_service
from cfduck.storage.snapshot import Dependency

CLOCK_SKEW_SECONDS = 60
"""Tolerance for a token's exp, nbf and iat, since the shop's server has its own clock."""
USER_ID: TypeAdapter[str] = TypeAdapter(schemas.Id)

router = APIRouter(prefix="/public")


@router.post("/shelves", name="public_shelves")
async def get_public_shelves(request: Request, page: schemas.PublicShelves) -> JSONResponse:
    """The shelves of one page, for a browser."""
    parameters, warning = await _resolve_token(request, page.to_parameters())
    results = await lists.serve_shelves(get_service(request), parameters)
    shelves = [
        {
            "placement": name,
            "item_ids": item_ids,
            "list_id": served_list.list_id,
            "variant": served_list.variant,
            "items": [create_card(item, placement.fields) for item in json.loads(served_list.response.items)],
        }
        for name, placement, served_list, item_ids in results
    ]
    return JSONResponse({"shelves": shelves} | warning)


@router.post("/events", name="public_events")
async def post_public_events(request: Request, batch: schemas.PublicEvents) -> JSONResponse:
    """Views, clicks, carts and impressions from a browser. Those of items that are not listed are ignored."""
    parameters, warning = await _resolve_token(request, batch.to_parameters())
    posted_events, service = parameters.pop("events"), get_service(request)
    if warning and not parameters:
        raise HttpError(401, warning["warning"], "token", has_field_prefix=False)
    if not parameters:
        raise HttpError(422, "Either visitor or token is required.", "visitor", code="missing_argument")

    def resolve_listed_ids(served: ServedDatabase) -> dict[str, str]:
        parsed_cells = served.ids.parse_cells({("movie_id", event["movie_id"]) for event in posted_events})
        query = served.db.resolve_name_conflicts("select movie_id from main.listed_movies")
        with served.db.open_snapshot(users=()) as snapshot:
            listed_ids = snapshot.fetch_values(query, Dependency.CATALOG)
        return {
            cell: parsed.stored
            for (_, cell), parsed in parsed_cells.items()
            if parsed.stored and parsed.stored in listed_ids
        }

    ids, rate_limiter = await service.run_read(resolve_listed_ids), request.app.state.rate_limiter
    identity = {"user_id": parameters.get("user"), "visitor": parameters.get("visitor")}
    events = []
    for event in posted_events:
        if event["movie_id"] not in ids:
            service.metrics.dropped_events.labels("unlisted_item").inc()
        elif not rate_limiter.allow_event(request.scope, ids[event["movie_id"]], event["kind"]):
            service.metrics.dropped_events.labels("rate_limit").inc()
        else:
            events.append(event | {name: value for name, value in identity.items() if value})
    return JSONResponse(
        {"received": len(posted_events), "new": await ingest_events(service, events)} | warning
    )


@router.get("/cfduck.js", include_in_schema=False)
async def get_shelf_script() -> Response:
    # A module is fetched with CORS, and may be read from a cache entry that a request with no Origin filled.
    headers = {"cache-control": "public, max-age=3600", "access-control-allow-origin": "*"}
    return Response(_read_script(), media_type="text/javascript", headers=headers)


def create_card(item: dict[str, Any], fields: list[str]) -> dict[str, Any]:
    """Return the fields of `item` that are exposed to browsers."""
    attributes = item["attributes"]
    standard_fields = {name: find_card_url(attributes, name) for name in ("image", "link")}
    standard_fields["price"] = format_number(attributes.get("price", "").split("|")[0]) or None
    placement_fields = {
        name: attributes.get(name) for name in fields if not PRIVATE_ATTRIBUTE_PATTERN.search(name)
    }
    return placement_fields | {"movie_id": item["movie_id"], "title": item["title"]} | standard_fields


async def _resolve_token(
    request: Request, parameters: dict[str, Any]
) -> tuple[dict[str, Any], dict[str, str]]:
    """Return the request's fields with `token` replaced by the `user` that it names, and fields for the response.

    A guest's token names no user. Neither does an invalid or expired one, for which the response gets a `warning`.
    """
    if not (token := parameters.pop("token", None)):
        return parameters, {}
    try:
        claims = jwt.decode(
            token,
            jwt.Key.from_secret(request.app.state.key, "HS256"),
            ["HS256"],
            {"require": ["exp", "sub"], "verify_sub": False},
            leeway=CLOCK_SKEW_SECONDS,
        )
        user = USER_ID.validate_python(claims["sub"])
    except jwt.PyJWTError as error:
        return parameters, {"warning": f"token: Not a valid JWT signed with the server's key: {error}."}
    except ValidationError:
        return parameters, {"warning": "token: The claim sub must be a user id."}
    return await get_service(request).drop_guest_id(parameters | {"user": user}), {}


@cache
def _read_script() -> str:
    return (Path(__file__).parents[1] / "cfduck.js").read_text(encoding="utf-8")
