"""Renders Python values and macro calls as SQL."""

import glob
import math
from collections.abc import Callable, Iterable, Mapping
from datetime import datetime
from numbers import Integral, Real
from pathlib import Path
from string.templatelib import Template
from typing import Any

from cfduck.errors import CfduckError


class Sql(str):
    """Rendered verbatim."""


class Struct(dict[str, object]):
    """Rendered as a struct. Any other mapping is rendered as a map."""


def literal(value: object) -> str:
    """Render a SQL literal. Unlike a bound parameter, it can be displayed and does not import pandas."""
    if value is None:
        return "null"
    if isinstance(value, Sql):
        return value
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, Integral):
        return str(int(value))
    if isinstance(value, Real):
        if not math.isfinite(value):
            raise CfduckError(f"A number must be finite; got {value}.", code="out_of_range", value=value)
        return repr(float(value))
    if isinstance(value, Path):
        return literal(format_path(value))
    if isinstance(value, datetime):
        return f"timestamp '{value}'"
    if isinstance(value, Struct):
        return "{" + ", ".join(f"{literal(name)}: {literal(item)}" for name, item in value.items()) + "}"
    if isinstance(value, Mapping):
        items = (None if item != item else item for item in value.values())  # NaN is pandas' null.
        return (
            "map {"
            + ", ".join(map("{}: {}".format, _render_elements(value), map(literal, items), strict=False))
            + "}"
        )
    if isinstance(value, Iterable) and not isinstance(value, str):
        return f"[{', '.join(_render_elements(value))}]"
    text = str(value).encode(errors="replace").decode().replace("\0", "")
    return "'" + text.replace("'", "''") + "'"


def render_sql(sql: str | Template) -> str:
    """Write each value of a t-string as a literal. `{name:identifier}` quotes a name, and `{text:sql}` is verbatim."""
    if isinstance(sql, str):
        return sql
    formatters: dict[str, Callable[[Any], str]] = {"": literal, "identifier": identifier, "sql": render_sql}
    return "".join(
        part if isinstance(part, str) else formatters[part.format_spec](part.value) for part in sql
    )


def _render_elements(values: Iterable[object]) -> list[str]:
    """Render list elements. A list has one type, so an integer among strings becomes "id:N"."""
    values = list(values)
    has_text = any(isinstance(value, str) for value in values)
    return [literal(f"id:{value}" if has_text and isinstance(value, Integral) else value) for value in values]


def is_utf8(path: Path) -> bool:
    return not any("\ud800" <= character <= "\udfff" for character in str(path.absolute()))


def format_path(path: Path) -> str:
    """Return the absolute path, which DuckDB cannot mistake for a special name such as "md:"."""
    text = str(path.absolute())
    if not is_utf8(path):
        raise CfduckError(
            f"The path {text!a} is not UTF-8, which DuckDB requires. Rename it.",
            code="invalid_input",
            value=text,
        )
    return text


def quote_path(path: Path) -> str:
    """Render a glob-escaped path literal, so that DuckDB does not expand "ratings[1].csv"."""
    return literal(glob.escape(format_path(path)))


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def render_call(macro: str, *arguments: object, **options: object) -> str:
    """The query that calls a table macro. An option of None is left to its default."""
    named = [f"{name} := {literal(value)}" for name, value in options.items() if value is not None]
    return f"from {macro}({', '.join([*map(literal, arguments), *named])})"
