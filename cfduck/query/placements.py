"""Looking up a placement: a stored query type with its options."""

import json
from collections.abc import Mapping
from typing import Any, NamedTuple

from cfduck.errors import CfduckError, Parameter
from cfduck.options import PlacementQueryType
from cfduck.storage.database import Database
from cfduck.storage.snapshot import Dependency, Snapshot


class Placement(NamedTuple):
    question: PlacementQueryType
    options: dict[str, Any]
    fields: list[str]


def fetch_placements(snapshot: Snapshot) -> dict[str, Placement]:
    rows = snapshot.fetch_rows("from cf_internal.all_placements order by name", Dependency.CONFIG)
    return {
        name: Placement(question, json.loads(options), fields) for name, question, options, fields in rows
    }


def find_placement(placements: Mapping[str, Placement], name: str, question: str | None = None) -> Placement:
    """Raises CfduckError if there is none, or if it is for another `question`."""
    if name not in placements:
        raise CfduckError(
            f'Unknown placement "{name}". Choose from: {", ".join(placements) or "none"}.',
            code="unknown_placement",
            parameter="placement",
            value=name,
        )
    if question not in (None, placements[name].question):
        raise CfduckError(
            t'{Parameter("placement")} "{name}" is for the question {placements[name].question}.',
            code="conflicting_options",
            parameter="placement",
            value=name,
        )
    return placements[name]


def get_placement_options(db: Database, name: str, question: str | None) -> dict[str, Any]:
    """Its `allow` and `deny` are stored as ids, and get the id: prefix so that none is taken for a title."""
    with db.open_snapshot(users=()) as snapshot:
        options = find_placement(fetch_placements(snapshot), name, question).options
    return options | {
        option: [f"id:{movie_id}" for movie_id in options[option]]
        for option in options.keys() & {"allow", "deny"}
    }
