"""Hot reloading: a newly published file is opened beside the old one, which is closed once it is idle."""

import itertools
import os
import threading
import time
from collections.abc import Callable, Hashable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from cfduck.errors import CfduckError, InboxUnreachableError
from cfduck.query.placements import fetch_placements
from cfduck.recommender.api import Recommender
from cfduck.serve.assignment import VariantAssigner
from cfduck.serve.ids import IdParser
from cfduck.storage.inbox import ForgottenUsers, Inbox
from cfduck.storage.inbox_location import open_inbox
from cfduck.storage.reader import IsolatedReader
from cfduck.storage.snapshot import Snapshot
from cfduck.storage.unavailable_inbox import UnavailableInbox

RETRY_SECONDS = 0.2
RELOAD_LOCK_TIMEOUT_SECONDS = 2.0
"""How long to wait while another thread opens a new file."""

_generations = itertools.count()


class ServedDatabase:
    """One published version of the database file, with the inbox's pending entries."""

    def __init__(self, database: IsolatedReader, inbox: Inbox, file_stat: os.stat_result) -> None:
        self.db, self.inbox, self.file_stat, self.generation = database, inbox, file_stat, next(_generations)
        self.recommender = Recommender(database)
        self.lazy = self.recommender.lazy
        database.materialize_overlay()
        self.state = database.attach_inbox(inbox)
        self.last_entry = self.state.last_entry
        self.noun = self.recommender.noun()
        self.is_learned = database.fetch_scalar("select cf_internal.auto_method()") == "learned"
        self.ids = IdParser(database)
        self._config_offset, self._config_lock = -1, threading.Lock()
        with database.open_snapshot(users=()) as snapshot:
            self.update_config(snapshot)
        self.request_count = 0
        self._cache: dict[Hashable, Any] = {}
        self.forgotten = ForgottenUsers(database.execute("from cf_internal.forgotten"))

    def update_config(self, snapshot: Snapshot) -> None:
        """Reload the placements and variants, if `snapshot` has a config entry that they lack."""
        if snapshot.offsets.config <= self._config_offset:
            return
        with self._config_lock, self.db.use_timeout(0):
            if snapshot.offsets.config > self._config_offset:
                self.assigner, self.placements, self.placements_with_rules = (
                    VariantAssigner(self.db),
                    fetch_placements(snapshot),
                    {name for (name,) in self.db.execute("select placement from cf_internal.all_rules")},
                )
                self._config_offset = snapshot.offsets.config

    def filter_forgotten(self, user_id: str | None) -> str | None:
        """Return `user_id`, or None if it is empty or the user was forgotten, on this machine or another."""
        return None if user_id in self.forgotten or user_id in self.state.forgotten else user_id or None

    def get_cached[Value](self, name: Hashable, compute: Callable[[], Value]) -> Value:
        """Return the result of `compute`, cached under `name` for as long as this file is served."""
        if name not in self._cache:
            self._cache[name] = compute()
        value: Value = self._cache[name]
        return value


class DatabaseReloader:
    def __init__(self, path: Path, timeout: float, **resource_limits: Any) -> None:
        """`timeout` is in seconds, and applies to each query of a request."""
        self.path, self._timeout, self._resource_limits = path, timeout, resource_limits
        self.problem: str | None = None
        """The error from opening the newest file, if that failed."""
        self._lock, self._reload_lock = threading.Lock(), threading.Lock()
        self._retired: list[ServedDatabase] = []
        self._retry_time = 0.0
        database, file_stat = self._open_file()
        try:
            self.inbox = open_inbox(path)
        except InboxUnreachableError as error:
            self.inbox = UnavailableInbox(error)
        self._current = ServedDatabase(database, self.inbox, file_stat)

    @contextmanager
    def acquire(self, should_reload: bool = True) -> Iterator[ServedDatabase]:
        if should_reload:
            self.reload()
        with self._lock:
            served = self._current
            served.request_count += 1
        try:
            with served.db.use_timeout(self._timeout):
                yield served
        finally:
            with self._lock:
                served.request_count -= 1

    def is_stale(self) -> bool:
        """Whether a newer file has been published at `path`."""
        try:
            return not os.path.samestat(self.path.stat(), self._current.file_stat)
        except OSError:
            return False

    def reload(self) -> None:
        """Open a newly published file. Other requests use the old one meanwhile, and afterward if that fails."""
        if (
            not self.is_stale()
            or time.monotonic() < self._retry_time
            or not self._reload_lock.acquire(timeout=RELOAD_LOCK_TIMEOUT_SECONDS)
        ):
            return
        try:
            if self.is_stale():
                database, file_stat = self._open_file()
                reloaded = ServedDatabase(database, self.inbox, file_stat)
                with self._lock:
                    self._retired.append(self._current)
                    self._current, self.problem = reloaded, None
        except (CfduckError, OSError) as error:
            self.problem, self._retry_time = str(error), time.monotonic() + RETRY_SECONDS
        finally:
            self._reload_lock.release()

    def reconnect_inbox(self) -> None:
        """If the inbox was unreachable at startup, open it, and reopen the file with it."""
        if not isinstance(self.inbox, UnavailableInbox):
            return
        with ExitStack() as on_failure:
            inbox = on_failure.enter_context(open_inbox(self.path))
            with self._reload_lock:
                database, file_stat = self._open_file()
                on_failure.callback(database.close)
                reloaded = ServedDatabase(database, inbox, file_stat)
                with self._lock:
                    self._retired.append(self._current)
                    self._current, self.inbox = reloaded, inbox
            on_failure.pop_all()

    def close_idle_files(self) -> None:
        with self._lock:
            idle = [served for served in self._retired if not served.request_count]
            self._retired = [served for served in self._retired if served.request_count]
        for served in idle:
            served.db.close()

    def close(self) -> None:
        for served in (*self._retired, self._current):
            served.db.close()
        self.inbox.close()

    def _open_file(self) -> tuple[IsolatedReader, os.stat_result]:
        while True:
            file_stat = self.path.stat() if self.path.exists() else None
            database = IsolatedReader(self.path, **self._resource_limits)
            database.require_installed()
            if file_stat and os.path.samestat(file_stat, self.path.stat()):
                return database, file_stat
            database.close()
