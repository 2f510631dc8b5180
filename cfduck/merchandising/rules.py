"""Adding and dropping rules."""

import warnings
from collections.abc import Iterable, Mapping
from contextlib import suppress
from numbers import Integral
from typing import Any

from cfduck.errors import CfduckError
from cfduck.merchandising.changes import commit_change, render_entry
from cfduck.options import Id
from cfduck.storage.database import Database
from cfduck.storage.snapshot import Snapshot
from cfduck.storage.sql_text import Struct


def add_rule(
    db: Database,
    action: str,
    movie: Id | None,
    factor: float | str | None,
    place: int | None,
    options: Mapping[str, Any],
) -> int:
    with suppress(ValueError):
        factor = None if factor is None else float(factor)
    attributes = {
        **options.get("attribute", {}),
        **({"genre": options["genre"]} if "genre" in options else {}),
    }
    rule = Struct(
        action=action,
        movie=f"id:{movie}" if isinstance(movie, Integral) else movie,
        attribute={name: _join_values(values) for name, values in attributes.items()} or None,
        **{
            bound_name: {name: str(bound) for name, bound in options.get(bound_name, {}).items()} or None
            for bound_name in ("at_least", "at_most")
        },
        factor=None if isinstance(factor, str) else factor,
        factor_attribute=factor.lower() if isinstance(factor, str) else None,
        place=place,
        **{name: str(options[name]) if name in options else None for name in ("starts", "ends", "placement")},
    )

    def create_entry(snapshot: Snapshot) -> str:
        with db.scope_temporary_tables():
            db.run_script("load/cells")
            db.run_script("load/times")
            [(entry,)] = db.run_script(
                "merchandising/rule_entry", rule=rule, last_rule_id=snapshot.last_rule_id, catalog=db.catalog
            )
        return str(entry)

    return int(commit_change(db, create_entry)["rule"]["rule_id"])


def warn_if_ineffective(db: Database, number: int, action: str) -> None:
    with db.open_snapshot(users=()):
        if number in find_unmatched_rules(db):
            warnings.warn(f"Rule {number} matches nothing.", stacklevel=3)
        elif action == "pin" and not db.execute(t"from cf_internal.visible_pin_matches({number}) limit 1"):
            warnings.warn(
                f"Rule {number} will not show while its item is hidden, or is not for sale.", stacklevel=3
            )


def drop_rule(db: Database, number: int) -> None:
    def create_entry(_: Snapshot) -> str:
        if not (rows := db.execute(t"select rule_id from cf_internal.all_rules where rule_id = {number}")):
            raise CfduckError(
                f"There is no rule {number}.",
                code="not_found",
                parameter="number",
                value=number,
                hint="To list the rules, run: cfduck rule list",
            )
        return render_entry(db, action="drop_rule", rule_id=rows[0][0])

    commit_change(db, create_entry)


def find_unmatched_rules(db: Database) -> list[int]:
    if not (db.is_installed and db.fetch_scalar("select exists (from cf_internal.all_rules)")):
        return []
    query = "select rule_id from cf_internal.rule_list() where matches = 0 and state <> 'ended'"
    return [number for (number,) in db.execute(query)]


def _join_values(values: object) -> str:
    return (
        "|".join(map(str, values))
        if isinstance(values, Iterable) and not isinstance(values, str)
        else str(values)
    )
