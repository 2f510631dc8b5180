"""The user view: a user's history, their recommendations, and the terms of each score."""

from contextlib import suppress
from typing import Annotated
from urllib.parse import urlencode

from fastapi import APIRouter, Request, Response
from pydantic import Field

from cfduck.errors import InboxError
from cfduck.options import ListOptions
from cfduck.serve import schemas
from cfduck.serve.lists import apply_variant
from cfduck.serve.page import filters
from cfduck.serve.page.rendering import TemplateContext, fetch_rows, parse_form, render_view
from cfduck.serve.reloader import ServedDatabase
from cfduck.serve.routes.queries import add_id_prefix, fetch_score_terms

MAX_SHOWN_TERMS = 8
SAMPLE_USERS_QUERY = "select distinct user_id from cf_internal.all_ratings order by md5(user_id) limit 8"

UserForm = schemas.create_options_schema(
    "UserForm",
    ListOptions,
    user=schemas.USER_FIELD,
    clicked=schemas.CLICKED_FIELD,
    price=filters.PRICE_FIELD,
    skipped=(Annotated[int, Field(ge=0, le=10**9)], 0),
)

router = APIRouter()


@router.get("/user")
async def show_user(request: Request) -> Response:
    def build_context(served: ServedDatabase) -> TemplateContext:
        parameters = parse_form(request, UserForm)
        form = parameters | {"user": parameters.get("user", "")}
        skipped, parameters = parameters.pop("skipped"), filters.to_options(parameters)
        user, assignment, options = apply_variant(
            served, schemas.Recommend, *served.ids.normalize_ids([parameters])
        )
        if user is None:
            return {
                "form": form,
                "sample_users": served.get_cached(
                    "sample users", lambda: served.db.execute(SAMPLE_USERS_QUERY)
                ),
            }
        options |= {
            name: add_id_prefix(options[name]) for name in options.keys() & {"clicked", "allow", "deny"}
        }
        result = served.lazy.recommend(user, by_id=True, lenient=True, **options)
        inbox, has_pending_entries = served.inbox, True
        with suppress(InboxError):
            has_pending_entries = bool(
                inbox.fetch_events(served.last_entry, [user], 1) or inbox.fetch_changes(served.last_entry, 1)
            )
        return {
            "form": form,
            "variant": assignment.variant,
            "recommendations": result.records(),
            "sql": result.expand_sql(),
            "has_pending_entries": has_pending_entries,
            "history": fetch_rows(served, "history", [user], user=user, skipped=skipped),
            "query_string": request.url.remove_query_params("skipped").query,
            "why_query_string": urlencode(
                {name: form[name] for name in form if name in schemas.Why.model_fields}, doseq=True
            ),
            **filters.fetch_choices(served),
        }

    return await render_view(request, "user", build_context)


@router.get("/page/terms")
async def show_score_terms(request: Request) -> Response:
    def build_context(served: ServedDatabase) -> TemplateContext:
        score_terms = fetch_score_terms(served, parse_form(request, schemas.Why))
        amounts = [(term["source"], term["contribution"] or 0) for term in score_terms]
        largest = sorted(amounts, key=lambda term: -abs(term[1]))
        rest = largest[MAX_SHOWN_TERMS:]
        others = [(f"{len(rest):,} more", sum(amount for _, amount in rest))] if rest else []
        return {
            "terms": sorted(largest[:MAX_SHOWN_TERMS], key=lambda term: -term[1]) + others,
            "score": score_terms[0]["score"] or 0,
        }

    return await render_view(request, "terms", build_context)
