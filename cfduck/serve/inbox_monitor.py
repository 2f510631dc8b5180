"""Background checks of the inbox, which are too slow for a request."""

import logging
import threading
import time
from contextlib import suppress

from cfduck.errors import CfduckError
from cfduck.serve.reloader import DatabaseReloader
from cfduck.storage.inbox_identity import describe_deleted_inbox, record_inbox_id

INTERVAL_SECONDS = 1.0
INTEGRITY_CHECK_DUTY_CYCLE = 0.005
"""The maximum fraction of the time that is spent on integrity checks, which read the whole inbox."""

logger = logging.getLogger("cfduck")


class InboxMonitor:
    def __init__(self, reloader: DatabaseReloader) -> None:
        self._reloader, self._is_closing = reloader, threading.Event()
        self._next_integrity_check = 0.0
        self._last_problem: str | None = None
        self._check_identity()
        self._thread = threading.Thread(target=self._run_checks, daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._is_closing.set()
        self._thread.join()

    def _run_checks(self) -> None:
        while not self._is_closing.wait(INTERVAL_SECONDS):
            with suppress(CfduckError, OSError):  # /health reports the inbox's state.
                self._reloader.reconnect_inbox()
                self._check_identity()
                self._check_integrity()

    def _check_identity(self) -> None:
        if inbox_id := self._reloader.inbox.id:
            record_inbox_id(self._reloader.path, inbox_id)
            problem = describe_deleted_inbox(self._reloader.path, inbox_id)
            if problem and not self._last_problem:
                logger.warning("%s", problem)
            self._last_problem = problem

    def _check_integrity(self) -> None:
        if (start := time.monotonic()) >= self._next_integrity_check:
            self._reloader.inbox.store.check_integrity(self._is_closing.is_set)
            self._next_integrity_check = start + (time.monotonic() - start) / INTEGRITY_CHECK_DUTY_CYCLE
