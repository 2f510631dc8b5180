"""A backup is a directory with copies of the file and its inbox. It can be made while a server runs."""

import shutil
from contextlib import ExitStack, closing, nullcontext
from pathlib import Path

from cfduck.errors import CfduckError, InboxError, Parameter
from cfduck.load.ingest import ingest_pending
from cfduck.load.posted_rows import POSTED_QUERIES
from cfduck.recommender import publish, user_deletion
from cfduck.storage import swap
from cfduck.storage.database import Database
from cfduck.storage.inbox import Inbox
from cfduck.storage.inbox_location import (
    get_inbox_offset,
    get_inbox_path,
    has_inbox,
    open_existing_inbox,
    open_inbox,
)
from cfduck.storage.locks import acquire_file_lock
from cfduck.storage.reader import Reader
from cfduck.storage.retention import has_gap, register_backup, skip_gap
from cfduck.storage.work_directories import create_work_directory, get_damaged_path
from cfduck.storage.writer import Writer

BACKUP_FILE_NAME = "backup.duckdb"
DAMAGED_FILE_CODES = ("not_found", "invalid_file", "sql_error")
"""The error codes of an empty file, an invalid header, and a missing or corrupt block."""


def create_backup(db: Database, directory: Path) -> None:
    """`directory` is created atomically."""
    if directory.exists() and (not directory.is_dir() or any(directory.iterdir())):
        raise CfduckError(
            f"{directory} exists and is not an empty directory. Choose a new directory.",
            code="already_exists",
            parameter="folder",
            value=str(directory),
        )
    directory.resolve().parent.mkdir(parents=True, exist_ok=True)
    with (
        create_work_directory(db.path, directory.resolve().parent) as work_directory,
        open_existing_inbox(db.path) as inbox,
    ):
        (partial_backup := Path(work_directory, "backup")).mkdir(mode=0o700)
        db.require_installed()
        # Copy the inbox first, since a refresh may prune entries that this copy of the file lacks.
        if inbox:
            offset = get_inbox_offset(db, inbox).entry
            with open_inbox(partial_backup / BACKUP_FILE_NAME) as saved_inbox:
                saved_inbox.copy_from(inbox)
        swap.copy_database(db, partial_backup / BACKUP_FILE_NAME)
        partial_backup.replace(directory.resolve())
        if inbox:
            register_backup(db.path, inbox, offset)


def restore_backup(directory: Path, path: Path, force: bool) -> None:
    """Replace `path` with the backup's file, plus the later entries of the backup's inbox, `path` and its inbox."""
    saved_file = directory / BACKUP_FILE_NAME
    if not saved_file.is_file():
        raise CfduckError(
            f"{directory} is not a backup: it has no {BACKUP_FILE_NAME}.",
            code="not_found",
            parameter="folder",
            value=str(directory),
        )
    if not path.resolve().parent.is_dir():
        raise CfduckError(
            f"There is no directory {path.parent}.", code="not_found", parameter="path", value=str(path)
        )
    with (
        acquire_file_lock(path, "refresh"),
        acquire_file_lock(path),
        create_work_directory(path, path.resolve().parent) as work_directory,
        ExitStack() as lock_stack,
    ):
        copy = Path(work_directory, BACKUP_FILE_NAME)
        with closing(Reader(saved_file)) as db:
            swap.copy_database(db, copy)
        live_db = _lock_if_readable(path, lock_stack)
        has_saved_inbox = get_inbox_path(saved_file).exists()
        with (
            closing(Writer(copy)) as db,
            open_inbox(path) if has_saved_inbox or has_inbox(path) else nullcontext() as inbox,
            open_inbox(saved_file) if has_saved_inbox else nullcontext() as saved_inbox,
        ):
            with db.acquire_write_lock():
                if saved_inbox:
                    user_deletion.insert_tombstones(db, saved_inbox.fetch_forgotten_digests())
                publish.merge_forgotten_users(live_db, db, inbox)
                try:
                    if saved_inbox and inbox:
                        _restore_inbox(db, saved_inbox, inbox, force)
                    publish.merge_posted_data(live_db, db, inbox, may_skip_gap=force)
                except InboxError as error:
                    if error.code != "data_loss":
                        raise
                    raise CfduckError(
                        f"The inbox has pruned entries that are in neither {directory} nor a readable {path}.",
                        code="data_loss",
                        parameter="folder",
                        value=str(directory),
                        hint=t"Restore a later backup, or accept their loss with {Parameter('force', True)}.",
                    ) from None
            publish.finalize_replacement(db)
        if not live_db and path.is_file() and path.stat().st_size:
            shutil.copy(path, get_damaged_path(path))
        swap.move_database(copy, path.resolve(), lock_stack.close)


def _restore_inbox(db: Database, saved_inbox: Inbox, inbox: Inbox, force: bool) -> None:
    """Store the entries of `saved_inbox` in `db`, and give `inbox` the state with which it rejects posts."""
    if force and saved_inbox.id != inbox.id:
        skip_gap(db, saved_inbox)
    # A gap in the current inbox is left for merge_posted_data, which may fill it from the live file.
    if not (saved_inbox.id == inbox.id and has_gap(db, saved_inbox)):
        ingest_pending(db, saved_inbox)
    inbox.copy_deduplication_keys(saved_inbox)
    inbox.add_forgotten(set(db.execute("from cf_internal.forgotten")))


def _lock_if_readable(path: Path, lock_stack: ExitStack) -> Database | None:
    """Return the live database, or None if it is missing or the rows that a restore needs cannot be read."""
    try:
        if live_db := swap.lock_live_file(path, lock_stack):
            for query in (POSTED_QUERIES | publish.SERVER_STATE_QUERIES).values():
                live_db.execute(live_db.resolve_name_conflicts(f"select max(columns(*)) from ({query})"))
    except CfduckError as error:
        if error.code not in DAMAGED_FILE_CODES or path.is_dir():
            raise
        return None
    return live_db
