"""Running the app in uvicorn, with periodic refreshes in a subprocess."""

import ipaddress
import json
import multiprocessing
import os
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext, suppress
from tempfile import TemporaryDirectory
from typing import Any

import uvicorn
from fastapi import FastAPI

from cfduck.errors import CfduckError, Parameter
from cfduck.serve import sessions
from cfduck.serve.app import create_app
from cfduck.serve.metrics import MULTIPROCESS_VARIABLE

SETTINGS_VARIABLE = "CFDUCK_SERVE"
"""The environment variable that passes create_app's arguments to worker processes."""


def run_http_server(
    host: str,
    port: int,
    workers: int,
    refresh_seconds: float | None,
    settings: dict[str, Any],
    on_started: Callable[[str, str], None],
    has_access_log: bool,
) -> None:
    """Run until interrupted. Once listening, call `on_started` with the base URL and a browser login URL."""
    port = _resolve_port(host, port, settings["no_auth"])
    settings = settings | {"hosts": [host, *settings["hosts"]]}
    app = create_app(**settings)  # A file that cannot be served fails here, once.
    if workers > 1:
        metrics_directory = TemporaryDirectory(prefix="cfduck-")
        os.environ[MULTIPROCESS_VARIABLE] = metrics_directory.name
        os.environ[SETTINGS_VARIABLE] = json.dumps(settings)
    base_url = f"http://{f'[{host}]' if ':' in host else host}:{port}"
    key = app.state.key
    login_url = f"{base_url}/login#{sessions.create_token(key, 'login')}" if key else base_url
    threading.Thread(
        target=_call_when_listening, args=(host, port, lambda: on_started(base_url, login_url)), daemon=True
    ).start()
    # uvicorn stops cleanly on a signal, and then raises it again.
    with (
        suppress(KeyboardInterrupt),
        _refresh_periodically(settings, refresh_seconds) if refresh_seconds else nullcontext(),
    ):
        uvicorn.run(
            app if workers == 1 else f"{__name__}:create_worker_app",
            factory=workers > 1,
            host=host,
            port=port,
            workers=workers,
            log_level="info" if has_access_log else "warning",
            access_log=has_access_log,
            timeout_graceful_shutdown=30,
        )


def create_worker_app() -> FastAPI:
    def stop_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os.kill(os.getpid(), signal.SIGTERM)

    threading.Thread(target=stop_with_parent, daemon=True).start()
    return create_app(**json.loads(os.environ[SETTINGS_VARIABLE]))


def _resolve_port(host: str, port: int, is_loopback_only: bool) -> int:
    try:
        address_infos = socket.getaddrinfo(
            host or None, port, type=socket.SOCK_STREAM, flags=socket.AI_PASSIVE
        )
        is_local = all(ipaddress.ip_address(entry[4][0]).is_loopback for entry in address_infos)
        if is_loopback_only and not is_local:
            raise CfduckError(
                t'{Parameter("no_auth")} requires a loopback {Parameter("host")}; got "{host}".',
                code="conflicting_options",
                parameter="host",
                value=host,
            )
        with socket.create_server((host, port), family=address_infos[0][0]) as probe:
            return int(probe.getsockname()[1])
    except OSError as error:
        raise CfduckError(
            t"Cannot listen on {host}, port {port}: {str(error.strerror).partition(' (')[0]}. Choose "
            t"another {Parameter('host')} or {Parameter('port')}.",
            code="io_error",
            parameter="port",
            value=port,
        ) from error


def _call_when_listening(host: str, port: int, callback: Callable[[], None]) -> None:
    while True:
        with suppress(OSError), socket.create_connection((host, port), timeout=1):
            break
        threading.Event().wait(0.02)
    callback()


@contextmanager
def _refresh_periodically(settings: Mapping[str, Any], interval_seconds: float) -> Iterator[None]:
    """Run `cfduck refresh` at low CPU priority, with a pause of `interval_seconds` before each run."""
    command: Sequence[str] = [
        *(sys.executable, "-P", "-m", "cfduck", "refresh", "--db", settings["path"]),
        *(f"--{name}={settings[name]}" for name in ("memory", "threads") if settings[name]),
    ]
    is_stopping = threading.Event()

    def run_refresh_loop() -> None:
        while not is_stopping.wait(interval_seconds):
            with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL) as process:
                with suppress(AttributeError, OSError):
                    os.setpriority(os.PRIO_PROCESS, process.pid, 10)
                while process.poll() is None:
                    if is_stopping.wait(0.1):
                        process.terminate()
                        process.wait()

    thread = threading.Thread(target=run_refresh_loop)
    thread.start()
    try:
        yield
    finally:
        is_stopping.set()
        thread.join()
