"""The Jinja environment that the report and the web UI share. Autoescaping is on."""

import re
from collections.abc import Mapping

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined

from cfduck.load.card_urls import find_card_url
from cfduck.report import formatting


def create_environment(*packages: str) -> Environment:
    loaders = [PackageLoader(package) for package in (*packages, "cfduck.report")]
    environment = Environment(
        loader=ChoiceLoader(loaders),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"number": "{:,.0f}".format, "url": find_url, "format_number": format_number}
    environment.globals["formatting"] = formatting
    return environment


def find_url(attributes: Mapping[str, str] | None, url_type: str) -> str | None:
    """Return an item's "image" or "link", if it is an http or https URL. A relative one is on the shop's site."""
    url = find_card_url(attributes or {}, url_type)
    return url if url and re.match(r"(?i)https?://", url) else None


def format_number(value: str) -> str:
    """Remove floating-point noise, as in 0.30000000000000004. Other text is returned unchanged."""
    return f"{float(value):.10g}" if re.fullmatch(r"-?\d+\.\d{11,}", value) else value
