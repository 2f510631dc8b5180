"""Adding and dropping variants."""

import json
from collections.abc import Mapping
from typing import Any

from cfduck.errors import CfduckError, Parameter
from cfduck.merchandising.changes import commit_change
from cfduck.options import ListOptions, validate_options
from cfduck.query.execute import execute_query
from cfduck.query.placements import get_placement_options
from cfduck.query.plan import QueryType
from cfduck.query.registry import RECOMMEND
from cfduck.query.request import QueryRequest
from cfduck.storage.database import Database
from cfduck.storage.snapshot import Snapshot
from cfduck.storage.sql_text import Struct, render_call


def add_variant(db: Database, name: str, share: float, options: Mapping[str, Any]) -> None:
    name = db.fetch_scalar(t"select {name}::varchar")  # Uniqueness is checked on the text that is stored.

    def create_entry(_: Snapshot) -> str:
        shares = _fetch_shares(db)
        if name in shares or name.strip() in ("", "default"):
            raise CfduckError(
                f'A variant\'s name must be unique, and neither blank nor "default"; got "{name}".',
                code="invalid_input",
                parameter="name",
                value=name,
            )
        if not 0 < share <= (unassigned_share := 1 - sum(shares.values())) + 1e-9:
            raise CfduckError(
                t"{Parameter('share')} must be above 0 and at most the {unassigned_share:g} that is left; "
                t"got {share:g}.",
                code="out_of_range",
                parameter="share",
                value=share,
                hint="To release a variant's share, run: cfduck variant drop NAME",
            )
        stored_options = serialize_options(db, validate_variant_options(db, options))
        variant = Struct(name=name, share=min(share, 1), options=stored_options)
        return str(
            db.run_script("merchandising/variants_entry", added_variant=variant, dropped_name=None)[0][0]
        )

    commit_change(db, create_entry)


def drop_variant(db: Database, name: str) -> None:
    def create_entry(_: Snapshot) -> str:
        if name not in _fetch_shares(db):
            raise CfduckError(
                f'There is no variant "{name}".',
                code="not_found",
                parameter="name",
                value=name,
                hint="To list the variants, run: cfduck variant list",
            )
        return str(db.run_script("merchandising/variants_entry", added_variant=None, dropped_name=name)[0][0])

    commit_change(db, create_entry)


def record_experiment(db: Database) -> None:
    """If the variants were changed by SQL, record the experiment that has been running since."""
    db.run_script("merchandising/start_experiment")


def serialize_options(db: Database, options: Mapping[str, Any]) -> str:
    """Raises CfduckError for text that a JSON column would reject, so that no reader fails on the entry."""
    return str(db.fetch_scalar(t"select {json.dumps(options)}::json"))


def validate_variant_options(db: Database, options: Mapping[str, Any]) -> dict[str, Any]:
    """Return the options to store for a variant, after checking them with a test query."""
    validated_options = validate_options(
        options, [name for name in ListOptions.__annotations__ if name not in ("by_id", "lenient")]
    )
    return resolve_stored_options(db, validated_options, RECOMMEND)


def resolve_stored_options(db: Database, options: dict[str, Any], query_type: QueryType) -> dict[str, Any]:
    """The options, with `allow` and `deny` as ids. Raises CfduckError if a query cannot be run with them."""
    for name in options.keys() & {"allow", "deny"}:
        matches = render_call("cf_internal.movie_ids", options[name], "always", "ids", None)
        options[name] = [movie for (movie,) in db.execute(f"select distinct movie_id {matches} order by all")]
    if "placement" in options:
        get_placement_options(db, options["placement"], None)
    if options:
        test_options = options | {"by_id": True, "lenient": True}
        execute_query(db, query_type, [QueryRequest()], test_options, is_resolved=True).records()
    return options


def _fetch_shares(db: Database) -> dict[str, float]:
    return dict(db.execute(db.resolve_name_conflicts("select name, share from main.variants")))
