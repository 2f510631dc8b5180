"""The example storefront in a real browser, and the files in deploy/."""

import gzip
import shutil
import socket
import ssl
import subprocess
import sys
from pathlib import Path

import httpx
import pytest
from playwright.sync_api import expect
from serving import query_file, wait_until

import cfduck

ROOT = Path(__file__).parents[2]
FORKING_SCRIPT = """
import os
from starlette.testclient import TestClient
from cfduck.serve import create_app
app = create_app()
if os.fork():
    os.wait()
else:
    with TestClient(app, "http://localhost") as client:
        client.get("/recommend?user=c1", auth=("", app.state.key))
"""


def require_program(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"it needs {program} on the PATH")


@require_program("chromium")
@pytest.mark.xdist_group("page")
def test_from_a_first_visit_to_a_purchase_in_the_results(browser):
    assert len(gzip.compress((ROOT / "cfduck/serve/cfduck.js").read_bytes())) < 7000
    command = [sys.executable, ROOT / "examples/storefront.py", "cfduck.duckdb"]
    with (
        subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as shop,
        browser.new_context() as context,
    ):
        try:
            page, posted_routes, page_errors = context.new_page(), [], []
            page.on(
                "request",
                lambda request: request.method == "POST" and posted_routes.append(request.url.split("/")[-1]),
            )
            page.on("pageerror", page_errors.append)
            page.goto(shop.stdout.readline().split()[-1])
            cards = page.locator("cfduck-shelf a")
            expect(cards).to_have_count(8)
            cards.first.click()
            expect(page.locator("cfduck-shelf[filled]")).to_have_count(2)
            assert (posted_routes, page.evaluate("localStorage.length")) == (["shelves"] * 2, 0)

            with page.expect_request(lambda request: "impression" in (request.post_data or "")):
                page.click("#accept")
            page.click("text=Home")
            expect(cards).to_have_count(8)
            item = cards.first.get_attribute("href").split("/")[-1]
            cards.first.press("Enter")
            expect(page.locator("cfduck-shelf[filled]")).to_have_count(2)
            product_url = page.url
            page.click("text=login")
            expect(cards).to_have_count(8)
            page.goto(product_url)
            page.click("text=Buy")
            expect(cards).to_have_count(8)

            page.route("**/public/shelves", lambda route: route.abort())
            with page.expect_event("requestfailed"):
                page.reload()
            assert (cards.count(), page_errors) == (0, [])
        finally:
            shop.terminate()
    cfduck.refresh()
    kinds_query = (
        "select distinct kind from events "
        f"where user_id = 'c1' and movie_id = '{item}' and posted_at is not null"
    )
    assert {"click", "purchase", "view"} <= {kind for (kind,) in query_file(kinds_query)}
    assert query_file(
        "select sum(credited_revenue), bool_or(click_rate > 0) from results where experiment = 1"
    ) == [(12, True)]


@require_program("nginx")
@require_program("openssl")
def test_behind_nginx(start_server):
    server = start_server()
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    openssl_command = (
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost"
    )
    subprocess.run(
        [*openssl_command.split(), "-keyout", "privkey.pem", "-out", "fullchain.pem"],
        check=True,
        capture_output=True,
    )
    site = (ROOT / "deploy/nginx.conf").read_text().replace("listen 443", f"listen 127.0.0.1:{port}")
    site = site.replace("/etc/letsencrypt/live/recs.shop.example", str(Path.cwd())).replace(
        "http://127.0.0.1:8000", server.address
    )
    site = site.replace("/var/log/nginx", str(Path.cwd()))
    temp_paths = "".join(
        f"{name}_temp_path .;" for name in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    )
    Path("nginx.conf").write_text(
        f"daemon off; master_process off; pid pid; events {{}} http {{ access_log off; {temp_paths} {site} }}"
    )
    ssl_context = ssl.create_default_context(cafile="fullchain.pem")
    with subprocess.Popen(["nginx", "-p", Path.cwd(), "-c", "nginx.conf", "-e", "stderr"]) as proxy:
        try:
            wait_until(Path("pid").exists)
            with httpx.Client(
                base_url=f"https://localhost:{port}", verify=ssl_context, trust_env=False
            ) as client:
                same_origin_headers = server.headers | {"origin": f"https://localhost:{port}"}
                assert [
                    client.get("/recommend", headers=headers).status_code
                    for headers in ({}, same_origin_headers)
                ] == [
                    401,
                    200,
                ]
                assert client.get("/health").json() == {"status": "ok"}
                headers = server.headers | {"referer": "https://localhost/user?user=private-id"}
                assert client.get("/recommend?user=private-id", headers=headers).status_code == 200
                assert client.get("/health", headers=headers).json()["untrusted_proxy"] is None
                server.process.terminate()
                server.process.wait()
                assert client.get("/recommend?user=private-id").status_code == 502
        finally:
            proxy.terminate()
    logs = Path("cfduck.access.log").read_text() + Path("cfduck.error.log").read_text()
    assert ('"GET /recommend" 200' in logs, "private-id" in logs) == (True, False)


@require_program("systemd-analyze")
def test_the_systemd_unit_is_valid(write_file):
    unit = (ROOT / "deploy/cfduck.service").read_text().replace("/opt/cfduck/bin/cfduck", sys.executable)
    result = subprocess.run(
        ["systemd-analyze", "verify", write_file(unit, "cfduck.service").resolve()],
        capture_output=True,
        text=True,
    )
    assert (result.returncode, "cfduck.service" in result.stderr) == (0, False)


def test_lists_are_recorded_after_a_fork(start_server):
    subprocess.run([sys.executable, "-c", FORKING_SCRIPT], check=True, timeout=60)
    cfduck.refresh()
    assert query_file("select user_id from served") == [("c1",)]
