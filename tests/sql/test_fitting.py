"""Calibration, on synthetic data whose best parameters are known."""

import shutil

import numpy as np
import pandas as pd
import pytest
from support import generate_stable_preferences

import cfduck


def fetch_fitted(db):
    return db.database.fetch_scalar("select fitted from model_status")


def create_dated_frame(rows, minutes):
    return pd.DataFrame(rows, columns=["user", "item"]).assign(
        timestamp=1_500_000_000 + 60 * np.array(minutes)
    )


def generate_random_walks():
    """Each item depends only on the user's previous item."""
    rng = np.random.default_rng(0)
    steps = np.cumsum(rng.integers(1, 4, (700, 10)) + 40 * (rng.random((700, 10)) < 0.3), axis=1)
    items = (rng.integers(300, size=(700, 1)) + steps) % 300
    return create_dated_frame(
        [(user, item) for user, history_items in enumerate(items) for item in history_items], range(7000)
    )


def generate_trending_items():
    """All users choose from a window of 25 items, which moves over time."""
    rng = np.random.default_rng(0)
    return create_dated_frame(
        [(rng.integers(600), now // 100 + rng.integers(25)) for now in range(7000)], range(7000)
    )


@pytest.fixture(scope="module")
def steady_file(build_once):
    return build_once("steady", lambda db: db.load(generate_stable_preferences()), threads=1)


@pytest.fixture
def steady(connect, steady_file):
    return connect(shutil.copy(steady_file, "steady.duckdb"))


def test_recency_is_calibrated_to_the_data(load_database, steady):
    assert fetch_fitted(steady)["recency"] < 0.3
    assert fetch_fitted(load_database(generate_random_walks(), build=True))["recency"] > 0.9


@pytest.mark.usefixtures("blank_default_file")
def test_trend_is_calibrated_and_reported(cli, steady):
    generate_trending_items().to_csv("fads.csv", index=False)
    assert "trend: the last" in cli("load", "fads.csv").out
    with cfduck.connect() as db:
        assert fetch_fitted(db)["trending_ndcg"] > 3 * fetch_fitted(steady)["trending_ndcg"]


def test_calibration_is_independent_of_row_order_and_threads(connect, steady, blank_file):
    other = connect(blank_file, threads=4)
    other.load(generate_stable_preferences().sample(frac=1, random_state=0))
    assert fetch_fitted(other) == fetch_fitted(steady)
    assert other.recommend_all().to_json(double_precision=15) == steady.recommend_all().to_json(
        double_precision=15
    )


@pytest.mark.parametrize("score", [0, 1e-30, 0.5])
@pytest.mark.parametrize("keys", [[1, 2, 3, 4], [4, 3, 2, 1]])
def test_ties_go_to_the_smaller_key_in_any_order(steady, score, keys):
    with steady.database.scope_temporary_tables():
        steady.database.run_script("model/fit/constants")
        query = f"select max_by(key, cf_sort_key({score}, key), 2) from unnest({keys}) as keys (key)"
        assert steady.database.fetch_scalar(query) == [1, 2]


def test_calibrated_score_equals_sum_of_terms(steady):
    row, parameters = steady.recommend(7).iloc[0], fetch_fitted(steady)
    terms = steady.why(7, f"id:{row.movie_id}")
    assert terms.contribution.sum() == pytest.approx(row.score)
    movie = steady.sql(f"from cf_internal.model_movies where movie_id = '{row.movie_id}'").iloc[0]
    boost = movie.trend_ratio ** parameters["rise_power"]
    history = (
        generate_stable_preferences()
        .query("user_id == 7")
        .sort_values("timestamp", ascending=False)
        .movie_id.astype(str)
    )
    weights = (
        steady.sql(f"from cf_internal.model_weights where movie_id = '{row.movie_id}'")
        .set_index("neighbor_id")
        .weight
    )
    weighted_sum = sum(
        weights.get(source_id, 0) * age ** -parameters["recency"] for age, source_id in enumerate(history, 1)
    )
    assert row.score == pytest.approx(
        boost * weighted_sum + parameters["heat_weight"] * movie.recent_popularity, rel=1e-4
    )


def test_calibration_is_reused_until_data_grows_and_settings_override_it(steady):
    before = fetch_fitted(steady)
    extra_rows = generate_stable_preferences(seed=1).eval("user_id = user_id + 1000")
    steady.load(extra_rows[:300], append=True)
    assert fetch_fitted(steady) == before
    steady.sql("update settings set value = 0.9 where name = 'recency'")
    steady.load(extra_rows[:1500], append=True)
    assert fetch_fitted(steady)["recency"] == 0.9
    assert fetch_fitted(steady)["opinions"] > 1.1 * before["opinions"]


def test_small_data_uses_default_parameters(clubs):
    assert [fetch_fitted(clubs).get(name) for name in ("recency", "is_ordered", "ndcg")] == [0.7, 1, None]


def test_large_baskets_are_unordered_unless_model_use_order_is_set(load_database):
    lines = generate_stable_preferences(users=100).eval("timestamp = 1500000000 + movie_id % 2 * 86400")
    db = load_database(lines, build=True)
    assert fetch_fitted(db)["is_ordered"] == 0
    db.database.change_setting("model_use_order", 1)
    db.build()
    assert fetch_fitted(db)["is_ordered"] == 1


@pytest.mark.parametrize(("loyalty", "is_short"), [(0.3, True), (1, False)])
def test_again_half_life_follows_habit_duration(load_database, loyalty, is_short):
    rng, rows, days = np.random.default_rng(0), [], []
    for user in range(130):
        habits = rng.choice(400, 4, replace=False)
        for day in range(0, 200, 10):
            habits = np.where(rng.random(4) < loyalty**0.3, habits, rng.integers(400, size=4))
            for item in [*habits[rng.random(4) < 0.9 - 0.5 * loyalty], *rng.integers(400, size=2)]:
                rows.append((user, item))
                days.append(day + user / 13)
    assert (
        fetch_fitted(load_database(create_dated_frame(rows, 1440 * np.array(days).round(2)), build=True))[
            "again_half_life"
        ]
        < 50
    ) == is_short


def test_similar_and_basket_prefer_recently_sold_items(load_database):
    orders = [["pen", "old ink"]] * 30 + [["cup", "tea"]] * 40 + [["pen", "new ink"]] * 10
    lines = [
        (f"o{n}", f"c{n % 40}", item, 1_500_000_000 + 86400 * n)
        for n, items in enumerate(orders)
        for item in items
    ]
    db = load_database(pd.DataFrame(lines, columns=["order_id", "customer", "sku", "timestamp"]), build=True)
    assert db.basket("pen").movie_id[0] == "new ink"
    assert "old ink" not in list(db.similar_movies("pen", method="learned", n=1).movie_id)
