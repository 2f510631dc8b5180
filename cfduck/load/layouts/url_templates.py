"""Render the SQL for a catalog's `link` and `image` attributes from templates such as /products/{Handle}."""

import re
from collections.abc import Callable, Mapping

from cfduck.errors import CfduckError, Parameter
from cfduck.load.card_urls import TRAILING_URLS_PATTERN, URL_ATTRIBUTE_PATTERNS
from cfduck.load.layouts.exports import Export
from cfduck.load.layouts.fields import normalize_name
from cfduck.load.read_options import ReadOptions
from cfduck.load.table import TextTable
from cfduck.storage.sql_text import literal

PLACEHOLDER_PATTERN = re.compile(r"\{([^{}]+?)(?::(slug|path))?\}")
ID_PLACEHOLDER = "{movie_id}"
"""sql/load/catalog/movies.sql substitutes it, since ids are final only after SKUs are grouped into products."""


def render_url_attributes(
    table: TextTable,
    export: Export | None,
    options: ReadOptions,
    attribute_indexes: Mapping[str, int],
    render_text: Callable[[str], str],
) -> dict[str, str]:
    """Return SQL by attribute name. `attribute_indexes` has the column index of each of the file's attributes."""
    expressions = {}
    for url_type, template in options.url_templates.items():
        if template is None and export:
            template = _get_default_template(table, export, url_type, attribute_indexes)
        elif template:
            _validate_template(table, template, f"{url_type}_template")
        if template:
            expressions[url_type] = _render_template(table, template, url_type, render_text)
    return expressions


def _get_default_template(
    table: TextTable, export: Export, url_type: str, attribute_indexes: Mapping[str, int]
) -> str | None:
    """Return None if the file lacks one of the template's columns, or has a link column that was added to it."""
    template = export.url_templates.get(url_type, "")
    indexes = [_find_column(table, heading) for heading in _get_headings(template)]
    has_link_column = url_type == "link" and any(
        URL_ATTRIBUTE_PATTERNS["link"].fullmatch(name) and index not in indexes
        for name, index in attribute_indexes.items()
    )
    return None if None in indexes or has_link_column else template


def _validate_template(table: TextTable, template: str, parameter: str) -> None:
    remainder = PLACEHOLDER_PATTERN.sub("", template)
    has_valid_start = re.match("(?i)/|https?://", template) or PLACEHOLDER_PATTERN.fullmatch(template)
    if remainder == template or re.search("[{}]", remainder) or not has_valid_start:
        raise CfduckError(
            t"{Parameter(parameter)} must start with / or https:// and have a column name in braces, as in "
            t'/products/{{Handle}}; got "{template}".',
            code="invalid_input",
            parameter=parameter,
            value=template,
        )
    for heading in _get_headings(template):
        if _find_column(table, heading) is None:
            raise CfduckError(
                t'{Parameter(parameter)} names the column "{heading}", which is not in {table.name}. '
                t"Choose from: {', '.join(dict.fromkeys(['movie_id', *table.labels]))}.",
                code="invalid_input",
                parameter=parameter,
                value=template,
            )


def _get_headings(template: str) -> list[str]:
    return [match[1] for match in PLACEHOLDER_PATTERN.finditer(template) if match[0] != ID_PLACEHOLDER]


def _find_column(table: TextTable, heading: str) -> int | None:
    """Return the index of the column `heading`. If none matches exactly, ignore case and punctuation."""
    if heading in table.labels:
        return table.labels.index(heading)
    names, name = list(map(normalize_name, table.labels)), normalize_name(heading)
    return names.index(name) if name in names else None


def _render_template(
    table: TextTable, template: str, url_type: str, render_text: Callable[[str], str]
) -> str:
    """The result is NULL in a row where any of the template's columns is blank."""
    parts, absolute_urls, offset = [], [], 0
    for match in PLACEHOLDER_PATTERN.finditer(template):
        if match[0] == ID_PLACEHOLDER:
            continue
        value = f"cf_nullif_blank({render_text(f'c{_find_column(table, match[1])}')})"
        if url_type == "image":
            # no_selection is Magento's value for a product with no image.
            value = f"nullif(regexp_replace({value}, {literal(TRAILING_URLS_PATTERN)}, ''), 'no_selection')"
        if match[2] == "slug":
            value = rf"url_encode(nullif(trim(regexp_replace(lower({value}), '[^\pL\pM\pN]+', '-', 'g'), '-'), ''))"
        elif match[2] == "path":
            absolute_urls.append(f"nullif(regexp_extract({value}, '(?i)^https?://.*'), '')")
            value = f"replace(url_encode(ltrim({value}, '/')), '%2F', '/')"
        elif match[0] != template:
            value = f"url_encode({value})"
        parts += [literal(template[offset : match.start()]), value]
        offset = match.end()
    return f"coalesce({', '.join([*absolute_urls, ' || '.join([*parts, literal(template[offset:])])])})"
