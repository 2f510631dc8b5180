"""Posted data gives exactly the same results as loaded data, through every interface."""

import random

import pandas as pd
import pytest
from serving import Server, get_scores, make_purchase, query_file, wait_until
from support import INPUTS

import cfduck
from cfduck.serve import limits

USERS = ["c1", "c2", "c3", "new"]
KINDS = ["view", "Add to cart", "purchase", "purchase", "refund", "dislike", "like", "impression"]


def generate_events(rng, day):
    return [
        {
            "user_id": rng.choice(USERS),
            "movie_id": f"p{rng.randrange(12)}",
            "kind": (kind := rng.choice(KINDS)),
            "quantity": rng.choice([1, 1, 3, 0] if kind == "purchase" else [1]),
            "order_id": f"x{rng.randrange(6)}" if kind == "purchase" else None,
            "happened_at": f"2020-10-{day:02}T10:{minute:02}:00Z",
        }
        for minute in range(30)
    ]


def generate_products(rng):
    return [
        {
            "movie_id": f"p{item}",
            "stock": rng.choice([0, 5]),
            "title": f"Thing {rng.randrange(99)}",
            "genres": rng.choice(["Range 1", "Sale"]),
        }
        for item in rng.sample(range(30), 5)
    ]


def fetch_all_results(db):
    queries = db.lazy
    results = {user: queries.recommend(user) for user in USERS} | {
        "again": queries.recommend("c1", method="again"),
        "genre": queries.recommend("c2", genre=["Sale"]),
        "group": queries.recommend_group(["c1", "new"]),
        "similar": queries.similar_movies("p1"),
        "basket": queries.basket(["p1", "p2"]),
        "audience": queries.audience("p3", n=30),
        "why": queries.why("new", "p20"),
        "search": queries.find_movies("Thing"),
    }
    return {name: rows.records() for name, rows in results.items()}


@pytest.mark.parametrize("seed", [1, 2])
def test_any_sequence_gives_the_same_results(start_server, store, cli, seed):
    rng = random.Random(seed)
    cli("rule", "hide", "--at-most", "stock=0")
    store.add_rule("hide", at_most={"stock": 0})
    server = start_server()
    before = server.fetch_scores(user="c1")
    for day in (1, 2, 3):
        events, products = generate_events(rng, day), generate_products(rng)
        server.post("/events", events)
        server.post("/movies", products)
        store.load(pd.DataFrame(events), movies=pd.DataFrame(products), append=True, build=False)
    expected = fetch_all_results(store)
    assert server.fetch_scores(user="c1") != before
    for user in USERS:
        assert server.fetch_scores(user=user) == get_scores(store.lazy.recommend(user))
    assert server.fetch_scores("/similar", movie="p1") == get_scores(store.lazy.similar_movies("p1"))
    assert server.fetch_ids("/search", text="Thing") == [row["movie_id"] for row in expected["search"]]
    with cfduck.connect(read_only=True) as db:
        assert fetch_all_results(db) == expected
        assert db.recommend_all(n=3).equals(store.recommend_all(n=3))
    assert "up to date" not in cli("info").out
    with cfduck.changing() as db:
        db.load(movies=pd.DataFrame({"movie_id": ["p1"]}), build=False)
    assert server.fetch_scores(user="c1") == get_scores(store.lazy.recommend("c1"))


@pytest.mark.usefixtures("blank_default_file")
def test_variant_skus_and_mixed_case_emails_are_resolved(cli):
    cli("load", INPUTS / "catalogues/shop-orders.csv", "--movies", INPUTS / "catalogues/shop-products.csv")
    with Server() as server:
        assert server.fetch_scores("/similar", movie="BOOT-38") == server.fetch_scores(
            "/similar", movie="boot"
        )
        assert (
            server.fetch_scores(clicked="BOOT-38")
            == server.fetch_scores(clicked="boot")
            != server.fetch_scores()
        )
        assert "sock" in set(server.fetch_ids()) - set(server.fetch_ids(deny="SOCK-S"))
        assert (
            server.fetch_scores(user="Ann@Example.com")
            == server.fetch_scores(user="ann@example.com")
            != server.fetch_scores()
        )
        assert (
            cli("similar", "BOOT-38", "--format", "csv").out == cli("similar", "boot", "--format", "csv").out
        )
        cli("rule", "hide", "SOCK-S")
        wait_until(lambda: "sock" not in server.fetch_ids())
        server.post("/events", [make_purchase("Ann@Example.com", "SCARF-1")])
        assert "scarf" not in server.fetch_ids(user="ann@example.com")
        removed = server.post("/forget", {"user": "Ann@Example.com"})["removed"]
        assert (removed["events"], query_file("from events where user_id ilike 'ann@%'")) == (2, [])


def test_returns_ids_and_exports(start_server, cli, write_file):
    server = start_server()
    item, other, third = server.fetch_ids(user="c1", n=3)
    for minute, kind in enumerate(["purchase", "return"] * 2):
        server.post(
            "/events", [make_purchase("c1", item, kind=kind, happened_at=f"2020-10-01T10:0{minute}:00Z")]
        )
        assert (item in server.fetch_ids(user="c1", n=60)) == (kind == "return")
    for quantity in (2, 0):
        server.post("/events", [make_purchase("c1", other, order_id="X", quantity=quantity)])
        assert (other in server.fetch_ids(user="c1", n=60)) == (quantity == 0)
    lines = [make_purchase("three", movie_id, event_id="one") for movie_id in (item, other, third)]
    assert [server.post("/events", lines)["new"] for _ in range(2)] == [3, 0]

    happened_at = "2020-10-02T10:00:00Z"
    server.post("/events", [make_purchase("plain", "p1", event_id="e1", happened_at=happened_at)])
    server.post(
        "/events", [make_purchase("ordered", "p1", order_id="B", list_id="L", happened_at=happened_at)]
    )
    export = write_file(
        "customer,sku,order,date\nplain,p1,A,2020-10-02 10:00:07\nordered,p1,B,2020-10-02 10:00:07\n"
    )
    cli("refresh", export)
    assert query_file(
        "select user_id, count(*), max(list_id) from events where user_id in ('plain', 'ordered', 'three') "
        "group by all order by all"
    ) == [("ordered", 1, "L"), ("plain", 1, None), ("three", 3, None)]


def test_impressions_do_not_evict_pending_purchases(start_server):
    server = start_server()
    item = server.fetch_ids(user="c1")[0]
    server.post("/events", [make_purchase("c1", item)])
    for _ in range(2):
        server.post("/events", [make_purchase("c1", "p1", kind="impression")] * limits.MAX_BATCH_SIZE)
    assert item not in server.fetch_ids(user="c1", n=60)


def test_rows_that_cannot_be_loaded_are_rejected(clubs_file, cli):
    cli("copy", "cfduck.duckdb", "--db", clubs_file)
    with Server() as server:
        for route, row, field in [
            ("/events", {"user_id": "u1", "movie_id": "m1", "rating": 99}, "[0].rating"),
            ("/events", {"user_id": "u1", "movie_id": "m1"}, "[0].kind"),
            ("/movies", {"movie_id": "m1", "tag": list(range(limits.MAX_PRODUCT_VALUES + 1))}, "[0]"),
        ]:
            response = server.client.post(route, json=[row])
            assert (response.status_code // 100, response.json()["field"][: len(field)]) == (4, field)
        assert server.get("/health")["inbox_entries"] == 0
