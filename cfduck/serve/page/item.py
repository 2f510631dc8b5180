"""The item view: similar items, items bought together, sales over time and the audience."""

from fastapi import APIRouter, Request, Response

from cfduck.serve import schemas
from cfduck.serve.errors import HttpError
from cfduck.serve.page.rendering import (
    TemplateContext,
    fetch_movies,
    fetch_rows,
    get_result_or_error,
    parse_form,
    render_view,
)
from cfduck.serve.reloader import ServedDatabase
from cfduck.storage.database import ALL_USERS
from cfduck.storage.session import Record

ROW_COUNT = 8

router = APIRouter()


class ItemForm(schemas.QuerySchema):
    movie: schemas.Id | None = None


@router.get("/item")
async def show_item(request: Request) -> Response:
    def build_context(served: ServedDatabase) -> TemplateContext:
        movie, queries = (
            served.ids.normalize_ids([parse_form(request, ItemForm)])[0].get("movie"),
            served.lazy,
        )
        if movie is None:
            return {
                "item": None,
                "recommendations": queries.recommend_for([], n=ROW_COUNT, by_id=True).records(),
            }
        if not (movies := fetch_movies(served, [movie])):
            raise HttpError(404, f'There is no {served.noun} with the id "{movie}".', code="unknown_movie")
        name, over_time = f"id:{movie}", fetch_rows(served, "sales_over_time", ALL_USERS, movie=movie)
        return {
            "item": movies[movie],
            "similar": get_result_or_error(queries.similar_movies(name, n=ROW_COUNT, by_id=True).records),
            "basket": get_result_or_error(queries.basket(name, n=ROW_COUNT, by_id=True).records),
            "over_time": over_time,
            "bars": [(row["label"], row["amount"]) for row in over_time],
            "audience": get_result_or_error(lambda: _fetch_audience(served, movie)),
        }

    return await render_view(request, "item", build_context)


def _fetch_audience(served: ServedDatabase, movie: str) -> list[Record]:
    candidates = [row["user_id"] for row in fetch_rows(served, "audience_candidates", ALL_USERS, movie=movie)]
    return served.lazy.audience(
        f"id:{movie}", n=ROW_COUNT, allow=candidates if served.is_learned else None
    ).records()
