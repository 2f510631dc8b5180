"""Login tokens and session cookies for the page. Both expire, and are signed with the key without revealing it."""

import hmac
import re
import time
from typing import Literal

Purpose = Literal["login", "session"]

LIFETIME_SECONDS: dict[Purpose, int] = {"login": 3600, "session": 30 * 86400}


def create_token(key: str, purpose: Purpose) -> str:
    expires_at = int(time.time()) + LIFETIME_SECONDS[purpose]
    return f"{expires_at}.{_sign(key, f'{purpose} {expires_at}')}"


def is_valid_token(key: str, purpose: Purpose, token: str) -> bool:
    if not (match := re.fullmatch(r"([0-9]{1,12})\.([0-9a-f]{64})", token)):
        return False
    expires_at, signature = match.groups()
    return hmac.compare_digest(signature, _sign(key, f"{purpose} {expires_at}")) and time.time() < int(
        expires_at
    )


def get_cookie_name(key: str) -> str:
    """Browsers share cookies between the ports of a host, so each key has its own cookie name."""
    return f"cfduck-{_sign(key, 'cookie name')[:8]}"


def _sign(key: str, message: str) -> str:
    return hmac.new(key.encode(), message.encode(), "sha256").hexdigest()
