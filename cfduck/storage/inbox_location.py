"""Locates a file's inbox. It is FILE.inbox, unless FILE.inbox-shared holds a PostgreSQL URL."""

import os
import shutil
from contextlib import AbstractContextManager, closing, nullcontext, suppress
from pathlib import Path
from typing import NamedTuple

from cfduck.errors import CfduckError, InboxUnreachableError, Parameter
from cfduck.storage.session import Session
from cfduck.storage.sql_text import literal
lazy from cfduck.storage.inbox import Inbox
lazy from cfduck.storage.inbox_postgres import PostgresStore
lazy from cfduck.storage.inbox_stores import SqliteStore, Store
lazy from cfduck.storage.reader import IsolatedReader

INBOX_URL_VARIABLE = "CFDUCK_INBOX"
"""The environment variable that may hold a shared inbox's full URL, including its password."""

_urls: dict[Path, str] = {}


class InboxOffset(NamedTuple):
    entry: int = 0
    """The file has every entry up to this one."""
    movie: int = 0
    """The offset for product entries. It can exceed `entry` only in a file of format 4."""


def get_inbox_path(path: Path) -> Path:
    return Path(f"{path.resolve()}.inbox")


def get_inbox_id_path(path: Path) -> Path:
    return Path(f"{path.resolve()}.served-inbox")


def is_shared(path: Path) -> bool:
    return _get_url_file_path(path).exists()


def has_inbox(path: Path) -> bool:
    return get_inbox_path(path).exists() or is_shared(path)


def share_inbox(path: Path, url: str, may_be_unreachable: bool = False) -> None:
    """Switch `path` to the inbox at `url`. The password is visible only to this process and its children.

    `may_be_unreachable` has no effect if `path` has a SQLite inbox, whose visitor links must be copied.
    """
    if not url.startswith(("postgresql://", "postgres://")):
        raise CfduckError(
            t"{Parameter('inbox')} must be a URL such as postgresql://USER@HOST/DATABASE. To ingest "
            t"another machine's SQLite inbox, run a refresh on that machine.",
            code="invalid_input",
            parameter="inbox",
            value=url,
        )
    is_moving = get_inbox_path(path).exists() and not is_shared(path)
    if path.exists() and is_moving:
        with closing(IsolatedReader(path)) as db, open_inbox(path) as local_inbox:
            if local_inbox.count_entries(
                get_inbox_offset(db, local_inbox).entry, ("event", "movie", "config")
            ):
                raise CfduckError(
                    f"{get_inbox_path(path).name} has pending entries.",
                    code="data_loss",
                    parameter="inbox",
                    value=url,
                    hint=t"To ingest them first, run without {Parameter('inbox')}: cfduck refresh",
                )
    store, url_path = PostgresStore(url), _get_url_file_path(path)
    ignored_errors = [InboxUnreachableError] if may_be_unreachable and not is_moving else []
    with suppress(*ignored_errors), _open_store(store) as shared_inbox:
        if is_moving:
            with open_inbox(path) as local_inbox:
                shared_inbox.copy_visitor_links(local_inbox)
            get_inbox_id_path(path).unlink(missing_ok=True)
    # On a full disk, a needless write would truncate the file.
    if not is_shared(path) or url_path.read_text(encoding="utf-8") != store.redacted_url:
        url_path.write_text(store.redacted_url, encoding="utf-8")
    _urls[path.resolve()] = url


def get_subprocess_environment(path: Path) -> dict[str, str]:
    """Return the environment in which a subprocess opens the same inbox."""
    url = _urls.get(path.resolve())
    return {**os.environ, **({INBOX_URL_VARIABLE: url} if url else {})}


def open_inbox(path: Path) -> Inbox:
    """Open the inbox of `path`, creating it if it does not exist."""
    if is_shared(path):
        return _open_store(
            PostgresStore(
                get_subprocess_environment(path).get(INBOX_URL_VARIABLE)
                or _get_url_file_path(path).read_text(encoding="utf-8")
            )
        )
    return open_local_inbox(path)


def open_existing_inbox(path: Path) -> AbstractContextManager[Inbox | None]:
    """Open the inbox of `path`. The context's value is None if it has none."""
    return open_inbox(path) if has_inbox(path) else nullcontext()


def open_local_inbox(path: Path) -> Inbox:
    """Open or create FILE.inbox, even if `path` has since moved to a shared inbox."""
    if not get_inbox_path(path).exists():
        for suffix in ("-wal", "-shm"):  # Stale SQLite files of a deleted inbox.
            Path(f"{get_inbox_path(path)}{suffix}").unlink(missing_ok=True)
        get_inbox_path(path).touch(0o600)
        if path.exists():
            shutil.copymode(path, get_inbox_path(path))
    return _open_store(SqliteStore(get_inbox_path(path)))


def get_inbox_offset(db: Session, inbox: Inbox) -> InboxOffset:
    rows = db.execute(t"select last_entry, last_movie from cf_internal.inboxes where inbox_id = {inbox.id}")
    return InboxOffset(*rows[0]) if rows else InboxOffset()


def set_inbox_offset(db: Session, inbox: Inbox, offset: InboxOffset) -> None:
    db.execute(
        f"delete from cf_internal.inboxes where inbox_id = {literal(inbox.id)}; "
        f"insert into cf_internal.inboxes values ({literal(inbox.id)}, {offset.entry}, {max(offset)})"
    )


def _open_store(store: Store) -> Inbox:
    try:
        return Inbox(store)
    except BaseException:
        store.close()
        raise


def _get_url_file_path(path: Path) -> Path:
    return Path(f"{path.resolve()}.inbox-shared")
