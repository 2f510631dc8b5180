"""Inbox retention: each file registers its offset, and pruning stops at the lowest that has not expired."""

import hashlib
import os
import platform
from pathlib import Path

from cfduck.errors import InboxError, Parameter
from cfduck.storage.inbox_location import InboxOffset, get_inbox_offset, is_shared, set_inbox_offset
from cfduck.storage.session import Session
lazy from cfduck.storage.inbox import Inbox


def get_metadata_key(path: Path, name: str) -> str:
    """Return the inbox's key for the value `name` of the file `path`. Several machines may share an inbox."""
    file_digest = hashlib.sha256(os.fsencode(f"{platform.node()} {path.resolve()}")).hexdigest()[:16]
    return f"{name} {file_digest}" if is_shared(path) else name


def register_file(path: Path, inbox: Inbox, offset: int) -> None:
    """Retain the entries above `offset` for the file at `path`."""
    inbox.register_offset(get_metadata_key(path, "file"), offset)


def register_backup(path: Path, inbox: Inbox, offset: int) -> None:
    """Retain the entries above `offset` for the latest backup of `path`."""
    inbox.register_offset(get_metadata_key(path, "backup"), offset)


def has_gap(db: Session, inbox: Inbox) -> bool:
    """Whether `inbox` has pruned entries that `db` lacks."""
    return get_inbox_offset(db, inbox).entry < inbox.get_pruned_offset()


def check_no_gap(inbox: Inbox, offset: int) -> None:
    if offset < inbox.get_pruned_offset():
        raise InboxError(
            "This file lacks entries that the inbox has pruned.",
            code="data_loss",
            hint=t"Restore a backup of a file that has them. To discard all posted data instead, load with "
            t"{Parameter('replace', True)} and {Parameter('drop_posted', True)}.",
        )


def skip_gap(db: Session, inbox: Inbox) -> None:
    """Advance `db` past the pruned entries. Only for a caller who has explicitly accepted their loss."""
    if has_gap(db, inbox):
        offset = InboxOffset(inbox.get_pruned_offset(), get_inbox_offset(db, inbox).movie)
        set_inbox_offset(db, inbox, offset)
