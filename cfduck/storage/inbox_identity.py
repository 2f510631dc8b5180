"""Detects a deleted inbox. A server records its inbox's id in FILE.served-inbox, and a new inbox has another id."""

import warnings
from contextlib import suppress
from pathlib import Path

from cfduck.errors import InboxError
from cfduck.storage.inbox_location import get_inbox_id_path, has_inbox, open_inbox


def record_inbox_id(path: Path, inbox_id: str) -> None:
    """Record `inbox_id`, unless an id is recorded already or the disk is full."""
    if not _read_inbox_id(path):
        with suppress(OSError):
            get_inbox_id_path(path).write_text(inbox_id, encoding="utf-8")


def describe_deleted_inbox(path: Path, inbox_id: str | None) -> str | None:
    """Return a message if `path` was served with an inbox other than `inbox_id`, which is None if it has none."""
    if _read_inbox_id(path) in ("", inbox_id):
        return None
    return (
        f"The inbox that {path.name} was served with has been deleted or replaced, so entries that no refresh had "
        f"ingested are missing. Restore a backup, or delete {get_inbox_id_path(path).name} to accept the loss."
    )


def warn_if_inbox_deleted(path: Path) -> None:
    if not _read_inbox_id(path):
        return
    inbox_id = None
    if has_inbox(path):
        try:
            with open_inbox(path) as inbox:
                inbox_id = inbox.id
        except InboxError:  # The caller reports this when it opens the inbox.
            return
    if message := describe_deleted_inbox(path, inbox_id):
        warnings.warn(message, stacklevel=3)


def _read_inbox_id(path: Path) -> str:
    try:
        return get_inbox_id_path(path).read_text(encoding="utf-8", errors="replace")
    except OSError:
        return ""
