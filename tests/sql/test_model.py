"""The learned model and its predictions."""

import shutil

import numpy as np
import pandas as pd
import pytest
import reference_methods
from pytest import approx
from support import generate_club_movies, generate_club_ratings, map_columns

from cfduck import CfduckError
from cfduck.model import fit


def fetch_weights(db):
    return db.database.execute("from cf_internal.model_weights order by all")


@pytest.mark.parametrize("seed", range(3))
def test_solver_matches_numpy(critics, seed):
    rng = np.random.default_rng(seed)
    factors = [rng.normal(size=(size, 40)) for size in (1, 2, 7, 20)]
    matrices = [factor @ factor.T / 40 + np.eye(len(factor)) for factor in factors]
    targets = [rng.normal(size=len(matrix)) * (len(matrix) != 2) for matrix in matrices]
    critics.database.execute(
        "create temp table systems (system_key integer, matrix float[][], target float[])"
    )
    for key, (matrix, target) in enumerate(zip(matrices, targets, strict=True)):
        critics.database.execute(f"insert into systems values ({key}, {matrix.tolist()}, {target.tolist()})")
    critics.database.run_script("model/fit/solver")
    solutions = dict(critics.database.execute("from cf_solve('systems', 20)"))
    for key, (matrix, target) in enumerate(zip(matrices, targets, strict=True)):
        assert solutions[key] == approx(np.linalg.solve(matrix, target), abs=1e-5)


def test_purchase_weights_match_reference_across_window(load_database):
    """A history is paired in short overlapping spans, which must cover every pair in the window."""
    ratings, movies = (
        reference_methods.generate_ratings(2).assign(rating=5.0),
        reference_methods.generate_movies(2),
    )
    db = load_database(ratings.drop(columns="rating"))
    db.sql(
        "update settings set value = if(name = 'model_window', 4, 0) where name in ('model_window', 'model_lending')"
    )
    db.build()
    data = reference_methods.RatingMatrices(ratings, movies)
    expected = reference_methods.solve_weights(data, 4, 1000, 9000) * (data.rater_counts + 1.0) ** -0.1
    actual = db.sql("from cf_internal.model_weights").pivot(
        index="neighbor_id", columns="movie_id", values="weight"
    )
    assert actual.reindex(index=data.ids, columns=data.ids).fillna(0).to_numpy() == approx(expected, abs=1e-5)


def test_identical_timestamps_make_an_undated_model(load_database):
    assert (
        not load_database(generate_club_ratings().assign(timestamp=1_500_000_000), build=True)
        .sql("from model_status")
        .is_dated[0]
    )


def test_auto_is_learned_only_with_enough_data_and_a_model(load_database, clubs, critics):
    assert set(clubs.recommend("u0", n=3).method) == {"learned"}
    assert set(critics.recommend("Toby").method) == {"user"}
    assert set(load_database(generate_club_ratings()).recommend("u0", n=3).method) == {"user"}
    assert set(clubs.recommend("u0", n=3, neighbors=5).method) == {"user"}


@pytest.mark.parametrize(
    "run_query", [lambda db: db.recommend("u0", method="learned"), lambda db: db.predict("u0", "m1")]
)
def test_missing_model_error_says_to_build(load_database, run_query):
    with pytest.raises(CfduckError, match="cfduck build"):
        run_query(load_database(generate_club_ratings()))


def test_new_user_needs_no_rebuild(clubs):
    assert not clubs.info().ratings_changed[0]
    clubs.sql("insert into ratings (user_id, movie_id, rating) values ('new', 'm1', 5), ('new', 'm4', 5)")
    rows = clubs.recommend("new", n=5)
    assert [int(movie[1:]) % 3 for movie in rows.movie_id] == [1] * 5
    pd.testing.assert_frame_equal(rows, clubs.recommend_for({"m1": 5, "m4": 5}, n=5))
    assert clubs.info().ratings_changed[0]
    clubs.build()
    assert not clubs.info().ratings_changed[0]


def test_rating_update_marks_model_stale(clubs):
    clubs.sql("update ratings set rating = 6 - rating where user_id = 'u0'")
    assert clubs.sql("from model_status").ratings_changed[0]


def test_dislike_lowers_scores_of_neighbors(clubs):
    scores = [clubs.why_for({"m0": 5} | extra, "m6").score[0] for extra in ({"m3": 1}, {}, {"m3": 5})]
    assert scores[0] < scores[1] < scores[2]
    rows = clubs.recommend_for({"m0": 1}, n=100)
    assert rows.method[0] == "trending"
    assert rows.score.is_monotonic_decreasing
    assert rows.score.iloc[-1] < 0


@pytest.mark.parametrize(("factor", "shift"), [(20, 0), (5, -15)])
def test_lists_are_invariant_to_rating_scale(load_database, clubs, factor, shift):
    rescaled = generate_club_ratings().assign(rating=lambda rows: rows.rating * factor + shift)
    other = load_database(rescaled, movies=generate_club_movies(), build=True)
    actual, expected = other.recommend("u5"), clubs.recommend("u5")
    assert list(actual.movie_id[:8]) == list(expected.movie_id[:8])
    assert list(actual.predicted_rating[:8]) == approx(list(expected.predicted_rating[:8] * factor + shift))


def test_model_is_independent_of_row_order_and_threads(connect, blank_template):
    lists = []
    for threads in (1, 4):
        db = connect(shutil.copy(blank_template, f"{threads}.duckdb"), threads=threads)
        db.load(generate_club_ratings(users=200).sample(frac=1, random_state=threads))
        lists.append(
            [
                fetch_weights(db),
                *(
                    db.recommend_all(method=method).to_json(double_precision=15)
                    for method in ("auto", "user")
                ),
            ]
        )
    assert lists[0] == lists[1]


def test_failed_build_preserves_previous_model(clubs):
    before = fetch_weights(clubs)
    clubs.sql("delete from ratings where user_id < 'u5'")
    clubs.sql(
        "alter table cf_internal.model_residuals rename weight to other"
    )  # The last table to be filled.
    with pytest.raises(CfduckError, match='column with name "weight"'):
        clubs.build()
    clubs.sql("alter table cf_internal.model_residuals rename other to weight")
    assert fetch_weights(clubs) == before
    assert clubs.recommend("u7").method[0] == "learned"


def test_predicted_rating_matches_formula(clubs):
    ratings = map_columns(clubs.sql("from ratings where user_id = 'u0'"), "movie_id", "rating")
    bias = map_columns(clubs.sql("from cf_internal.model_movies"), "movie_id", "bias")
    mean = generate_club_ratings().rating.mean()
    errors = {movie: rating - mean - bias[movie] for movie, rating in ratings.items()}
    user_bias = sum(errors.values()) / (len(errors) + 2.5)
    top_row = clubs.recommend("u0").iloc[0]
    neighbors = clubs.sql(f"from cf_internal.model_residuals where movie_id = '{top_row.movie_id}'")
    neighbors = neighbors[neighbors.neighbor_id.isin(ratings)]
    correction = (neighbors.weight * (neighbors.neighbor_id.map(errors) - user_bias)).sum() / (
        neighbors.weight.sum() + 0.12
    )
    assert len(neighbors) > 3
    assert top_row.predicted_rating == approx(mean + bias[top_row.movie_id] + user_bias + correction)
    assert clubs.predict("u0", top_row.movie_id).predicted_rating[0] == top_row.predicted_rating


def test_predict_pairs_preserves_order_and_marks_fallbacks(clubs, write_file):
    pairs = write_file("movie_id,user_id\nm1,u1\nm1,nobody\nFilm 1,u1\nnothing,nobody\nm1,u1\n")
    rows = clubs.predict_pairs(pairs)
    assert list(rows.fallback.fillna("")) == [
        "",
        "unknown user",
        "unknown movie",
        "unknown user, unknown movie",
        "",
    ]
    assert rows.predicted_rating[3] == approx(generate_club_ratings().rating.mean())
    assert rows.predicted_rating.between(1, 5).all()
    by_title = clubs.predict_pairs(write_file("user,title\nu1,Film 1\nu1,m1\n"))
    assert by_title.predicted_rating[0] == rows.predicted_rating[0]
    assert by_title.fallback[1] == "unknown movie"


def test_partitioned_pairing_gives_the_same_model(clubs, monkeypatch):
    tasks = set()
    clubs.sql("update settings set value = 1 where name = 'model_use_order'")
    clubs.build()
    expected = [fetch_weights(clubs), clubs.database.execute("from cf_internal.model_residuals order by all")]
    memory = clubs.database.fetch_scalar("select parse_formatted_bytes(current_setting('memory_limit'))")
    monkeypatch.setattr(fit, "BYTES_PER_ROW", memory // 700)
    clubs.database.progress = lambda task, *_: tasks.add(task)
    clubs.build()
    assert [
        fetch_weights(clubs),
        clubs.database.execute("from cf_internal.model_residuals order by all"),
    ] == expected
    assert any(task.startswith("Pairing movies, part 2 of") for task in tasks)
