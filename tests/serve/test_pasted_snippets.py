"""The embed code on /placements, pasted into a shop's page."""

import shutil
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pandas as pd
import pytest
from playwright.sync_api import expect
from serving import Server

import cfduck

NAMES = ["home", "similar", "also-bought", "cart"]
pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="it needs chromium on the PATH")


@pytest.fixture
def shop():
    """Yield the shop's origin, and a dictionary of its pages' HTML by path."""
    pages = {}

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("content-type", "text/html; charset=utf-8")
            self.end_headers()
            self.wfile.write(f"<!doctype html>{pages.get(self.path, '')}".encode())

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", pages
        server.shutdown()


def test_pasted_snippets_show_linked_cards_and_report_only_the_products_view(browser, shop, store_file):
    origin, pages = shop
    handles = [f"p{n}" for n in range(48)]
    catalog = pd.DataFrame(
        {"Handle": handles, "Title": [name.upper() for name in handles], "Variant Price": "2.5"}
    )
    order = pd.DataFrame({"customer_id": ["c1"], "sku": "p1", "quantity": 1, "price": 2.5, "currency": "GBP"})
    with cfduck.connect(shutil.copy(store_file, "cfduck.duckdb")) as db:
        db.load(order, movies=catalog, image_template="/images/{Handle}.jpg", append=True, build=False)
    with Server("--allow-origin", origin) as server, browser.new_context(locale="en-GB") as context:
        # Disable the 3 s request timeout, so that no result depends on the machine's speed.
        context.add_init_script("AbortSignal.timeout = () => new AbortController().signal")
        page, events = context.new_page(), []
        page.goto(server.printed_address)
        page.get_by_role("link", name="Placements").click()
        expect(page.locator("pre mark")).to_have_count(3)
        snippets = {
            name: page.locator("pre", has_text=f'placement="{name}"').text_content() for name in NAMES
        }
        page.on(
            "request",
            lambda request: (
                request.url.endswith("/public/events") and events.extend(request.post_data_json["events"])
            ),
        )

        def open_page(path, html):
            pages[path] = f"{html}<script>cfduck.consent()</script>"
            page.goto(origin + path)
            shelves = page.locator("cfduck-shelf")
            assert shelves.count() == html.count("<cfduck-shelf")
            for shelf in shelves.all():
                expect(shelf.get_by_role("heading")).not_to_be_empty()
                card = shelf.get_by_role("link").first
                expect(card.locator("[part=price]")).to_have_text("£2.50")
                handle = card.locator("[part=title]").text_content().lower()
                expect(card).to_have_js_property("href", f"{origin}/products/{handle}")
                expect(card.locator("img")).to_have_js_property("src", f"{origin}/images/{handle}.jpg")

        open_page("/cart/", snippets["cart"].replace("CART_PRODUCT_IDS", "p2"))
        with page.expect_request(lambda request: '"view"' in (request.post_data or "")):
            product_html = snippets["similar"] + snippets["also-bought"]
            open_page("/products/p1", product_html.replace("PRODUCT_ID", "p1"))
        assert [event["item_id"] for event in events if event["kind"] == "view"] == ["p1"]
        open_page("/unedited", "".join(snippets.values()))
