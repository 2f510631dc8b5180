"""Click-then-buy journeys: each purchase is attributed to the placement that was clicked."""

import shutil
import subprocess
import sys
import time
from pathlib import Path

import jwt
import pytest
from playwright.sync_api import expect
from serving import query_file
from starlette.testclient import TestClient

import cfduck
from cfduck.serve import create_app

KEY = "k" * 32
REVENUE_QUERY = "select placement, sum(credited_revenue) from results where credited_revenue > 0 group by all"


class Shopper:
    """Sends the requests of one browser, and those of the shop's server for its purchases."""

    def __init__(self, client, visitor=None, user=None):
        self.client, self.visitor, self.user = client, visitor, user

    def post_public(self, route, **body):
        claims = {"sub": self.user, "exp": int(time.time()) + 600}
        token = self.user and jwt.encode(claims, jwt.Key.from_secret(KEY, "HS256"))
        response = self.client.post(f"/public/{route}", json={"visitor": self.visitor, "token": token} | body)
        return response.raise_for_status().json()

    def fetch_shelf(self, placement):
        return self.post_public("shelves", shelves=[{"placement": placement}])["shelves"][0]

    def click_first_card(self, shelf):
        item = shelf["items"][0]["movie_id"]
        self.post_public("events", events=[{"item_id": item, "kind": "click", "list_id": shelf["list_id"]}])
        return item

    def view_later_shelf(self, item):
        """Request a list of another placement that has `item`."""
        body = {"visitor": self.visitor, "user": self.user, "placement": "later", "allow": [item]}
        response = self.client.post("/recommend", json=body | {"include_seen": True})
        assert [row["movie_id"] for row in response.raise_for_status().json()["items"]] == [item]

    def buy_item(self, item, value):
        event = {"user_id": self.user, "visitor": self.visitor, "item_id": item, "kind": "purchase"}
        self.client.post("/events", json=[event | {"value": value}]).raise_for_status()


def test_five_journeys_are_attributed_to_the_clicked_placement(store):
    journeys = {
        # The placement, and the visitor and user at the list, at the click and at the purchase.
        "customer": [(None, "c1")] * 3,
        "guest": [("v2", None)] * 3,
        "late-consent": [(None, None), ("v3", None), ("v3", None)],
        "late-login": [("v4", None), ("v4", None), ("v4", "c4")],
        "late-consent-and-login": [(None, None), ("v5", None), ("v5", "c5")],
    }
    for placement in (*journeys, "later"):
        store.add_placement(placement, "recommend")
    store.add_variant("varied", 0.5, diversity=0.3)
    store.copy("cfduck.duckdb")
    app = create_app(key=KEY, origins=["https://shop.example"])
    with TestClient(app, "http://localhost", headers={"authorization": f"Bearer {KEY}"}) as client:
        for placement, identities in journeys.items():
            viewer, clicker, buyer = (Shopper(client, *identity) for identity in identities)
            item = clicker.click_first_card(viewer.fetch_shelf(placement))
            buyer.view_later_shelf(item)
            buyer.buy_item(item, 10)
    cfduck.refresh()
    assert dict(query_file(REVENUE_QUERY)) == dict.fromkeys(journeys, 10)
    assert query_file("select distinct experiment from results where placement like 'late-consent%'") == [
        (None,)
    ]


@pytest.mark.parametrize(
    ("clicks", "expected_placement"),
    [
        ([("ann", "first", 3), ("ann", "second", 4)], "second"),
        ([("ann", "second", 3), ("ann", "first", 4)], "first"),
        ([("ann", "first", 2)], "last"),  # More than credit_days before the purchase.
        ([("ann", "first", 11)], "last"),  # After the purchase.
        ([("bob", "anonymous", 4)], "last"),
        ([("ann", "other-user", 4)], "last"),
        ([("ann", "anonymous", 4)], "anonymous"),
    ],
)
def test_latest_valid_click_has_precedence(store, clicks, expected_placement):
    """Each click is a user, a list and a day in March. The purchase is on day 10."""
    store.sql("""
        insert into served by name
        select *, list_id as placement, 'recommend' as question, ['p1'] as movie_ids
        from (values
            ('first', 'ann', '2026-03-01'), ('second', 'ann', '2026-03-02'), ('last', 'ann', '2026-03-09'),
            ('anonymous', null, '2026-03-01'), ('other-user', 'bob', '2026-03-01')
        ) as lists (list_id, user_id, served_at);
        insert into events (user_id, movie_id, happened_at, value) values ('ann', 'p1', '2026-03-10', 10)
    """)
    for user, list_id, day in clicks:
        store.sql(
            "insert into events (user_id, movie_id, kind, list_id, happened_at) "
            f"values ('{user}', 'p1', 'click', '{list_id}', make_date(2026, 3, {day}))"
        )
    assert store.database.execute(REVENUE_QUERY) == [(expected_placement, 10)]


@pytest.mark.skipif(not shutil.which("chromium"), reason="it needs chromium on the PATH")
@pytest.mark.xdist_group("page")
def test_guest_purchase_in_example_shop_is_attributed_to_list_served_before_consent(browser):
    command = [sys.executable, Path(__file__).parents[2] / "examples/storefront.py", "cfduck.duckdb"]
    with (
        subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as shop,
        browser.new_context() as context,
    ):
        try:
            # Disable the script's request timeout, so that the test does not depend on the server's speed.
            context.add_init_script("AbortSignal.timeout = () => new AbortController().signal")
            page = context.new_page()
            page.goto(shop.stdout.readline().split()[-1])
            cards = page.locator("cfduck-shelf a")
            expect(cards).to_have_count(8)
            page.click("#accept")
            visitor = page.evaluate("cfduck.getVisitorId()")
            cards.first.click()
            expect(page.locator("cfduck-shelf[filled]")).to_have_count(2)
            page.click("text=Buy")
            expect(cards).to_have_count(8)
        finally:
            shop.terminate()
    cfduck.refresh()
    assert query_file("select user_id from events where value = 12 and posted_at is not null") == [
        (f"visitor:{visitor}",)
    ]
    assert query_file(
        "select placement, experiment, credited_revenue, currency from results where purchase_rate > 0"
    ) == [("home", None, 12, "EUR")]
