"""Rate limits per IP address for the public routes. Each worker process has its own counters."""

import ipaddress
from contextlib import suppress

from limits import parse
from limits.storage import MemoryStorage
from limits.strategies import FixedWindowRateLimiter
from starlette.datastructures import Headers
from starlette.types import Scope

from cfduck.serve import limits


class RateLimiter:
    def __init__(self) -> None:
        self._limiter = FixedWindowRateLimiter(MemoryStorage())
        self._request_limit, self._item_limit = parse(limits.PUBLIC_RATE), parse(limits.ITEM_RATE)

    def allow_request(self, scope: Scope) -> bool:
        return self._limiter.hit(self._request_limit, _get_client_address(scope))

    def allow_event(self, scope: Scope, item: str, kind: str) -> bool:
        """Limit events per item, so that one client cannot promote or demote an item by using many visitor ids.

        Impressions have their own counter, since they would otherwise use up the limit on clicks.
        """
        counter_name = "impressions" if kind == "impression" else "interactions"
        return self._limiter.hit(self._item_limit, _get_client_address(scope), counter_name, item)


def get_untrusted_proxy(scope: Scope) -> str | None:
    """Return the peer's IP address if the request has an X-Forwarded-For header that the ASGI server ignored.

    For a trusted peer, the ASGI server has replaced the client's address with one from that header.
    """
    forwarded_for = ",".join(Headers(scope=scope).getlist("x-forwarded-for"))
    if not (forwarded_for and scope.get("client")):
        return None
    host = str(scope["client"][0])
    entries = {entry.strip() for entry in forwarded_for.split(",")}
    hosts_without_ports = {entry.rpartition(":")[0] for entry in entries}
    return None if {host, f"[{host}]"} & (entries | hosts_without_ports) else host


def _get_client_address(scope: Scope) -> str:
    """Return the client's IPv4 address, or its IPv6 /64 network, since one client can use all of that."""
    host = str((scope.get("client") or [""])[0])
    with suppress(ValueError):
        address = ipaddress.IPv6Address(host)
        return str(address.ipv4_mapped or ipaddress.IPv6Network((address, 64), strict=False))
    return host
