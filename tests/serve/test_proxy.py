"""Rate limits and monitoring behind a reverse proxy, and the Docker build context."""

import shutil
from pathlib import Path, PurePosixPath

import pytest
from prometheus_client.parser import text_string_to_metric_families
from starlette.testclient import TestClient
from uvicorn.middleware.proxy_headers import ProxyHeadersMiddleware

from cfduck.serve import create_app

KEY, GATEWAY_ADDRESS = "k" * 32, "172.17.0.1"
pytestmark = pytest.mark.xdist_group("proxy")


@pytest.fixture(scope="module")
def app(store_file, tmp_path_factory):
    path = shutil.copy(store_file, tmp_path_factory.mktemp("proxy"))
    app = create_app(path, key=KEY, origins=["https://shop.example"])
    yield app
    app.state.service.close()


def create_client(app, peer_address):
    """Return an in-process client with the address `peer_address`. As by default, only loopback is trusted."""
    headers = {"authorization": f"Bearer {KEY}"}
    return TestClient(ProxyHeadersMiddleware(app), client=(peer_address, 1), headers=headers)


def post_event(client, forwarded_for, visitor, item, kind="view"):
    body = {"visitor": visitor, "events": [{"item_id": item, "kind": kind}]}
    return client.post("/public/events", json=body, headers={"x-forwarded-for": forwarded_for}).json()["new"]


def fetch_metric(client, name, **labels):
    families = text_string_to_metric_families(client.get("/metrics").text)
    [value] = [
        sample.value
        for family in families
        for sample in family.samples
        if (sample.name, sample.labels) == (name, labels)
    ]
    return value


def test_an_untrusted_proxy_and_its_dropped_events_are_reported(app):
    trusted_client, untrusted_client = create_client(app, "127.0.0.1"), create_client(app, GATEWAY_ADDRESS)
    previous_count = fetch_metric(trusted_client, "cfduck_dropped_events_total", reason="rate_limit")
    addresses = [f"172.17.0.{n}" for n in range(10, 18)]
    addresses += ["2001:db8::1", "[2001:db8:1::1]:80", "192.0.2.1:80", "192.0.2.2, 192.0.2.3"]

    def post_views(client, item):
        return sum(post_event(client, address, f"v{n}", item) for n, address in enumerate(addresses))

    assert post_views(trusted_client, "p1") == 12
    assert untrusted_client.get("/health").json()["untrusted_proxy"] is None
    assert post_views(untrusted_client, "p2") == 10
    assert trusted_client.get("/health").json()["untrusted_proxy"] == GATEWAY_ADDRESS
    assert fetch_metric(trusted_client, "cfduck_untrusted_proxy_requests_total") == 12
    assert (
        fetch_metric(trusted_client, "cfduck_dropped_events_total", reason="rate_limit") == previous_count + 2
    )


def test_impressions_have_their_own_limit(app):
    client = create_client(app, "127.0.0.1")
    assert sum(post_event(client, "192.0.2.9", f"v{n}", "p3", "impression") for n in range(12)) == 10
    assert post_event(client, "192.0.2.9", "v0", "p3", "click") == 1


def test_events_of_unlisted_items_are_counted(app):
    client = create_client(app, "127.0.0.1")
    assert post_event(client, "192.0.2.9", "v0", "undefined") == 0
    assert fetch_metric(client, "cfduck_dropped_events_total", reason="unlisted_item") == 1


def is_in_build_context(path):
    """Apply .dockerignore as Docker documents: the last pattern that matches `path` or a parent decides."""
    lines = (Path(__file__).parents[2] / ".dockerignore").read_text().splitlines()
    candidates = [PurePosixPath(path), *PurePosixPath(path).parents[:-1]]
    matches = [
        line
        for line in lines
        if line
        and not line.startswith("#")
        and any(candidate.full_match(line.removeprefix("!")) for candidate in candidates)
    ]
    return not matches or matches[-1].startswith("!")


def test_the_build_context_has_the_source_and_no_data():
    source_paths = [
        "pyproject.toml",
        "README.md",
        "cfduck/serve/cfduck.js",
        "sql/install.txt",
        "data/movie_rating.csv",
    ]
    data_paths = ["cfduck.duckdb", "shop.db", "orders.csv", "data/orders.csv", ".env", "cfduck/a.duckdb.wal"]
    data_paths += ["sql/shop.db.inbox-wal", "cfduck/shop.db.key"]
    assert list(filter(is_in_build_context, source_paths + data_paths)) == source_paths
