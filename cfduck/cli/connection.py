"""Opening the database for a command."""

import os
import signal
import socket
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

from cfduck.cli.groups import Connection
from cfduck.cli.terminal import show_progress_bar
from cfduck.recommender.api import Recommender, changing, connect, connect_for_config
from cfduck.storage.inbox_location import INBOX_URL_VARIABLE, share_inbox
from cfduck.storage.opening import get_wal_path


@contextmanager
def open_recommender(
    connection: Connection, *, write: bool = False, configure: bool = False, create: bool = False
) -> Iterator[Recommender]:
    """Open the database, read-only unless `write` or `create`. A new file is removed if its first load fails.

    `configure` allows changes to rules, placements and variants only, for which a served file is not copied.
    """
    is_new = not connection.db.exists()
    read_only = not (create or (write and not is_new))
    limits: dict[str, Any] = {"memory": connection.memory, "threads": connection.threads}
    context: AbstractContextManager[Recommender]
    if configure and not is_new:
        context = connect_for_config(connection.db, **limits)
    elif read_only:
        context = connect(connection.db, read_only=True, **limits)
    else:
        context = changing(connection.db, **limits)
    is_unused = False
    try:
        with context as recommender, _interrupt_on_signal(recommender):
            is_unused = is_new
            try:
                if not create:
                    recommender.database.require_installed()
                yield recommender
            finally:
                is_unused = is_new and not recommender.database.is_installed
    finally:
        if is_unused:
            get_wal_path(connection.db).unlink(missing_ok=True)
            connection.db.unlink()


def configure_inbox(path: Path, address: str | None, may_be_unreachable: bool = False) -> None:
    if address:
        share_inbox(path, address, may_be_unreachable)
        os.environ[INBOX_URL_VARIABLE] = address  # For a server's workers and refreshes.


@contextmanager
def _interrupt_on_signal(recommender: Recommender) -> Iterator[None]:
    """Interrupt DuckDB on a signal. Python's own handler would wait for the end of a long step."""
    reader, writer = socket.socketpair()
    writer.setblocking(False)

    def watch_signals() -> None:
        with reader:
            while signal_bytes := reader.recv(1):
                if signal_bytes[0] in (signal.SIGINT, signal.SIGTERM):
                    recommender.database.interrupt()

    with writer:
        previous_fd = signal.set_wakeup_fd(writer.fileno())
        threading.Thread(target=watch_signals, daemon=True).start()
        try:
            yield
        finally:
            signal.set_wakeup_fd(previous_fd)


@contextmanager
def show_progress(recommender: Recommender) -> Iterator[None]:
    """Show the progress of the operations in the block."""
    previous_progress = recommender.database.progress
    with show_progress_bar() as progress:
        recommender.database.progress = progress or previous_progress
        yield
    recommender.database.progress = previous_progress
