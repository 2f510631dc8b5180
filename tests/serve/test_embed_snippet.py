"""The manual shows the same embed snippet as the server."""

from pathlib import Path

import pytest

from cfduck.serve.embed import render_script_snippet

DOCS = Path(__file__).parents[2] / "docs"


@pytest.mark.parametrize(
    ("page", "base_url"),
    [("website-integration.md", "https://recs.shop.example"), ("shop-tutorial.md", "http://localhost:8000/")],
)
def test_documented_snippet_is_current(page, base_url):
    assert render_script_snippet(base_url) in (DOCS / page).read_text(encoding="utf-8")
