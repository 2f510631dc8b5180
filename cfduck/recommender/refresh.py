"""The periodic refresh: copy the file, add the inbox and any new files, build, and publish."""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from cfduck.errors import CfduckError, create_missing_database_error
from cfduck.load.ingest import ingest_pending
from cfduck.load.pipeline import load
from cfduck.load.read_options import ReadOptions
from cfduck.load.readers.sources import Source
from cfduck.load.strategy import has_ratings
from cfduck.load.summary import LoadSummary
from cfduck.merchandising.variants import record_experiment
from cfduck.model import fit
from cfduck.recommender import user_deletion
from cfduck.storage.database import Database
from cfduck.storage.inbox import Inbox
from cfduck.storage.inbox_location import open_existing_inbox
from cfduck.storage.locks import (
    LOCK_TIMEOUT_SECONDS,
    acquire_file_lock,
    commit_working_copy,
    create_working_copy,
    open_working_copy,
)
from cfduck.storage.opening import get_file_stamp
from cfduck.storage.retention import get_metadata_key, register_file

Inputs = tuple[dict[str, Source], ReadOptions]

MODEL_LINEAGE_QUERY = (
    "select (from cf_internal.load_checksum), (select count(*) from cf_internal.forgotten), "
    "(select max(built_at) from cf_internal.model)"
)
"""Its result changes with any write that invalidates a model built before that write."""
RETENTION_QUERY = (
    "select setting['inbox_days']::double, setting['offset_days']::double from cf_internal.config"
)


@dataclass(frozen=True)
class RefreshResult:
    loads: list[LoadSummary]
    """One for each of the inbox's events and the files, if they had any rows."""
    noun: str


def refresh(path: Path, get_inputs: Callable[[], Inputs], has_export: bool, **limits: Any) -> RefreshResult:
    """`get_inputs` returns the sources to append, if `has_export`. A kill leaves the file unchanged."""
    if not path.is_file():
        raise create_missing_database_error(path)
    with ExitStack() as stack:
        inbox = stack.enter_context(open_existing_inbox(path))
        with _record_status(path, inbox, ["export"] * has_export, only_failure=True):
            sources, options = get_inputs()
            stack.enter_context(
                acquire_file_lock(path, "refresh", timeout=LOCK_TIMEOUT_SECONDS if has_export else 2)
            )
        stack.enter_context(_record_status(path, inbox, ["refresh", *["export"] * has_export]))
        last_entry = max(inbox.get_last_entry_number(), inbox.get_pruned_offset()) if inbox else 0

        def apply_inputs(db: Database) -> RefreshResult:
            posted = ingest_pending(db, inbox, last_entry) if inbox else None
            if db.is_installed:
                record_experiment(db)
            loaded = load(db, sources, "append", options) if sources else None
            return RefreshResult(
                [summary for summary in (posted, loaded) if summary],
                db.fetch_scalar("from cf_internal.item_noun"),
            )

        result, retention_days = _build_and_publish(path, inbox, apply_inputs, limits)
        if inbox:
            register_file(path, inbox, last_entry)
            inbox.prune_entries(*retention_days)
    return result


def get_last_refresh(path: Path, inbox: Inbox) -> dict[str, Any] | None:
    """Return the last refresh's state (running, done or failed), its time, and any error.

    A refresh that failed to append an export is reported until a later one appends an export.
    """
    latest, export = (
        json.loads(inbox.get_metadata(get_metadata_key(path, name)) or "null")
        for name in ("refresh", "export")
    )
    if latest and latest["state"] == "running":
        with suppress(CfduckError), acquire_file_lock(path, "refresh", timeout=0):
            latest = json.loads(
                inbox.get_metadata(get_metadata_key(path, "refresh"))
            )  # It may have ended meanwhile.
            latest |= (
                {"state": "failed", "error": "The refresh process was killed."}
                if latest["state"] == "running"
                else {}
            )
    if export and export["state"] == "running" and export["at"] < (latest or export)["at"]:
        export |= {"state": "failed", "error": "The refresh process was killed."}
    if export and export["state"] == "failed":
        return {
            **export,
            "error": f"{export['error']} This error is reported until a refresh appends an export.",
        }
    return dict(latest) if latest else None


def _build_and_publish(
    path: Path, inbox: Inbox | None, apply_inputs: Callable[[Database], RefreshResult], limits: dict[str, Any]
) -> tuple[RefreshResult, tuple[float, float]]:
    """Return the result, and the settings inbox_days and offset_days."""
    with create_working_copy(path, "refresh") as (built_path, stamp):
        with open_working_copy(built_path, path, **limits) as db:
            if inbox:
                user_deletion.remove_tombstones(db, inbox.fetch_unforgotten_digests())
                user_deletion.erase_forgotten_users(db, inbox.fetch_forgotten_digests())
            with db.acquire_write_lock():
                lineage, result = db.execute(MODEL_LINEAGE_QUERY), apply_inputs(db)
                [retention_days] = db.execute(RETENTION_QUERY)
                _update_model(db)
        with acquire_file_lock(path):
            if get_file_stamp(path.resolve()) == stamp:
                commit_working_copy(built_path, path, stamp)
                return result, retention_days
            # The file changed during the build. Apply the inputs again, and reuse the model if it is valid.
            with create_working_copy(path, "write") as (copy, stamp):
                with open_working_copy(copy, path, **limits) as db, db.acquire_write_lock():
                    is_model_valid, result = db.execute(MODEL_LINEAGE_QUERY) == lineage, apply_inputs(db)
                    _update_model(db, built_path if is_model_valid else None)
                commit_working_copy(copy, path, stamp)
    return result, retention_days


def _update_model(db: Database, built_path: Path | None = None) -> None:
    if has_ratings(db) and not fit.is_fitted_on_spark(db):
        if built_path:
            _import_model(db, built_path)
        else:
            fit.build_model(db)


@contextmanager
def _record_status(
    path: Path, inbox: Inbox | None, names: Sequence[str], only_failure: bool = False
) -> Iterator[None]:
    def write_status(state: str, error: str | None = None) -> None:
        if inbox and (error or not only_failure):
            status = json.dumps({"state": state, "at": datetime.now(UTC).isoformat(), "error": error})
            with suppress(CfduckError):
                for name in names:
                    inbox.set_metadata(get_metadata_key(path, name), status)

    write_status("running")
    try:
        yield
    except BaseException as error:
        write_status("failed", str(error) or "The refresh was interrupted.")
        raise
    write_status("done")


def _import_model(db: Database, built_path: Path) -> None:
    db.execute(t"attach {built_path} as cf_built (read_only)")
    with db.scope_temporary_tables(), db.transaction():
        fit.run_stages(db, fit.EVENTS, fit.IMPORT_MODEL)
    db.execute("detach cf_built")
