"""The manual's examples, reference and links are current. To regenerate the output: python docs/refresh.py"""

import re

import pytest
import refresh

ROOT = refresh.DOCS.parent


@pytest.fixture
def shop_file(data):
    return data / "online-retail" / "by-day"


@pytest.mark.parametrize("page", refresh.list_example_pages(), ids=lambda page: page.name)
def test_example_output_is_current(request, page):
    actual = refresh.render_page(page, lambda name: request.getfixturevalue(f"{name}_file"))
    assert actual == page.read_text(encoding="utf-8")


def test_reference_is_current(critics_file):
    """This also runs each macro's example."""
    assert refresh.render_reference(critics_file) == refresh.REFERENCE.read_text(encoding="utf-8")


def test_readme_links_to_every_page():
    linked_pages = set(re.findall(r"\(docs/([\w-]+\.md)", refresh.README.read_text(encoding="utf-8")))
    assert linked_pages == {page.name for page in refresh.DOCS.glob("*.md")}


def test_link_targets_exist():
    for page in [*refresh.list_pages(), ROOT / "CHANGELOG.md"]:
        for path, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text(encoding="utf-8")):
            target = page.parent / path if path else page
            assert target.exists(), (page.name, path)
            if anchor:
                headings = re.findall(r"(?m)^#+ (.*)", target.read_text(encoding="utf-8"))
                anchors = [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
                assert anchor in anchors, (page.name, path, anchor)


def test_documented_source_paths_exist():
    path_pattern = re.compile(r"`((?:benchmarks|cfduck|deploy|docs|sql|tests)/[a-z\d_./-]*)`")
    missing_paths = [
        (page.name, path)
        for page in refresh.list_pages()
        for path in path_pattern.findall(page.read_text(encoding="utf-8"))
        if not (ROOT / path).exists()
    ]
    assert missing_paths == []
