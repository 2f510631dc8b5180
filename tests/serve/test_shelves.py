"""Placements, visitors and the public routes."""

import json
import shutil
import socket
import time

import httpx
import jwt
import pytest
from serving import Server, make_purchase, query_file, wait_until

import cfduck
from cfduck.serve import limits

KEY, SHOP_ORIGIN = "k" * 32, "https://shop.example"


@pytest.fixture(scope="module")
def public_server(store_file, tmp_path_factory):
    path = shutil.copy(store_file, tmp_path_factory.mktemp("public"))
    with cfduck.connect(path) as db:
        db.add_placement("branded", fields=["brand"], n=2)
    with Server("--db", path, "--allow-origin", SHOP_ORIGIN, env={"CFDUCK_KEY": KEY}) as server:
        yield server


def post_public(server, route, address="10.0.0.1", **body):
    headers = {"origin": SHOP_ORIGIN, "content-type": "text/plain", "x-forwarded-for": address}
    return server.anonymous_client.post(f"/public/{route}", content=json.dumps(body), headers=headers)


def fetch_home_ids(server, **identity):
    return [
        item["movie_id"]
        for item in post_public(server, "shelves", shelves=[{"placement": "home"}], **identity).json()[
            "shelves"
        ][0]["items"]
    ]


def sign_token(user, key=KEY, seconds=60):
    return jwt.encode({"sub": user} | ({"exp": int(time.time()) + seconds} if seconds else {}), key)


def test_placements_have_their_own_options_rules_and_variants(start_server, cli):
    cli("placement", "add", "cheap", "--set", "n=3", "--set", "at_most=price=5")
    cli("placement", "add", "leaky", "--field", "margin", fails="cannot be one")
    cli("rule", "pin", "1", "p45", "--placement", "home")
    cli("variant", "add", "plain", "--share", "0.5", "--set", "method=popular", "--placement", "cheap")
    server = start_server()
    cheap = server.get("/recommend", placement="cheap")["items"]
    assert [item["movie_id"] for item in cheap] == server.fetch_ids(n=3, at_most="price=5")
    assert len(cli("recommend", "c1", "--placement", "cheap", "--format", "csv").frame) == 3
    assert [server.fetch_ids(**fields)[0] == "p45" for fields in ({"placement": "home"}, {})] == [True, False]
    assert server.client.get("/similar?item=p1&placement=home").status_code == 400
    requested_shelves = [
        {"placement": name, "item_ids": ["p1"]}
        for name in ("similar", "also-bought", "home", "home", "cheap")
    ]
    shelves = server.post("/shelves", {"user": "c2", "shelves": requested_shelves})["shelves"]
    ids = [item["movie_id"] for shelf in shelves for item in shelf["items"]]
    assert (len(ids) > 24, len(ids)) == (True, len(set(ids)))
    assert [shelf["variant"] is None for shelf in shelves] == [True] * 4 + [False]
    assert ids[:8] == server.fetch_ids("/similar", item="p1", user="c2", n=8)
    assert "cfduck-shelf placement=&#34;cheap" in server.client.get("/placements").text.replace('"', "&#34;")
    assert len(server.get("/audience", item="p1", n=2)["users"]) == 2


def test_a_login_transfers_the_visitors_history_and_variant(start_server, cli):
    cli("variant", "add", "steady", "--share", "0.5", "--set", "trend=0")
    server = start_server()
    first_responses = {n: server.get("/recommend", visitor=f"v{n}") for n in range(8)}
    item = first_responses[0]["items"][1]["movie_id"]
    server.post(
        "/events",
        [{"visitor": "v0", "item_id": item, "kind": "cart", "list_id": first_responses[0]["list_id"]}],
    )
    before = server.fetch_scores(visitor="v0")
    assert before != server.fetch_scores(visitor="v1")
    for n, first in first_responses.items():
        assert server.get("/recommend", visitor=f"v{n}", user=f"u{n}")["variant"] == first["variant"]
    assert server.fetch_scores(user="u0") == before
    server.post("/events", [make_purchase("u0", "p40")])
    assert server.fetch_scores(visitor="v0") == before != server.fetch_scores(user="u0")
    server.process.terminate()
    server.process.wait()
    cli("refresh")
    assert query_file("select user_id from events where posted_at is not null") == [("u0",)] * 2
    assert query_file(f"select user_id from served where list_id = '{first_responses[0]['list_id']}'") == [
        ("u0",)
    ]
    assert query_file("select list(variant_of('u' || n) order by n) from range(8) t (n)") == [
        ([response["variant"] for response in first_responses.values()],)
    ]


def test_a_browser_gets_a_customers_list_only_with_a_token(public_server):
    anonymous_ids = fetch_home_ids(public_server)
    assert (
        fetch_home_ids(public_server, visitor="c1")
        == anonymous_ids
        != fetch_home_ids(public_server, token=sign_token("c1"))
    )
    for invalid_token in (
        sign_token("c1", "x" * 32),
        sign_token("c1", seconds=-120),
        sign_token("c1", seconds=0),
        jwt.encode({"sub": "c1", "exp": 1 << 40}, None, "none"),
    ):
        assert fetch_home_ids(public_server, token=invalid_token) == anonymous_ids
        assert post_public(public_server, "events", events=[], token=invalid_token).status_code == 401
    fetch_home_ids(public_server, visitor="left", token=sign_token("c1"))
    assert fetch_home_ids(public_server, visitor="left") == anonymous_ids
    for fields in ({"user": "c1"}, {"shelves": [{"placement": "home", "n": 99}]}):
        assert post_public(public_server, "shelves", **{"shelves": []} | fields).status_code == 422
    [item, _] = post_public(public_server, "shelves", shelves=[{"placement": "branded"}]).json()["shelves"][
        0
    ]["items"]
    assert item.keys() == {"movie_id", "title", "link", "image", "price", "brand"}
    for route in ("/recommend?user=c1", "/metrics", "/public/../model"):
        assert public_server.anonymous_client.get(route, headers={"origin": SHOP_ORIGIN}).status_code == 401
    assert public_server.anonymous_client.get("/health").json() == {"status": "ok"}


def test_public_events_are_restricted_and_rate_limited(public_server):
    def post_event(item, kind="view", visitor="v"):
        response = post_public(
            public_server, "events", "10.0.0.2", visitor=visitor, events=[{"item_id": item, "kind": kind}]
        )
        return response.json().get("new", response.status_code)

    assert (
        post_event("p2"),
        post_event("undefined"),
        post_event("p2", "purchase"),
        post_event("p2", visitor=None),
    ) == (1, 0, 422, 422)
    assert sum(post_event("p3", visitor=f"v{n}") for n in range(15)) == 10
    request_limit = int(limits.PUBLIC_RATE.partition("/")[0])
    statuses = [
        post_public(public_server, "nothing", "10.0.0.3").status_code for _ in range(request_limit + 1)
    ]
    assert (statuses.count(429), statuses[-1], bool(fetch_home_ids(public_server))) == (1, 429, True)


def test_incomplete_bodies_do_not_fill_the_queue(shared_server):
    head = b"POST /events HTTP/1.1\r\nhost: localhost\r\ncontent-type: application/json\r\ncontent-length: 9\r\n\r\n["
    head = head.replace(b"host:", f"authorization: Bearer {shared_server.key}\r\nhost:".encode())
    resource = pytest.importorskip("resource")
    if resource.getrlimit(resource.RLIMIT_NOFILE)[0] < 2 * limits.MAX_QUEUE_LENGTH:
        pytest.skip("it needs more open files than this process may have")
    sockets = [
        socket.create_connection(("127.0.0.1", shared_server.client.base_url.port))
        for _ in range(limits.MAX_QUEUE_LENGTH)
    ]
    for connection in sockets:
        connection.sendall(head)
    assert len(shared_server.fetch_ids()) == 10
    for connection in sockets:
        connection.close()


def test_workers_share_their_metrics_and_stop_with_their_parent(start_server):
    server = start_server("--workers", "2")

    def get_on_new_connection(route):
        return httpx.get(server.address + route, headers=server.headers, trust_env=False, timeout=60)

    for _ in range(12):
        get_on_new_connection("/recommend")
    assert all(
        'cfduck_requests_total{route="/recommend",status="200"} 12.0'
        in get_on_new_connection("/metrics").text
        for _ in range(4)
    )
    server.process.kill()

    def is_port_closed():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", server.client.base_url.port)) != 0

    wait_until(is_port_closed)


def test_a_visitor_id_does_not_match_a_customers_email(start_server, cli, write_file):
    cli(
        "load", write_file("customer,email,sku,quantity\nc1,ann@example.com,p1,1\n"), "--append", "--no-build"
    )
    start_server().post("/events", [{"visitor": "ann@example.com", "item_id": "p40", "kind": "view"}])
    with cfduck.changing() as db:
        db.load(movies=write_file("sku,stock\np1,1\n"), build=False)
    assert query_file("select user_id from events where posted_at is not null") == [
        ("visitor:ann@example.com",)
    ]
