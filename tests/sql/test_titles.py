"""Title normalization, resolution and search."""

import pandas as pd
import pytest

from cfduck import CfduckError
from cfduck.storage.sql_text import literal


def resolve_movie(db, name):
    return db.database.fetch_scalar(f"from cf_internal.target_movie({literal(name)})")


@pytest.mark.parametrize(
    ("name", "movie_id"),
    [
        ("the matrix", "2571"),
        ("Matrix, The (1999)", "2571"),
        ("MATRIX", "2571"),
        ("Amelie", "4973"),
        ("Amélie", "4973"),
        ("Se7en", "47"),
        ("Heat 1995", "6"),
        ("Hamlet (1990)", "3723"),
        ("Blade Runner 2049", "176371"),
        ("(500) Days of Summer", "69757"),
        ("Rocky 2", "2409"),
        ("wall-e", "60069"),
        ("300 (2007)", "51662"),
        ("id:300", "300"),
        (300, "300"),
        ("2571", "2571"),
    ],
)
def test_title_variants_resolve_to_id(movielens, name, movie_id):
    assert resolve_movie(movielens, name) == movie_id


@pytest.mark.parametrize(
    ("name", "ids"),
    [("Hamlet", [1411, 1941, 2820, 3598, 3723]), ("300", [300, 51662]), ("Solaris", [3503, 5881])],
)
def test_ambiguous_title_error_lists_matches(movielens, name, ids):
    with pytest.raises(CfduckError, match="ambiguous") as error:
        movielens.similar_movies(name)
    assert str(error.value).count("[id:") == len(ids)
    assert all(f"[id:{movie_id}]" in str(error.value) for movie_id in ids)


def test_misspelled_title_error_suggests_nearest(critics):
    with pytest.raises(CfduckError, match=r"Unknown movie .* Nearest: Superman Returns"):
        critics.similar_movies("Supermen Retruns")


def test_search_matches_words_and_misspellings(movielens):
    assert list(movielens.find_movies("matrix").movie_id[:3]) == ["2571", "6365", "6934"]
    assert movielens.find_movies("shawshenk redemtion").movie_id[0] == "318"
    assert movielens.find_movies("wars empire").movie_id[0] == "1196"
    assert movielens.find_movies("E.T.").movie_id[0] == "1097"
    assert movielens.find_movies("qqqqzzzz").empty


def test_titles_are_normalized_on_load(load_database):
    expected = {
        "Matrix, The (1999)": ("The Matrix", 1999),
        "Postman, The (Postino, Il) (1994)": ("The Postman (Il Postino)", 1994),
        "Good, the Bad and the Ugly, The (1966)": ("The Good, the Bad and the Ugly", 1966),
        "Avventura, L' (1960)": ("L'Avventura", 1960),
        "Death Note (2006–2007)": ("Death Note", 2006),
        "Die, Mommie, Die (2003)": ("Die, Mommie, Die", 2003),
        "Toy\xa0Story\xa0(1995)": ("Toy Story", 1995),
        "2012": ("2012", None),
    }
    db = load_database(pd.DataFrame({"user": "a", "movie": list(expected), "rating": 3}))
    assert {
        row[0]: row[1:] for row in db.database.execute("select movie_id, title, year from movies")
    } == expected


def test_ids_differing_in_case_or_script_stay_distinct(load_database):
    names = ["x", "X", "七人の侍", "千と千尋", "?", "!"]
    db = load_database(pd.DataFrame({"user": "a", "movie": names, "rating": 3}))
    assert [resolve_movie(db, name) for name in names] == names
