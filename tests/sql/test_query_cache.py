"""The query cache: results equal those of the public macros, and are never stale."""

import random
import time
from datetime import UTC, datetime

import pytest

from cfduck.query.execute import execute_query
from cfduck.query.registry import RECOMMEND
from cfduck.query.request import QueryRequest
from cfduck.storage import cache

ITEMS = [f"p{n}" for n in range(48)]
OPTION_VALUES = {
    "n": [3, 60],
    "novelty": [0.5],
    "genre": ["Range 1", ["range 2", "Range 3"]],
    "at_most": [{"price": 30}],
    "max_per": [{"brand": 2}],
    "min_ratings": [20],
}


def list_cached_tables(db):
    return {
        name
        for (name,) in db.database.execute(
            "select table_name from duckdb_tables() where table_name ^@ 'cf_cached_'"
        )
    }


@pytest.mark.parametrize("seed", range(3))
def test_cached_results_match_public_macros(store, seed):
    rng = random.Random(seed)
    for _ in range(3):
        action = rng.choice(["hide", "ignore", "pin", "pin", "boost"])
        store.add_rule(
            action, rng.choice(ITEMS), **{"pin": {"place": 2}, "boost": {"factor": 3}}.get(action, {})
        )
        store.sql(
            "update movie_attributes set value = '£99' where name = 'price' and movie_id = ?",
            [rng.choice(ITEMS)],
        )
        options = {name: rng.choice(OPTION_VALUES[name]) for name in rng.sample(sorted(OPTION_VALUES), 2)}
        store.recommend("c1", **options)
        for name in ("deny", "allow"):
            request_options = options | {name: rng.sample(ITEMS, 20)}
            for rows in (
                store.lazy.recommend(
                    f"c{rng.randrange(120)}", clicked=rng.sample(ITEMS, 2), **request_options
                ),
                store.lazy.similar_movies(rng.choice(ITEMS), **request_options),
                store.lazy.basket(rng.sample(ITEMS, 2), **request_options),
            ):
                assert rows.records() == store.lazy.sql(rows.sql()).records()
        rows = store.lazy.similar_movies(rng.choice(ITEMS), **options)
        assert rows.records() == store.lazy.sql(rows.sql()).records()
    assert list_cached_tables(store)


def test_per_request_arguments_reuse_cached_tables(connect, store_file):
    db = connect(store_file, read_only=True)
    db.recommend("c1")
    assert not list_cached_tables(db)
    first = db.recommend("c1").movie_id[0]
    tables = list_cached_tables(db)
    assert len(tables) == 3
    assert first not in set(db.recommend("c1", deny=[first, "p3"]).movie_id)
    assert list(db.recommend("c2", allow=["p5"], clicked=["p4"]).movie_id) == ["p5"]
    db.basket(["p1", "p2"], deny="p7")
    assert len(list_cached_tables(db) - tables) <= 1  # The options of a basket, and not its catalog.


def test_cache_size_is_bounded(connect, store_file, monkeypatch):
    monkeypatch.setattr(cache, "MAX_ROWS", 6 * cache.MIN_TABLE_ROWS)
    db = connect(store_file, read_only=True)
    for price in range(2, 12):
        for _ in range(2):
            assert len(db.recommend_for([], at_most={"price": price})) == min(price, 10)
    assert 3 <= len(list_cached_tables(db)) <= 7


def test_cache_expires_when_a_rule_starts_or_ends(connect, store):
    """The test advances time by replacing both the SQL clock and the Python clock."""
    first, second = store.recommend("c1").movie_id[:2]
    store.add_rule("hide", first, ends="2100-01-01")
    store.add_rule("hide", second, starts="2100-01-01")
    store.sql(
        "create or replace macro cf_internal.utc_now() as coalesce(getvariable('clock'), timestamp '2099-01-01')"
    )
    store.close()
    db = connect("store.duckdb", read_only=True)
    for _ in range(2):
        assert {first, second} & set(db.recommend("c1").movie_id) == {second}
    assert list_cached_tables(db)
    db.database.execute("set variable clock = timestamp '2100-01-02'")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(time, "time_ns", lambda: int(datetime(2100, 1, 2, tzinfo=UTC).timestamp() * 1e9))
        for _ in range(2):
            assert {first, second} & set(db.recommend("c1").movie_id) == {first}


def test_uncommitted_changes_are_visible_but_not_cached(store):
    first = [store.recommend("c1").movie_id[0] for _ in range(2)][-1]
    store.sql(f"begin; insert into rules (action, movie_id) values ('hide', '{first}')")
    assert [store.recommend("c1").movie_id[0] == first for _ in range(2)] == [False, False]
    store.sql("rollback")
    assert store.recommend("c1").movie_id[0] == first


@pytest.mark.parametrize("method", ["learned", "user", "item", "trending"])
def test_result_is_independent_of_its_batch(store, method):
    requests = [
        QueryRequest(opinions=("p2", "p8")),
        QueryRequest("c1"),
        QueryRequest("c1", clicked=("p3",), denied=("p7",)),
        QueryRequest(),
        QueryRequest("new", clicked=("p2",)),
    ]

    def fetch_lists(batch):
        options, columns = {"method": method, "lenient": True}, ["movie_id", "score", "because"]
        rows = execute_query(store.database, RECOMMEND, batch, options, columns=columns).records()
        return [
            [row | {"list_key": 0} for row in rows if row["list_key"] == key] for key in range(len(batch))
        ]

    assert fetch_lists(requests) == [fetch_lists([request])[0] for request in requests]
    assert all(fetch_lists(requests))


def test_expanded_sql_shows_score_formula_for_one_user_and_all(store):
    for rows in (store.lazy.recommend("c1"), store.lazy.recommend_all()):
        assert "score(boost, total" in rows.expand_sql()
        assert store.lazy.sql(rows.expand_sql()).records() == rows.records()
