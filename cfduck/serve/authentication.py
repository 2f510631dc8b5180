"""Authentication, origin checks and request limits. Lists and explanations reveal what users bought."""

import asyncio
import base64
import hmac
import re
from collections.abc import Sequence
from contextlib import suppress

from starlette.datastructures import Headers, MutableHeaders
from starlette.requests import cookie_parser
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from cfduck.serve import limits, sessions
from cfduck.serve.errors import HttpError
from cfduck.serve.in_flight import InFlightCounter
from cfduck.serve.rate_limiter import RateLimiter

LOOPBACK_HOSTS = ("localhost", "127.0.0.1", "::1")
IS_AUTHENTICATED = "cfduck.is_trusted"
"""The ASGI scope key that marks a request as authenticated."""
NO_STORE = (b"cache-control", b"no-store")
UNAUTHENTICATED_ROUTES = ("/health", "/login")


class AuthenticationMiddleware:
    """With `rate_limiter`, the routes under /public/ need no key. With `key` None, only the Host header is checked."""

    def __init__(
        self,
        app: ASGIApp,
        key: str | None,
        hosts: Sequence[str],
        origins: Sequence[str],
        in_flight: InFlightCounter,
        rate_limiter: RateLimiter | None,
    ) -> None:
        self.app, self.key, self.origins, self.in_flight, self.rate_limiter = (
            app,
            key,
            origins,
            in_flight,
            rate_limiter,
        )
        self.hosts = {*LOOPBACK_HOSTS, *map(str.lower, hosts)}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self.app(scope, receive, send)
            return

        async def send_with_headers(message: Message) -> None:
            if "status" in message:
                headers = message["headers"]
                cache_headers = [] if any(name == NO_STORE[0] for name, _ in headers) else [NO_STORE]
                message = {
                    **message,
                    "headers": [*headers, (b"x-content-type-options", b"nosniff"), *cache_headers],
                }
            await send(message)

        try:
            max_bytes = self._check_request(scope, Headers(scope=scope))
            # A request counts as in flight only after its whole body has arrived.
            body = b"" if scope["method"] == "GET" else await _read_body(receive, max_bytes)
            if self.in_flight.count >= limits.MAX_QUEUE_LENGTH:
                raise HttpError(
                    503,
                    f"The request queue is at its limit of {limits.MAX_QUEUE_LENGTH:,}. Retry later.",
                    code="too_many_requests",
                )
        except HttpError as error:
            await error.to_response()(scope, receive, send_with_headers)
            return
        buffered_messages: list[Message] = [{"type": "http.request", "body": body}]

        async def replay_body() -> Message:
            return buffered_messages.pop() if buffered_messages else await receive()

        self.in_flight.add(1)
        try:
            await self.app(scope, replay_body, send_with_headers)
        finally:
            self.in_flight.add(-1)

    def _check_request(self, scope: Scope, headers: Headers) -> int:
        """Raise HttpError if the request is not allowed. Return its body size limit in bytes."""
        route = scope["path"].removeprefix(scope.get("root_path", ""))
        is_public = self.rate_limiter is not None and route.startswith("/public/")
        if not is_public:
            try:
                self._check_credentials(headers)
                scope[IS_AUTHENTICATED] = True
            except HttpError:
                if route not in UNAUTHENTICATED_ROUTES:
                    raise
        elif route.endswith(".js"):
            return 0
        elif self.rate_limiter and not self.rate_limiter.allow_request(scope):
            raise HttpError(429, f"Rate limit of {limits.PUBLIC_RATE} per IP address exceeded. Retry later.")
        origin = headers.get("origin")
        is_cross_site = (
            headers.get("sec-fetch-site") in ("cross-site", "same-site")
            and headers.get("sec-fetch-dest") != "document"
        )
        if (is_cross_site or not self._is_same_origin(headers)) and origin not in self.origins:
            raise HttpError(
                403,
                f"Cross-origin request from {origin or 'another site'} rejected. Add a shop's site to the "
                "server's allowed origins, or a proxy's public host to its allowed hosts.",
                "origin",
            )
        media_type = headers.get("content-type", "").partition(";")[0].strip().lower()
        if (
            is_public and media_type == "text/plain"
        ):  # Browsers send JSON as text/plain to avoid a CORS preflight.
            MutableHeaders(scope=scope)["content-type"] = "application/json"
        elif scope["method"] == "POST" and media_type != "application/json":
            raise HttpError(
                415,
                f'The media type must be application/json{" or text/plain" * is_public}; got "{media_type}".',
                "content-type",
            )
        max_bytes = limits.MAX_BODY_BYTES if scope.get(IS_AUTHENTICATED) else limits.MAX_PUBLIC_BODY_BYTES
        if (length := headers.get("content-length", "")).isdecimal():
            _check_size(int(length), max_bytes)
        return max_bytes

    def _check_credentials(self, headers: Headers) -> None:
        if self.key is None:
            # Prevents DNS rebinding, in which another site points its own host name at this IP address.
            if re.sub(r"^\[|\]?(:\d+)?$", "", headers.get("host", "").lower()) not in self.hosts:
                raise HttpError(
                    403, "Without a key, the Host header must be localhost or an allowed host.", "host"
                )
        elif not (
            hmac.compare_digest(_extract_key(headers.get("authorization", "")), self.key.encode())
            or self._has_session(self.key, headers)
        ):
            raise HttpError(
                401,
                'Send the key as "Authorization: Bearer KEY". The command "cfduck key" prints it.',
                "authorization",
            )

    def _has_session(self, key: str, headers: Headers) -> bool:
        """SameSite does not separate ports or subdomains, so the cookie counts only in same-origin requests."""
        cookies = cookie_parser("; ".join(headers.getlist("cookie")))
        return (
            headers.get("sec-fetch-site", "none") in ("none", "same-origin")
            and self._is_same_origin(headers)
            and sessions.is_valid_token(key, "session", cookies.get(sessions.get_cookie_name(key), ""))
        )

    def _is_same_origin(self, headers: Headers) -> bool:
        origin = headers.get("origin")
        return not origin or origin.partition("://")[2] in (
            headers.get("host"),
            *(self.hosts - {*LOOPBACK_HOSTS}),
        )


async def _read_body(receive: Receive, max_bytes: int) -> bytes:
    body = bytearray()
    with suppress(TimeoutError):
        async with asyncio.timeout(limits.BODY_TIMEOUT_SECONDS):
            while (message := await receive())["type"] == "http.request":
                body += message.get("body", b"")
                _check_size(len(body), max_bytes)
                if not message.get("more_body"):
                    return bytes(body)
    raise HttpError(
        408, f"Request body not received within the {limits.BODY_TIMEOUT_SECONDS:g} s timeout.", "body"
    )


def _check_size(size: int, max_bytes: int) -> None:
    if size > max_bytes:
        raise HttpError(413, f"Request body exceeds the limit of {max_bytes:,} bytes.", "body")


def _extract_key(authorization: str) -> bytes:
    """Return the Bearer token, or the password of Basic authentication with any user name."""
    scheme, _, value = authorization.partition(" ")
    if scheme.lower() == "basic":
        with suppress(ValueError):
            return base64.b64decode(value).partition(b":")[2]
    return value.encode("latin-1") if scheme.lower() == "bearer" else b""
