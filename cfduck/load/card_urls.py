"""Selection of an item's link and main image from its attributes."""

import re
from collections.abc import Mapping

URL_ATTRIBUTE_PATTERNS = {
    "image": re.compile("(.*_)?(images?|img|photo|picture|thumbnail|poster)(_(url|src|link))?"),
    "link": re.compile("(product_|item_|page_)?(link|url|permalink)"),
}
SECONDARY_IMAGE_PATTERN = re.compile("(additional|alt|alternate|extra|gallery|lifestyle|swatch|variant)_")
TRAILING_URLS_PATTERN = r"(?s)(\||,\s|[\s,;]+https?://|;[^=]*$).*"
"""Matches all but the first URL of a cell, in Python and in DuckDB. A ";" before a "=" is part of a URL."""


def find_card_url(attributes: Mapping[str, str], url_type: str) -> str | None:
    """Return the item's main URL of `url_type`, which is "link" or "image". It may be relative."""
    name = min(
        filter(URL_ATTRIBUTE_PATTERNS[url_type].fullmatch, attributes),
        key=lambda name: (name != url_type, bool(SECONDARY_IMAGE_PATTERN.match(name))),
        default=None,
    )
    return re.sub(TRAILING_URLS_PATTERN, "", attributes[name]).replace(" ", "%20") if name else None
