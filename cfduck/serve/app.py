"""The server as an ASGI app."""

import atexit
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from pathlib import Path

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.middleware.cors import CORSMiddleware
from starlette.exceptions import HTTPException

from cfduck import __version__
from cfduck.errors import CfduckError, Parameter
from cfduck.keys import resolve_key
from cfduck.serve import limits, page
from cfduck.serve.authentication import IS_AUTHENTICATED, AuthenticationMiddleware
from cfduck.serve.errors import ErrorResponse, HttpError, translate_error, translate_validation_error
from cfduck.serve.in_flight import InFlightCounter
from cfduck.serve.metrics import Metrics, MetricsMiddleware
from cfduck.serve.page.rendering import show_not_found
from cfduck.serve.rate_limiter import RateLimiter
from cfduck.serve.reloader import DatabaseReloader
from cfduck.serve.routes import browser_login, ingestion, public, queries, status
from cfduck.serve.service import Service, ServiceProvider
from cfduck.storage.inbox_location import share_inbox


def create_app(
    path: str | Path = "cfduck.duckdb",
    *,
    key: str | None = None,
    no_auth: bool = False,
    hosts: Sequence[str] = (),
    origins: Sequence[str] = (),
    inbox: str | None = None,
    timeout: float = limits.QUERY_TIMEOUT_SECONDS,
    memory: str | None = None,
    threads: int | None = None,
) -> FastAPI:
    """Create an ASGI app that serves one database file, to run directly or to mount in another app.

    Every request needs the key: `key`, else CFDUCK_KEY, else the one in FILE.key, which is generated if it is missing.
    With `no_auth` there is no key, and any request whose Host header is localhost or one of `hosts` is accepted.
    Pages at `origins` may call the routes under /public/.
    `inbox` is the postgresql:// URL of a shared inbox.
    """
    if no_auth and key is not None:
        raise CfduckError(
            t"Pass either {Parameter('key')} or {Parameter('no_auth')}, not both.",
            code="conflicting_options",
            parameter="no_auth",
            value=no_auth,
        )
    if no_auth and origins:
        raise CfduckError(
            t"Allowed origins require a key, so they cannot be combined with {Parameter('no_auth')}.",
            code="conflicting_options",
            parameter="no_auth",
            value=no_auth,
        )
    if inbox:
        share_inbox(Path(path), inbox, may_be_unreachable=True)
    database_path, metrics, in_flight = Path(path).absolute(), Metrics(), InFlightCounter()
    DatabaseReloader(
        database_path, timeout, memory=memory, threads=threads
    ).close()  # A file that cannot be served fails here.
    key = None if no_auth else resolve_key(database_path, key)
    origins = [origin.rstrip("/") for origin in origins]
    service = ServiceProvider(
        lambda: Service(database_path, metrics, in_flight, timeout=timeout, memory=memory, threads=threads)
    )
    atexit.register(service.close)

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        service.get()
        yield
        service.close()

    app = FastAPI(
        title="cfduck",
        version=__version__,
        lifespan=lifespan,
        docs_url=None,
        redoc_url=None,
        responses={"4XX": {"model": ErrorResponse, "description": "The request was rejected."}},
    )
    app.state.service, app.state.key, app.state.rate_limiter = (
        service,
        key,
        RateLimiter() if origins else None,
    )
    for router in (
        queries.router,
        ingestion.router,
        status.router,
        page.router,
        *[browser_login.router] * bool(key),
        *[public.router] * bool(origins),
    ):
        app.include_router(router)

    @app.exception_handler(HttpError)
    async def handle_http_error(request: Request, error: HttpError) -> Response:
        return error.to_response()

    @app.exception_handler(CfduckError)
    async def handle_cfduck_error(request: Request, error: CfduckError) -> Response:
        return translate_error(error).to_response()

    @app.exception_handler(RequestValidationError)
    async def handle_validation_error(request: Request, error: RequestValidationError) -> Response:
        first_error = error.errors()[0]
        return translate_validation_error(
            first_error["type"], first_error["msg"], first_error["loc"][1:]
        ).to_response()

    @app.exception_handler(HTTPException)
    async def handle_routing_error(request: Request, error: HTTPException) -> Response:
        if error.status_code == 400:  # FastAPI could not decode the body.
            return translate_validation_error("json_invalid", error.detail, ()).to_response()
        if (
            error.status_code == 404
            and "text/html" in request.headers.get("accept", "")
            and request.scope.get(IS_AUTHENTICATED)
        ):
            return await show_not_found(request)
        is_public_disabled = "/public/" in request.url.path and not origins
        hint = (
            "The public routes are disabled, since the server has no allowed origin."
            if is_public_disabled
            else "See /docs."
        )
        return HttpError(error.status_code, f"{error.detail}. {hint}").to_response()

    app.add_middleware(
        AuthenticationMiddleware,
        key=key,
        hosts=hosts,
        origins=origins,
        in_flight=in_flight,
        rate_limiter=app.state.rate_limiter,
    )
    if origins:
        app.add_middleware(
            CORSMiddleware,
            allow_origins=origins,
            allow_methods=["GET", "POST"],
            allow_headers=["authorization"],
        )
    app.add_middleware(MetricsMiddleware, metrics=metrics)
    return app
