"""The commands that serve a file, and refresh it."""

import os
from pathlib import Path
from typing import Annotated
lazy import webbrowser

from cfduck.cli.connection import configure_inbox
from cfduck.cli.groups import Connection, DatabaseFile, Inbox, Sources
from cfduck.cli.load_summary import describe_load
from cfduck.cli.parsing import Seconds
from cfduck.cli.signature import Argument, Flag
from cfduck.cli.terminal import escape_control_characters, show_progress_bar
from cfduck.errors import CfduckError
from cfduck.options import Loading
from cfduck.recommender import api
from cfduck.storage.inbox_location import INBOX_URL_VARIABLE
lazy from cfduck.keys import get_configured_key, resolve_key
lazy from cfduck.serve.runner import run_http_server


def run_serve(
    *,
    host: Annotated[str, Flag("The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, Flag("The port, or 0 for any that is free.", minimum=0, maximum=65535)] = 8000,
    open_browser: Annotated[bool, Flag("Open the page in a browser, logged in.", flags=("--open",))] = False,
    no_auth: Annotated[bool, Flag("Require no key. Only on loopback, and never behind a proxy.")] = False,
    workers: Annotated[int, Flag("Worker processes.", minimum=1)] = 1,
    refresh_every: Annotated[Seconds | None, Flag("The refresh interval, as 15m or 1d.")] = None,
    timeout: Annotated[float, Flag("Seconds after which a query is stopped.", minimum=0.001)] = 5,
    allow_origin: Annotated[
        list[str] | None,
        Flag("A site whose pages may show shelves, as https://shop.example. May be repeated."),
    ] = None,
    allow_host: Annotated[
        list[str] | None, Flag("An accepted Host header, such as a proxy's name. May be repeated.")
    ] = None,
    access_log: Annotated[bool, Flag("Print a line for each request.")] = False,
    inbox: Inbox = None,
    connection: Connection,
) -> None:
    """Serve queries over HTTP and in a browser, and ingest events that apply at once.

    \b
    Example:
      cfduck serve --port 8000 --refresh-every 15m
    """
    try:
        run_server = run_http_server  # Resolves the lazy import.
    except ModuleNotFoundError as error:
        raise CfduckError(
            'The server requires an extra: pip install ".[serve]"', code="missing_package"
        ) from error

    configure_inbox(connection.db, inbox or os.environ.get(INBOX_URL_VARIABLE), may_be_unreachable=True)

    def announce_address(address: str, login_address: str) -> None:
        # A service that is configured with CFDUCK_KEY writes no credential to its log.
        print(
            escape_control_characters(
                f"Serving {connection.db} at {address if get_configured_key() else login_address}"
            ),
            flush=True,
        )
        if open_browser:
            webbrowser.open(login_address)

    settings = {
        "path": str(connection.db),
        "no_auth": no_auth,
        "hosts": allow_host or [],
        "origins": allow_origin or [],
        "timeout": timeout,
        "memory": connection.memory,
        "threads": connection.threads,
    }
    run_server(host, port, workers, refresh_every, settings, announce_address, access_log)


def run_key(*, database: DatabaseFile) -> None:
    """Print the server's key: CFDUCK_KEY, or else the one in FILE.key, which is generated if it is missing.

    \b
    Example:
      cfduck key --db shop.duckdb
    """
    print(resolve_key(database.db))


def run_refresh(
    *,
    ratings: Annotated[
        list[Path] | None, Argument("Ratings or a log to append.", metavar="[FILE]...")
    ] = None,
    sources: Sources,
    inbox: Inbox = None,
    options: Loading,
    connection: Connection,
) -> None:
    """Add the inbox and any files to a copy, build it, and publish it.

    \b
    Example:
      cfduck refresh today.csv --movies products.csv
    """
    configure_inbox(connection.db, inbox)
    with show_progress_bar() as progress:
        result = api.refresh(
            connection.db,
            ratings or None,
            **sources,
            memory=connection.memory,
            threads=connection.threads,
            progress=progress,
            **options,
        )
    for summary in result.loads:
        print(describe_load(summary, result.noun))
    print(escape_control_characters(f"Built and published {connection.db}."))
