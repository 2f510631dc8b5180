"""The query endpoints return the same lists as the Python API, and only to authorized clients."""

import asyncio
import random
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from fastapi import FastAPI
from serving import get_scores

from cfduck.serve import create_app, limits

pytestmark = pytest.mark.xdist_group("query endpoints")


def test_lists_match_the_python_api(shared_server, store):
    queries = store.lazy
    assert shared_server.fetch_scores(user="c1") == get_scores(queries.recommend("c1"))
    assert shared_server.fetch_scores(user="c1", clicked=["p2", "p8"]) == get_scores(
        queries.recommend("c1", clicked=["p2", "p8"])
    )
    assert shared_server.fetch_scores(clicked="p2", n=3) == get_scores(queries.recommend_for(["p2"], n=3))
    filtered = get_scores(queries.recommend("c1", at_most={"price": 20}, genre="Range 1", include_seen=True))
    assert (
        shared_server.fetch_scores(user="c1", at_most="price=20", genre="Range 1", include_seen="true")
        == filtered
    )
    posted = shared_server.post(
        "/recommend", {"user": "c1", "at_most": {"price": 20}, "genre": ["Range 1"], "include_seen": True}
    )
    assert [(item["movie_id"], item["score"]) for item in posted["items"]] == filtered
    assert shared_server.fetch_scores("/similar", movie="p1") == get_scores(queries.similar_movies("p1"))
    assert shared_server.fetch_scores("/basket", movie=["p1", "p7"]) == get_scores(
        queries.basket(["p1", "p7"])
    )
    best, score = filtered[0]
    assert shared_server.get("/why", user="c1", movie=best)["score"] == pytest.approx(score)
    assert shared_server.fetch_ids("/search", text="thing 17")[0] == "p17"


def test_unknown_ids_get_the_fallback(shared_server):
    trending = shared_server.fetch_ids()
    assert len(trending) == 10
    assert (
        shared_server.fetch_ids(user="'; drop table ratings; --")
        == shared_server.fetch_ids(clicked="Thing 1")
        == trending
    )
    assert shared_server.fetch_ids("/basket", movie="gone") == trending
    assert len(shared_server.fetch_ids("/similar", movie="id:p1")) == 10
    assert shared_server.get("/why", user="nobody", movie="gone")["score"] == 0


def test_batched_requests_get_their_own_results(shared_server, store):
    rng = random.Random(0)
    requests = [
        (rng.choice([None, "new", *(f"c{n}" for n in range(9))]), rng.choice([[], ["p2"], ["p3"]]))
        for _ in range(150)
    ]
    expected = {
        (user, *clicked): get_scores(store.lazy.recommend(user or "new", clicked=clicked, lenient=True))
        for user, clicked in {(user, tuple(clicked)) for user, clicked in requests}
    }
    with ThreadPoolExecutor(32) as pool:
        actual = list(
            pool.map(
                lambda request: shared_server.fetch_scores(user=request[0] or "", clicked=request[1]),
                requests,
            )
        )
    assert actual == [expected[user, *clicked] for user, clicked in requests]


@pytest.mark.parametrize(
    ("route", "body", "status", "field"),
    [
        ("/recommend?n=0", None, 422, "n"),
        (f"/recommend?n={limits.MAX_ROWS + 1}", None, 422, "n"),
        ("/recommend?usr=c1", None, 422, "usr"),
        ("/recommend?novelty=2", None, 400, "novelty"),
        ("/recommend?trend=nan", None, 422, "trend"),
        ("/recommend?method=best", None, 422, "method"),
        ("/recommend?genre=Polka", None, 400, "genre"),
        ("/recommend?at_most=price", None, 422, "at_most"),
        ("/recommend?user=c1&user=c2", None, 422, "user"),
        ("/similar?item=p1&movie=p2", None, 422, "movie"),
        ("/recommend", b"\xff", 400, "body"),
        ("/recommend", b"[1]", 422, "body"),
        ("/recommend?user=c1", b"{}", 422, "user"),
        ("/audience?n=3&item=nothing", None, 400, "movie"),
        ("/shelves", b'{"shelves": [{"placement": "home", "item": "p1"}]}', 422, "shelves[0].item"),
        pytest.param("/events", b"[" * 100_000, 400, "body", id="deep"),
        ("/recommend?at_most=colour=1", None, 400, "at_most"),
        ("/events", b'[{"movie_id": "p1", "happened_at": "infinity"}]', 422, "[0].happened_at"),
        ("/movies", b'[{"movie_id": " "}]', 422, "[0].movie_id"),
        ("/nowhere", None, 404, None),
        ("/similar", None, 422, "movie"),
        ("/events", b"[{", 400, "body"),
        ("/events", b"{}", 422, "body"),
        ("/events", b'[{"user_id": "a", "movie_id": "p1"}, {"user_id": "a"}]', 422, "[1].movie_id"),
        (
            "/events",
            b'[{"movie_id": "p1", "kind": "view"}, {"movie_id": "p1", "kind": "sniff"}]',
            422,
            "[1].kind",
        ),
        ("/events", b'[{"movie_id": "p1", "happened_at": "01/02/2024"}]', 422, "[0].happened_at"),
        ("/events", b'[{"movie_id": "p1", "happened_at": "soon"}]', 422, "[0].happened_at"),
        ("/events", b'[{"movie_id": "p1", "rating": 4}]', 422, "[0].user_id"),
        ("/events", b'[{"movie_id": "\\ud800"}]', 422, "[0].movie_id"),
        ("/movies", b'[{"movie_id": "p1", "stock": {"a": 1}}]', 422, "[0].stock"),
        pytest.param(
            "/events",
            b"[" + b'{"movie_id": "p1"},' * limits.MAX_BATCH_SIZE + b'{"movie_id": "p1"}]',
            413,
            "body",
            id="long",
        ),
        pytest.param("/events", b" " * (limits.MAX_BODY_BYTES + 1), 413, "body", id="large"),
    ],
)
def test_bad_input_names_its_field_and_stores_nothing(shared_server, route, body, status, field):
    headers = {"content-type": "application/json"}
    response = shared_server.client.request("POST" if body else "GET", route, content=body, headers=headers)
    assert (response.status_code, response.json()["field"]) == (status, field)
    assert "cfduck_events_total 0.0" in shared_server.client.get("/metrics").text


@pytest.mark.parametrize(
    ("method", "headers", "status"),
    [
        ("GET", {"origin": "https://other.example"}, 403),
        ("GET", {"sec-fetch-site": "cross-site", "sec-fetch-dest": "script"}, 403),
        ("POST", {"content-type": "text/plain"}, 415),
        ("GET", {"host": "[::1]:8000"}, 200),
    ],
)
def test_cross_site_requests_are_rejected(shared_server, method, headers, status):
    response = shared_server.client.request(
        method, "/recommend", headers=headers, content=b"{}" if method == "POST" else None
    )
    assert response.status_code == status
    assert "access-control-allow-origin" not in response.headers


def test_a_key_and_an_allowed_origin(start_server):
    key = "open sesame, in at least 32 bytes"
    client = start_server("--allow-origin", "https://shop.example", env={"CFDUCK_KEY": key}).anonymous_client
    assert {client.get(route).status_code for route in ("/", "/recommend", "/metrics", "/docs")} == {401}
    assert client.get("/metrics", headers={"authorization": "Bearer open"}).status_code == 401
    assert client.get("/metrics", auth=("anyone", key)).status_code == 200
    allowed = client.get(
        "/recommend", headers={"authorization": f"Bearer {key}", "origin": "https://shop.example"}
    )
    assert (allowed.status_code, allowed.headers["access-control-allow-origin"]) == (
        200,
        "https://shop.example",
    )


def test_health_metrics_and_openapi(shared_server):
    assert shared_server.get("/health")["status"] == "ok"
    assert 'cfduck_requests_total{route="/health",status="200"}' in shared_server.client.get("/metrics").text
    document = shared_server.get("/openapi.json")
    get_operation, post_operation = (document["paths"]["/recommend"][method] for method in ("get", "post"))
    parameters = {parameter["name"]: parameter["schema"] for parameter in get_operation["parameters"]}
    assert "user" in parameters
    assert (parameters["at_most"]["type"], parameters["at_most"]["items"]) == ("array", {"type": "string"})
    assert post_operation["requestBody"]["content"]["application/json"]["schema"]["$ref"].endswith(
        "/Recommend"
    )
    assert post_operation["responses"].keys() == {"200", "4XX"}
    assert "One of: auto, learned" in shared_server.client.get("/docs").text


def test_mounted_in_another_app_with_a_full_queue_and_a_slow_query(store, monkeypatch):
    store.copy("served.duckdb")
    parent, apps = FastAPI(), [create_app("served.duckdb"), create_app("served.duckdb", timeout=0.001)]
    parent.mount("/recs", apps[0])
    parent.mount("/short-timeout", apps[1])
    monkeypatch.setattr(limits, "MAX_QUEUE_LENGTH", 2)

    async def fetch_statuses(*routes):
        async with httpx.AsyncClient(
            transport=httpx.ASGITransport(parent), base_url="http://localhost", auth=("", apps[0].state.key)
        ) as client:
            return [response.status_code for response in await asyncio.gather(*map(client.get, routes))]

    assert asyncio.run(fetch_statuses(*["/recs/recommend?user=c1"] * 3)) == [200, 200, 503]
    assert asyncio.run(fetch_statuses("/short-timeout/recommend?user=c1&method=item", "/recs/recommend")) == [
        504,
        200,
    ]
    for app in apps:
        app.state.service.close()
