"""The shelf script in Chromium, on a shop's pages that have another origin than the server."""

import json
import shutil
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import jwt
import pandas as pd
import pytest
from playwright.sync_api import expect
from serving import Server

import cfduck
from cfduck.serve.embed import render_script_snippet
from cfduck.storage.inbox_location import open_inbox

KEY = "k" * 32
HOME_SHELF = '<cfduck-shelf id="home" placement="home" heading="For you" currency="GBP"></cfduck-shelf>'
PRODUCT_SHELF = '<cfduck-shelf id="similar" placement="similar" item="p1"></cfduck-shelf>'
CONSENT_SCRIPT = "<script>cfduck.consent()</script>"
pytestmark = [
    pytest.mark.xdist_group("shelf_script"),
    pytest.mark.skipif(not shutil.which("chromium"), reason="it needs chromium on the PATH"),
]


class ShopHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.send_header("content-type", "text/html; charset=utf-8")
        self.end_headers()
        self.wfile.write(self.server.page_html.encode())

    def log_message(self, *arguments):
        pass


@pytest.fixture(scope="module")
def shop():
    with ThreadingHTTPServer(("127.0.0.1", 0), ShopHandler) as shop:
        shop.origin = f"http://localhost:{shop.server_port}"
        threading.Thread(target=shop.serve_forever).start()
        yield shop
        shop.shutdown()


@pytest.fixture(scope="module")
def server(store_file, tmp_path_factory, shop):
    path = tmp_path_factory.mktemp("shelf_script") / "shop.duckdb"
    shutil.copy(store_file, path)
    with cfduck.connect(path) as db:
        db.add_placement("pair", n=2)
        # The tests identify a card by its link, and the item POST has none.
        postage = pd.DataFrame({"sku": ["POST"], "name": ["Postage"], "link": ["/POST"]})
        db.load(movies=postage, catalogue="changes", build=False)
    with Server("--db", path, "--allow-origin", shop.origin, env={"CFDUCK_KEY": KEY}) as server:
        server.path = path
        # Fill the query caches, so that no test's first request takes as long as the script's timeout.
        shelves = [{"placement": name, "item_ids": ["p1"]} for name in ("home", "similar", "cart", "pair")]
        server.post("/shelves", {"user": "c1", "shelves": shelves})
        yield server


class Tab:
    """A browser tab that records the script's requests and warnings."""

    def __init__(self, context, shop, server):
        self.page, self.shop, self.snippet = context.new_page(), shop, render_script_snippet(server.address)
        self.requests, self.warnings = [], []
        self.page.on("request", lambda request: request.method == "POST" and self.requests.append(request))
        self.page.on(
            "console", lambda message: message.type == "warning" and self.warnings.append(message.text)
        )

    def open(self, body, head=None):
        self.shop.page_html = (
            f"<!doctype html><head>{self.snippet if head is None else head}</head><body>{body}"
        )
        self.page.goto(self.shop.origin, wait_until="domcontentloaded")

    def get_bodies(self, route):
        return [json.loads(request.post_data) for request in self.requests if request.url.endswith(route)]

    def get_event_items(self, kind):
        events = [event for body in self.get_bodies("events") for event in body["events"]]
        return [event["item_id"] for event in events if event["kind"] == kind]

    def get_card_ids(self, selector):
        """Wait until the shelf `selector` is filled, and return the item ids in its visible cards' links."""
        expect(self.page.locator(f"{selector}[filled]").first).to_be_attached()
        links = self.page.locator(f"{selector} a:visible")
        return links.evaluate_all("links => links.map(link => link.href.split('/').pop())")

    def set_attribute(self, selector, name, value):
        self.page.locator(selector).evaluate("(node, pair) => node.setAttribute(...pair)", [name, value])

    def append_html(self, html):
        self.page.evaluate("html => document.body.insertAdjacentHTML('beforeend', html)", html)

    def wait_until(self, condition):
        deadline = time.monotonic() + 30
        while not condition():
            assert time.monotonic() < deadline
            self.page.wait_for_timeout(20)


@pytest.fixture
def open_tab(browser, shop, server):
    with browser.new_context(viewport={"width": 900, "height": 700}) as context:
        errors = []
        context.on("weberror", lambda error: errors.append(error.error))
        # Disable the 3 s request timeout, so that no result depends on the machine's speed.
        context.add_init_script("AbortSignal.timeout = () => new AbortController().signal")
        yield lambda: Tab(context, shop, server)
    assert errors == []


@pytest.fixture
def tab(open_tab):
    return open_tab()


def sign_token(user, seconds=600):
    return jwt.encode({"sub": user, "exp": int(time.time()) + seconds}, jwt.Key.from_secret(KEY, "HS256"))


def fetch_stored_events(server, user):
    with open_inbox(server.path) as inbox:
        bodies = [json.loads(entry.body) for entry in inbox.fetch_user_entries([user])]
    return [body for body in bodies if "kind" in body]


def test_a_hung_server_blocks_nothing_and_queued_calls_run_later(tab):
    hung_routes, token = [], sign_token("queued")
    tab.page.route("**/cfduck.js", lambda route: hung_routes.append(route))
    tab.open(f"""{HOME_SHELF}<script type="module">
        cfduck.consent(); cfduck.track("cart", "p2"); cfduck.identify("{token}");
        window.savedTrack = cfduck.track;
    </script>""")
    assert tab.page.evaluate("cfduck.getVisitorId()") is None
    tab.wait_until(lambda: hung_routes)
    hung_routes[0].continue_()
    assert len(tab.get_card_ids("#home")) == 8
    tab.page.evaluate("savedTrack('cart', 'p3')")
    tab.wait_until(lambda: tab.get_event_items("cart") == ["p2", "p3"])
    assert {body["token"] for body in tab.get_bodies("")} == {token}


def test_calls_do_not_throw_if_the_server_is_down(tab):
    tab.page.route("**/public/*", lambda route: route.abort())
    tab.open(HOME_SHELF)
    tab.page.wait_for_load_state("load")
    calls = "cfduck.consent(), cfduck.identify(null), cfduck.track('cart', 'p2'), cfduck.getVisitorId()"
    assert tab.page.evaluate(calls) is None


@pytest.mark.parametrize(
    "head",
    [
        "{snippet}{snippet}",
        '<script src="{url}" defer></script>',
        '<script src="{url}" defer></script><script src="{url}" defer></script>',
        '<script src="{url}" type="module"></script>',
        '<script type="module">import "{url}?version=2"</script>',
        """<meta http-equiv="content-security-policy" content="require-trusted-types-for 'script'">{snippet}""",
    ],
    ids=["twice", "defer", "defer twice", "module", "import", "trusted types"],
)
def test_each_way_of_including_the_script_works(tab, server, head):
    token = sign_token("included")
    calls = f'addEventListener("DOMContentLoaded", () => {{ cfduck.consent(); cfduck.identify("{token}") }})'
    tab.open(
        f"{PRODUCT_SHELF}<script>{calls}</script>",
        head.format(snippet=tab.snippet, url=f"{server.address}/public/cfduck.js"),
    )
    assert len(tab.get_card_ids("#similar")) == 8
    tab.page.wait_for_load_state("load")
    tab.page.evaluate("cfduck.track('cart', 'p2')")
    tab.wait_until(lambda: tab.get_event_items("cart"))
    assert (tab.get_event_items("view"), len(tab.get_bodies("shelves"))) == (["p1"], 1)
    assert {body["token"] for body in tab.get_bodies("")} == {token}


def test_the_first_request_waits_for_identify_in_a_dom_content_loaded_listener(tab):
    hung_routes, token = [], sign_token("waiting")
    tab.page.route("**/slow.js", lambda route: hung_routes.append(route))
    tab.shop.page_html = f"""{tab.snippet}<script src="/slow.js" defer></script>{PRODUCT_SHELF}<script>
        cfduck.consent(); addEventListener("DOMContentLoaded", () => cfduck.identify("{token}"))</script>"""
    tab.page.goto(tab.shop.origin, wait_until="commit")
    tab.page.wait_for_function("customElements.get('cfduck-shelf') && document.readyState === 'interactive'")
    tab.page.evaluate("new Promise(resolve => setTimeout(resolve))")
    tab.wait_until(lambda: hung_routes)
    hung_routes[0].fulfill(body="", content_type="text/javascript")
    tab.get_card_ids("#similar")
    assert {body.get("token") for body in tab.get_bodies("")} == {token}


def test_a_hidden_shelf_is_neither_shown_nor_loaded(tab):
    tab.open(HOME_SHELF + PRODUCT_SHELF.replace("<cfduck-shelf", "<cfduck-shelf hidden"))
    tab.get_card_ids("#home")
    assert [shelf["placement"] for shelf in tab.get_bodies("shelves")[0]["shelves"]] == ["home"]
    tab.page.evaluate("home.hidden = true; similar.hidden = false")
    assert (len(tab.get_card_ids("#similar")), tab.get_card_ids("#home")) == (8, [])


def test_an_expired_token_gets_anonymous_lists_and_events(tab, server):
    tab.open(HOME_SHELF)
    expected_ids = tab.get_card_ids("#home")
    tab.open(f"{HOME_SHELF}<script>cfduck.identify('{sign_token('c1', -600)}')</script>")
    assert tab.get_card_ids("#home") == expected_ids
    assert "expired" in tab.warnings[0]
    with tab.page.expect_response("**/events"):
        visitor = tab.page.evaluate("cfduck.consent(), cfduck.track('cart', 'p5'), cfduck.getVisitorId()")
    tab.wait_until(
        lambda: "cart" in [event["kind"] for event in fetch_stored_events(server, f"visitor:{visitor}")]
    )
    assert fetch_stored_events(server, "c1") == []


@pytest.mark.parametrize(
    "attributes", ['placement="hoem"', "", f'placement="similar" item="{"x" * 501}"'], ids=len
)
def test_an_invalid_shelf_fails_alone(tab, attributes):
    tab.open(f'{HOME_SHELF}<cfduck-shelf id="invalid" {attributes}></cfduck-shelf>{PRODUCT_SHELF}')
    assert len({*tab.get_card_ids("#home"), *tab.get_card_ids("#similar")}) == 16
    assert tab.page.locator("#invalid").is_hidden()
    assert tab.warnings


def test_more_than_ten_shelves_load_without_repeats(tab):
    tab.open('<cfduck-shelf placement="pair"></cfduck-shelf>' * 11)
    expect(tab.page.locator("[filled]")).to_have_count(11)
    assert len(set(tab.get_card_ids("cfduck-shelf"))) == 22


def test_a_shelf_added_later_repeats_no_card(tab):
    tab.open(HOME_SHELF)
    first_ids = tab.get_card_ids("#home")
    tab.append_html('<cfduck-shelf id="later" placement="home"></cfduck-shelf>')
    assert len({*first_ids, *tab.get_card_ids("#later")}) == 16
    assert tab.get_card_ids("#home") == first_ids


def test_every_view_is_sent_once_even_while_shelves_are_loading(tab):
    tab.page.route("**/shelves", lambda route: None)
    tab.open(PRODUCT_SHELF + CONSENT_SCRIPT)
    expected_items = ["p1"]
    for item in ("p2", "p1", "p3"):
        tab.wait_until(lambda: tab.get_event_items("view") == expected_items)
        tab.set_attribute("#similar", "item", item)
        expected_items.append(item)
    tab.append_html('<cfduck-shelf placement="also-bought" item="p3"></cfduck-shelf>')
    tab.append_html('<cfduck-shelf placement="also-bought" item="p4"></cfduck-shelf>')
    tab.wait_until(lambda: tab.get_event_items("view") == [*expected_items, "p4"])


def test_a_new_heading_is_shown_and_a_failed_request_empties_the_shelf(tab):
    tab.open(PRODUCT_SHELF)
    tab.get_card_ids("#similar")
    tab.set_attribute("#similar", "heading", "<b>New</b>")
    expect(tab.page.get_by_role("heading")).to_have_text("<b>New</b>")
    tab.page.route("**/shelves", lambda route: route.abort())
    tab.set_attribute("#similar", "item", "p2")
    expect(tab.page.locator("#similar a")).to_have_count(0)
    assert (tab.page.locator("#similar").is_hidden(), len(tab.get_bodies("shelves"))) == (True, 2)


@pytest.mark.parametrize("has_storage_event", [True, False])
def test_withdrawn_consent_stops_other_tabs(open_tab, has_storage_event):
    first_tab, second_tab = open_tab(), open_tab()
    if not has_storage_event:  # As for a page in the back/forward cache.
        second_tab.page.add_init_script(
            "addEventListener('storage', event => event.stopImmediatePropagation())"
        )
    for tab in (first_tab, second_tab):
        tab.open(f"{CONSENT_SCRIPT}<script>cfduck.identify('{sign_token('withdrawing')}')</script>")
        tab.page.wait_for_function("cfduck.getVisitorId()")
    first_tab.page.evaluate("cfduck.consent(false)")
    second_tab.page.wait_for_function("localStorage.length === 0")
    second_tab.page.evaluate("cfduck.track('cart', 'p2'); cfduck.identify(null)")
    second_tab.append_html(PRODUCT_SHELF)
    second_tab.get_card_ids("#similar")
    assert second_tab.page.evaluate("[cfduck.getVisitorId(), localStorage.length]") == [None, 0]
    assert [body["visitor"] for body in second_tab.get_bodies("")] == [None]


def test_get_visitor_id_does_not_return_the_id_of_a_customer_who_logged_out(tab):
    tab.open(f"{CONSENT_SCRIPT}<script>cfduck.identify('{sign_token('leaving')}')</script>")
    customer_visitor = tab.page.wait_for_function("cfduck.getVisitorId()").json_value()
    tab.open(CONSENT_SCRIPT)
    assert tab.page.wait_for_function("cfduck.getVisitorId()").json_value() != customer_visitor


def test_no_shelf_shows_the_pages_product_or_the_carts(tab):
    tab.open(HOME_SHELF)
    product, *cart = page_items = tab.get_card_ids("#home")[:3]
    tab.open(f"""{HOME_SHELF}<cfduck-shelf placement="similar" item="{product}"></cfduck-shelf>
        <cfduck-shelf id="cart" placement="cart" items="{",".join(cart)}" hidden></cfduck-shelf>""")
    home_ids = tab.get_card_ids("#home")
    assert (len(home_ids), set(page_items) & set(tab.get_card_ids("cfduck-shelf"))) == (8, set())
    tab.set_attribute("#cart", "items", home_ids[0])
    tab.wait_until(lambda: tab.get_card_ids("#home") == home_ids[1:])


def test_a_click_after_consent_has_the_id_of_a_list_served_before_it(tab, server):
    with tab.page.expect_response("**/shelves") as response:
        tab.open(f"{HOME_SHELF}<script>addEventListener('click', event => event.preventDefault())</script>")
    item = tab.get_card_ids("#home")[0]
    assert tab.page.evaluate("cfduck.getVisitorId()") is None
    user = "visitor:" + tab.page.evaluate("cfduck.consent(), cfduck.getVisitorId()")
    tab.page.locator("#home a").first.click()

    def fetch_clicks():
        events = fetch_stored_events(server, user)
        return [(event["movie_id"], event["list_id"]) for event in events if event["kind"] == "click"]

    tab.wait_until(fetch_clicks)
    assert fetch_clicks() == [(item, response.value.json()["shelves"][0]["list_id"])]


@pytest.mark.parametrize("direction", ["ltr", "rtl"])
def test_buttons_show_in_which_direction_a_row_scrolls(tab, direction):
    tab.page.emulate_media(reduced_motion="reduce")
    tab.open(f'<div dir="{direction}">{HOME_SHELF}</div>')
    previous_button, next_button = (tab.page.locator(f"[part~={name}]") for name in ("previous", "next"))
    expect(next_button).to_be_visible()
    expect(previous_button).to_be_hidden()
    next_button.click()
    expect(previous_button).to_be_visible()
    expect(next_button).to_be_hidden()
    tab.page.set_viewport_size({"width": 2000, "height": 700})
    expect(previous_button).to_be_hidden()


@pytest.mark.parametrize(
    "template", ["", '<template><a data-field="link"><b data-field="title"></b></a></template>'], ids=len
)
def test_links_resolve_against_the_page_and_only_http_is_linked(tab, template):
    links = ["/products/a", "?p=1", "https://shop.example/c", "javascript:void(0)", None]
    items = [{"movie_id": str(index), "title": "<i>x</i>", "link": link} for index, link in enumerate(links)]
    tab.page.route("**/shelves", lambda route: route.fulfill(json={"shelves": [{"items": items}]}))
    tab.open(f'<cfduck-shelf placement="home">{template}</cfduck-shelf>')
    anchors = tab.page.locator("cfduck-shelf a")
    expect(anchors).to_have_text(["<i>x</i>"] * 5)
    expected_urls = [f"{tab.shop.origin}/products/a", f"{tab.shop.origin}/?p=1", links[2], "", ""]
    assert anchors.evaluate_all("anchors => anchors.map(anchor => anchor.href)") == expected_urls
