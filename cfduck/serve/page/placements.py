"""The placements view: a preview and the embed code of each placement."""

import re
from typing import Any

from fastapi import APIRouter, Request, Response

from cfduck.serve.page.rendering import TemplateContext, get_result_or_error, render_view
from cfduck.serve.reloader import ServedDatabase

HEADINGS = {
    "recommend": "Recommended for you",
    "similar": "Similar items",
    "basket": "Frequently bought together",
    "cart": "Goes well with your cart",
}
CURRENCY_QUERY = """
    select coalesce(
        (
            select upper(value) from cf_internal.all_attributes
            where name in ('currency', 'currency_code') group by all order by count(*) desc, 1 limit 1
        ),
        (from cf_internal.main_currency)
    )
"""
"""The most frequent currency of the catalog, or else of the events."""

router = APIRouter()


@router.get("/placements")
async def show_placements(request: Request) -> Response:
    def build_context(served: ServedDatabase) -> TemplateContext:
        queries, previews = served.lazy, {}
        item = next((row["movie_id"] for row in queries.recommend_for([], n=1, by_id=True).records()), "")
        for name, placement in served.placements.items():
            query_methods: dict[str, Any] = {
                "recommend": queries.recommend_for,
                "similar": queries.similar_movies,
                "basket": queries.basket,
            }
            input_items = [] if placement.question == "recommend" else item
            rows = query_methods[placement.question](input_items, placement=name, by_id=True, lenient=True)
            is_cart = placement.question == "basket" and re.search(r"(?i)(\b|_)(cart|basket)(\b|_)", name)
            shelf_type = "cart" if is_cart else placement.question
            previews[name] = placement, shelf_type, get_result_or_error(rows.records)
        return {
            "previews": previews,
            "headings": HEADINGS,
            "currency": served.db.fetch_scalar(CURRENCY_QUERY),
            "base_url": str(request.base_url),
            "is_public": bool(request.app.state.rate_limiter),
        }

    return await render_view(request, "placements", build_context)
