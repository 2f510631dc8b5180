"""Temporary directories for copies of a file's data. Each is registered beside the file, so that `forget` can
remove those that killed processes left, wherever they are."""

import glob
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from secrets import token_hex

lazy from filelock import FileLock, Timeout

PREFIX = ".cfduck-"


@contextmanager
def create_work_directory(path: Path, parent: Path) -> Iterator[Path]:
    """Yield a new private directory in `parent` for data of the database `path`. It is locked while in use."""
    directory = parent.resolve() / f"{PREFIX}{token_hex(8)}"
    registration = Path(f"{_get_registration_prefix(path)}{token_hex(8)}")
    directory.mkdir(mode=0o700)
    try:
        with FileLock(directory / "lock"):
            with suppress(OSError):  # A backup may have only read access to the directory of `path`.
                registration.write_bytes(os.fsencode(directory))
            yield directory
    finally:
        shutil.rmtree(directory, ignore_errors=True)
        with suppress(OSError):
            registration.unlink()


def remove_abandoned_directories(path: Path) -> None:
    """Remove the work directories of `path` that no running process has locked."""
    prefix = _get_registration_prefix(path)
    for registration in prefix.parent.glob(f"{glob.escape(prefix.name)}{'[0-9a-f]' * 16}"):
        with suppress(Timeout, FileNotFoundError):
            directory = Path(os.fsdecode(registration.read_bytes()))
            if directory.name.startswith(PREFIX) and directory.is_dir():
                with FileLock(directory / "lock", timeout=0):
                    pass
                shutil.rmtree(directory)
            registration.unlink()
    # Up to 0.4.0, a backup's or a restore's directory had a name of eight characters and no registration.
    for copy in list(prefix.parent.glob(f"{PREFIX}{'[a-z0-9_]' * 8}/backup*")):
        shutil.rmtree(copy.parent, ignore_errors=True)


def get_damaged_path(path: Path) -> Path:
    """Where `restore` saves the unreadable file that it replaces."""
    return Path(f"{path.resolve()}.damaged")


def _get_registration_prefix(path: Path) -> Path:
    return path.resolve().with_name(f"{PREFIX}{path.resolve().name}-directory-")
