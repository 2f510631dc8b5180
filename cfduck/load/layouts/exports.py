"""The export layouts declared in exports.toml, and the lookup of their headings in a header."""

import re
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

from cfduck.storage.sql_text import literal


class Location(NamedTuple):
    """The location of a value: a column, a JSON path in a column, or (`column` is None) a path in a line item."""

    label: str
    column: int | None
    path: str = ""

    @property
    def sql(self) -> str:
        if match := re.fullmatch(r"\[(\w+)\]\.(.+)", self.path):
            entries = f"try(json_extract(c{self.column}, '$[*]'))"
            return f"[entry ->> '$.{match[2]}' for entry in {entries} if (entry ->> 'key') = '{match[1]}'][1]"
        cell = f"c{self.column}" if self.column is not None else "item" if self.path else "null::varchar"
        return f"try({cell} ->> {literal(f'$.{self.path}')})" if self.path else cell


@dataclass(frozen=True)
class Export:
    name: str
    role: str
    signature: list[str]
    is_exact: bool = False
    columns: dict[str, list[str]] = field(default_factory=dict)
    line_item_columns: list[str] = field(default_factory=list)
    attribute_headings: dict[str, str] = field(default_factory=dict)
    url_templates: dict[str, str] = field(default_factory=dict)
    stock_tracker_columns: list[str] = field(default_factory=list)
    item_event_kinds: list[str] = field(default_factory=list)
    excluded_items: list[str] = field(default_factory=list)
    blank_in_cart_exports: list[str] = field(default_factory=list)
    has_size_suffix: bool = False
    has_no_ids: bool = False
    fills_down: bool = False
    has_short_rows: bool = False
    date_order: str | None = None
    scale: tuple[float, float] | None = None
    unrated: str | None = None

    def locate_headings(self, header: Sequence[str], headings: Sequence[str]) -> list[Location]:
        """Return the locations of those `headings` that are present in `header`."""
        normalized_header, locations = list(map(_normalize_heading, header)), []
        for heading in headings:
            root_name, _, path = heading.partition(".")
            if matching_columns := [
                n
                for n, name in enumerate(normalized_header)
                if fnmatchcase(name, _normalize_heading(heading))
            ]:
                locations.append(Location(header[matching_columns[0]], matching_columns[0]))
            elif root_name == "line" and self.locate_headings(header, self.line_item_columns):
                locations.append(Location(path, None, path))
            elif path and _normalize_heading(root_name) in normalized_header:
                locations.append(
                    Location(heading, normalized_header.index(_normalize_heading(root_name)), path)
                )
        return locations


def detect_export(header: Sequence[str] | None, role: str | None) -> Export | None:
    normalized_header = set(map(_normalize_heading, header or []))
    for export in load_exports():
        normalize, header_names = (
            (str, set(header or [])) if export.is_exact else (_normalize_heading, normalized_header)
        )
        if export.role == role and all(
            header_names & {*map(normalize, alternatives.split("|"))} for alternatives in export.signature
        ):
            return export
    return None


@cache
def load_exports() -> list[Export]:
    entries = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
    return [Export(name, **entry) for name, entry in entries.items()]


@lru_cache(maxsize=4096)
def _normalize_heading(heading: str) -> str:
    return re.sub(r"[^\w*]|_", "", heading.lower())
