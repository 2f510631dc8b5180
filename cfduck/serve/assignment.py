"""Assigning users to variants, and applying a variant's options to a request."""

import json
import threading
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple, get_args

from cachetools import LRUCache

from cfduck.errors import CfduckError
from cfduck.merchandising.variants import validate_variant_options
from cfduck.options import SimilarMethod, merge_options
from cfduck.serve import schemas
from cfduck.storage.database import Database
from cfduck.storage.sql_text import literal

MAX_CACHED_USERS = 200_000
Options = dict[str, Any]


class Assignment(NamedTuple):
    """Both fields are None if no variant affects the request."""

    variant: str | None = None
    experiment: int | None = None


class VariantAssigner:
    def __init__(self, db: Database) -> None:
        self.db, self.ranges = db, db.fetch_records("from cf_internal.variant_ranges order by name")
        self.problem: str | None = None
        """Set if a variant that was written by SQL is invalid. No user is then assigned to any variant."""
        self._positions: LRUCache[str, float] = LRUCache(MAX_CACHED_USERS)
        self._lock = threading.Lock()
        for variant in self.ranges:
            try:
                variant["options"] = validate_variant_options(db, dict(json.loads(variant["options"])))
            except (CfduckError, TypeError, ValueError) as error:
                self.problem, self.ranges = f'The variant "{variant["name"]}" is invalid. {error}', []

    def fetch_positions(self, users: Collection[str]) -> dict[str, float]:
        """Return each user's hash position, which selects a variant's range. Uncached users share one query."""
        if not self.ranges:
            return {}
        with self._lock:
            positions = {user: self._positions[user] for user in users if user in self._positions}
        if uncached_users := [user for user in users if user not in positions]:
            position_sql = f"cf_internal.assignment_hash({literal(self.ranges[0]['salt'])}, who)"
            positions |= dict(
                self.db.execute(
                    f"select who, {position_sql} from unnest({literal(uncached_users)}) as users (who)"
                )
            )
            with self._lock:
                self._positions.update(positions)
        return positions

    def assign(
        self,
        user: str | None,
        schema: type[schemas.RequestSchema],
        request_options: Options,
        defaults: Options,
    ) -> tuple[Assignment, Options]:
        """Return the user's assignment and the merged options.

        `request_options` override the variant's options, which override `defaults`.
        """
        if not (user and self.ranges):
            return Assignment(), merge_options(defaults, request_options)
        merged_options = [
            merge_options(
                merge_options(
                    defaults, _select_applicable_options(variant["options"], schema, request_options)
                ),
                request_options,
            )
            for variant in self.ranges
        ]
        have_same_options = all(variant["options"] == self.ranges[0]["options"] for variant in self.ranges)
        if not have_same_options and all(options == merged_options[0] for options in merged_options):
            return Assignment(), merged_options[0]
        position = self.fetch_positions([user])[user]
        return next(
            (Assignment(variant["name"], variant["experiment"]), options)
            for variant, options in zip(self.ranges, merged_options, strict=True)
            if variant["low"] <= position <= variant["high"]
        )


def _select_applicable_options(
    variant: Mapping[str, Any], schema: type[schemas.RequestSchema], request_options: Options
) -> Options:
    """Return the options of `variant` that apply to a request."""
    if variant.get("placement") not in (None, request_options.get("placement")):
        return {}
    options = {name: value for name, value in variant.items() if name in schema.model_fields}
    if schema is schemas.Similar and options.get("method", "auto") not in get_args(SimilarMethod):
        del options["method"]
    return options
