"""Parsing the ids, kinds and times in requests with the loader's SQL, and caching the results."""

import json
import threading
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from cachetools import LRUCache

from cfduck.storage.database import Database

VISITOR_PREFIX = "visitor:"
"""Prefixed to a visitor id, so that it cannot collide with a user id."""
MAX_CACHED_CELLS = 200_000
CANONICAL_IDS_QUERY = "select id from cf_internal.known_ids where id = movie_id"
ID_FIELDS = ("movie", "clicked", "allow", "deny")

RequestParameters = dict[str, Any]
Cell = tuple[str, str]
"""An event's field name, such as user_id, and its raw text."""


class ParsedCell(NamedTuple):
    stored: str | None
    problem: str | None
    is_new: bool
    """Whether it is an item or an event kind that the file does not have."""
    is_guest: bool
    is_placeholder: bool = False
    """Whether it is a user id that means "not logged in": a guest's, a blank, 0 or -1."""


class IdParser:
    def __init__(self, db: Database) -> None:
        self.db = db
        self._cache: LRUCache[Cell, ParsedCell] = LRUCache(MAX_CACHED_CELLS)
        self._lock, self._thread_state = threading.Lock(), threading.local()

    def parse_cells(self, cells: Collection[Cell], recheck_new: bool = True) -> dict[Cell, ParsedCell]:
        """Parse `cells`. With `recheck_new`, cached results that have `is_new` are parsed again."""
        with self._lock:
            parsed_cells = {
                cell: parsed
                for cell in cells
                if (parsed := self._cache.get(cell)) and not (recheck_new and parsed.is_new)
            }
        ids = self.db.cache.fetch_values(CANONICAL_IDS_QUERY, None)
        parsed_cells |= {
            cell: ParsedCell(cell[1], None, False, False)
            for cell in cells
            if cell[0] == "movie_id" and cell[1] in ids
        }
        for script, are_times in (("parse_names", False), ("parse_times", True)):
            if unparsed_cells := [
                cell for cell in cells if cell not in parsed_cells and (cell[0] == "happened_at") == are_times
            ]:
                parsed_cells |= self._run_parser(script, unparsed_cells)
        return parsed_cells

    def normalize_ids(self, requests: Sequence[RequestParameters]) -> list[RequestParameters]:
        """Return each request's parameters, with its user id and item ids in stored form."""
        user_ids = {request["user"] for request in requests if request.get("user")}
        users = self.db.get_file_snapshot().resolve_users(user_ids)
        id_fields_by_request = [
            {name: _to_list(request[name]) for name in ID_FIELDS if name in request} for request in requests
        ]
        parsed_cells = self.parse_cells(
            {
                ("movie_id", cell)
                for id_fields in id_fields_by_request
                for ids in id_fields.values()
                for cell in ids
            },
            recheck_new=False,
        )
        normalized = []
        for parameters, id_fields in zip(requests, id_fields_by_request, strict=True):
            stored = {
                name: [parsed_cells["movie_id", cell].stored or cell for cell in ids]
                for name, ids in id_fields.items()
            }
            fields = {
                name: ids if isinstance(parameters[name], list) else ids[0] for name, ids in stored.items()
            }
            normalized.append(
                parameters | fields | ({"user": users[parameters["user"]]} if parameters.get("user") else {})
            )
        return normalized

    def _run_parser(self, script: str, cells: list[Cell]) -> dict[Cell, ParsedCell]:
        if not vars(self._thread_state):  # The macros last as long as the thread's connection.
            with self.db.use_timeout(0):
                self._thread_state.macros = [
                    self.db.run_script(f"load/{name}") for name in ("cells", "times")
                ]
        cells_json = json.dumps([{"field": field, "cell": cell} for field, cell in cells])
        parsed_cells = {
            (row[0], row[1]): ParsedCell(*row[2:])
            for row in self.db.run_script(f"serve/{script}", cells_json=cells_json)
        }
        with self._lock:
            self._cache.update(parsed_cells)
        return parsed_cells


def _to_list(ids: str | list[str]) -> list[str]:
    return [ids] if isinstance(ids, str) else ids
