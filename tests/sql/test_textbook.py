"""Published figures: Segaran (2007), chapter 2, and an anonymous user's scores computed in exact fractions."""

import shutil

import pytest
from pytest import approx
from support import ANONYMOUS_RATINGS, INPUTS, map_columns

UNSEEN = ["The Night Listener", "Lady in the Water", "Just My Luck"]
TOBY_SIMILARITIES = {
    "Lisa Rose": 0.991241,
    "Mick LaSalle": 0.924473,
    "Claudia Puig": 0.893405,
    "Jack Matthews": 0.662849,
    "Gene Seymour": 0.381246,
}


def approximate_to_6_decimals(expected):
    return approx(expected, abs=1e-6)


def fetch_predictions(db, user="Toby", **options):
    return map_columns(db.recommend(user, **options), "movie_id", "predicted_rating")


def test_toby_pearson_matches_book(with_phillips):
    rows = with_phillips.sql("from user_similarity where user_id = 'Toby'")
    assert map_columns(rows, "other_user_id", "pearson") == approximate_to_6_decimals(
        TOBY_SIMILARITIES | {"Michael Phillips": -1}
    )


def test_neighbors_are_positive_and_sorted(with_phillips):
    rows = with_phillips.similar_users("Toby")
    assert list(rows.user_id) == list(TOBY_SIMILARITIES)
    assert list(rows.similarity) == approximate_to_6_decimals(list(TOBY_SIMILARITIES.values()))


def test_rose_seymour_similarity_and_sums_match_book(critics):
    pair = "where user_id = 'Lisa Rose' and other_user_id = 'Gene Seymour'"
    assert critics.database.execute(f"select pearson, euclidean from user_similarity {pair}") == [
        approximate_to_6_decimals((0.396059, 0.148148))
    ]
    sums = critics.database.execute(f"select * exclude (user_id, other_user_id) from user_pair_sums {pair}")
    assert sums == [(6, 18, 19.5, 55, 69.75, 59.5)]


@pytest.mark.parametrize("fixture_name", ["critics", "with_phillips"])
@pytest.mark.parametrize("method", ["auto", "textbook"])
def test_toby_predictions_match_book(request, fixture_name, method):
    ratings = fetch_predictions(request.getfixturevalue(fixture_name), method=method)
    assert list(ratings) == UNSEEN
    assert list(ratings.values()) == approximate_to_6_decimals([3.347790, 2.832550, 2.530981])


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"method": "textbook", "min_similarity": -1}, [3.119202, 3.002235, 2.530981]),
        ({"method": "textbook", "measure": "euclidean"}, [3.500248, 2.756124, 2.461988]),
        ({"method": "item", "measure": "euclidean"}, [3.182635, 2.473088, 2.598332]),
    ],
)
def test_other_measures_give_expected_predictions(with_phillips, options, expected):
    assert fetch_predictions(with_phillips, **options) == approximate_to_6_decimals(
        dict(zip(UNSEEN, expected, strict=True))
    )


def test_weighted_scores_view_matches_book(critics):
    rows = critics.sql("from weighted_scores where user_id = 'Toby'").set_index("movie_id").loc[UNSEEN]
    assert list(rows.predicted_rating) == approximate_to_6_decimals([3.347790, 2.832550, 2.530981])
    assert list(rows.support) == [5, 4, 4]
    assert rows.sum_similarity.iloc[0] == approx(sum(TOBY_SIMILARITIES.values()), abs=1e-5)


def test_superman_similarities_match_book(with_phillips):
    expected = {
        "You Me and Dupree": 0.657952,
        "Lady in the Water": 0.487950,
        "Snakes on a Plane": 0.111803,
        "The Night Listener": -0.179847,
        "Just My Luck": -0.422890,
    }
    view = with_phillips.sql("from item_similarity where movie_id = 'Superman Returns'")
    assert map_columns(view, "other_movie_id", "pearson") == approximate_to_6_decimals(expected)
    similarities = map_columns(
        with_phillips.similar_movies("superman returns", measure="pearson"), "movie_id", "similarity"
    )
    assert similarities == approximate_to_6_decimals(expected)
    assert list(similarities) == list(expected)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"neighbors": 1}, 3.0),  # Rose alone.
        ({"candidates": 1}, 4.5),  # All share three movies, so Puig is first by id.
        ({"min_similarity": 0.9}, 3.0),  # Rose and LaSalle.
    ],
)
def test_cutoffs_limit_neighbors(critics, options, expected):
    assert fetch_predictions(critics, method="textbook", **options)["The Night Listener"] == expected


def test_min_overlap_min_support_and_shrinkage_apply(critics):
    assert critics.similar_users("Toby", min_overlap=4).empty
    assert list(critics.recommend("Toby", method="textbook", min_support=5).movie_id) == UNSEEN[:1]
    assert critics.similar_users("Toby", shrinkage=3).weight[0] == approximate_to_6_decimals(0.991241 / 2)


@pytest.mark.parametrize(
    ("name", "rating"), [("negative-neighbor", 5), ("negative-scale", -6), ("one-rater", 4)]
)
def test_single_neighbors_rating_is_the_prediction(load_database, name, rating):
    rows = load_database(INPUTS / f"math-{name}.csv").recommend("a", method="textbook")
    assert rows[["movie_id", "predicted_rating", "support"]].values.tolist() == [["w", rating, 1]]


def test_negative_similarity_can_predict_outside_scale(load_database):
    assert fetch_predictions(
        load_database(INPUTS / "math-negative-neighbor.csv"), "a", method="textbook", min_similarity=-1
    ) == {"w": 9}


def test_nonpositive_similarity_sum_predicts_null(load_database, write_file):
    db = load_database(write_file("user,movie,rating\na,x,1\na,y,2\nb,x,2\nb,y,1\nb,w,5\n"))
    assert db.database.execute(
        "select movie_id, predicted_rating from recommend('a', method := 'textbook', min_similarity := -1)"
    ) == [("w", None)]


def test_constant_rater_has_null_pearson(load_database):
    rows = load_database(INPUTS / "math-constant-rater.csv").database.execute(
        "select pearson from user_similarity where user_id = 'a' or other_user_id = 'a'"
    )
    assert rows == [(None,)] * 4


def test_zero_is_a_rating(load_database):
    assert list(load_database(INPUTS / "math-zero-is-a-rating.csv").sql("from user_similarity").pearson) == [
        0.5,
        0.5,
    ]


def test_anonymous_user_scores_on_movielens_match_exact_values(movielens):
    rows = movielens.recommend_for(ANONYMOUS_RATINGS, method="textbook", n=5000)
    expected_ids = ["918", "100556", "1046", "105197", "105585", "112818", "1150", "115122", "1211", "134881"]
    assert list(rows.movie_id[:10]) == expected_ids
    assert (rows.predicted_rating == 5).sum() == 72
    terms = movielens.why_for(ANONYMOUS_RATINGS, 318, method="textbook")
    assert len(terms) == rows.set_index("movie_id").support["318"] == 40
    assert terms.weight.sum() == approximate_to_6_decimals(32.562210)
    assert (terms.weight * terms.rating).sum() == approximate_to_6_decimals(147.637612)


def test_new_user_pearson_on_movielens_matches_exact_values(connect, movielens_file):
    db = connect(shutil.copy(movielens_file, "copy.duckdb"))
    db.rate("new", ANONYMOUS_RATINGS)
    rows = db.sql("from user_similarity where user_id = 'new'")
    users = "298 414 608 480 599 274 219 91 477 474 483 177"
    values = ".959271 .937614 .920737 .784465 .766687 .716115 .451243 .438529 .438529 .117202 .080064 0"
    assert len(rows) == 419
    assert map_columns(rows[rows.overlap == 5], "other_user_id", "pearson") == approximate_to_6_decimals(
        dict(zip(users.split(), map(float, values.split()), strict=True))
    )
