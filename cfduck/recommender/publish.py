"""Replaces the live database with another, preserving the data that was posted to the live one."""

from contextlib import ExitStack, closing
from pathlib import Path
from tempfile import TemporaryDirectory

from cfduck.errors import CfduckError, Parameter, create_missing_database_error
from cfduck.load import ingest
from cfduck.load.posted_rows import preserve_posted_rows, stage_rows
from cfduck.recommender import user_deletion
from cfduck.storage.database import Database
from cfduck.storage.handles import is_open_in_process
from cfduck.storage.inbox import Inbox
from cfduck.storage.inbox_location import open_existing_inbox
from cfduck.storage.opening import get_file_stamp
from cfduck.storage.retention import has_gap, skip_gap
from cfduck.storage.scripts import read_script
from cfduck.storage.sql_text import literal, quote_path
from cfduck.storage.swap import lock_live_file, move_database
from cfduck.storage.writer import Writer

CONFIGURATION_TABLES = ("rules", "variants", "experiments", "placements")
SERVER_STATE_QUERIES = {
    **{name: f"from main.{name}" for name in (*CONFIGURATION_TABLES, "served")},
    **{name: f"from cf_internal.{name}" for name in ("assignment_visitors", "inboxes")},
    "rule_ids": "select max(greatest(start_value - 1, last_value, (select max(rule_id) from main.rules))) "
    "as last_rule_id from duckdb_sequences() where schema_name = 'cf_internal' and sequence_name = 'rule_ids'",
}
OFFSETS_QUERY = "select inbox_id, last_entry from cf_internal.inboxes"


def publish(source: Path, target: Path, force: bool) -> None:
    if not source.is_file():
        raise create_missing_database_error(source, "source")
    if target.exists() and source.samefile(target):
        raise CfduckError(
            f"{source} is the live database itself. Publish a copy of it instead.",
            code="conflicting_options",
            parameter="source",
            value=str(source),
        )
    if is_open_in_process(source):
        raise CfduckError(
            f"This process still has {source} open. Close it, and publish again.",
            code="file_locked",
            parameter="source",
            value=str(source),
        )
    with ExitStack() as lock_stack:
        live_db = lock_live_file(target, lock_stack) if target.exists() else None
        # Opening `source` read-write excludes other writers, and checkpoints its WAL.
        with (
            closing(Writer(source)) as new_db,
            open_existing_inbox(target) as inbox,
        ):
            new_db.require_installed()
            source_stamps = new_db.execute("from cf_internal.source_stamps")
            if (
                source_stamps
                and target.exists()
                and not force
                and (get_file_stamp(target),) not in source_stamps
            ):
                raise CfduckError(
                    f"{target} has been written to since {source} was copied from it, and those changes would be "
                    "lost.",
                    code="data_loss",
                    parameter="source",
                    value=str(source),
                    hint=t"Start from a new copy, or publish with {Parameter('force', True)}.",
                )
            with new_db.acquire_write_lock():
                merge_forgotten_users(live_db, new_db, inbox)
                merge_posted_data(live_db, new_db, inbox)
                if live_db and not source_stamps and not force:
                    _check_no_data_loss(live_db, new_db)
            finalize_replacement(new_db)
        move_database(source.resolve(), target.resolve(), lock_stack.close)


def merge_forgotten_users(live_db: Database | None, new_db: Database, inbox: Inbox | None) -> None:
    """Give `new_db` the tombstones of `live_db` and `inbox`, and remove those whose forget was undone."""
    forgotten = inbox.fetch_forgotten_digests() if inbox else set()
    unforgotten = inbox.fetch_unforgotten_digests() if inbox else set()
    if live_db:
        forgotten |= {
            row for row in live_db.execute("from cf_internal.forgotten") if row[1] not in unforgotten
        }
        unforgotten |= {digest for (digest,) in live_db.execute("from cf_internal.unforgotten")}
    user_deletion.remove_tombstones(new_db, unforgotten)
    user_deletion.insert_tombstones(new_db, forgotten)


def merge_posted_data(
    live_db: Database | None, new_db: Database, inbox: Inbox | None, may_skip_gap: bool = False
) -> None:
    """Give `new_db` every entry that it lacks: from `inbox` if that still has it, and otherwise from `live_db`."""
    if live_db:
        _copy_server_state(live_db, new_db, inbox)
    if not inbox:
        return
    if may_skip_gap:
        skip_gap(new_db, inbox)
    ingest.ingest_pending(new_db, inbox)


def finalize_replacement(new_db: Database) -> None:
    """Erase forgotten users from `new_db`, and checkpoint it so that it can be moved."""
    user_deletion.erase_forgotten_users(new_db, set(new_db.execute("from cf_internal.forgotten")))
    new_db.execute("delete from cf_internal.source_stamps; checkpoint")


def _check_no_data_loss(live_db: Database, new_db: Database) -> None:
    """Raise an error if `live_db` has data, other than that of its last full load, that `new_db` lacks."""
    with live_db.scope_temporary_tables(), TemporaryDirectory(prefix="cfduck-") as directory:
        for db in (live_db, new_db):
            db.set_variables(catalog=db.catalog)
        # A process cannot attach a file that it has open, so rows are exchanged as Parquet.
        for name, query in (
            ("names", read_script("recommender/publish/user_objects")),
            ("ratings", "select user_id, movie_id, rating, rated_at from main.ratings"),
            ("events", new_db.resolve_name_conflicts("select event_id from main.events")),
        ):
            new_db.execute(f"copy ({query}) to {literal(Path(directory, name))} (format parquet)")
            live_db.execute(
                f"create temp view cf_new_{name} as from read_parquet({quote_path(Path(directory, name))})"
            )
        live_db.execute(f"create temp view cf_names as {read_script('recommender/publish/user_objects')}")
        settings: dict[str, str] = dict(
            new_db.execute("select name, value from main.settings where value is not null")
        )
        losses = [
            description
            for (description,) in live_db.run_script("recommender/publish/losses", new_settings=settings)
        ]
    if losses:
        raise CfduckError(
            f"{live_db.path} has data that {new_db.path} lacks: {'; '.join(losses[:20])}.",
            code="data_loss",
            parameter="source",
            value=str(new_db.path),
            hint=t'To keep it, start from "cfduck copy" and load into the copy. To discard it, publish with '
            t"{Parameter('force', True)}.",
        )


def _copy_server_state(live_db: Database, new_db: Database, inbox: Inbox | None) -> None:
    """Copy posted rows, configuration, served lists and offsets to `new_db`, unless `inbox` can replay them."""
    offsets: dict[str, int] = dict(new_db.execute(OFFSETS_QUERY))
    is_fresh = not offsets and not new_db.execute("from cf_internal.source_stamps")
    lagging_offsets = [
        offsets.get(inbox_id, 0)
        for inbox_id, live_offset in live_db.execute(OFFSETS_QUERY)
        if offsets.get(inbox_id, 0) < live_offset
        and not (
            inbox and inbox.id == inbox_id and inbox.has_entry(live_offset) and not has_gap(new_db, inbox)
        )
    ]
    if not (is_fresh or lagging_offsets):
        return
    with (
        new_db.scope_temporary_tables(),
        new_db.transaction(),
        preserve_posted_rows(live_db, new_db, [], after=min(lagging_offsets, default=0)),
        stage_rows(live_db, new_db, SERVER_STATE_QUERIES),
    ):
        if not is_fresh:  # Its configuration is an older version of the live file's.
            for table in CONFIGURATION_TABLES:
                new_db.execute(new_db.resolve_name_conflicts(f"delete from main.{table}"))
        new_db.run_script("recommender/publish/carry_over")
