"""Linking a visitor to a user, who inherits the visitor's events, served lists and variant."""

import json

from cfduck.serve.ids import VISITOR_PREFIX
from cfduck.serve.reloader import ServedDatabase
from cfduck.storage.sql_text import literal

HAS_VARIANT_QUERY = (
    "select exists (from main.served where user_id = {0} and variant is not null) "
    "or exists (from cf_internal.assignment_visitors where user_id = {0})"
)
IS_ASSIGNED_TO_OTHER_USER_QUERY = (
    "select bool_and(user_id <> {0}) from cf_internal.assignment_visitors where visitor = {1}"
)


def is_guest_id(served: ServedDatabase, user_id: str) -> bool:
    """Whether `user_id` is a placeholder that all guests share, such as 0, "guest" or "null"."""
    return served.ids.parse_cells({("user_id", user_id)})["user_id", user_id].is_placeholder


def log_in(served: ServedDatabase, visitor_id: str, user_id: str) -> None:
    """Post the visitor's events again as the user's. sql/storage/inbox/logins.sql does the rest at the next refresh.

    Does nothing if either id is a guest placeholder, or if the visitor is linked to another user.
    """
    db, visitor = served.db, VISITOR_PREFIX + visitor_id
    parsed_ids = served.ids.parse_cells({("user_id", user_id), ("user_id", visitor_id)})
    user = parsed_ids["user_id", user_id].stored
    if not user or user == visitor or any(parsed.is_placeholder for parsed in parsed_ids.values()):
        return
    # The link is stored for a forgotten user too, or the next user to log in would inherit their views.
    if not _link_visitor(served, visitor, user) or not (
        served.filter_forgotten(user) and served.filter_forgotten(visitor)
    ):
        return
    with db.open_snapshot([visitor]):
        stored_events = db.run_script("serve/visitor_events", visitor=visitor)
    events = [
        {name: value for name, value in json.loads(body).items() if value is not None} | {"user_id": user}
        for (body,) in stored_events
    ]
    keeps_variant = user not in served.state.first_visitors and not db.fetch_scalar(
        db.resolve_name_conflicts(HAS_VARIANT_QUERY).format(literal(user))
    )
    login = {"user_id": user, "visitor": visitor, "deals": keeps_variant}
    served.inbox.add_entries([("event", events), ("login", [login])], served.last_entry)


def _link_visitor(served: ServedDatabase, visitor: str, user: str) -> bool:
    """Return whether `visitor` is now linked to `user`. The file may record a login that predates the inbox's links."""
    query = served.db.resolve_name_conflicts(IS_ASSIGNED_TO_OTHER_USER_QUERY).format(
        literal(user), literal(visitor)
    )
    return not served.db.fetch_scalar(query) and served.inbox.link_visitor(visitor, user)
