"""The "Try it" view: recommendations for items that the visitor selects. The URL holds them; nothing is stored."""

from contextlib import suppress
from datetime import datetime, timedelta
from pathlib import Path
from statistics import median_high
from tempfile import TemporaryDirectory
from typing import Annotated

from fastapi import APIRouter, Request, Response
from fastapi.responses import JSONResponse
from pydantic import Base64Bytes, Field, NaiveDatetime

from cfduck.errors import CfduckError
from cfduck.load.profiles import Profile
from cfduck.options import ListOptions
from cfduck.serve import limits, schemas
from cfduck.serve.errors import HttpError
from cfduck.serve.page import filters
from cfduck.serve.page.rendering import TemplateContext, fetch_movies, parse_form, render_view
from cfduck.serve.reloader import ServedDatabase
from cfduck.serve.service import get_service

FAR_FUTURE = datetime(9000, 1, 1)

router = APIRouter()


PlaygroundForm = schemas.create_options_schema(
    "PlaygroundForm",
    ListOptions,
    clicked=(schemas.Clicks, []),
    rate=(schemas.Clicks, []),
    price=filters.PRICE_FIELD,
)
"""Each of `rate` is an id, "=" and a rating."""


class Upload(schemas.RequestSchema):
    content: Base64Bytes


class UploadedProfile(schemas.RequestSchema):
    """An uploaded export's matched ratings, which the browser stores and sends with each request."""

    ratings: Annotated[dict[schemas.Id, schemas.Number | None], Field(max_length=limits.MAX_IDS)]
    times: dict[schemas.Id, NaiveDatetime | None]
    unmatched: Annotated[list[tuple[str, str]], Field(max_length=limits.MAX_IDS)] = Field([])


@router.api_route("/", methods=["GET", "POST"])
async def show_playground(request: Request, uploaded: UploadedProfile | None = None) -> Response:
    profile = uploaded.to_parameters() if uploaded else {"ratings": {}, "times": {}}

    def build_context(served: ServedDatabase) -> TemplateContext:
        parameters = parse_form(request, PlaygroundForm)
        picks = _parse_picks(parameters)
        ratings = profile["ratings"] | {f"id:{movie}": rating for movie, rating in picks.items()}
        times = {name: profile["times"].get(name) for name in ratings}
        # With an export, a selected item gets the export's median time, and so an average recency weight.
        export_times = [time for time in profile["times"].values() if time]
        for index, (movie, rating) in enumerate(picks.items()):
            latest = (
                FAR_FUTURE + timedelta(seconds=index) if rating is None and not profile["ratings"] else None
            )
            times[f"id:{movie}"] = median_high(export_times) if export_times else latest
        options = {
            name: value
            for name, value in filters.to_options(parameters).items()
            if name not in ("clicked", "rate")
        }
        result = served.lazy.recommend_for(
            Profile(ratings, times, []) if ratings else [], by_id=True, lenient=True, **options
        )
        rated = {name.removeprefix("id:"): rating for name, rating in ratings.items()}
        movies = fetch_movies(served, list(rated))
        rows = {
            movie: movies[movie] | {"rating": rating} for movie, rating in rated.items() if movie in movies
        }
        return {
            "form": parameters,
            "recommendations": result.records(),
            "picks": [rows[movie] for movie in picks if movie in rows],
            "uploaded": [row for movie, row in rows.items() if movie not in picks],
            "unmatched": profile.get("unmatched", []),
            "rating_steps": _fetch_rating_steps(served),
            **filters.fetch_choices(served),
        }

    return await render_view(request, "playground", build_context)


@router.get("/page/matches")
async def search_titles(request: Request) -> Response:
    def build_context(served: ServedDatabase) -> TemplateContext:
        parameters = parse_form(request, schemas.Search)
        page_size = parameters.get("n", 6)
        matches = served.lazy.find_movies(parameters["text"], n=page_size + 1).records()
        return {"matches": matches, "page_size": page_size, "rating_steps": _fetch_rating_steps(served)}

    return await render_view(request, "matches", build_context)


@router.post("/page/profile")
async def parse_profile(request: Request, upload: Upload) -> JSONResponse:
    def read_upload(served: ServedDatabase) -> Profile:
        with TemporaryDirectory(prefix="cfduck-") as directory:
            file = Path(directory, "Your export")
            file.write_bytes(upload.content)
            try:
                return served.recommender.read_profile(file)
            except CfduckError as error:
                if error.code == "sql_error":  # DuckDB's message has the temporary file's path.
                    raise HttpError(
                        400, f"{file.name} cannot be read as a table.", code="invalid_file"
                    ) from None
                raise

    profile = await get_service(request).run_read(read_upload)
    times = {name: time.isoformat() for name, time in profile.times.items() if time}
    return JSONResponse({"ratings": profile.ratings, "times": times, "unmatched": profile.unmatched})


def _parse_picks(parameters: TemplateContext) -> dict[str, float | None]:
    picks: dict[str, float | None] = dict.fromkeys(parameters["clicked"])
    for text in parameters["rate"]:
        movie, _, rating = text.rpartition("=")
        with suppress(ValueError):
            picks[movie] = float(rating)
            continue
        raise HttpError(422, f'Expected an id and a rating, as in rate=ID=4.5; got "{text}".', "rate")
    return picks


def _fetch_rating_steps(served: ServedDatabase) -> list[float]:
    """Return the ratings that the UI offers: the scale's steps, five if it has many, or none without ratings."""
    return [
        step
        for (step,) in served.get_cached("steps", lambda: served.db.run_script("serve/page/rating_steps"))
    ]
