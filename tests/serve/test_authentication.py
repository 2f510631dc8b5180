"""The key, the browser login, and --no-auth."""

import os
import shutil
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import jwt
import pytest
from fastapi import FastAPI
from playwright.sync_api import expect
from serving import Server, wait_until
from starlette.testclient import TestClient

from cfduck import CfduckError
from cfduck.keys import get_key_path, resolve_key
from cfduck.serve import create_app, sessions

SHOP_ORIGIN = "https://shop.example"
needs_chromium = pytest.mark.skipif(not shutil.which("chromium"), reason="it needs chromium on the PATH")
pytestmark = pytest.mark.xdist_group("authentication")


@pytest.fixture(autouse=True)
def unset_key(monkeypatch):
    monkeypatch.delenv("CFDUCK_KEY", raising=False)


@pytest.fixture
def database(critics_file):
    return Path(shutil.copy(critics_file, "cfduck.duckdb"))


@pytest.fixture(scope="module")
def server(store_file, tmp_path_factory):
    """Two workers, with a generated key."""
    path = shutil.copy(store_file, tmp_path_factory.mktemp("authentication"))
    with Server("--db", path, "--workers", 2, "--allow-origin", SHOP_ORIGIN) as server:
        yield server


def send_request(server, method, route, **options):
    """Send a request on a new connection, with no stored cookies."""
    return httpx.request(method, server.address + route, trust_env=False, timeout=60, **options)


def get_login_token(server):
    return server.printed_address.partition("/login#")[2]


def test_every_worker_requires_the_generated_key(server):
    for route in ("/", "/recommend?user=c1", "/metrics", "/openapi.json"):
        assert send_request(server, "GET", route).status_code == 401
    with ThreadPoolExecutor(8) as pool:
        responses = pool.map(
            lambda _: send_request(server, "GET", "/recommend", headers=server.headers), range(16)
        )
        assert {response.status_code for response in responses} == {200}
    assert server.key not in server.printed_address


@pytest.mark.skipif(not shutil.which("nginx"), reason="it needs nginx on the PATH")
def test_a_reverse_proxy_does_not_bypass_authentication(server):
    """The HTTP version is explicit, since the default is 1.0 before nginx 1.29.7 and 1.1 from then on."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    temp_paths = "".join(
        f"{name}_temp_path .;" for name in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    )
    locations = "".join(
        f"location /{version}/ {{ proxy_pass {server.address}/; proxy_http_version {version}; }}"
        for version in ("1.0", "1.1")
    )
    Path("nginx.conf").write_text(
        f"daemon off; master_process off; pid pid; events {{}} "
        f"http {{ access_log off; {temp_paths} server {{ listen 127.0.0.1:{port}; {locations} }} }}"
    )
    with subprocess.Popen(["nginx", "-p", Path.cwd(), "-c", "nginx.conf", "-e", "stderr"]) as proxy:
        try:
            wait_until(Path("pid").exists)
            for version in ("1.0", "1.1"):
                with httpx.Client(
                    base_url=f"http://127.0.0.1:{port}/{version}", trust_env=False, timeout=60
                ) as client:
                    assert client.get("/recommend?user=c1").status_code == 401
                    assert client.post("/forget", json={"user": "c1"}).status_code == 401
                    assert client.get("/health").json() == {"status": "ok"}
                    assert client.get("/recommend?user=c1", headers=server.headers).status_code == 200
        finally:
            proxy.terminate()


@needs_chromium
def test_the_printed_address_logs_a_browser_in(server, browser):
    with browser.new_context() as context:
        page = context.new_page()
        page.goto(f"{server.address}/login#invalid")
        expect(page.get_by_role("alert")).to_contain_text("invalid or has expired")
        assert (page.url, context.cookies()) == (f"{server.address}/login", [])
        page.goto(server.printed_address)
        expect(page.get_by_label("Find an item")).to_be_visible()
        assert (page.url, page.evaluate("document.cookie")) == (f"{server.address}/", "")
        [cookie] = context.cookies()
        assert (cookie["httpOnly"], cookie["sameSite"], server.key in cookie["value"]) == (
            True,
            "Strict",
            False,
        )
        assert page.goto(f"{server.address}/user?user=c1").ok


def test_the_cookie_counts_only_in_same_origin_requests(server):
    response = send_request(server, "POST", "/login", json={"token": get_login_token(server)})
    cookie = {"cookie": response.headers["set-cookie"].partition(";")[0]}
    for headers, expected in (
        ({"origin": server.address, "sec-fetch-site": "same-origin"}, 200),
        ({"origin": SHOP_ORIGIN}, 401),
        ({"origin": "http://127.0.0.1:1"}, 401),
        ({"sec-fetch-site": "same-site", "sec-fetch-dest": "document"}, 401),
        ({"content-type": "text/plain"}, 415),
    ):
        response = send_request(server, "POST", "/recommend", json={}, headers=cookie | headers)
        assert response.status_code == expected, headers


def test_expired_and_mismatched_tokens_are_rejected(server, monkeypatch):
    def get_statuses(login_token, session_token):
        cookie = {"cookie": f"{sessions.get_cookie_name(server.key)}={session_token}"}
        return (
            send_request(server, "POST", "/login", json={"token": login_token}).status_code,
            send_request(server, "GET", "/recommend", headers=cookie).status_code,
        )

    def create_tokens(key):
        return [sessions.create_token(key, purpose) for purpose in ("login", "session")]

    tokens = create_tokens(server.key)
    assert get_statuses(*tokens) == (204, 200)
    assert get_statuses(*reversed(tokens)) == get_statuses(*create_tokens("x" * 32)) == (401, 401)
    assert get_statuses(*(f"9{token}" for token in tokens)) == get_statuses("é", "") == (401, 401)
    monkeypatch.setattr(sessions, "LIFETIME_SECONDS", {"login": -1, "session": -1})
    assert get_statuses(*create_tokens(server.key)) == (401, 401)


def test_customer_tokens_allow_a_minute_of_clock_skew(server):
    for claim, offset, is_valid in (
        ("exp", -1, True),
        ("exp", -62, False),
        ("iat", 59, True),
        ("iat", 600, False),
    ):
        now = int(time.time())
        claims = {"sub": "c1", "exp": now + 3600} | {claim: now + offset}
        body = {"token": jwt.encode(claims, jwt.Key.load(server.key, "HS256")), "shelves": []}
        fields = send_request(server, "POST", "/public/shelves", json=body).json()
        assert fields.keys() == ({"shelves"} if is_valid else {"shelves", "warning"}), claims


def test_open_logs_in_and_a_configured_key_leaves_no_credential_in_the_log(database):
    fake_browser = Path("browser.py").absolute()
    fake_browser.write_text(
        "import pathlib, sys; pathlib.Path('partial').write_text(sys.argv[1]); "
        "pathlib.Path('partial').rename('opened')"
    )
    environment = {"CFDUCK_KEY": "k" * 32, "BROWSER": f"{sys.executable} {fake_browser} %s"}
    with Server("--open", "--access-log", env=environment) as server:
        wait_until(Path("opened").exists)
        address, _, token = Path("opened").read_text().partition("#")
        assert (server.printed_address, address) == (server.address, f"{server.address}/login")
        assert server.anonymous_client.post("/login", json={"token": token}).status_code == 204
        assert server.anonymous_client.get("/").status_code == 200
        log_lines = [server.process.stdout.readline() for _ in range(2)]
    assert ("POST /login HTTP" in log_lines[0], "GET / HTTP" in log_lines[1]) == (True, True)
    assert not get_key_path(database).exists()


def test_no_auth_accepts_only_localhost(database):
    with Server("--no-auth") as server:
        for headers, expected in (
            ({}, 200),
            ({"host": "[::1]:8000"}, 200),
            ({"host": "rebound.example"}, 403),
            ({"host": "localhost.example:80"}, 403),
            ({"origin": SHOP_ORIGIN}, 403),
        ):
            assert server.client.get("/recommend", headers=headers).status_code == expected, headers
        assert {server.client.get(route).status_code for route in ("/public/cfduck.js", "/login")} == {404}
    assert (server.printed_address, get_key_path(database).exists()) == (server.address, False)


def test_no_auth_rejects_options_that_expose_the_server(database, cli):
    cli("serve", "--no-auth", "--port", "0", "--host", "0.0.0.0", fails="requires a loopback --host")
    cli("serve", "--no-auth", "--port", "0", "--allow-origin", SHOP_ORIGIN, fails="cannot be combined")
    with pytest.raises(CfduckError, match="not both"):
        create_app(key="k" * 32, no_auth=True)


def test_a_mounted_app_requires_the_key_and_scopes_its_cookie(database):
    parent, apps = FastAPI(), {"/recs": create_app(), "/open": create_app(no_auth=True)}
    for prefix, app in apps.items():
        parent.mount(prefix, app)
    with TestClient(parent, "https://localhost") as client:
        assert [client.get(f"{prefix}/recommend").status_code for prefix in apps] == [401, 200]
        response = client.post(
            "/recs/login", json={"token": sessions.create_token(resolve_key(database), "login")}
        )
        assert {"Path=/recs", "Secure"} <= set(response.headers["set-cookie"].split("; "))
        assert client.get("/recs/recommend").status_code == 200
    for app in apps.values():
        app.state.service.close()


def test_concurrent_callers_generate_one_private_key(database, cli, monkeypatch):
    with ThreadPoolExecutor(8) as pool:
        [key] = set(pool.map(resolve_key, [database] * 8))
    assert (len(key), cli("key").out) == (64, f"{key}\n")
    assert get_key_path(database).stat().st_mode & 0o777 == 0o600
    assert sorted(path.name for path in Path().iterdir()) == ["cfduck.duckdb", "cfduck.duckdb.key"]
    get_key_path(database).unlink()
    assert resolve_key(database) != key
    monkeypatch.setenv("CFDUCK_KEY", "k" * 32)
    assert cli("key").out == "k" * 32 + "\n"


@pytest.mark.skipif(os.name != "posix" or os.geteuid() != 0, reason="it needs to run as root")
def test_root_generates_the_key_for_the_database_owner(database):
    os.chown(database, 12345, -1)
    resolve_key(database)
    assert get_key_path(database).stat().st_uid == 12345


def test_bad_keys_are_rejected(database, cli, monkeypatch):
    cli("key", "--db", "missing.duckdb", fails="no database")
    key_path = get_key_path(database)
    key_path.mkdir()
    cli("key", fails="Cannot use the key file")
    key_path.rmdir()
    key_path.touch(0o600)
    cli("key", fails="at least 32 bytes; got 0")
    key_path.chmod(0o640)
    cli("key", fails="has mode 640")
    for key, message in (
        ("k" * 31, "CFDUCK_KEY must be at least 32 bytes; got 31"),
        ("k" * 32 + "\n", "printable"),
    ):
        monkeypatch.setenv("CFDUCK_KEY", key)
        cli("serve", "--port", "0", fails=message)
    with pytest.raises(CfduckError, match="at least 32 bytes; got 0"):
        create_app(key="")


def test_a_mounted_app_does_not_reveal_the_path_of_a_file_that_it_cannot_open(database):
    parent = FastAPI()
    parent.mount("/recs", create_app())
    Path("cfduck.duckdb").unlink()
    with TestClient(parent, raise_server_exceptions=False) as client:
        response = client.get("/recs/health")
    assert (response.status_code, response.text) == (500, "Internal Server Error")


def test_output_cannot_overwrite_a_key_file(database, cli):
    other_database = Path(shutil.copy(database, "other.db"))
    keys = [resolve_key(path) for path in (database, other_database)]
    Path("link.csv").symlink_to("cfduck.duckdb.key")
    for output in ("cfduck.duckdb.key", "other.db.key", "link.csv"):
        cli("sql", "select 1", "--format", "csv", "--output", output, fails="key file")
    assert [resolve_key(path) for path in (database, other_database)] == keys
