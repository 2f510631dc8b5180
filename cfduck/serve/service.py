"""State that the routes share: the database reloader, thread pools and background maintenance."""

import asyncio
import json
import logging
import os
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

from cachetools import LRUCache
from fastapi import Request

from cfduck.errors import CfduckError
from cfduck.serve.batcher import Batcher
from cfduck.serve.events import store_events
from cfduck.serve.ids import VISITOR_PREFIX
from cfduck.serve.in_flight import InFlightCounter
from cfduck.serve.inbox_monitor import InboxMonitor
from cfduck.serve.logins import is_guest_id, log_in
from cfduck.serve.metrics import Metrics
from cfduck.serve.reloader import DatabaseReloader, ServedDatabase
from cfduck.serve.response_cache import ResponseCache
from cfduck.storage.inbox import Body
from cfduck.storage.inbox_location import get_subprocess_environment, is_shared

POOL_SIZE = 6
MAINTENANCE_INTERVAL_SECONDS = 0.25
MAX_BUFFERED_LISTS = 50_000

logger = logging.getLogger("cfduck")


class Service:
    """Lists, other queries and writes have separate thread pools, so that none blocks the others."""

    def __init__(
        self, path: Path, metrics: Metrics, in_flight: InFlightCounter, **resource_limits: Any
    ) -> None:
        self.reloader = DatabaseReloader(path, **resource_limits)
        self.metrics, self.in_flight = metrics, in_flight
        self._logins: LRUCache[tuple[str, str], int] = LRUCache(100_000)
        self._list_executor, self._read_executor = (
            ThreadPoolExecutor(POOL_SIZE),
            ThreadPoolExecutor(POOL_SIZE),
        )
        self._version_executor, self._write_executor = ThreadPoolExecutor(1), ThreadPoolExecutor(1)
        self.response_cache = ResponseCache(
            self.reloader, self._version_executor, self._list_executor, self.in_flight
        )
        self.event_batcher = Batcher(store_events, self._write_executor, self.in_flight)
        self.served_lists: deque[Body] = deque(maxlen=MAX_BUFFERED_LISTS)
        """Served lists, buffered until the maintenance thread writes them to the inbox."""
        self._is_closing = threading.Event()
        self._erase_future: Future[Any] | None = None
        # A thread, not an asyncio task, since a mounted app receives no lifespan startup event.
        self._maintenance_thread = threading.Thread(target=self._run_maintenance, daemon=True)
        self._maintenance_thread.start()
        self._inbox_monitor = InboxMonitor(self.reloader)

    async def run_read[Result](self, function: Callable[[ServedDatabase], Result]) -> Result:
        return await self._run_in_executor(self._read_executor, function)

    async def run_write[Result](self, function: Callable[[ServedDatabase], Result]) -> Result:
        return await self._run_in_executor(self._write_executor, function)

    async def log_in(self, visitor: str, user: str) -> None:
        """Link `visitor` to `user`. A repeated login is processed only if the visitor has new events."""

        def link_visitor(served: ServedDatabase) -> None:
            last_event = max(
                served.inbox.fetch_last_event_numbers([VISITOR_PREFIX + visitor], 0).values(), default=0
            )
            if self._logins.get((visitor, user)) != last_event:
                log_in(served, visitor, user)
                self._logins[visitor, user] = last_event

        await self.run_write(link_visitor)

    async def drop_guest_id(self, fields: dict[str, Any]) -> dict[str, Any]:
        """Return a request's `fields`, without `user` if that is a placeholder that all guests share."""
        if await self.run_read(lambda served: is_guest_id(served, fields["user"])):
            return {name: value for name, value in fields.items() if name != "user"}
        return fields

    async def forget_user(self, user: str) -> dict[str, int]:
        """Return the deleted row count by table."""
        output = await asyncio.to_thread(self._run_forget_command, "--lenient", "--json", "--", user)
        await asyncio.to_thread(self.reloader.reload)
        return dict(json.loads(output))

    def close(self) -> None:
        if not self._is_closing.is_set():
            self._is_closing.set()
            self._inbox_monitor.close()
            self._maintenance_thread.join()
            for executor in (
                self._list_executor,
                self._read_executor,
                self._version_executor,
                self._write_executor,
            ):
                executor.shutdown()
            self.reloader.close()

    async def _run_in_executor[Result](
        self, executor: ThreadPoolExecutor, function: Callable[[ServedDatabase], Result]
    ) -> Result:
        def call_with_database() -> Result:
            with self.reloader.acquire() as served, served.db.open_snapshot(users=()) as snapshot:
                served.update_config(snapshot)
                return function(served)

        return await asyncio.get_running_loop().run_in_executor(executor, call_with_database)

    def _run_forget_command(self, *arguments: str) -> bytes:
        """Use a subprocess: opening the file here would release this process's lock on it."""
        process = subprocess.run(
            [sys.executable, "-P", "-m", "cfduck", "forget", "--db", self.reloader.path, *arguments],
            capture_output=True,
            env=get_subprocess_environment(self.reloader.path),
        )
        if process.returncode:
            logger.warning("cfduck forget failed. %s", process.stderr.decode(errors="replace").strip())
            raise CfduckError(
                f"The forget process exited with status {process.returncode}; see the server's log. Try again.",
                code="io_error",
            )
        return process.stdout

    def _run_maintenance(self) -> None:
        is_last, last_error = False, None
        while not is_last:
            is_last = self._is_closing.wait(MAINTENANCE_INTERVAL_SECONDS)
            try:
                self.reloader.close_idle_files()
                with self.reloader.acquire() as served:
                    self._store_lists(served)
                    if not is_last:
                        self._erase_remotely_forgotten(served)
                last_error = None
            except CfduckError as error:
                if last_error != (last_error := str(error)):
                    logger.warning("%s", last_error)

    def _store_lists(self, served: ServedDatabase) -> None:
        lists = [self.served_lists.popleft() for _ in range(len(self.served_lists))]
        try:
            self.reloader.inbox.add_entries(
                [("list", [entry for entry in lists if entry["user_id"] not in served.forgotten])],
                served.last_entry,
            )
        except CfduckError:
            self.served_lists.extend(lists)
            raise

    def _erase_remotely_forgotten(self, served: ServedDatabase) -> None:
        """Erase from this machine's file the users who were forgotten on another machine."""
        if not is_shared(self.reloader.path) or (self._erase_future and not self._erase_future.done()):
            return
        with served.db.open_snapshot(users=()):
            has_new_digests = bool(served.state.forgotten.digests - served.forgotten.digests)
        if has_new_digests:
            self._erase_future = self._read_executor.submit(self._run_forget_command, "--sync")


class ServiceProvider:
    """Creates one Service per process on first use, since threads do not survive a fork."""

    def __init__(self, create_service: Callable[[], Service]) -> None:
        self._create_service = create_service
        self._services_by_pid: dict[int, Service] = {}

    def get(self) -> Service:
        if (pid := os.getpid()) not in self._services_by_pid:
            self._services_by_pid[pid] = self._create_service()
        return self._services_by_pid[pid]

    def close(self) -> None:
        if service := self._services_by_pid.pop(os.getpid(), None):
            service.close()


def get_service(request: Request) -> Service:
    services: ServiceProvider = request.app.state.service
    try:
        return services.get()
    except CfduckError as error:  # Its message has the file's path, and the client may have no key.
        raise RuntimeError("The app could not open its database.") from error
