"""Catalog changes apply immediately, and `similar` and `basket` exclude the user's own items."""

from serving import get_scores, make_purchase, query_file
from support import generate_products

import cfduck


def test_withdrawn_cleared_and_out_of_stock_products(start_server):
    with cfduck.connect() as db:
        db.load(movies=generate_products(), build=False)
    server = start_server()

    def fetch_attributes(item):
        return next((row["attributes"] for row in server.get("/recommend", allow=item)["items"]), None)

    assert server.client.delete("/movies", params={"movie": ["p1", "p2"]}).json() == {"received": 2}
    server.post("/events", [make_purchase(f"u{n}", "undefined") for n in range(40)])
    server.post(
        "/movies", [{"movie_id": "p3", "stock": False}, {"movie_id": "p5", "sale_price": 2, "brand": None}]
    )
    server.post("/movies", [{"movie_id": "p2"}])
    for step in (cfduck.refresh, dict):
        assert [fetch_attributes(item) is None for item in ("p1", "p2", "p3", "undefined")] == [
            True,
            False,
            True,
            True,
        ]
        assert (fetch_attributes("p5")["price"], "brand" in fetch_attributes("p5")) == ("2", False)
        step()
    assert query_file("select count(*) from listed_movies") == [(46,)]
    server.post("/movies", [{"movie_id": "p3", "stock": 4}, {"movie_id": "p5", "sale_price": None}])
    assert (fetch_attributes("p3")["stock"], fetch_attributes("p5")["price"]) == ("4", "£6.00")


def test_similar_and_basket_exclude_owned_items(start_server, store):
    server = start_server()
    owned_ids = set(store.sql("select movie_id from ratings where user_id = 'c1'").movie_id)
    for route, query_method in (("/similar", store.lazy.similar_movies), ("/basket", store.lazy.basket)):
        assert owned_ids & set(server.fetch_ids(route, movie="p1", user="c1", include_seen=True))
        for options in ({"n": 1}, {"n": 5}, {"n": 5, "diversity": 0.5}):
            expected = get_scores(
                query_method("p1", deny=[f"id:{movie_id}" for movie_id in owned_ids], **options)
            )
            assert get_scores(query_method("p1", user="c1", **options)) == expected
            if expected and expected[0][1] is not None:
                assert server.fetch_scores(route, movie="p1", user="c1", **options) == expected
    assert not owned_ids & set(
        store.sql(
            "from similar_movies('p1', who := 'c1') union all by name from basket('p1', who := 'c1')"
        ).movie_id
    )
    first_id = server.fetch_ids("/similar", movie="p1", user="c1")[0]
    server.post("/events", [make_purchase("c1", first_id)])
    assert first_id not in server.fetch_ids("/similar", movie="p1", user="c1")
