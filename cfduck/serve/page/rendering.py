"""Helpers that all views share: template rendering, error pages, and the style sheet and script."""

from collections.abc import Callable
from functools import cache
from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.responses import HTMLResponse

from cfduck.errors import CfduckError
from cfduck.report.templating import create_environment
from cfduck.serve import schemas
from cfduck.serve.embed import render_script_snippet
from cfduck.serve.errors import HttpError, translate_error
from cfduck.serve.query_strings import create_query_schema, parse_query_string
from cfduck.serve.reloader import ServedDatabase
from cfduck.serve.service import get_service
from cfduck.storage.database import Users
from cfduck.storage.scripts import read_script
from cfduck.storage.session import Record, fetch_records

TemplateContext = dict[str, Any]

HEADERS = {
    "content-security-policy": "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
    "img-src http: https: data:; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "referrer-policy": "same-origin",
}

templates = create_environment("cfduck.serve.page")
templates.globals["render_script_snippet"] = render_script_snippet
router = APIRouter()


async def render_view(
    request: Request, name: str, build_context: Callable[[ServedDatabase], TemplateContext]
) -> Response:
    """Render the template `name` with the result of `build_context`, or the error page if that raises."""
    service = get_service(request)
    base_context = {
        "root": request.scope.get("root_path", ""),
        "view": name,
        "file": service.reloader.path.name,
    }

    def render_template(served: ServedDatabase) -> tuple[str, int]:
        try:
            template, context, status = name, build_context(served), 200
        except CfduckError as error:
            template, context, status = "error", {"message": str(translate_error(error))}, 400
        except HttpError as error:
            template, context, status = "error", {"message": str(error)}, error.status
        return templates.get_template(f"{template}.html").render(
            base_context | {"noun": served.noun} | context
        ), status

    return HTMLResponse(*await service.run_read(render_template), HEADERS)


def parse_form(request: Request, schema: type[schemas.RequestSchema]) -> dict[str, Any]:
    """Parse the query string, ignoring blank fields and unknown ones such as utm_source."""
    pairs = [
        (name, text)
        for name, text in request.query_params.multi_items()
        if text.strip() and _is_known_field(name, schema)
    ]
    return parse_query_string(pairs, create_query_schema(schema)).to_parameters()


def _is_known_field(name: str, schema: type[schemas.RequestSchema]) -> bool:
    return schemas.ALIASES.get(name, name) in schema.model_fields


async def show_not_found(request: Request) -> Response:
    def build_context(served: ServedDatabase) -> TemplateContext:
        raise HttpError(404, "Page not found.")

    return await render_view(request, "error", build_context)


def fetch_rows(served: ServedDatabase, script: str, users: Users = (), **parameters: object) -> list[Record]:
    """Run sql/serve/page/`script`.sql on a snapshot that has the pending events of `users`."""
    with served.db.open_snapshot(users):
        return fetch_records(served.db.connection.execute(read_script(f"serve/page/{script}"), parameters))


def fetch_movies(served: ServedDatabase, ids: list[str]) -> dict[str, Record]:
    return {row["movie_id"]: row for row in fetch_rows(served, "movies", ids=ids)} if ids else {}


def get_result_or_error[Part](compute: Callable[[], Part]) -> Part | str:
    """Return the result of `compute`, or its error message, so that one section can fail without the page."""
    try:
        return compute()
    except CfduckError as error:
        return str(translate_error(error))


@router.get("/docs")
async def show_docs(request: Request) -> Response:
    return await render_view(request, "docs", lambda served: request.app.openapi())


@router.get("/page.css")
async def get_style_sheet() -> Response:
    return Response(_read_asset("style.css") + _read_asset("page.css"), media_type="text/css")


@router.get("/page.js")
async def get_script() -> Response:
    return Response(_read_asset("page.js"), media_type="text/javascript")


@cache
def _read_asset(name: str) -> str:
    return templates.loader.get_source(templates, name)[0] if templates.loader else ""
