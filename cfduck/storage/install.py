"""Installs the current tables and code in a file, or in an in-memory overlay of a file that is only read.

A file holds state, which sql/migrations changes once per format version, and code, which is recreated
whenever its digest differs.
"""

import hashlib
import re
from contextlib import suppress
from itertools import zip_longest

import duckdb

from cfduck.errors import CfduckError
from cfduck.storage.scripts import read_migrations, read_stored_code
from cfduck.storage.session import Session
from cfduck.storage.sql_text import identifier, literal

FORMAT_VERSION = 6
# Public names added after format 1, by format. If a user's object has one, cfduck's is named cf_NAME.
RENAMABLE_NAMES = {
    2: ["events", "movie_attributes", "audience", "basket", "recommend_group", "similar_all"],
    4: ["rules", "served", "variants", "results", "variant_of"],
    5: ["listed_movies", "experiments", "placements"],
}
# An overlay copies these tables, listed by their current names. It reads the others in place, so a migration
# may only rename those, and add or rename their columns.
SMALL_TABLES = ("settings", "format", "code", "defaults", "model", "source_stamps", "spark_rating_stats")
# The large tables whose rows a migration reads or rewrites, by format. An overlay of an earlier format copies them too.
MIGRATED_TABLES = {6: ("model_movies", "model_weights")}
PRIMARY_KEY_QUERY = (
    "select count(*) from duckdb_constraints() where database_name = current_database() and schema_name = 'main' "
    "and table_name = 'ratings' and constraint_type = 'PRIMARY KEY'"
)


def read_format_version(db: Session) -> int:
    """Return 0 if cfduck is not installed. Also sets `db.taken_names`."""
    try:
        version = int(db.fetch_scalar("select coalesce(max(version), 1) from cf_internal.format"))
    except CfduckError as error:
        if isinstance(error.__cause__, duckdb.CatalogException):
            return 0
        raise
    if version > FORMAT_VERSION:
        raise CfduckError(
            f"{db.path} has format version {version}, and this cfduck reads up to "
            f"{FORMAT_VERSION}. Upgrade cfduck.",
            code="unsupported_version",
            parameter="path",
            value=str(db.path),
        )
    if version > 1:
        db.taken_names = db.fetch_scalar("select taken_names from cf_internal.code")
    return version


def is_current(db: Session) -> bool:
    if db.fetch_scalar("select max(version) from cf_internal.format") != FORMAT_VERSION:
        return False
    return bool(db.fetch_scalar("select digest from cf_internal.code") == _compute_code_digest())


def check_no_clashes(db: Session) -> None:
    """Reject a non-cfduck database that has an object with a name that cfduck requires."""
    if read_format_version(db):
        return
    required_names = set(_list_public_names()) - _get_renamable_names(after=0)
    if conflicts := sorted(required_names.intersection(_list_names_in_file(db))):
        raise CfduckError(
            f"{db.path} has its own {', '.join(conflicts)}, which cfduck will not overwrite. Choose another "
            "database file.",
            code="data_loss",
            parameter="path",
            value=str(db.path),
        )


def install(db: Session) -> None:
    """Make the current catalog a cfduck database. Call it inside a transaction."""
    _detect_taken_names(db, 0)
    install_code_and_tables(db)
    db.execute("alter table main.ratings add primary key (user_id, movie_id)")


def install_code_and_tables(db: Session) -> None:
    db.set_variables(auto_method="user", taken_names=db.taken_names)
    _run_migrations(db, 0)
    _install_code(db)


def upgrade(db: Session) -> None:
    """Bring the current catalog up to date. Call it inside a transaction."""
    version = _prepare_migration(db)
    _run_migrations(db, version)
    for kind, name in db.execute(
        t"select distinct case function_type when 'macro' then 'macro' else 'macro table' end, function_name "
        t"from duckdb_functions() where database_name = current_database() and schema_name = 'cf_internal' "
        t"union all select 'view', view_name "
        t"from duckdb_views() where database_name = current_database() and schema_name = 'cf_internal' "
        t"union all select 'table', table_name from duckdb_tables() where database_name = current_database() "
        t"and schema_name = 'cf_internal' and 'cf_internal.' || table_name not in {_list_state_tables(db)}"
    ):
        db.execute(f"drop {kind} cf_internal.{identifier(name)}")
    _install_code(db)
    _migrate_after_install(db, version)
    if not db.fetch_scalar(PRIMARY_KEY_QUERY):  # Format 3 omitted it after a load of only guest rows.
        db.execute("alter table main.ratings add primary key (user_id, movie_id)")
    if version < 4:  # Dislikes created no pair then. Deleting their sums makes the next build add them.
        db.run_script("load/store/sum_events")
        db.execute("delete from cf_internal.stored_event_sums where event_weight < 0")
    if db.fetch_scalar("select exists (from cf_internal.model)"):
        db.run_script("model/fit/materialize")


def create_overlay(db: Session) -> str:
    """Create an in-memory catalog that presents the file as if it were upgraded, and return its name."""
    version = _prepare_migration(db)
    tables = db.execute(
        t"select schema_name, table_name from duckdb_tables() where database_name = current_database() and "
        t"schema_name || '.' || table_name in {_list_state_tables(db)}"
    )
    copied_tables = set(SMALL_TABLES).union(
        *(names for number, names in MIGRATED_TABLES.items() if number > version)
    )
    new_names = _list_renamed_tables()
    catalog = db.attach_memory()
    try:
        with db.use_catalog(catalog):
            db.execute("create schema cf_internal")
            for schema, table in tables:
                rows = f"from {identifier(db.catalog)}.{schema}.{table}"
                limit = "" if new_names.get(table, table) in copied_tables else "limit 0"
                db.execute(f"create table {schema}.{table} as {rows} {limit}")
            _run_migrations(db, version)
            for schema, table in tables:
                if (new_name := new_names.get(table, table)) not in copied_tables:
                    _read_in_place(db, f"{identifier(db.catalog)}.{schema}.{table}", f"{schema}.{new_name}")
            _install_code(db)
            _migrate_after_install(db, version)
            if version < 4:
                db.execute("drop table cf_internal.stored_event_sums")
                db.execute("create view cf_internal.stored_event_sums as from cf_internal.event_sums")
    except BaseException:
        with suppress(CfduckError):
            db.execute(f"detach {catalog}")
        raise
    return catalog


def _read_in_place(db: Session, stored_table: str, overlay_table: str) -> None:
    """Replace the empty, migrated `overlay_table` with a view of `stored_table`.

    Columns are matched by position, since a migration may rename them. Added columns are NULL.
    """
    stored_columns = [identifier(name) for name, *_ in db.execute(f"describe {stored_table}")]
    columns = [
        f"{stored_column or f'null::{column_type}'} as {identifier(name)}"
        for (name, column_type, *_), stored_column in zip_longest(
            db.execute(f"describe {overlay_table}"), stored_columns
        )
    ]
    db.execute(
        f"drop table {overlay_table}; create view {overlay_table} as select {', '.join(columns)} from {stored_table}"
    )


def drop_model(db: Session) -> None:
    for script in ("drop_model", "live_views", "lookups"):
        db.run_script(f"model/fit/{script}")


def _prepare_migration(db: Session) -> int:
    version = read_format_version(db)
    _detect_taken_names(db, version)
    if version == 1:
        db.set_variables(auto_method=db.fetch_scalar("select cf_internal.auto_method()"))
    return version


def _get_renamable_names(after: int) -> set[str]:
    return {name for version, names in RENAMABLE_NAMES.items() if version > after for name in names}


def _detect_taken_names(db: Session, version: int) -> None:
    if version < FORMAT_VERSION:
        previous_names = db.taken_names if version > 1 else []
        db.taken_names = sorted(
            {*previous_names, *_get_renamable_names(version).intersection(_list_names_in_file(db))}
        )
    db.set_variables(taken_names=db.taken_names)


def _run_migrations(db: Session, version: int) -> None:
    for script in read_migrations(after=version):
        db.execute(db.resolve_name_conflicts(script))
    db.execute(f"update cf_internal.format set version = {FORMAT_VERSION}")


def _migrate_after_install(db: Session, version: int) -> None:
    """These scripts may use the installed code and read any table, but may write only to SMALL_TABLES or new tables."""
    for script in read_migrations(after=version, directory="migrations/after_install"):
        db.execute(db.resolve_name_conflicts(script))


def _install_code(db: Session) -> None:
    code = db.resolve_name_conflicts(read_stored_code())
    storage_version = db.fetch_scalar(
        "select tags['storage_version'] from duckdb_databases() where database_name = current_database()"
    )
    if storage_version and [int(part) for part in re.findall(r"\d+", storage_version)[:2]] < [1, 4]:
        # Storage before v1.4 cannot hold typed macro overloads, which are only an optimization.
        code = re.sub(
            r'\([^()]*"NULL"[^()]*\) as(?: table \(.*?\n\)|\n[^\n]*?), (?=\()', "", code, flags=re.DOTALL
        )
    db.execute(code)
    db.execute(
        f"update cf_internal.code set digest = '{_compute_code_digest()}', taken_names = {literal(db.taken_names)}"
    )


def _list_names_in_file(db: Session) -> list[str]:
    schema_filter = "database_name = current_database() and schema_name = 'main'"
    listings = [
        f"select lower({kind}_name) from duckdb_{kind}s() where {schema_filter}"
        for kind in ("table", "view", "function")
    ]
    return [name for (name,) in db.execute(" union ".join(listings))]


def _list_public_names() -> list[str]:
    text = "\n".join([*read_migrations(after=0), read_stored_code()])
    return re.findall(
        r"^create (?:or replace )?(?:table|view|macro) (?:main\.)?(\w+)[ (]", text, flags=re.MULTILINE
    )


def _list_state_tables(db: Session) -> list[str]:
    """The qualified names, old and new, of the tables that migrations create. Others are part of the code."""
    names = re.findall(
        r"^create table ([\w.]+) ",
        db.resolve_name_conflicts("\n".join(read_migrations(after=0))),
        flags=re.MULTILINE,
    )
    names += [f"cf_internal.{name}" for name in _list_renamed_tables().values()]
    return [name if "." in name else f"main.{name}" for name in names]


def _list_renamed_tables() -> dict[str, str]:
    """Map the old name of each renamed table in cf_internal to its current name."""
    scripts = "\n".join(read_migrations(after=0))
    return dict(re.findall(r"^alter table cf_internal\.(\w+) rename to (\w+);", scripts, flags=re.MULTILINE))


def _compute_code_digest() -> str:
    return hashlib.sha256(read_stored_code().encode()).hexdigest()
