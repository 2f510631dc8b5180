"""Splits and metrics of evaluate."""

import math

import numpy as np
import pandas as pd
import pytest
from measuring import compute_ndcg
from pytest import approx
from support import CLUB_SPLIT_DATE, CLUB_SPLIT_TIMESTAMP, INPUTS, generate_club_ratings

from cfduck import CfduckError
from cfduck.model import evaluate, fit
from cfduck.model.folds import open_folds, plan_split
from cfduck.storage.scripts import read_script


def insert_user_scores(db, run, lists, relevant, k):
    list_rows = [
        f"('{user}', '{movie}', {rank})"
        for user, movies in lists.items()
        for rank, movie in enumerate(movies, 1)
    ]
    relevant_rows = [f"('{user}', '{movie}')" for user, movies in relevant.items() for movie in movies]
    db.database.execute(
        f"insert into cf_user_scores with lists (user_id, movie_id, rank) as (values {', '.join(list_rows)}), "
        f"truth (user_id, movie_id) as (values {', '.join(relevant_rows)}) "
        f"select {run}, * from cf_user_metrics('lists', 'truth', {k})"
    )


def compute_ranking_metrics(db, lists, relevant, k, baseline=None):
    db.database.run_script("model/evaluate/metrics", baselines=[1])
    insert_user_scores(db, 0, lists, relevant, k)
    insert_user_scores(db, 1, baseline or lists, relevant, k)
    return db.database.fetch_records(read_script("model/evaluate/scores"))[0]


def test_perfect_list_scores_one_except_for_recall(critics):
    metrics = compute_ranking_metrics(critics, {"a": "xy"}, {"a": "xyz"}, k=2)
    assert [metrics[name] for name in ("ndcg", "precision", "recall", "map", "hit_rate")] == approx(
        [1, 1, 2 / 3, 1, 1]
    )


def test_ranking_metrics_match_formulas(critics):
    # a hits at ranks 1 and 3, and beyond k; b has no list; c has a list but no relevant item.
    metrics = compute_ranking_metrics(critics, {"a": "xqyz", "c": "x"}, {"a": "wxyz", "b": "x"}, k=3)
    user_ndcg = (1 + 1 / 2) / (1 + 1 / math.log2(3) + 1 / 2)
    expected = {
        "ndcg": user_ndcg / 2,
        "precision": 1 / 3,
        "recall": 1 / 4,
        "map": (1 + 2 / 3) / 3 / 2,
        "hit_rate": 1 / 2,
    }
    assert {name: metrics[name] for name in expected} == approx(expected)
    assert (metrics["ndcg_low"], metrics["ndcg_high"]) == (0, 1)


def test_ndcg_interval_matches_formula(critics):
    # 50 users score 1 and 50 score 0.
    metrics = compute_ranking_metrics(
        critics, dict.fromkeys(range(50), "x"), dict.fromkeys(range(100), "x"), k=1
    )
    margin = 1.96 * math.sqrt(25 / 99) / 10
    assert (metrics["ndcg_low"], metrics["ndcg_high"]) == approx((0.5 - margin, 0.5 + margin))


def test_paired_gain_interval_matches_formula(critics):
    # Of 100 users, 10 score 1 where the baseline scores 0, and the rest score the same in both.
    relevant = dict.fromkeys(range(100), "x")
    metrics = compute_ranking_metrics(
        critics, dict.fromkeys(range(50), "x"), relevant, 1, baseline=dict.fromkeys(range(40), "x")
    )
    margin = 1.96 * math.sqrt(9 / 99) / 10
    assert [metrics[name] for name in ("gain_low", "gain", "gain_high")] == approx(
        [0.1 - margin, 0.1, 0.1 + margin]
    )


def test_variety_metrics_match_formulas(load_database):
    # Of the words, only "red" is shared, by two titles of three; "clock" and "pen" are one title's each.
    db = load_database(
        pd.DataFrame(
            {"user": list("aabc"), "sku": list("xyxz"), "title": ["red clock", "red pen", "red clock", "cup"]}
        )
    )
    db.database.run_script("model/evaluate/metrics")
    lists = "lists (user_id, movie_id, rank) as (values ('a', 'x', 1), ('a', 'y', 2), ('b', 'x', 1))"
    cosine = math.log(2) ** 2 / (math.log(2) ** 2 + math.log(4) ** 2)
    assert db.database.execute(f"with {lists} from cf_variety_metrics('lists')") == [
        approx((2 / 3, 5 / 3, 1 - cosine), abs=1e-3)
    ]


def test_test_ratings_do_not_leak_into_model(load_database, monkeypatch):
    ratings = generate_club_ratings()
    is_late = ratings.timestamp >= CLUB_SPLIT_TIMESTAMP
    models, build = [], fit.build_model

    def build_and_record(fold_database, stages):
        build(fold_database, stages)
        tables = ["model_weights", "model_residuals", "model_movies", "scale", "live_catalog()"]
        models.append([fold_database.execute(f"from cf_internal.{table} order by all") for table in tables])
        models[-1].append(fold_database.execute("select * exclude (built_at) from cf_internal.model"))

    monkeypatch.setattr(fit, "build_model", build_and_record)
    changed = ratings.assign(rating=ratings.rating.where(~is_late, 10 - ratings.rating))
    changed.loc[is_late.idxmax(), "movie_id"] = "only in the test"
    scores = [load_database(rows).evaluate("learned", date=CLUB_SPLIT_DATE) for rows in (ratings, changed)]
    assert models[0] == models[1]
    assert scores[0].test_ratings[0] == is_late.sum()
    assert scores[0].rmse[0] < scores[1].rmse[0]


def test_methods_are_compared_with_baselines_without_modifying_database(clubs):
    state_query = "select * from cf_internal.model, (from cf_internal.fingerprint)"
    before = clubs.database.execute(state_query)
    scores = clubs.evaluate(["auto", "user", "item", "textbook", "genre"], k=5, test_share=0.2).set_index(
        "method"
    )
    assert list(scores.index) == ["learned", "user", "item", "textbook", "genre", "popular", "trending"]
    assert (scores.ndcg_low[["learned", "user", "item"]] > scores.ndcg_high["popular"]).all()
    assert clubs.database.execute(state_query) == before


def test_random_split_depends_on_seed_and_latest_split_on_share(clubs):
    first, same_seed, other_seed = (
        clubs.evaluate("popular", split="random", seed=seed) for seed in (1, 1, 2)
    )
    pd.testing.assert_frame_equal(first, same_seed)
    assert first.ndcg[0] != other_seed.ndcg[0]
    latest = clubs.evaluate("popular", split="latest", test_share=0.25)
    assert latest.test_ratings[0] == (generate_club_ratings().groupby("user_id").size() // 4).sum()


def test_test_file_is_excluded_from_training_and_cold_users_are_counted(clubs):
    test = pd.concat(
        [generate_club_ratings()[::5], pd.DataFrame([{"user_id": "cold", "movie_id": "m1", "rating": 5}])]
    )
    scores = clubs.evaluate("popular", test=test).iloc[0]
    assert (scores.train_ratings, scores.cold_users) == (len(generate_club_ratings()) - len(test) + 1, 1)


def test_novelty_is_compared_with_zero_novelty(clubs):
    scores = clubs.evaluate("learned", novelty=1, k=3)
    assert list(scores.novelty) == [0, 1, 0, 0]
    assert scores.popularity[1] < scores.popularity[0]


def test_implicit_feedback_has_no_rmse(load_database):
    scores = load_database(generate_club_ratings(), implicit=True).evaluate("learned")
    assert scores.rmse.isna().all()
    assert scores.ndcg[0] > scores.ndcg[1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"split": "latest"}, "requires timestamps"),
        ({"split": "odd"}, "Unknown split"),
        ({"test_share": 1}, "between 0 and 1"),
        ({"liked": 9}, "nothing to score"),
    ],
)
def test_invalid_split_raises(critics, options, message):
    with pytest.raises(CfduckError, match=message):
        critics.evaluate(**options)


def test_date_split_metrics_match_pandas(clubs, clubs_train):
    ratings = generate_club_ratings()
    test = ratings[ratings.timestamp >= CLUB_SPLIT_TIMESTAMP]
    lists = clubs_train.recommend_all()
    scores = clubs.evaluate(date=CLUB_SPLIT_DATE, lists=lists[["user_id", "movie_id", "rank"]][::-1])
    assert list(scores.method) == ["learned", "lists", "popular", "trending"]
    assert list(scores.ndcg[:2]) == approx([compute_ndcg(lists, test[test.rating >= 4])] * 2)
    errors = clubs_train.predict_pairs(test).predicted_rating.to_numpy() - test.rating.to_numpy()
    assert (scores.rmse[0], scores.mae[0]) == approx(((errors**2).mean() ** 0.5, abs(errors).mean()))


@pytest.mark.parametrize("use_test_file", [False, True])
def test_repurchase_is_a_hit_only_with_include_seen(load_database, use_test_file):
    train = pd.DataFrame({"customer": list("aabbcc"), "sku": list("xyxzxy"), "date": "2024-01-01"})
    test = pd.DataFrame({"customer": list("ab"), "sku": list("xy"), "date": "2024-03-01"})
    db = load_database(train if use_test_file else pd.concat([train, test]))
    split = {"test": test} if use_test_file else {"date": "2024-02-01"}
    without_seen, with_seen = (
        db.evaluate("user", include_seen=seen, **split).iloc[0] for seen in (False, True)
    )
    assert (without_seen.train_ratings, without_seen.users, with_seen.users) == (6, 1, 2)


def test_random_split_disables_recency_and_trend_and_auto_is_resolved_before_splitting(cli, clubs):
    clubs.sql("update settings set value = 1500 where name = 'model_min_ratings'")
    scores = clubs.evaluate("auto", split="random", test_share=0.5, set={"model_ridge": [60, 6000]})
    assert list(scores.method) == ["learned", "learned", "popular"]
    assert list(scores.changes) == ["model_ridge=60", "model_ridge=6000", ""]
    assert scores.ndcg[0] != scores.ndcg[1]
    assert (
        scores.ndcg[0]
        == clubs.evaluate("auto", split="random", test_share=0.5, set={"recency": 0, "trend": 0}).ndcg[0]
    )
    clubs.close()
    assert (
        "so recency and trend are off"
        in cli("evaluate", "--method", "popular", "--split", "random", "--db", "clubs.duckdb").out
    )


@pytest.mark.parametrize(("split", "share"), [("random", 1), ("latest", 0.5), ("date", 0.3)])
def test_folds_hold_out_disjoint_rows(clubs, split, share):
    db = clubs.database
    with (
        db.scope_temporary_tables(),
        open_folds(db, plan_split(db, {"split": split, "folds": 3}, None, None)) as folds,
    ):
        held_out = [row for _ in folds for row in db.execute("from cf_test")]
    assert len(set(held_out)) == len(held_out) == approx(len(generate_club_ratings()) * share, rel=0.1)


def test_scored_users_are_pooled_across_folds(clubs):
    scores = clubs.evaluate("popular", split="date", folds=2, test_share=0.02).iloc[0]
    assert scores.scored_users > scores.users


def test_slow_methods_are_sampled_and_diversity_raises_variety(clubs, monkeypatch):
    monkeypatch.setattr(evaluate, "LARGE_RATING_COUNT", 100)
    clubs.sql("update settings set value = 20 where name = 'evaluate_slow_users'")
    scores = clubs.evaluate(["auto", "item"], diversity=0.9)
    assert list(scores.scored_users[:4] == 20) == [False, False, True, True]
    assert scores.variety[1] > scores.variety[0]


def generate_bundle_orders(days):
    """400 customers with two orders each, every one a random bundle of ten items."""
    rng = np.random.default_rng(0)
    rows = [
        (f"c{order // 2}", f"o{order}", f"i{bundle * 10 + item}", day)
        for order, (bundle, day) in enumerate(zip(rng.integers(40, size=800), days, strict=True))
        for item in range(10)
    ]
    return pd.DataFrame(rows, columns=["customer", "order_id", "sku", "date"])


@pytest.mark.parametrize(
    ("split", "transform"),
    [
        (None, lambda rows: rows),
        ("latest", lambda rows: rows.drop(columns="order_id")),
        ("latest", lambda rows: rows.assign(date=rows.date + pd.to_timedelta(rows.index % 10, "min"))),
        ("date", lambda rows: rows.assign(date=rows.date + pd.to_timedelta(rows.index % 10 * 9, "D"))),
        (None, lambda rows: rows.drop(columns="date")),
    ],
)
def test_split_never_divides_an_order(load_database, split, transform):
    rows = transform(
        generate_bundle_orders(
            np.random.default_rng(1).permutation(pd.date_range("2024-01-01", periods=800, freq="9h"))
        )
    )
    db = load_database(rows)
    db.database.change_setting("model_trial_rows", 0)  # Calibration is slow, and does not affect leakage.
    scores = db.evaluate("learned", split=split).iloc[0]
    assert scores.ndcg < 0.1
    assert scores.split == (split or ("date" if "date" in rows else "random"))


def test_guest_orders_are_scored_by_holding_out_one_line(load_database):
    db = load_database(INPUTS / "events/guest-orders.csv", columns={"user": ""}, build=True)
    scores = db.evaluate("auto", test_share=0.5).set_index("method")
    assert scores.users.min() > 0
    assert scores.ndcg["learned"] > 0.7


def test_written_split_can_score_external_lists(cli, store):
    store.copy("cfduck.duckdb")
    cli("evaluate", "--method", "popular", "--write-split", "split")
    train, test = (pd.read_csv(f"split/{part}.csv") for part in ("train", "test"))
    assert len(train) + len(test) == len(store.sql("from events"))
    assert train.timestamp.max() < test.timestamp.min()
    new_pairs = test.merge(train, on=["user_id", "movie_id"], how="left", indicator=True).query(
        "_merge == 'left_only'"
    )
    new_pairs[["user_id", "movie_id"]].to_csv("oracle.csv", index=False)
    train[["user_id", "movie_id"]].to_csv("stale.csv", index=False)
    lists = ["--lists", "oracle.csv", "--lists", "stale.csv"]
    scores = cli("evaluate", "--method", "popular", *lists, "--per-user", "--format", "csv").frame
    assert set(scores.user_id) == set(new_pairs.user_id)
    assert scores.groupby("method").ndcg.mean()[["oracle", "stale"]].tolist() == pytest.approx([1, 0])


def test_similar_and_basket_predict_held_out_line(load_database):
    lines = [
        (f"o{n}", f"c{n % 50}", f"{half}{n % 20}", 1_600_000_000 + 3600 * n)
        for n in range(200)
        for half in "ab"
    ]
    db = load_database(pd.DataFrame(lines, columns=["order_id", "user_id", "sku", "timestamp"]))
    scores = db.evaluate(["similar", "basket"], k=1).set_index("method")
    assert scores.hit_rate[["similar", "basket"]].tolist() == [1, 1]
    assert scores.hit_rate["popular"] < 0.2
    assert set(scores.scored_users) == {21}  # The latest tenth, with the order at the cut.
