"""The bundled SQL and data."""

import re
from functools import cache
from pathlib import Path
from typing import NamedTuple

_PACKAGE = Path(__file__).parents[1]
# A wheel has sql/ and data/ inside the package; a checkout has them beside it.
ROOT = _PACKAGE if (_PACKAGE / "sql").is_dir() else _PACKAGE.parent
SQL = ROOT / "sql"
CRITICS = ROOT / "data" / "movie_rating.csv"


@cache
def read_script(name: str) -> str:
    """The text of a script in sql, such as "load/parse/rows"."""
    return _read_text(SQL / f"{name}.sql")


def read_as_temporary(name: str) -> str:
    """Read a script in sql/views with temporary cf_NAME objects for cf_internal.NAME, for use before install."""
    return re.sub(
        r"(view|macro|table) cf_internal\.", r"temp \1 cf_", _read_text(SQL / "views" / f"{name}.sql")
    )


class MacroSource(NamedTuple):
    parameters: tuple[str, ...]
    required_parameters: tuple[str, ...]
    body: str


@cache
def find_macro(name: str) -> MacroSource | None:
    """The table macro cf_internal.NAME as it is written. For an overloaded one, the parameters of its first form."""
    source = (
        read_stored_code().partition(f"create or replace macro cf_internal.{name}(")[2].partition(";\n")[0]
    )
    signature, is_found, body = source.partition(") as table")
    defaults = dict(re.findall(r"(?:^|,)\s*(\w+)( :=)?", signature))
    required = tuple(parameter for parameter, default in defaults.items() if not default)
    return MacroSource(tuple(defaults), required, body.strip().replace("\n\n", "\n")) if is_found else None


def read_migrations(after: int, directory: str = "migrations") -> list[str]:
    """The scripts that bring a file's tables from one format version to the latest."""
    return [_read_text(path) for path in sorted(SQL.glob(f"{directory}/*.sql")) if int(path.name[:3]) > after]


def read_ratings_table_script() -> str:
    return _read_text(SQL / "migrations" / "001_ratings.sql")


@cache
def read_stored_code() -> str:
    """The views, macros and default settings: the files that install.txt lists, each once, in order."""
    paths = [path for pattern in _read_manifest("install.txt") for path in sorted(SQL.glob(pattern))]
    return "\n".join(map(_read_text, dict.fromkeys(paths)))


@cache
def _read_manifest(name: str) -> list[str]:
    return [line for line in _read_text(SQL / name).splitlines() if line and not line.startswith("#")]


def _read_text(path: Path) -> str:
    return path.read_text(encoding="utf-8")
