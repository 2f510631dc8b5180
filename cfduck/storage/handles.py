"""Reads a file that may be a database without releasing this process's lock on it.

Closing any descriptor of a file releases all of the process's POSIX locks on that file. So a file that the
process already has open is read through an existing descriptor.
"""

import os
import shutil
import threading
from contextlib import suppress
from pathlib import Path

OPEN_LOCK = threading.RLock()
"""Serializes opening a database with inspecting its file."""

_DESCRIPTOR_DIRECTORY = Path("/dev/fd")


def is_open_in_process(path: Path) -> bool | None:
    """Whether this process has `path` open. None on systems without /dev/fd, which have no POSIX locks."""
    return bool(_find_descriptors(path)) if _DESCRIPTOR_DIRECTORY.is_dir() else None


def is_duckdb_file(path: Path) -> bool:
    if not path.is_file():
        return False
    with OPEN_LOCK:
        for descriptor in _find_descriptors(path):
            with suppress(OSError):  # A write-only descriptor is not DuckDB's.
                return os.pread(descriptor, 4, 8) == b"DUCK"
        with path.open("rb") as file:
            return file.read(12)[8:] == b"DUCK"


def copy_bytes(path: Path, target: Path) -> None:
    """Copy a file that this process has open, and that nobody is writing."""
    if not (descriptors := _find_descriptors(path)):
        shutil.copyfile(path, target)
        return
    with target.open("wb") as copy:
        while chunk := os.pread(descriptors[0], 1 << 24, copy.tell()):
            copy.write(chunk)


def _find_descriptors(path: Path) -> list[int]:
    target_stat, descriptors = path.stat(), []
    for descriptor in _DESCRIPTOR_DIRECTORY.iterdir() if _DESCRIPTOR_DIRECTORY.is_dir() else ():
        with suppress(OSError):
            if os.path.samestat(os.fstat(int(descriptor.name)), target_stat):
                descriptors.append(int(descriptor.name))
    return descriptors
