"""A visitor links to at most one user, over HTTP and in a browser."""

import json
import shutil
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import httpx
import jwt
import psycopg
import pytest
from serving import Server, query_file

import cfduck
from cfduck.storage.inbox_location import get_inbox_path, open_inbox, share_inbox

KEY = "k" * 32
needs_chromium = pytest.mark.skipif(not shutil.which("chromium"), reason="it needs chromium on the PATH")
pytestmark = pytest.mark.xdist_group("visitor_links")


@pytest.fixture(scope="module")
def database(store_file, tmp_path_factory):
    return Path(shutil.copy(store_file, tmp_path_factory.mktemp("visitor_links")))


@pytest.fixture(scope="module")
def server(database):
    """Two workers. The browser's pages are mocked at the server's own origin."""
    options = ("--db", database, "--workers", 2, "--allow-origin", "https://shop.example")
    with Server(*options, env={"CFDUCK_KEY": KEY}) as server:
        yield server


def sign_token(user, seconds=600):
    return jwt.encode({"sub": user, "exp": int(time.time()) + seconds}, jwt.Key.load(KEY, "HS256"))


def post_view(server, item, **fields):
    server.post("/events", [{"item_id": item, "kind": "view", **fields}])


def get_viewed_items(database, user):
    """Return the items of the view events that the inbox holds for `user`."""
    with open_inbox(database) as inbox:
        bodies = [json.loads(entry.body) for entry in inbox.fetch_user_entries([user])]
    return {body["movie_id"] for body in bodies if body.get("kind") == "view"}


def test_a_second_user_inherits_nothing_by_any_route(server, database):
    post_view(server, "p1", visitor="shared")
    server.get("/recommend", visitor="shared", user="first")
    assert server.fetch_scores(visitor="shared", user="by-query") == server.fetch_scores(user="unknown-user")
    post_view(server, "p2", visitor="shared", user_id="by-event")
    server.post("/public/shelves", {"visitor": "shared", "token": sign_token("by-token"), "shelves": []})
    post_view(server, "p3", visitor="shared")
    server.get("/recommend", visitor="shared", user="first")
    expected = {"first": {"p1", "p3"}, "by-query": set(), "by-event": {"p2"}, "by-token": set()}
    assert {user: get_viewed_items(database, user) for user in expected} == expected


def test_concurrent_logins_link_one_user(server, database):
    def log_in(user):
        parameters = {"visitor": "contended", "user": user}
        httpx.get(
            f"{server.address}/recommend",
            params=parameters,
            headers=server.headers,
            trust_env=False,
            timeout=60,
        ).raise_for_status()

    post_view(server, "p4", visitor="contended")
    users = [f"concurrent-{index}" for index in range(12)]
    with ThreadPoolExecutor(len(users)) as pool:
        list(pool.map(log_in, users))
    assert sorted(len(get_viewed_items(database, user)) for user in users) == [0] * 11 + [1]


@pytest.mark.parametrize("guest_id", [0, "0.0", "-1", "Guest", "null"])
def test_a_guest_id_never_links(server, database, guest_id):
    visitor, token = f"guest-{guest_id}", sign_token(guest_id)
    post_view(server, "p5", visitor=visitor, user_id=guest_id)
    events = [{"item_id": "p6", "kind": "view"}]
    server.post("/public/events", {"visitor": visitor, "token": token, "events": events})
    assert server.client.post("/public/events", json={"token": token, "events": events}).status_code == 422
    assert (
        server.fetch_scores(visitor=visitor, user=guest_id)
        == server.fetch_scores(visitor=visitor)
        != server.fetch_scores()
    )
    assert server.fetch_scores(visitor="another-guest", user=guest_id) == server.fetch_scores(
        visitor="another-guest"
    )
    server.get("/recommend", visitor=visitor, user=f"was-{guest_id}")
    assert get_viewed_items(database, f"was-{guest_id}") == {"p5", "p6"}
    assert get_viewed_items(database, str(guest_id)) == set()


def test_a_placeholder_visitor_id_never_links(server, database):
    post_view(server, "p7", visitor="null")
    server.get("/recommend", visitor="null", user="after-null")
    assert get_viewed_items(database, "after-null") == set()


def test_a_link_outlives_refresh_pruning_forgetting_and_restart(store_file):
    path = Path(shutil.copy(store_file, "cfduck.duckdb"))
    with cfduck.connect(path) as db:
        db.database.change_setting("inbox_days", 0)
    with Server() as server:
        for visitor in ("laptop", "phone"):
            post_view(server, "p1", visitor=visitor)
            server.get("/recommend", visitor=visitor, user="user-alice")
        cfduck.refresh()
        with open_inbox(path) as inbox:
            assert inbox.count_entries(0, ["login"]) == 0
        server.post("/forget", {"user": "user-alice"})
        server.get("/recommend", visitor="tablet", user="user-alice")
    assert b"user-alice" not in get_inbox_path(path).read_bytes()
    with Server() as server:
        for visitor, item in {"laptop": "p2", "phone": "p3", "tablet": "p4", "unlinked": "p5"}.items():
            post_view(server, item, visitor=visitor)
            server.get("/recommend", visitor=visitor, user="user-bob")
    cfduck.refresh()
    assert query_file("select movie_id from events where user_id = 'user-bob'") == [("p5",)]


def test_a_login_that_only_the_file_records_is_respected(server, database):
    with cfduck.changing(database) as db:
        db.database.execute(
            "insert into cf_internal.assignment_visitors values ('earlier', 'visitor:legacy')"
        )
    post_view(server, "p8", visitor="legacy")
    for user in ("later", "earlier"):
        server.get("/recommend", visitor="legacy", user=user)
    assert [get_viewed_items(database, user) for user in ("later", "earlier")] == [set(), {"p8"}]


def test_an_inbox_without_links_gets_them_from_its_logins():
    path = Path("cfduck.duckdb")
    with open_inbox(path) as inbox:
        inbox.add_entries(
            [("login", [{"user_id": user, "visitor": "visitor:v", "deals": False} for user in "ab"])]
        )
    with closing(sqlite3.connect(get_inbox_path(path))) as connection:
        connection.execute("drop table visitor_links")
    with open_inbox(path) as inbox:
        assert [inbox.link_visitor("visitor:v", user) for user in "ba"] == [False, True]
        assert inbox.count_entries(0, ["login"]) == 2


def test_links_are_restored_from_a_backup(critics_file, cli):
    with open_inbox(Path(shutil.copy(critics_file, "cfduck.duckdb"))) as inbox:
        inbox.link_visitor("visitor:v", "a")
    cli("backup", "saved")
    cli("restore", "saved", "--db", "restored.duckdb")
    with open_inbox(Path("restored.duckdb")) as inbox:
        assert [inbox.link_visitor("visitor:v", user) for user in "ba"] == [False, True]


def test_links_move_to_a_shared_inbox(postgres_address):
    with psycopg.connect(postgres_address, autocommit=True) as connection:
        connection.execute("drop schema if exists cfduck cascade")
    path = Path("cfduck.duckdb")
    with open_inbox(path) as inbox:
        inbox.link_visitor("visitor:v", "a")
    share_inbox(path, postgres_address)
    with open_inbox(path) as inbox, ThreadPoolExecutor(6) as pool:
        assert [inbox.link_visitor("visitor:v", user) for user in "ba"] == [False, True]
        assert sum(pool.map(lambda user: inbox.link_visitor("visitor:w", user), "abcdef")) == 1


class Tab:
    """A browser tab on a mocked shop page that has consent and one shelf."""

    def __init__(self, context, server):
        self.page, self.address = context.new_page(), server.address

    def open_item(self, item, script=""):
        """Load the page of `item`, which runs `script`. Return the visitor id that its view was sent with."""
        body = f"""<script src="/public/cfduck.js"></script><script>cfduck.consent(); {script}</script>
            <cfduck-shelf placement="similar" item="{item}" style="margin-top: 200vh"></cfduck-shelf>"""
        self.page.route("**/shop", lambda route: route.fulfill(body=body, content_type="text/html"), times=1)
        return self._capture_visitor(lambda: self.page.goto(f"{self.address}/shop"))

    def track_view(self, item, script=""):
        """Run `script` and report a view of `item`. Return the visitor id that it was sent with."""
        return self._capture_visitor(lambda: self.page.evaluate(f"{script}; cfduck.track('view', '{item}')"))

    def _capture_visitor(self, action):
        with self.page.expect_response("**/public/events") as response:
            action()
        assert response.value.ok
        return json.loads(response.value.request.post_data)["visitor"]


def make_identify_call(user, seconds=600):
    return f"cfduck.identify('{sign_token(user, seconds)}')"


@pytest.fixture
def context(browser):
    with browser.new_context() as context:
        errors = []
        context.on("weberror", errors.append)
        yield context
    assert errors == []


@needs_chromium
@pytest.mark.parametrize("logout", ["", "cfduck.identify(null)", "guest token"])
def test_a_logout_by_a_page_load_starts_a_new_visitor(context, server, database, logout):
    tab, alice, bob = Tab(context, server), f"alice {logout}".strip(), f"bob {logout}".strip()
    anonymous = make_identify_call(0) if logout == "guest token" else logout
    visitors = {tab.open_item(item, anonymous) for item in ("p11", "p12", "p13")}
    visitors |= {tab.open_item("p14", make_identify_call(alice, seconds)) for seconds in (600, 601)}
    assert len(visitors) == 1
    assert "alice" not in tab.page.evaluate("JSON.stringify(localStorage)")
    next_visitor = tab.open_item("p15", anonymous)
    assert next_visitor not in visitors
    assert tab.open_item("p16", make_identify_call(bob)) == next_visitor
    assert get_viewed_items(database, alice) == {"p11", "p12", "p13", "p14"}
    assert get_viewed_items(database, bob) == {"p15", "p16"}


@needs_chromium
@pytest.mark.parametrize("has_storage", [True, False])
def test_each_change_of_customer_within_a_page_starts_a_new_visitor(context, server, has_storage):
    if not has_storage:
        context.add_init_script("Object.defineProperty(window, 'localStorage', { get() { throw Error() } })")
    tab = Tab(context, server)
    first = tab.open_item("p21")
    assert tab.track_view("p22", make_identify_call("carol")) == first
    assert tab.track_view("p23", make_identify_call("carol", 601)) == first
    second = tab.track_view("p24", make_identify_call("dave"))
    assert len({first, second, tab.track_view("p25", "cfduck.identify(null)")}) == 3


@needs_chromium
def test_a_login_that_sends_no_request_still_claims_the_visitor(context, server, database):
    tab = Tab(context, server)
    first = tab.open_item("p26")
    tab.page.evaluate(f"document.querySelector('cfduck-shelf').remove(); {make_identify_call('erin')}")
    assert tab.open_item("p27", make_identify_call("frank")) != first
    assert get_viewed_items(database, "frank") == {"p27"}


@needs_chromium
def test_old_tabs_do_not_mix_customers(context, server, database):
    anonymous_tab, customer_tab, current_tab = (Tab(context, server) for _ in range(3))
    first = anonymous_tab.open_item("p31")
    assert (
        customer_tab.open_item("p32", make_identify_call("grace")) == anonymous_tab.track_view("p33") == first
    )
    second = current_tab.open_item("p34")
    assert customer_tab.track_view("p35") == first != second == anonymous_tab.track_view("p36")
    assert current_tab.open_item("p37", make_identify_call("heidi")) == second
    assert get_viewed_items(database, "grace") == {"p31", "p32", "p33", "p35"}
    assert get_viewed_items(database, "heidi") == {"p34", "p36", "p37"}
