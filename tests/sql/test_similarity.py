"""The similarity views against pandas, on seeded random ratings."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from support import INPUTS, generate_random_ratings, map_columns


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    ("view", "id_column", "shared_column"), [("user", "user_id", "movie_id"), ("item", "movie_id", "user_id")]
)
def test_measures_match_pandas(load_database, seed, view, id_column, shared_column):
    ratings = generate_random_ratings(seed)
    matrix = ratings.pivot(index=shared_column, columns=id_column, values="rating")
    rows = load_database(ratings).sql(f"from {view}_similarity")
    is_rated = matrix.notna().astype(int)
    assert len(rows) == (is_rated.T @ is_rated > 0).sum().sum() - len(matrix.columns)
    for first_id, second_id, overlap, pearson, cosine, euclidean, jaccard in rows.itertuples(index=False):
        co_rated = matrix[[first_id, second_id]].dropna()
        x, y = co_rated[first_id], co_rated[second_id]
        norms = np.linalg.norm(x) * np.linalg.norm(y)
        assert overlap == len(co_rated)
        assert pearson == approx(
            x.corr(y) if min(x.nunique(), y.nunique()) > 1 else np.nan, nan_ok=True, abs=1e-11
        )
        assert cosine == approx(x @ y / norms if norms else np.nan, nan_ok=True)
        assert euclidean == approx(1 / (1 + ((x - y) ** 2).sum()))
        assert jaccard == approx(len(co_rated) / len(matrix[[first_id, second_id]].dropna(how="all")))


@pytest.mark.parametrize("seed", range(3))
def test_weighted_scores_match_pandas(load_database, seed):
    ratings = generate_random_ratings(seed, values=(1, 2, 3, 4, 5))
    matrix = ratings.pivot(index="movie_id", columns="user_id", values="rating")
    expected = {}
    for user, similarity in matrix.corr().round(12).items():
        weights = similarity.drop(user)[lambda values: values > 0]
        for movie, neighbor_ratings in (
            matrix.loc[matrix[user].isna(), weights.index].dropna(how="all").iterrows()
        ):
            expected[user, movie] = (neighbor_ratings * weights).sum() / weights[
                neighbor_ratings.notna()
            ].sum()
    rows = load_database(ratings).sql("from weighted_scores").set_index(["user_id", "movie_id"])
    assert rows.predicted_rating.to_dict() == approx(expected)


def test_unrated_row_is_not_compared_or_recommended(critics):
    critics.sql("insert into ratings (user_id, movie_id) values ('Toby', 'Just My Luck')")
    assert critics.sql("from co_rated_pairs where user_id = 'Toby' and movie_id = 'Just My Luck'").empty
    assert critics.similar_users("Toby").similarity[0] == approx(0.991241)
    for method in ("user", "item", "textbook", "learned", "popular"):
        assert set(critics.recommend("Toby", method=method).movie_id) == {
            "The Night Listener",
            "Lady in the Water",
        }


@pytest.mark.parametrize("method", ["auto", "user", "item", "learned"])
def test_purchases_are_recommended_without_predicted_ratings(connect, build_once, method):
    db = connect(build_once("purchases", lambda db: db.load(INPUTS / "purchases.csv")))
    for user, movie in (("a", "y"), ("c", "q")):
        rows = db.recommend(user, method=method)
        assert rows.movie_id[0] == movie
        assert rows.method[0] != "popular"
        assert rows.predicted_rating.isna().all()


def test_purchase_similarity_is_cosine_of_preferences(load_database):
    # a bought x once. b bought x once and y twice, which counts log2(3)^0.4, or 77/64.
    db = load_database(INPUTS / "purchases.csv")
    assert map_columns(db.similar_users("a"), "user_id", "similarity") == approx(
        {"b": (1 + (77 / 64) ** 2) ** -0.5}
    )
    assert db.sql("from user_similarity where user_id = 'a'").cosine[0] == approx(0.5**0.5)


def test_genre_cosine_matches_formula(load_database):
    ratings = pd.DataFrame({"user": ["a", "b", "c", "a"], "movie": ["1", "1", "1", "2"], "rating": 5})
    movies = pd.DataFrame(
        {"movie_id": ["1", "2", "3"], "title": ["One", "Two", "Three"], "genres": ["A|B", "A", "A|B"]}
    )
    db = load_database(ratings, movies=movies)
    # Popularity is ln(4)/ln(4) = 1, ln(2)/ln(4) = 0.5, and 0 for the movie that nobody rated.
    expected = {"2": 1.5 / (3 * 1.25) ** 0.5, "3": 2 / (3 * 2) ** 0.5}
    assert map_columns(db.similar_movies("One", method="genre"), "movie_id", "similarity") == approx(expected)
    assert db.recommend("b", method="genre").movie_id[0] == "3"


@pytest.mark.parametrize("options", [{}, {"method": "item"}, {"measure": "pearson"}, {"measure": "cosine"}])
def test_similar_movies_have_at_least_20_ratings(movielens, options):
    rater_counts = map_columns(
        movielens.sql("select movie_id, count(*) as n from ratings group by all"), "movie_id", "n"
    )
    assert (
        min(rater_counts[movie] for movie in movielens.similar_movies("Toy Story", **options).movie_id) >= 20
    )
