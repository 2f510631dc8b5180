"""Applies config entries, each of which is one change to the rules, the placements or the variants."""

import json

from cfduck.storage.session import Session


def apply_config(db: Session, body: str) -> int:
    """Apply an entry to the current catalog's tables. Return the id of the rule that it adds, or 0."""
    entry = json.loads(body)
    db.run_script(f"storage/config/{entry['action']}", entry=body)
    return int(entry["rule"]["rule_id"]) if entry["action"] == "add_rule" else 0


def store_config(db: Session, body: str) -> None:
    """Apply an entry to the file, including the objects that a reader does not copy."""
    if rule_id := apply_config(db, body):
        db.run_script("storage/config/advance_rule_ids", rule_id=rule_id)
    elif json.loads(body)["action"] == "set_variants":
        db.run_script("storage/config/renumber_lists")
