"""Flags a failed refresh with the empty file FILE.refresh-failed, which needs neither disk space nor the inbox."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from cfduck.errors import CfduckError
from cfduck.storage.inbox_location import has_inbox


@contextmanager
def flag_refresh_failure(path: Path) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        is_lock_conflict = isinstance(error, CfduckError) and error.code == "file_locked"
        if has_inbox(path) and not is_lock_conflict:
            with suppress(OSError):
                _get_flag_path(path).touch()
        raise
    _get_flag_path(path).unlink(missing_ok=True)


def get_flagged_failure(path: Path) -> dict[str, Any] | None:
    """Return the last refresh's status, in the format of `get_last_refresh`, if it was flagged as failed."""
    try:
        failed_at = datetime.fromtimestamp(_get_flag_path(path).stat().st_mtime, UTC)
    except OSError:
        return None
    error = "The last refresh failed, and the inbox has no record of its error. Check the free disk space and the log."
    return {"state": "failed", "at": failed_at.isoformat(), "error": error}


def _get_flag_path(path: Path) -> Path:
    return Path(f"{path.resolve()}.refresh-failed")
