"""A cached response equals a fresh query's result, and still gets its own list id."""

import random
from concurrent.futures import ThreadPoolExecutor

import pandas as pd

import cfduck

USERS = ["c1", "c2", "new"]
ITEMS = ["p1", "p2", "p7", "p8", "p13", "p14", "fresh"]
FIELDS = ("movie_id", "title", "score", "because_ids", "attributes", "method")
REQUESTS = [
    *(("/recommend", {"user": user}, f"recommend('{user}', lenient := true)") for user in USERS),
    ("/recommend", {"user": "c1", "method": "user"}, "recommend('c1', method := 'user')"),
    ("/recommend", {"min_ratings": 24}, "recommend_for([], min_ratings := 24)"),
    ("/similar", {"movie": "p1"}, "similar_movies('p1')"),
    ("/basket", {"movie": ["p1", "p2"], "deny": "p7"}, "basket(['p1', 'p2'], deny := 'p7')"),
]


def test_events_stock_and_rules_invalidate_cached_responses(start_server, store):
    rng, server = random.Random(0), start_server()
    store.add_rule("hide", at_most={"stock": 0})
    with cfduck.changing() as db:
        db.add_rule("hide", at_most={"stock": 0})
    list_ids = []
    for minute, change in enumerate(rng.sample(["events", "events", "events", "stock", "stock", "rule"], 6)):
        if change == "events":
            events = [
                {
                    "user_id": rng.choice(USERS),
                    "movie_id": rng.choice(ITEMS),
                    "kind": rng.choice(["view", "purchase", "refund"]),
                }
                | {"happened_at": f"2020-10-01 10:{minute:02}:{second:02}"}
                for second in range(4)
            ]
            server.post("/events", events)
            store.load(pd.DataFrame(events), append=True, build=False)
        elif change == "stock":
            stock = [{"movie_id": item, "stock": rng.choice([0, 7])} for item in rng.sample(ITEMS[:-1], 3)]
            server.post("/movies", stock)
            store.load(movies=pd.DataFrame(stock), build=False)
        else:
            store.add_rule("pin", "p40", place=2)
            with cfduck.changing() as db:
                db.add_rule("pin", "p40", place=2)
        expected = [
            store.lazy.sql(f"select {', '.join(FIELDS)} from {call}").records() for *_, call in REQUESTS
        ]
        with ThreadPoolExecutor(8) as pool:
            for _ in range(2):
                responses = list(pool.map(lambda request: server.get(request[0], **request[1]), REQUESTS))
                assert [
                    [{name: item[name] for name in FIELDS} for item in response["items"]]
                    for response in responses
                ] == expected
                list_ids += [response["list_id"] for response in responses]
    server.process.terminate()
    server.process.wait(60)
    cfduck.refresh()
    with cfduck.connect(read_only=True) as db:
        assert sorted(db.sql("from served").list_id) == sorted(set(list_ids))
    assert len(set(list_ids)) == len(list_ids)


def test_a_bad_request_does_not_fail_its_batch(start_server):
    server = start_server()
    bodies = [
        [{"user_id": f"u{n}", "movie_id": "p1", "kind": "sniff" if n % 5 == 0 else "view"}] for n in range(40)
    ]
    with ThreadPoolExecutor(20) as pool:
        statuses = list(pool.map(lambda body: server.client.post("/events", json=body).status_code, bodies))
    assert statuses == [422 if n % 5 == 0 else 200 for n in range(40)]
    assert server.get("/health")["inbox_entries"] >= 32
