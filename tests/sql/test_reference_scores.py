"""Each method against reference_methods.py, on seeded ratings with and without timestamps."""

import numpy as np
import pytest
import reference_methods
from pytest import approx

import cfduck

WINDOW, EFFORT, SHORT_HISTORY_LENGTH = 6, 400, 15


@pytest.fixture(scope="module", params=[(0, True), (1, False)], ids=["dated", "undated"])
def reference_setup(request, build_once):
    """A database, the same data as matrices, and the maximum segment length, which splits dated histories in two."""
    seed, is_dated = request.param
    ratings, movies = reference_methods.generate_ratings(seed), reference_methods.generate_movies(seed)
    ratings = ratings if is_dated else ratings.drop(columns="timestamp")

    def populate_database(db):
        db.load(ratings, movies=movies, build=False)
        for name, value in {
            "window": WINDOW,
            "effort": EFFORT,
            "dated_run": 14,
            "solver_steps": 12,
            "short_history": SHORT_HISTORY_LENGTH,
        }.items():
            db.sql(f"update settings set value = {value} where name = 'model_{name}'")
        db.build()

    with cfduck.connect(build_once(f"seeded{seed}", populate_database)) as db:
        yield db, reference_methods.RatingMatrices(ratings, movies), 14 if is_dated else 2000


def fetch_unseen_scores(db, data, **options):
    rows = db.recommend_all(n=100, include_seen=False, **options)
    matrix = rows.pivot(index="user_id", columns="movie_id", values="score").reindex(columns=data.ids)
    return matrix.to_numpy(float)[~data.is_seen]


def compute_unseen_scores(data, formula):
    return np.array([formula(user) for user in range(len(data.users))])[~data.is_seen]


@pytest.mark.parametrize(
    ("method", "formula"),
    [
        ("textbook", reference_methods.score_textbook),
        ("user", reference_methods.score_user_based),
        ("item", reference_methods.score_item_based),
    ],
)
def test_neighborhood_scores_match_reference(reference_setup, method, formula):
    db, data, _ = reference_setup
    users, options = [0, 7, 31], {"method": method, "candidates": 20, "neighbors": 8}
    short_lists = db.recommend_all(users=[data.users[user] for user in users], n=3, **options)
    for user in users:
        rows = db.recommend(data.users[user], n=100, **options)
        actual = rows.set_index("movie_id").score.reindex(data.ids).to_numpy(float)[~data.is_seen[user]]
        expected = formula(data, user, 20, 8)[~data.is_seen[user]]
        assert actual == approx(expected, nan_ok=True, abs=1e-9)
        short_list = short_lists[short_lists.user_id == data.users[user]]
        assert list(short_list.score) == approx(-np.sort(-expected)[:3], abs=1e-9)


def test_genre_scores_match_reference(reference_setup):
    db, data, _ = reference_setup
    expected = compute_unseen_scores(data, lambda user: reference_methods.score_genre_based(data, user, 5))
    assert fetch_unseen_scores(db, data, method="genre", neighbors=5) == approx(expected, abs=1e-9)


def test_popular_scores_with_novelty_match_reference(reference_setup):
    db, data, _ = reference_setup
    expected = compute_unseen_scores(
        data, lambda user: data.likes.sum(axis=0) / (data.rater_counts + 1) ** 0.3
    )
    assert fetch_unseen_scores(db, data, method="popular", novelty=0.3) == approx(expected)


def test_trending_scores_match_reference(reference_setup):
    db, data, _ = reference_setup
    recent_popularity = (
        np.zeros(len(data.ids)) if data.time is None else reference_methods.compute_trend(data)[0]
    )
    assert fetch_unseen_scores(db, data, method="trending") == approx(
        compute_unseen_scores(data, lambda user: recent_popularity), abs=1e-6
    )


@pytest.mark.parametrize(("recency", "trend"), [(None, None), (0, 2), (0.3, 0)])
def test_learned_scores_match_reference(reference_setup, recency, trend):
    db, data, max_segment_length = reference_setup
    weights = reference_methods.compute_learned_weights(data, WINDOW, max_segment_length, EFFORT)
    powers = (0.7 if recency is None else recency, 1 if trend is None else trend)
    expected = compute_unseen_scores(
        data, lambda user: reference_methods.score_learned(data, user, weights, *powers)
    )
    assert fetch_unseen_scores(db, data, method="learned", recency=recency, trend=trend) == approx(
        expected, abs=1e-4
    )


@pytest.mark.parametrize("n", [1, 4])
@pytest.mark.parametrize("method", ["learned", "genre", "popular"])
def test_short_lists_have_the_top_reference_scores(reference_setup, method, n):
    db, data, max_segment_length = reference_setup
    weights = reference_methods.compute_learned_weights(data, WINDOW, max_segment_length, EFFORT)
    formula, options = {
        "learned": (
            lambda user: reference_methods.score_learned(data, user, weights, 0.7, 3),
            {"trend": 3, "recency": 0.7},
        ),
        "genre": (lambda user: reference_methods.score_genre_based(data, user, 2), {"neighbors": 2}),
        "popular": (lambda user: data.likes.sum(axis=0), {}),
    }[method]
    top_scores = [np.sort(formula(user)[~is_seen])[::-1][:n] for user, is_seen in enumerate(data.is_seen)]
    assert list(db.recommend_all(method=method, n=n, **options).score) == approx(
        np.concatenate(top_scores), abs=1e-4
    )
    for user in (0, 31):
        assert list(db.recommend(data.users[user], method=method, n=n, **options).score) == approx(
            top_scores[user], abs=1e-4
        )


def test_learned_similar_scores_match_reference(reference_setup):
    db, data, max_segment_length = reference_setup
    expected = reference_methods.score_similar(
        data, 3, reference_methods.compute_learned_weights(data, WINDOW, max_segment_length, EFFORT)
    )
    rows = db.similar_movies("m03", method="learned", n=100).set_index("movie_id").reindex(data.ids)
    assert rows.score.fillna(0).to_numpy() == approx(expected, abs=1e-4)
    for short_list in (
        db.similar_movies("m03", n=3, method="learned"),
        db.similar_all(n=3, method="learned")[9:12],
    ):
        assert list(short_list.score) == approx(np.sort(expected)[:-4:-1], abs=1e-4)


def test_predicted_ratings_match_reference(reference_setup):
    db, data, max_segment_length = reference_setup
    pairs = "select user_id, movie_id from (select distinct user_id from ratings), movies order by all"
    actual = db.sql(f"with pairs as ({pairs}) from predict_pairs('pairs')").predicted_rating.to_numpy()
    assert actual == approx(
        reference_methods.predict_ratings(data, max_segment_length, SHORT_HISTORY_LENGTH).ravel(), abs=1e-6
    )
