"""State shared by a process's connections to one file: the DuckDB instance and its global settings.

The caller may also have the file open, so cfduck changes a setting only during a call, and then restores it.
"""

import os
import re
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from weakref import WeakValueDictionary

import duckdb

from cfduck.errors import CfduckError, Parameter, translate_errors
from cfduck.storage.sql_text import format_path, literal

# DuckDB's memory_limit covers only its buffers. The rest of --memory is reserved for untracked allocations.
BUFFER_SHARE = 0.8
# A large job has about OVERHEAD_BYTES of those. That is reserved as far as it leaves MIN_BUFFER_BYTES.
OVERHEAD_BYTES = 850e6
MIN_BUFFER_BYTES = 800e6

Settings = Mapping[str, object]


class Instance:
    def __init__(self) -> None:
        self.write_lock = threading.RLock()
        self.is_upgraded = False
        self.write_count = 0
        """The number of times that a writer has released the write lock."""
        self._idle = threading.Condition()
        self._active_count = 0
        self._previous_settings: Settings = {}

    @contextmanager
    def use_settings(
        self, get_root_connection: Callable[[], duckdb.DuckDBPyConnection], settings: Settings
    ) -> Iterator[None]:
        """Apply `settings` from when the first thread enters until the last one exits."""
        with self._idle:
            connection = get_root_connection()  # The file may have been reopened during the wait.
            if not self._active_count:
                self._previous_settings = _apply_settings(connection, settings)
            self._active_count += 1
        try:
            yield
        finally:
            with self._idle:
                self._active_count -= 1
                if not self._active_count:
                    _restore_settings(connection, self._previous_settings)
                    self._idle.notify_all()

    @contextmanager
    def acquire_exclusive(self) -> Iterator[None]:
        """Wait until no thread is active, and block the others until exit."""
        with self.write_lock, self._idle:
            self._idle.wait_for(lambda: not self._active_count)
            yield


_instances: WeakValueDictionary[Path, Instance] = WeakValueDictionary()


def get_instance(path: Path) -> Instance:
    return _instances.setdefault(path.resolve(), Instance())


@contextmanager
def override_settings(connection: duckdb.DuckDBPyConnection, settings: Settings) -> Iterator[None]:
    previous_settings = _apply_settings(connection, settings)
    try:
        yield
    finally:
        _restore_settings(connection, previous_settings)


def parse_resource_limits(memory: str | None, threads: int | None) -> dict[str, object]:
    settings: dict[str, object] = {} if threads is None else {"threads": threads}
    if memory is not None:
        size = re.fullmatch(r"(\d+(?:\.\d+)?) *([KMGT]i?)B?", memory.strip(), flags=re.IGNORECASE)
        if not size:
            raise CfduckError(
                t'{Parameter("memory")} must be a size such as 3GB or 500MB; got "{memory}".',
                code="invalid_input",
                parameter="memory",
                value=memory,
            )
        unit = size[2].upper()
        total_bytes = float(size[1]) * (1024 if unit.endswith("I") else 1000) ** ("KMGT".index(unit[0]) + 1)
        buffer_bytes = min(BUFFER_SHARE * total_bytes, max(total_bytes - OVERHEAD_BYTES, MIN_BUFFER_BYTES))
        settings["memory_limit"] = f"{buffer_bytes:.0f}B"
    return settings


def configure_spill_directory(connection: duckdb.DuckDBPyConnection, path: Path) -> dict[str, object]:
    """Select a per-process spill directory, since several readers may spill at once.

    DuckDB cannot change temp_directory after it has spilled, so a caller who opened the file first keeps
    their own. Returns the settings to apply during each call.
    """
    [(directory, connection_count)] = connection.execute(
        "select current_setting('temp_directory'), count from duckdb_connection_count()"
    ).fetchall()
    if Path(directory) != Path(f"{path.resolve()}.tmp"):
        return {}
    is_writable = os.access(path.resolve().parent, os.W_OK)
    spill_directory = (
        f"{directory}{os.getpid()}"
        if is_writable
        else format_path(Path(_get_private_directory().name, str(path.stat().st_ino)))
    )
    if connection_count == 1:  # No other connection exists, so nothing needs restoring.
        _apply_settings(connection, {"temp_directory": spill_directory})
    return {} if connection_count == 1 or is_writable else {"temp_directory": spill_directory}


@cache
def _get_private_directory() -> TemporaryDirectory[str]:
    return TemporaryDirectory(prefix="cfduck-")


def _get_setting(connection: duckdb.DuckDBPyConnection, name: str) -> object:
    return connection.execute(f"select current_setting('{name}')").fetchall()[0][0]


def _apply_settings(connection: duckdb.DuckDBPyConnection, settings: Settings) -> Settings:
    """Return the previous value of each changed setting."""
    previous_settings = {}
    with translate_errors():
        try:
            for name, value in settings.items():
                if (current := _get_setting(connection, name)) != value:
                    with suppress(duckdb.NotImplementedException):  # The spill directory is in use.
                        connection.execute(f"set {name} = {literal(value)}")
                        previous_settings[name] = current
        except BaseException:
            _restore_settings(connection, previous_settings)
            raise
    return previous_settings


def _restore_settings(connection: duckdb.DuckDBPyConnection, previous_settings: Settings) -> None:
    for name, value in previous_settings.items():
        with suppress(duckdb.Error):  # The spill directory is in use, or the connection is closed.
            connection.execute(f"set {name} = {literal(value)}")
            # current_setting() rounds sizes down, so add half of the last digit to restore the value.
            if _get_setting(connection, name) != value:
                connection.execute(f"set {name} = {literal(str(value).replace(' ', '5 '))}")
