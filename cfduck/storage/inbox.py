"""The inbox: the servers' event log. Each file stores its offset in it. See sql/storage/inbox/tables.sql."""

import hashlib
import json
import time
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from secrets import token_hex
from typing import Any, Literal, NamedTuple, Self

from cfduck.errors import InboxError
from cfduck.storage.inbox_stores import Store
from cfduck.storage.scripts import read_script

Kind = Literal["event", "movie", "mention", "list", "forget", "login", "config"]
Body = dict[str, Any]
Digests = set[tuple[str, str]]
"""The (salt, digest) pairs of forgotten users."""

ENTRY_COLUMNS = "number, kind, user_id, event_id, body"
INSERT_ENTRY = f"insert into entries ({ENTRY_COLUMNS}) values (?, ?, ?, ?, ?) on conflict do nothing"
# One row per visitor who has logged in. The primary key limits a visitor to one user, so rows are never updated or
# deleted. visitor_digest is the SHA-256 of the visitor's id. link_digest is that of the visitor's and the user's ids
# together, so it cannot be matched to a user without the visitor's id. The statement is not in tables.sql, so that
# adding the table to an inbox that is in use locks no other table.
CREATE_LINKS = (
    "create table if not exists visitor_links (visitor_digest text primary key, link_digest text not null)"
)
INSERT_LINK = "insert into visitor_links values (?, ?) on conflict do nothing"
INSERT_FORGOTTEN = "insert into forgotten values (?, ?) on conflict do nothing"
SELECT_RATING_KEYS = "select event_id from entries where number <= ? and event_id is not null and body like ?"
RATING_PATTERN = '%"rating":%'
BATCH_SIZE = 20_000
MICROSECONDS_PER_DAY = 86_400_000_000
IS_CHANGE = "kind in ('movie', 'mention', 'forget', 'login', 'config')"
"""The entries that affect all users. A query must repeat this predicate to use their partial index."""


class Entry(NamedTuple):
    number: int
    kind: Kind
    user_id: str | None
    event_id: str | None
    body: str


class ForgottenUsers:
    """A membership test for forgotten users, equivalent to cf_internal.forgotten_users_in."""

    def __init__(self, digests: Iterable[tuple[str, str]]) -> None:
        self.digests: Digests = set(digests)
        self._salts = {salt for salt, _ in self.digests}

    def __contains__(self, user: str | None) -> bool:
        if not (user and self._salts):
            return False
        spellings = {user, user.lower()} if "@" in user else {user}
        return any(
            (salt, _hash_text(salt + user_id)) in self.digests
            for salt in self._salts
            for user_id in spellings
        )


class Inbox:
    def __init__(self, store: Store) -> None:
        self.store = store
        try:
            store.execute("select 1 from counter")
        except InboxError:
            self._create_tables()
        try:
            store.execute("select 1 from visitor_links limit 1")
        except InboxError:
            self._create_visitor_links()
        if not self.get_metadata("changes index"):
            self._create_changes_index()
        self.id: str = self.get_metadata("id")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self.store.close()

    def add_entries(self, batches: Sequence[tuple[Kind, Sequence[Body]]], after: int = 0) -> list[int]:
        """Store atomically and durably, with numbers above `after`. Return each batch's count of new entries."""
        if not (entry_count := sum(len(bodies) for _, bodies in batches)):
            return [0] * len(batches)
        counts = []
        with self._begin_write(entry_count, after) as number:
            forgotten = self._find_forgotten_users(
                {body.get("user_id") for _, bodies in batches for body in bodies}
            )
            for kind, bodies in batches:
                rows = [
                    (
                        number + index,
                        kind,
                        body.get("user_id"),
                        _compute_event_key(body),
                        json.dumps(body | {"posted_at": number}),
                    )
                    for index, body in enumerate(bodies)
                    if body.get("user_id") not in forgotten and not self._is_pruned_duplicate(body)
                ]
                counts.append(self.store.execute_many(INSERT_ENTRY, rows) if rows else 0)
                number += len(bodies)
        return counts

    def add_config(self, body: Body, after: int) -> bool:
        """Append a config entry and return True, unless there already is one with a number above `after`."""
        with self._begin_write(1, after) as number:
            if self._select_entries(f"{IS_CHANGE} and kind = 'config'", [], after, 1):
                return False
            self.store.execute(INSERT_ENTRY, number, "config", None, None, json.dumps(body))
        return True

    def link_visitor(self, visitor: str, user: str) -> bool:
        """Link `visitor` to `user` permanently, unless it has a link. Return whether its link is to `user`."""
        visitor_digest, link_digest = _hash_link(visitor, user)
        query = "select link_digest from visitor_links where visitor_digest = ?"
        if not (rows := self.store.execute(query, visitor_digest)):
            with self._begin_write():
                self.store.execute(INSERT_LINK, visitor_digest, link_digest)
                rows = self.store.execute(query, visitor_digest)
        return bool(rows[0][0] == link_digest)

    def copy_visitor_links(self, source: Inbox) -> None:
        """Add the links in `source` of visitors that have none here."""
        links = source.store.execute("select visitor_digest, link_digest from visitor_links")
        for start in range(0, len(links), BATCH_SIZE):
            with self._begin_write():
                self.store.execute_many(INSERT_LINK, links[start : start + BATCH_SIZE])

    def fetch_events(self, after: int, users: Collection[str] | None, limit: int) -> list[Entry]:
        """Return up to `limit` events with numbers above `after`, for `users` or, if None, for all users."""
        user_filter = "" if users is None else f"and user_id in ({_render_placeholders(users)})"
        return self._select_entries(f"kind = 'event' {user_filter}", [*(users or ())], after, limit)

    def fetch_changes(self, after: int, limit: int = BATCH_SIZE) -> list[Entry]:
        """Return up to `limit` entries with numbers above `after` that affect all users."""
        return self._select_entries(IS_CHANGE, [], after, limit)

    def iterate_entries(self, after: int = 0, until: int | None = None) -> Iterator[list[Entry]]:
        """Yield, in batches, the entries with numbers above `after` and up to `until`."""
        last_number = self.get_last_entry_number() if until is None else until
        while batch := self._select_entries("number <= ?", [last_number], after, BATCH_SIZE):
            yield batch
            after = batch[-1].number

    def fetch_user_entries(self, users: Collection[str]) -> list[Entry]:
        return self._select_entries(f"user_id in ({_render_placeholders(users)})", [*users], 0, 1 << 62)

    def fetch_last_event_numbers(self, users: Collection[str], after: int) -> dict[str, int]:
        """Map each of `users` to the number of their last event, if that is above `after`."""
        query = (
            "select user_id, max(number) from entries "
            f"where kind = 'event' and user_id in ({_render_placeholders(users)})"
        )
        return (
            dict(self.store.execute(f"{query} and number > ? group by user_id", *users, after))
            if users
            else {}
        )

    def get_last_event_number(self) -> int:
        return int(
            self.store.execute("select coalesce(max(number), 0) from entries where kind = 'event'")[0][0]
        )

    def get_last_entry_number(self) -> int:
        return int(self.store.execute("select coalesce(max(number), 0) from entries")[0][0])

    def count_entries(
        self, after: int, kinds: Collection[Kind] = ("event", "movie", "list", "config")
    ) -> int:
        query = f"select count(*) from entries where number > ? and kind in ({_render_placeholders(kinds)})"
        return int(self.store.execute(query, after, *kinds)[0][0])

    def copy_from(self, source: Inbox) -> None:
        """Make this empty inbox a copy of `source`, without its registered offsets and refresh statuses."""
        self.set_metadata("id", source.id)
        for batch in source.iterate_entries():
            with self._begin_write(0, batch[-1].number):
                self.store.execute_many(INSERT_ENTRY, batch)
        with self._begin_write():
            self.store.execute_many(INSERT_FORGOTTEN, list(source.fetch_forgotten_digests()))
        self.copy_deduplication_keys(source)
        self.set_metadata("pruned", str(source.get_pruned_offset()))

    def copy_deduplication_keys(self, source: Inbox) -> None:
        """Add the visitor links and the ratings' event keys of `source`, which no database file stores."""
        self.copy_visitor_links(source)
        keys = source.store.execute(
            f"select digest from counted union {SELECT_RATING_KEYS}", 1 << 62, RATING_PATTERN
        )
        with self._begin_write():
            self.store.execute_many("insert into counted values (?) on conflict do nothing", keys)

    def has_entry(self, number: int) -> bool:
        return bool(self.store.execute("select 1 from entries where number = ?", number))

    def get_pruned_offset(self) -> int:
        """Return the number of the last pruned entry, or 0."""
        return int(self.get_metadata("pruned") or 0)

    def register_offset(self, consumer: str, offset: int) -> None:
        """Retain the entries above `offset`, until `consumer` registers again or its registration expires."""
        self.set_metadata(f"offset {consumer}", json.dumps([offset, _get_time_microseconds()]))

    def prune_entries(self, inbox_days: float, offset_days: float) -> None:
        """Delete the entries older than `inbox_days` that every consumer has, in batches so that writers can proceed.

        A registration that is older than `offset_days` is ignored.
        """
        now = _get_time_microseconds()
        registrations = self.store.execute("select value from facts where name like ?", "offset %")
        offsets = [
            offset
            for offset, registered_at in (json.loads(value) for (value,) in registrations)
            if now - registered_at <= offset_days * MICROSECONDS_PER_DAY
        ]
        last_number = min(min(offsets, default=0), now - round(inbox_days * MICROSECONDS_PER_DAY))
        while numbers := self.store.execute(
            "select number from entries where number <= ? order by number limit ?", last_number, BATCH_SIZE
        ):
            [batch_end] = numbers[-1]
            with self._begin_write():
                self.store.execute(
                    f"insert into counted {SELECT_RATING_KEYS} on conflict do nothing",
                    batch_end,
                    RATING_PATTERN,
                )
                self.store.execute("delete from entries where number <= ?", batch_end)
                self._write_metadata("pruned", str(max(batch_end, self.get_pruned_offset())))

    def fetch_forgotten_digests(self) -> Digests:
        return set(self.store.execute("select salt, digest from forgotten"))

    def add_forgotten(self, digests: Digests) -> None:
        """Reject future entries of these users, and notify every server with a "forget" entry."""
        if new_digests := digests - self.fetch_forgotten_digests():
            self._update_forgotten(INSERT_FORGOTTEN, new_digests)

    def remove_forgotten(self, digests: Digests) -> None:
        self._update_forgotten("delete from forgotten where salt = ? and digest = ?", digests)
        for _, digest in digests:
            self.set_metadata(f"unforgotten {digest}", digest)

    def fetch_unforgotten_digests(self) -> set[str]:
        """Return the digests that remove_forgotten has removed, and that have not been added again."""
        query = "select value from facts where name like ? except select digest from forgotten"
        return {digest for (digest,) in self.store.execute(query, "unforgotten %")}

    def delete_user_entries(self, users: Collection[str]) -> int:
        """Purge the entries of `users`, and stored error messages that name them. Return the entry count."""
        with self._begin_write():
            deleted_count = self.store.execute_many(
                f"delete from entries where user_id in ({_render_placeholders(users)})", [[*users]]
            )
            for name, value in self.store.execute("select name, value from facts where value like '{%'"):
                status = json.loads(value)
                if any(user.lower() in (status["error"] or "").lower() for user in users):
                    self._write_metadata(
                        name,
                        json.dumps(
                            status
                            | {"error": "The error message was deleted, since it named a forgotten user."}
                        ),
                    )
        self.store.purge_deleted_rows()
        return deleted_count

    def get_metadata(self, name: str) -> Any:
        return next(
            (value for (value,) in self.store.execute("select value from facts where name = ?", name)), None
        )

    def set_metadata(self, name: str, value: str) -> None:
        with self._begin_write():
            self._write_metadata(name, value)

    def _create_tables(self) -> None:
        with self.store.transaction():
            self.store.lock_for_creation()
            for statement in read_script("storage/inbox/tables").split(";\n"):
                self.store.execute(statement)
            self.store.disable_statistics()
            self.store.execute("insert into facts values ('id', ?) on conflict do nothing", token_hex(8))

    def _create_visitor_links(self) -> None:
        """An inbox from 0.4.0 has login entries but no links. Each visitor's first login becomes its link."""
        with self.store.transaction():
            self.store.lock_for_creation()
            self.store.execute(CREATE_LINKS)
            logins = self.store.execute(
                "select user_id, body from entries where kind = 'login' order by number"
            )
            self.store.execute_many(
                INSERT_LINK, [_hash_link(json.loads(body)["visitor"], user) for user, body in logins]
            )

    def _create_changes_index(self) -> None:
        """It replaces the index of an inbox from 0.4.0, which omits config entries."""
        with self.store.transaction():
            self.store.lock_for_creation()
            self.store.execute("drop index if exists changes_in_order")
            self.store.execute(
                f"create index if not exists changes_by_number on entries (number) where {IS_CHANGE}"
            )
            self._write_metadata("changes index", "changes_by_number")

    @contextmanager
    def _begin_write(self, entry_count: int = 0, after: int = 0) -> Iterator[int]:
        """Begin an exclusive transaction, reserve `entry_count` entry numbers, and yield the first."""
        with self.store.transaction():
            floor = max(after, _get_time_microseconds() if entry_count else 0)
            maximum = "case when last_entry > ? then last_entry else ? end"
            statement = f"update counter set last_entry = {maximum} + ? returning last_entry"
            yield self.store.execute(statement, floor, floor, entry_count)[0][0] - entry_count + 1

    def _select_entries(self, condition: str, values: list[object], after: int, limit: int) -> list[Entry]:
        query = (
            f"select {ENTRY_COLUMNS} from entries where {condition} and number > ? order by number limit ?"
        )
        return list(map(Entry._make, self.store.execute(query, *values, after, limit)))

    def _find_forgotten_users(self, users: Collection[str | None]) -> set[str]:
        salts = self.store.execute("select distinct salt from forgotten")
        candidates = [(_hash_text(salt + user), user) for (salt,) in salts for user in users if user]
        forgotten_users: set[str] = set()
        for start in range(0, len(candidates), 500):
            batch = dict(candidates[start : start + 500])
            forgotten_users |= {
                batch[digest]
                for (digest,) in self.store.execute(
                    f"select digest from forgotten where digest in ({_render_placeholders(batch)})", *batch
                )
            }
        return forgotten_users

    def _is_pruned_duplicate(self, body: Body) -> bool:
        key = "rating" in body and _compute_event_key(body)
        return bool(key and self.store.execute("select 1 from counted where digest = ?", key))

    def _update_forgotten(self, statement: str, digests: Digests) -> None:
        with self._begin_write(1) as number:
            self.store.execute_many(statement, list(digests))
            self.store.execute_many(INSERT_ENTRY, [(number, "forget", None, None, "{}")])

    def _write_metadata(self, name: str, value: str) -> None:
        self.store.execute(
            "insert into facts values (?, ?) on conflict (name) do update set value = excluded.value",
            name,
            value,
        )


def _compute_event_key(body: Body) -> str | None:
    parts = [body.get(name) for name in ("event_id", "user_id", "movie_id", "kind")]
    return _hash_text(json.dumps(parts))[:32] if parts[0] else None


def _hash_link(visitor: str, user: str) -> tuple[str, str]:
    """Return the row of visitor_links for `visitor` and `user`."""
    return _hash_text(visitor), _hash_text(json.dumps([visitor, user]))


def _hash_text(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def _render_placeholders(values: Collection[object]) -> str:
    return ", ".join("?" * len(values))


def _get_time_microseconds() -> int:
    return time.time_ns() // 1000
