"""Exports one user's data, and purges it from a file and its inbox, including their free pages."""

import json
from collections.abc import Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

from cfduck.errors import CfduckError
from cfduck.model import fit
from cfduck.query.result import STORED_TABLE_COMMENT
from cfduck.storage.database import Database
from cfduck.storage.export import replace_file
from cfduck.storage.inbox import Digests, ForgottenUsers, Inbox
from cfduck.storage.inbox_location import (
    get_inbox_path,
    has_inbox,
    is_shared,
    open_existing_inbox,
    open_inbox,
    open_local_inbox,
)
from cfduck.storage.sql_text import identifier, literal
from cfduck.storage.swap import open_copy
from cfduck.storage.work_directories import (
    create_work_directory,
    get_damaged_path,
    remove_abandoned_directories,
)
from cfduck.storage.writer import Writer

# The keys are those of the public output of `about`.
USER_TABLES = {
    "ratings": "main.ratings",
    "events": "main.events",
    "posted_ratings": "cf_internal.posted_ratings",
    "served": "main.served",
    "showings": "cf_internal.impression_counts",
    "visitors": "cf_internal.visitors",
    "dealt_as": "cf_internal.assignment_visitors",
}
SALT_QUERY = "select coalesce(min(salt), uuid()::varchar) from cf_internal.forgotten"


def forget_user(db: Database, user: str, may_be_unknown: bool) -> dict[str, int]:
    """The inbox is updated first, so that it rejects the user's events while the file is rewritten."""
    db.require_installed()
    with open_existing_inbox(db.path) as inbox:
        users = _list_id_variants(db, user)
        if not (
            may_be_unknown or fit.is_fitted_on_spark(db) or any(_fetch_user_rows(db, users, inbox).values())
        ):
            raise CfduckError(
                f'Unknown user "{user}". No table has a row with that id.',
                code="unknown_user",
                parameter="user",
                value=user,
            )
        users += _fetch_linked_visitors(inbox, users) if inbox else []
        salt = db.fetch_scalar(SALT_QUERY)
        digests = {
            (salt, db.fetch_scalar(t"select cf_internal.user_digest({salt}, {user_id})")) for user_id in users
        }
        deleted_counts = {}
        if inbox:
            inbox.add_forgotten(digests)
            deleted_counts["the inbox"] = inbox.delete_user_entries(users)
        _purge_copies(db.path, digests)
        return _rewrite_without_users(db, digests, users) | deleted_counts


def erase_forgotten_users(db: Database, digests: Digests) -> None:
    """Delete the users who were forgotten in another file, and are known only by `digests`."""
    if not digests:
        return
    _purge_copies(db.path, digests)
    with db.acquire_write_lock(), db.scope_temporary_tables():
        insert_tombstones(db, digests)
        has_rows = bool(_find_forgotten_ids(db))
    if has_rows:
        _rewrite_without_users(db, digests, [])


def unforget_user(db: Database, user: str) -> None:
    db.require_installed()
    digests = ", ".join(
        f"cf_internal.user_digest(salt, {literal(user_id)})" for user_id in _list_id_variants(db, user)
    )
    deleted_digests = set(db.execute(f"from cf_internal.forgotten where digest in ({digests})"))
    remove_tombstones(db, {digest for _, digest in deleted_digests})
    if not deleted_digests:
        raise CfduckError(
            f'The user "{user}" has not been forgotten.', code="not_found", parameter="user", value=user
        )
    if has_inbox(db.path):
        with open_inbox(db.path) as inbox:
            inbox.remove_forgotten(deleted_digests)


def remove_tombstones(db: Database, digests: set[str]) -> None:
    """Undo the forgets with `digests`, and record that so that an older file cannot reinstate them."""
    with db.acquire_write_lock(), db.transaction():
        db.execute(
            t"delete from cf_internal.forgotten where digest in {sorted(digests)}::varchar[]; "
            t"insert into cf_internal.unforgotten "
            t"(select unnest({sorted(digests)}::varchar[]) except from cf_internal.unforgotten)"
        )


def export_user_data(db: Database, user: str) -> dict[str, Any]:
    """Return every row that names `user`, by table."""
    db.require_installed()
    db.set_temporary_views("")
    users = _list_id_variants(db, user)
    with open_existing_inbox(db.path) as inbox:
        rows = _fetch_user_rows(db, users, inbox)
    with db.open_snapshot(users=()):
        variant = db.fetch_scalar(db.resolve_name_conflicts(f"select main.variant_of({literal(users[0])})"))
    user_summary = {"user": users[0], "variant": variant}
    with db.scope_temporary_tables():
        db.execute(t"create temp table cf_requested_users as select unnest({users}) as user_id")
        user_summary["was_forgotten"] = db.fetch_scalar(
            "select exists (from cf_internal.forgotten_users_in('cf_requested_users'))"
        )
    return user_summary | rows


def _purge_copies(path: Path, digests: Digests) -> None:
    """Remove the copies left by a restore or a killed process, and purge a SQLite inbox that has been replaced."""
    remove_abandoned_directories(path)
    get_damaged_path(path).unlink(missing_ok=True)
    if not (is_shared(path) and get_inbox_path(path).exists()):
        return
    forgotten = ForgottenUsers(digests)
    with open_local_inbox(path) as inbox:
        rows = inbox.store.execute("select distinct user_id from entries")
        if users := [user_id for (user_id,) in rows if user_id in forgotten]:
            inbox.delete_user_entries([*users, *_fetch_linked_visitors(inbox, users)])


def _fetch_linked_visitors(inbox: Inbox, users: Sequence[str]) -> list[str]:
    entries = inbox.fetch_user_entries(users)
    return sorted({json.loads(entry.body)["visitor"] for entry in entries if entry.kind == "login"})


def _list_id_variants(db: Database, user: str) -> list[str]:
    """Return the ids under which `user` may be stored: the resolved id, and an email address in lower case."""
    rows = db.execute(
        t"select distinct unnest([user_id, cf_internal.lower_if_email(user_id)]) "
        t"from cf_internal.resolve_users([{user}])"
    )
    return sorted(user_id for (user_id,) in rows)


def _fetch_user_rows(db: Database, users: Sequence[str], inbox: Inbox | None) -> dict[str, list[Any]]:
    user_filter = (
        f"user_id in {literal([*users, *(f'{user_id}.0' for user_id in users if user_id.isdecimal())])}"
    )
    queries = {
        name: db.resolve_name_conflicts(f"from {table}") + f" where {user_filter}"
        for name, table in USER_TABLES.items()
    }
    queries |= {name: f"from main.{identifier(name)} where {user_filter}" for name in _list_result_tables(db)}
    with db.scope_temporary_tables():
        db.set_variables(users=users)
        db.run_script("recommender/user_deletion/rejected_rows")
        queries["rejected_rows"] = (
            "from main.rejected_rows semi join cf_user_rejected_rows using (file, line)"
        )
        rows = {
            name: [
                json.loads(row)
                for (row,) in db.execute(f"select to_json(user_row) from ({query} order by all) as user_row")
            ]
            for name, query in queries.items()
        }
    entries = inbox.fetch_user_entries(users) if inbox else []
    return rows | {"inbox": [{"entry": entry.kind, **json.loads(entry.body)} for entry in entries]}


def _list_result_tables(db: Database) -> list[str]:
    """The tables that "recommend --all --table" wrote."""
    query = (
        "select table_name from duckdb_tables() semi join (from duckdb_columns() where column_name = 'user_id') "
        f"using (table_oid) where database_name = {literal(db.catalog)} and comment = {literal(STORED_TABLE_COMMENT)}"
    )
    return [name for (name,) in db.execute(query)]


def insert_tombstones(db: Database, digests: Digests) -> None:
    if new_digests := digests - set(db.execute("from cf_internal.forgotten")):
        rows = ", ".join(f"({literal(salt)}, {literal(digest)})" for salt, digest in new_digests)
        db.execute(f"insert into cf_internal.forgotten values {rows}")


def _find_forgotten_ids(db: Database) -> list[str]:
    clauses = [
        f"select user_id::varchar as user_id from main.{identifier(name)}" for name in _list_result_tables(db)
    ]
    db.execute(
        f"create or replace temp view cf_other_users as {' union '.join(['select null::varchar as user_id', *clauses])}"
    )
    return [user for (user,) in db.run_script("recommender/user_deletion/forgotten_ids")]


def _rewrite_without_users(db: Database, digests: Digests, user_ids: Sequence[str]) -> dict[str, int]:
    """Delete the rows in a copy, then replace the file with a copy of that: deleted rows remain in blocks."""
    with (
        db.instance.acquire_exclusive(),
        create_work_directory(db.path, db.location.parent) as directory,
    ):
        if db.has_other_connections():
            raise CfduckError(
                f"This process has other connections to {db.path}. Close them, and try again.",
                code="file_locked",
            )
        working_path, compacted_path = Path(directory, "first.duckdb"), Path(directory, "second.duckdb")
        with db.acquire_write_lock():
            db.execute("checkpoint")
        with open_copy(db, working_path):
            pass
        with closing(Writer(working_path)) as working:
            working.settings = db.settings
            insert_tombstones(working, digests)
            deleted_counts = _delete_user_rows(working, sorted({*user_ids, *_find_forgotten_ids(working)}))
            # Both files stay locked until they are closed, so no writer can intervene.
            with open_copy(working, compacted_path), ExitStack() as lock_stack:
                lock_stack.callback(db.release)
                lock_stack.callback(working.release)
                try:
                    replace_file(compacted_path, db.location, lock_stack.close)
                finally:
                    lock_stack.close()
                    db.open()
    return deleted_counts


def _delete_user_rows(db: Database, users: Sequence[str]) -> dict[str, int]:
    db.set_variables(users=users)
    db.run_script("recommender/user_deletion/rejected_rows")
    deleted_counts: dict[str, int] = dict(db.run_script("recommender/user_deletion/erase"))
    for name in _list_result_tables(db):
        if rows := db.fetch_scalar(f"delete from main.{identifier(name)} where cf_is_user(user_id)"):
            deleted_counts[name] = rows
        # With the methods user and textbook, the reasons are user ids.
        clauses = ", ".join(
            f"{column} = [id for id in {column} if not cf_is_user(id)]"
            for column in ("because", "because_ids")
        )
        db.execute(
            f"update main.{identifier(name)} set {clauses} where method in ('user', 'textbook', 'pinned')"
        )
    db.run_script("model/fit/lookups")
    if db.fetch_scalar("select exists (from cf_internal.model)"):
        db.run_script("model/fit/materialize")
    return deleted_counts
