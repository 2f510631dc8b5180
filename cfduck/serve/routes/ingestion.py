"""Ingestion endpoints: events, products and user deletion."""

import json
import re
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request
from fastapi import Body as JsonBody
from fastapi.responses import JSONResponse

from cfduck.errors import CfduckError
from cfduck.load.layouts.fields import split_words
from cfduck.serve import limits, schemas
from cfduck.serve.errors import HttpError, translate_error
from cfduck.serve.query_strings import create_query_schema
from cfduck.serve.reloader import ServedDatabase
from cfduck.serve.service import Service, get_service
from cfduck.storage.inbox import Body

SKU_QUERY = "select other_id, movie_id from cf_internal.id_aliases"

router = APIRouter()


@router.post("/events", name="events")
async def post_events(request: Request, payload: Annotated[schemas.Events, JsonBody()]) -> JSONResponse:
    """Store events or ratings atomically. Each affects its user's next request."""
    new_count = await ingest_events(
        get_service(request), [event.model_dump(exclude_none=True) for event in payload]
    )
    return JSONResponse({"received": len(payload), "new": new_count})


async def ingest_events(service: Service, events: list[Body]) -> int:
    """Store `events`, and return how many were new. An event with both a visitor and a user is a login."""
    new_count = await service.event_batcher.submit(service.reloader, events)
    if isinstance(new_count, HttpError):
        raise new_count
    for visitor, user in {
        (event["visitor"], event["user_id"])
        for event in events
        if event.get("visitor") and event.get("user_id")
    }:
        await service.log_in(visitor, user)
    service.metrics.events.inc(new_count)
    return new_count


@router.post("/items", include_in_schema=False)
@router.post("/movies", name="movies")
async def post_movies(request: Request, payload: Annotated[schemas.Movies, JsonBody()]) -> JSONResponse:
    """Add products, or update attributes such as stock. The change affects every user's next request."""
    await _store_products(request, [_to_inbox_entry(index, movie) for index, movie in enumerate(payload)])
    return JSONResponse({"received": len(payload)})


@router.delete("/items", include_in_schema=False)
@router.delete("/movies", name="withdraw")
async def withdraw_movies(
    request: Request,
    query: Annotated[create_query_schema(schemas.WithdrawRequest), Query()],  # type: ignore[valid-type]
    payload: Annotated[
        list[schemas.Id | schemas.ItemReference] | None, JsonBody(max_length=limits.MAX_IDS)
    ] = None,
) -> JSONResponse:
    """Remove products from every list, until they are posted or loaded again. The ids may also be a JSON array."""
    ids = [
        item if isinstance(item, str) else item.movie_id
        for item in payload or schemas.RequestSchema.to_parameters(query)["movie"]
    ]
    if not ids:
        raise HttpError(422, "At least one item id is required.", "movie", code="missing_argument")
    await _store_products(
        request, [{"movie_id": movie_id, "attributes": {"unlisted": "withdrawn"}} for movie_id in ids]
    )
    return JSONResponse({"received": len(ids)})


@router.post("/forget", name="forget")
async def forget_user(request: Request, payload: schemas.Forget) -> JSONResponse:
    """Erase all that the file and the inbox hold about a user."""
    try:
        removed = await get_service(request).forget_user(payload.user)
    except CfduckError as error:
        raise HttpError(503, str(translate_error(error)), code=error.code) from None
    return JSONResponse({"removed": removed})


async def _store_products(request: Request, bodies: list[Body]) -> None:
    def validate_and_store(served: ServedDatabase) -> None:
        parsed_cells = served.ids.parse_cells({("movie_id", body["movie_id"]) for body in bodies})
        product_ids_by_sku: dict[str, str] = served.get_cached(
            "other ids", lambda: dict(served.db.execute(SKU_QUERY))
        )
        for index, body in enumerate(bodies):
            parsed = parsed_cells["movie_id", body["movie_id"]]
            if product := product_ids_by_sku.get(body["movie_id"].strip()):
                raise HttpError(
                    422,
                    f'"{body["movie_id"]}" is a SKU; use its product id "{product}".',
                    f"[{index}].movie_id",
                )
            if parsed.problem:
                raise HttpError(422, parsed.problem, f"[{index}].movie_id")
            body["movie_id"] = parsed.stored
        served.inbox.add_entries([("movie", bodies)], served.last_entry)

    await get_service(request).run_write(validate_and_store)


def _to_inbox_entry(index: int, movie: schemas.Movie) -> Body:
    """Convert a posted product to an inbox entry, in which an empty string clears a value."""
    attributes = {"unlisted": ""}
    for name, value in {**(movie.model_extra or {}), **(movie.attributes or {})}.items():
        text = _to_text(value)
        if isinstance(value, dict) or not split_words(name) or re.search("[\0\ud800-\udfff]", name + text):
            raise HttpError(
                422,
                "An attribute requires a non-empty name, and a value that is valid text, a number or a list.",
                f"[{index}].{name.encode(errors='replace').decode()}",
            )
        attributes |= {"_".join(split_words(name)): text} if text or value is None else {}
    cleared = {name: "" for name in movie.model_fields_set if getattr(movie, name, "") in (None, [])}
    genres = _to_text(movie.genres or None) or attributes.get("category", cleared.get("genres"))
    texts = [genres or "", *attributes.values()]
    # A list has commas between its values, and so may text that is read as one.
    value_count = sum(1 + text.count("|") + text.count(",") * text.startswith("[") for text in texts)
    if (
        value_count > limits.MAX_PRODUCT_VALUES
        or sum(map(len, [*texts, *attributes])) > limits.MAX_PRODUCT_TEXT_LENGTH
    ):
        limit = f"{limits.MAX_PRODUCT_VALUES:,} values and {limits.MAX_PRODUCT_TEXT_LENGTH:,} characters"
        raise HttpError(413, f"The product's attributes exceed the limit of {limit}.", f"[{index}]")
    return {
        "movie_id": movie.movie_id,
        "title": movie.title,
        "year": cleared.get("year", movie.year),
        "genres": genres,
        "attributes": attributes,
    }


def _to_text(value: Any) -> str:
    return value if isinstance(value, str) else "" if value is None else json.dumps(value, ensure_ascii=False)
