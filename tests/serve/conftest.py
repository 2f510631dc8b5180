import shutil
from contextlib import ExitStack

import psycopg
import pytest
from playwright.sync_api import expect, sync_playwright
from serving import Server


@pytest.fixture
def start_server(store_file):
    """Return a function that starts a server on a copy of the small shop, named cfduck.duckdb."""
    shutil.copy(store_file, "cfduck.duckdb")
    with ExitStack() as stack:
        yield lambda *options, **keyword_options: stack.enter_context(Server(*options, **keyword_options))


@pytest.fixture(scope="session")
def shared_server(store_file, tmp_path_factory):
    """One server for all read-only tests."""
    with Server("--db", shutil.copy(store_file, tmp_path_factory.mktemp("served"))) as server:
        yield server


@pytest.fixture
def inbox_url(postgres_address, monkeypatch):
    with psycopg.connect(postgres_address, autocommit=True) as connection:
        connection.execute("drop schema if exists cfduck cascade")
    monkeypatch.setenv("CFDUCK_INBOX", postgres_address)
    return postgres_address


@pytest.fixture(scope="module")
def browser():
    offline_flags = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
    with sync_playwright() as playwright:
        expect.set_options(timeout=30_000)
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=offline_flags)
