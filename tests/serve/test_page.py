"""The web UI, in a real browser."""

import os
import shutil
from datetime import date
from pathlib import Path

import pytest
from playwright.sync_api import expect
from serving import Server, make_purchase

import cfduck

pytestmark = [
    pytest.mark.xdist_group("page"),
    pytest.mark.skipif(not shutil.which("chromium"), reason="the page's tests need chromium on the PATH"),
]
UNSAFE_PRODUCT = {
    "movie_id": 'a&b="c"',
    "title": "<script>alert(1)</script> Thing",
    "link": "javascript:alert(1)",
    "image": "data:text/html,x",
}


@pytest.fixture
def open_page(browser):
    """Return a function that opens a route. The page must make no request to another host, and raise no error."""
    errors, contexts = [], []

    def open_page(server, route, **options):
        contexts.append(
            browser.new_context(
                base_url=server.address, permissions=["clipboard-read", "clipboard-write"], **options
            )
        )
        token = server.printed_address.partition("#")[2]
        assert not token or contexts[-1].request.post("/login", data={"token": token}).ok
        page = contexts[-1].new_page()
        page.on(
            "request", lambda request: request.url.startswith(server.address) or errors.append(request.url)
        )
        page.on("pageerror", errors.append)
        page.on("dialog", errors.append)
        page.goto(route)
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert errors == []


@pytest.fixture(scope="module")
def movie_server(clubs_file, tmp_path_factory):
    path = shutil.copy(clubs_file, tmp_path_factory.mktemp("films"))
    with cfduck.connect(path) as db:
        db.sql("update movies set imdb_id = 'tt0000007' where movie_id = 'm7'")
    with Server("--db", path) as server:
        yield server


def locate_titles(page):
    return page.locator("#list a.name")


def test_rating_and_an_export_change_the_list_and_store_nothing(open_page, movie_server, clubs, write_file):
    page = open_page(movie_server, "/")
    page.get_by_label("Find a movie").fill("film 7")
    page.locator("#matches").get_by_role("group", name="Rate Film 7", exact=True).get_by_label("5").press(
        "Enter"
    )
    expect(locate_titles(page)).to_have_text(list(clubs.recommend_for({"m7": 5}).title))
    expect(locate_titles(open_page(movie_server, page.url))).to_have_text(
        list(clubs.recommend_for({"m7": 5}).title)
    )
    page.get_by_label("Remove Film 7").click()
    export = write_file(
        "Date,Name,Year,Letterboxd URI,Rating\n2024-01-01,Film 2,1952,x,5\n2024-01-02,Lost,1900,y,4\n"
    )
    page.locator("#export").set_input_files(export)
    expect(locate_titles(page)).to_have_text(list(clubs.recommend_for(clubs.read_profile(export)).title))
    expect(page.locator("#unmatched")).to_contain_text("1 of its titles")
    page.locator("#export").set_input_files(write_file(bytes(99), "broken.csv"))
    expect(page.get_by_role("alert")).to_contain_text("not a table")
    assert movie_server.get("/health")["inbox_entries"] == 0


def test_a_users_controls_terms_and_sql(open_page, movie_server, clubs):
    page = open_page(movie_server, "/user?user=u1")
    page.get_by_label("Genre").select_option("Drama")
    expected = clubs.recommend("u1", genre="Drama")
    expect(locate_titles(page)).to_have_text(list(expected.title))
    assert page.url.endswith("/user?user=u1&genre=Drama")
    page.locator(".terms summary").first.press("Enter")
    expect(page.locator(".total .amount")).to_have_text(f"{expected.score[0]:.4f}")
    assert sum(map(float, page.locator(".term .amount").all_text_contents())) == pytest.approx(
        expected.score[0], abs=0.001
    )
    page.get_by_text("The SQL behind this list").click()
    page.get_by_role("button", name="Copy").click()
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    assert list(clubs.sql(page.evaluate("navigator.clipboard.readText()")).title) == list(expected.title)


def test_the_item_view_and_unknown_ids(open_page, movie_server, clubs):
    page = open_page(movie_server, "/item?movie=m7")
    expect(page.get_by_role("link", name="IMDb")).to_have_attribute(
        "href", "https://www.imdb.com/title/tt0000007/"
    )
    expect(page.locator("section", has_text="Similar").locator("a")).to_have_text(
        list(clubs.similar_movies("m7", n=8).title)
    )
    expect(page.get_by_role("img", name="ratings by year")).to_be_visible()
    expect(open_page(movie_server, "/item?movie=gone").locator("main")).to_contain_text(
        'There is no movie with the id "gone"'
    )
    expect(open_page(movie_server, "/user?user=nobody").locator("main")).to_contain_text(
        "they get the fallback"
    )


def test_a_shop_on_a_phone_with_a_key(open_page, start_server, store):
    server = start_server(env={"CFDUCK_KEY": "k" * 32})
    server.post("/movies", [UNSAFE_PRODUCT, {"movie_id": "p1", "image": f"{server.address}/picture.png"}])
    options = {
        "http_credentials": {"username": "", "password": server.key},
        "viewport": {"width": 360, "height": 700},
    }
    page = open_page(server, "/item?movie=p1", color_scheme="dark", **options)
    expect(page.get_by_role("link", name="Product page")).to_have_attribute("href", "https://example.com/p1")
    expect(page.locator("img.photo")).to_have_count(1)
    audience = page.locator("section", has_text="Audience").locator("a")
    expect(audience).to_have_text([f"User {user}" for user in store.audience("p1", n=8).user_id])
    for route in ("/item?movie=p1", "/", "/user", "/user?user=c1", "/item", "/docs", "/model"):
        assert page.goto(route).ok
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        assert route == "/docs" or "movie" not in page.inner_text("body").lower()

    first = server.get("/recommend", user="c1")["items"][0]
    page.get_by_label("Item, or a filter").fill("colour=red")
    page.get_by_role("button", name="Add rule").click()
    expect(page.get_by_role("alert")).to_contain_text('Unknown attribute "colour"')
    page.get_by_label("Item, or a filter").fill(first["title"])
    page.get_by_role("button", name="Add rule").click()
    expect(page.locator("#rules")).to_contain_text(f"hide {first['title']}")
    assert first["movie_id"] not in server.fetch_ids(user="c1")
    page.get_by_label("Drop rule").click()
    expect(page.locator("#rules")).to_contain_text("No rules yet")

    page.goto("/item?movie=a%26b%3D%22c%22")
    expect(page.get_by_role("heading", level=1)).to_have_text(UNSAFE_PRODUCT["title"])
    expect(page.locator(".hero a, .hero img")).to_have_count(0)
    page.goto("/")
    page.get_by_label("Find an item").fill("thing 13")
    page.locator("#matches").get_by_label("Pick Thing 13").click()
    expect(locate_titles(page)).to_have_text(list(store.recommend_for(["p13"]).title))
    server.process.kill()
    page.get_by_label("Remove Thing 13").click()
    expect(page.get_by_role("alert")).to_contain_text("did not respond")


def test_an_export_is_saved_in_the_url_and_a_pick_is_one_of_its_ratings(
    open_page, movie_server, clubs, write_file
):
    page = open_page(movie_server, "/?utm_source=mail")
    rows = "".join(f"2024-01-01,Film {n},{1950 + n},x,5\n" for n in range(0, 24, 3))
    page.locator("#export").set_input_files(write_file("Date,Name,Year,Letterboxd URI,Rating\n" + rows))
    page.get_by_label("Remove Film 21").dblclick()
    expect(page.locator("#picks")).to_contain_text("7 from your export")
    page.get_by_label("Find a movie").fill("M7")
    page.get_by_label("Find a movie").press("Enter")
    expect(page.locator("#matches button").first).to_be_focused()
    page.locator("#matches li").first.get_by_label("5").click()
    page.get_by_label("Genre").select_option("Drama")
    expected = list(
        clubs.recommend_for({f"m{n}": 5 for n in (*range(0, 21, 3), 7)}, genre="Drama", recency=0).title
    )
    expect(page.locator("#picks [aria-pressed=true]")).to_have_count(1)
    expect(locate_titles(page).first).to_have_text(expected[0])
    listed_titles = locate_titles(page).all_text_contents()
    page.get_by_role("link", name="Model").click()
    page.get_by_role("link", name="Try it").click()
    expect(page.locator("#picks")).to_contain_text("7 from your export")
    expect(locate_titles(open_page(movie_server, page.url))).to_have_text(listed_titles)
    page.get_by_label("Find a movie").fill("film")
    page.get_by_role("button", name="Show more").click()
    expect(page.locator("#matches li")).to_have_count(24)
    expect(open_page(movie_server, "/mistyped").locator("main")).to_contain_text("Page not found")


def test_rules_history_and_sales_in_a_shop(open_page, start_server, store):
    server = start_server()
    page = open_page(server, "/model")
    page.get_by_label("Action").select_option("pin")
    page.get_by_label("Position", exact=True).fill("0")
    page.get_by_label("Action").select_option("boost")
    page.get_by_label("Item, or a filter").fill("Thing 7")
    page.get_by_label("Until").fill(date.today().isoformat())
    page.get_by_role("button", name="Add rule").dblclick()
    expect(page.get_by_label("Drop rule")).to_have_count(1)
    expect(page.locator("#rules")).not_to_contain_text("ended")

    server.post("/movies", [{"movie_id": "p1", "price": 0.1 + 0.2, **{f"a{n}": n for n in range(12)}}])
    server.post("/events", [make_purchase("c1", f"p{n}") for n in range(45)])
    server.post("/events", [make_purchase("c1", "p2", kind="return")])
    page.goto("/item?movie=p1")
    expect(page.locator(".chips > span").first).to_have_text("price 0.3")
    units_sold = store.database.fetch_scalar("select count(*) from events where movie_id = 'p1'") + 1
    expect(page.get_by_text(f"{units_sold} in total, net of returns")).to_be_visible()
    expect(page.get_by_role("img", name="sold by day")).to_be_visible()
    page.goto("/user?user=c1&n=3")
    expect(page.get_by_label("History, latest first").locator("li").first).to_contain_text("return")
    page.get_by_role("link", name="Earlier").click()
    expect(page.get_by_label("History, latest first").locator("li")).to_have_count(6)
    page.get_by_label("Method").select_option("popular")
    expect(page.locator("#list")).to_contain_text("liked by")
    expect(locate_titles(page)).to_have_count(3)


@pytest.mark.skipif("CFDUCK_AXE" not in os.environ, reason="set CFDUCK_AXE to the path of axe.min.js")
def test_each_view_is_accessible_and_fits_a_small_phone(open_page, movie_server):
    page = open_page(movie_server, "/", viewport={"width": 320, "height": 600})
    assert locate_titles(page).first.bounding_box()["y"] < 560
    errors = {}
    for route in ("/?rate=m1=4", "/user?user=u1", "/item?movie=m1", "/model", "/placements", "/docs"):
        page.goto(route)
        page.evaluate(Path(os.environ["CFDUCK_AXE"]).read_text())
        violations = page.evaluate("axe.run().then((result) => result.violations)")
        errors |= {(route, violation["id"]): violation["nodes"][0]["html"] for violation in violations}
        assert page.evaluate("document.documentElement.scrollWidth") == 320, route
    assert errors == {}
