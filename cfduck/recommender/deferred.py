"""Defers the copy of a served file until a method needs it."""

from collections.abc import Callable
from typing import Any

from cfduck.recommender.queries import Queries

CONFIG_METHODS = {
    *(f"{action}_{subject}" for action in ("add", "drop") for subject in ("rule", "placement", "variant")),
    *("rules", "placements", "variants", "variant_of"),
}


class DeferredCopy:
    """A proxy for a Recommender. CONFIG_METHODS use `reader`, until any other attribute opens the copy."""

    def __init__(self, reader: Queries[Any], open_copy: Callable[[], Queries[Any]]) -> None:
        self._reader, self._open_copy = reader, open_copy
        self._writer: Queries[Any] | None = None

    def __getattr__(self, name: str) -> Any:
        if not self._writer and name not in CONFIG_METHODS:
            self._reader.database.close()
            self._writer = self._open_copy()
        return getattr(self._writer or self._reader, name)
