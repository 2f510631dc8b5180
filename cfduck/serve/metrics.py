"""Counting and timing requests, for Prometheus."""

import os
import time
from collections import deque

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from prometheus_client.multiprocess import MultiProcessCollector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from cfduck.serve.rate_limiter import get_untrusted_proxy

MAX_RECENT_REQUESTS = 20_000
MULTIPROCESS_VARIABLE = "PROMETHEUS_MULTIPROC_DIR"
"""The environment variable that names the directory in which worker processes share their metrics."""


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.requests = Counter("cfduck_requests", "Requests handled", ["route", "status"], registry=registry)
        self.request_seconds = Histogram(
            "cfduck_request_seconds", "Request duration", ["route"], registry=registry
        )
        self.events = Counter("cfduck_events", "New events stored", registry=registry)
        self.dropped_events = Counter(
            "cfduck_dropped_events",
            "Events from browsers that were not stored",
            ["reason"],
            registry=registry,
        )
        for reason in ("rate_limit", "unlisted_item"):
            self.dropped_events.labels(reason)  # Export 0, so that Prometheus sees the first increase.
        self.untrusted_proxy_requests = Counter(
            "cfduck_untrusted_proxy_requests",
            "Requests with X-Forwarded-For from a peer that is not in FORWARDED_ALLOW_IPS",
            registry=registry,
        )
        self.untrusted_proxy: str | None = None
        """The peer address of this worker's latest such request."""
        self.model_age = Gauge(
            "cfduck_model_age_seconds",
            "Time since the build",
            registry=registry,
            multiprocess_mode="mostrecent",
        )
        self.pending_entries = Gauge(
            "cfduck_inbox_entries",
            "Inbox entries that are pending until the next refresh",
            registry=registry,
            multiprocess_mode="mostrecent",
        )
        self.refresh_failed = Gauge(
            "cfduck_refresh_failed",
            "1 if the last refresh failed",
            registry=registry,
            multiprocess_mode="mostrecent",
        )
        self.inbox_failed = Gauge(
            "cfduck_inbox_failed",
            "1 if the inbox cannot be read or written, or was deleted",
            registry=registry,
            multiprocess_mode="mostrecent",
        )
        self.recent: deque[tuple[float, float]] = deque(maxlen=MAX_RECENT_REQUESTS)
        """The end time and the duration in seconds of each recent list request."""

    def get_combined_registry(self) -> CollectorRegistry:
        if MULTIPROCESS_VARIABLE not in os.environ:
            return self.registry
        MultiProcessCollector(registry := CollectorRegistry())  # type: ignore[no-untyped-call]
        return registry


class MetricsMiddleware:
    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self.app, self.metrics = app, metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        start = time.monotonic()
        if scope["type"] == "http" and (proxy := get_untrusted_proxy(scope)):
            self.metrics.untrusted_proxy = proxy
            self.metrics.untrusted_proxy_requests.inc()

        async def record_and_send(message: Message) -> None:
            if message["type"] == "http.response.start":
                route, now = getattr(scope.get("route"), "path", "other"), time.monotonic()
                self.metrics.requests.labels(route, message["status"]).inc()
                self.metrics.request_seconds.labels(route).observe(now - start)
                if route in ("/recommend", "/similar", "/basket", "/shelves", "/public/shelves"):
                    self.metrics.recent.append((now, now - start))
            await send(message)

        await self.app(scope, receive, record_and_send)
