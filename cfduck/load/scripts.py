"""Running a script so that its SQL variables last for that script alone."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

from cfduck.errors import CfduckError
from cfduck.storage.database import Database
from cfduck.storage.scripts import read_script
from cfduck.storage.session import Record, Row


def run_scoped(db: Database, name: str, /, **variables: object) -> list[Row]:
    """Run the script `name`, then reset both `variables` and the variables that the script set.

    `variables` must have every variable that the script reads and does not set. A view or macro that outlives its
    script must therefore not call getvariable.
    """
    with _reset_on_exit(
        db, [*variables, *re.findall(r"^set variable (\w+)", read_script(name), re.MULTILINE)]
    ):
        return db.run_script(name, **variables)


def fetch_record(db: Database, name: str, /, **variables: object) -> Record:
    """Return the only row of the query in the script `name`, then reset `variables`."""
    with _reset_on_exit(db, variables):
        db.set_variables(**variables)
        [record] = db.fetch_records(db.resolve_name_conflicts(read_script(name)))
        return record


@contextmanager
def reset_new_variables(db: Database) -> Iterator[None]:
    """Reset the variables that the body creates. This is for other packages' code, such as the installation."""
    query = "select name from duckdb_variables()"
    existing = set(db.execute(query))
    yield
    _reset_variables(db, [name for (name,) in set(db.execute(query)) - existing])


@contextmanager
def _reset_on_exit(db: Database, names: Iterable[str]) -> Iterator[None]:
    try:
        yield
    finally:
        with suppress(CfduckError):  # An aborted transaction rejects statements; keep the original error.
            _reset_variables(db, names)


def _reset_variables(db: Database, names: Iterable[str]) -> None:
    if statements := "; ".join(f'reset variable "{name}"' for name in names):
        db.execute(statements)
