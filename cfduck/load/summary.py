"""The summary that a load returns."""

import shlex
from dataclasses import dataclass, field


@dataclass(frozen=True)
class EventCounts:
    """The new lines of an event log, by category. The categories are disjoint."""

    by_users: int
    returns: int
    by_guests: int
    zero_weight: int
    """Lines with a quantity or a weight of 0."""
    weights: dict[str, float]


@dataclass(frozen=True)
class LoadSummary:
    """The row counts and notes of a load. Each input row is counted once: as loaded, replaced or skipped."""

    file: str = ""
    layout: str = ""
    """The export format that was recognized, if any."""
    columns: dict[str, str] = field(default_factory=dict)
    rows: int = 0
    loaded: int = 0
    replaced: int = 0
    """Rows that duplicate another's user and movie. In an event log, lines that were already stored."""
    skipped_bad: int = 0
    skipped_empty: int = 0
    skipped_forgotten: int = 0
    metadata_files: dict[str, int] = field(default_factory=dict)
    """The number of valid rows in the movies and links files, by file name."""
    unlisted: int = 0
    """Rated movies that the movies file, if there was one, does not have."""
    rejected: int = 0
    """Rows now in the table rejected_rows, from all the files."""
    events: EventCounts | None = None
    notes: list[str] = field(default_factory=list)
    """Automatic decisions and omissions that the user may want to override."""


def describe_unused_columns(
    columns: dict[str, str], unused_columns: dict[str, str], is_known_export: bool
) -> list[str]:
    """Return notes on `unused_columns`, which maps each unread column to the field that it resembles."""
    if columns.get("rating") == "the grid" and unused_columns:
        return [f"Left out of the grid: {', '.join(unused_columns)}."]
    needs_no_count = is_known_export or bool(columns.keys() & {"rating", "quantity", "order", "kind"})
    numeric_columns = [
        label for label, likely_field in unused_columns.items() if likely_field == "count" and needs_no_count
    ]
    alternatives = [
        f"{label} ({likely_field})"
        for label, likely_field in unused_columns.items()
        if likely_field in columns
    ]
    notes = [
        f"Column {label} looks like a {likely_field}, but was not used. "
        f"To use it as that, add: --columns {shlex.quote(f'{likely_field}={label}')}"
        for label, likely_field in unused_columns.items()
        if likely_field not in columns and label not in numeric_columns
    ]
    notes += (
        [f"Not used, though --columns can choose them: {', '.join(alternatives)}."] if alternatives else []
    )
    return notes + (
        [f"Numbers that were not used: {', '.join(numeric_columns)}."]
        if numeric_columns and not is_known_export
        else []
    )
