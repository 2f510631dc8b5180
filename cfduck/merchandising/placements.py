"""Placements: named query types with stored options, such as the shelf on a home page."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, get_args

from cfduck.errors import CfduckError
from cfduck.merchandising.changes import commit_change, render_entry
from cfduck.merchandising.variants import resolve_stored_options, serialize_options
from cfduck.options import CALL_ONLY, PlacementQueryType, validate_options
from cfduck.query.placements import get_placement_options
from cfduck.query.registry import PLACEMENT_QUERY_TYPES
from cfduck.storage.database import Database
from cfduck.storage.snapshot import Snapshot
from cfduck.storage.sql_text import Struct

PRIVATE_ATTRIBUTE_PATTERN = re.compile(
    "cost|margin|profit|markup|wholesale|cogs|purchase_price", re.IGNORECASE
)
"""Matches the attributes that are never sent to a browser."""


def add_placement(
    db: Database, name: str, question: str, fields: Sequence[str], options: Mapping[str, Any]
) -> None:
    """Replaces any placement named `name`."""
    if not re.fullmatch(r"[\w-]{1,100}", name):
        raise CfduckError(
            f'A placement\'s name must be 1 to 100 letters, digits, - or _, as in also-bought; got "{name}".',
            code="invalid_input",
            parameter="name",
            value=name,
        )
    if question not in PLACEMENT_QUERY_TYPES:
        raise CfduckError(
            f'Unknown question "{question}". Choose from: {", ".join(get_args(PlacementQueryType))}.',
            code="invalid_choice",
            parameter="question",
            value=question,
        )
    if private_fields := [field for field in fields if PRIVATE_ATTRIBUTE_PATTERN.search(field)]:
        raise CfduckError(
            f'A placement\'s fields are public, so the private attribute "{private_fields[0]}" cannot be one.',
            code="invalid_input",
            parameter="fields",
            value=private_fields[0],
        )
    query_type = PLACEMENT_QUERY_TYPES[question]
    allowed_options = [option for option in query_type.options.__annotations__ if option not in CALL_ONLY]

    def create_entry(_: Snapshot) -> str:
        stored_options = resolve_stored_options(db, validate_options(options, allowed_options), query_type)
        placement = Struct(
            question=question,
            options=serialize_options(db, stored_options),
            fields=[field.lower() for field in fields],
        )
        return render_entry(db, action="set_placement", name=name, placement=placement)

    commit_change(db, create_entry)


def drop_placement(db: Database, name: str) -> None:
    def create_entry(_: Snapshot) -> str:
        get_placement_options(db, name, None)  # Raises an error for an unknown name.
        return render_entry(db, action="set_placement", name=name)

    commit_change(db, create_entry)
