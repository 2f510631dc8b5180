"""Reading one user's profile from Letterboxd, IMDb and generic exports."""

import shutil
from datetime import datetime

import pytest
from support import INPUTS

from cfduck import CfduckError


def get_ratings_by_id(profile):
    return {name.removeprefix("id:"): rating for name, rating in profile.ratings.items()}


def test_letterboxd(movielens):
    profile = movielens.read_profile(INPUTS / "profile-letterboxd.csv")
    assert get_ratings_by_id(profile) == {
        "1968": 5,
        "47": 4.5,
        "4973": 4,
        "2021": 2,
        "5618": 4.5,
        "1201": 4,
        "6": None,
    }
    assert profile.unmatched == [("Dune (2021)", "not found")]
    assert not set(movielens.recommend_for(profile.ratings, n=500).movie_id) & set(get_ratings_by_id(profile))


def test_imdb(movielens):
    profile = movielens.read_profile(INPUTS / "profile-imdb.csv")
    assert get_ratings_by_id(profile) == {"318": 5, "2571": 4, "2": 2}
    assert profile.unmatched == [("Breaking Bad (2008)", "not found")]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (
            '"position","const","Title","You rated"\n"1","tt0111161","Fängelset","10"\n'.encode("latin-1"),
            {"318": 5},
        ),
        (
            "movie_id,imdb_id,tmdb_id,rating,average_rating,title\n9,0114709,862,3.5,3.9,Toy Story (1995)\n",
            {"1": 3.5},
        ),
        ("title,year,rating\nThe Empire Strikes Back,1980,5\nJumanji,1996,2\n", {"1196": 5, "2": 2}),
        ("Film,Year,Rating\n1917,2019,5\n300,2007,4\n", {"51662": 4}),
        ("Title,Release Date,Rating\nThe Lion King,2019-07-19,5\nHeat,1995-12-15,3\n", {"6": 3}),
        ("Heat,1995,5\nStar Wars: The Force Awakens,2015,3\n", {"6": 5, "122886": 3}),
        ("title,rating\n300,4\n", {"51662": 4}),
        ("movie_id,rating\n300,4\n", {"300": 4}),
    ],
)
def test_profile_formats_resolve_to_movie_ids(movielens, write_file, content, expected):
    assert get_ratings_by_id(movielens.read_profile(write_file(content))) == expected


@pytest.mark.parametrize(
    "content",
    ["title,rating\nFilm 1,5\nfilm 2,2\n", "Film 1;5\nFilm 2;2\n", "Movie\tStars\nm1\t5\nFilm 2 (1952)\t2\n"],
)
def test_plain_lists(clubs, write_file, content):
    assert get_ratings_by_id(clubs.read_profile(write_file(content))) == {"m1": 5, "m2": 2}


def test_a_list_of_titles_alone_means_seen(clubs, write_file):
    assert get_ratings_by_id(clubs.read_profile(write_file("Film 1\nFilm 2\n"))) == {"m1": None, "m2": None}


def test_letterboxd_diary_stores_latest_rating_rescaled(clubs, write_file):
    diary = write_file(
        "Date,Name,Year,Letterboxd URI,Rating,Rewatch,Tags,Watched Date\n"
        "2024-01-01,Film 1,1951,u,0.5,Yes,,2023-06-01\n"
        "2024-01-02,Film 1,1951,u,5,,,2020-01-01\n"
        "2024-01-03,Film 1,1951,u,,Yes,,2023-12-01\n"
    )
    assert clubs.rate("me", clubs.read_profile(diary)) == (1, 0)
    assert clubs.database.execute("from ratings where user_id = 'me'") == [
        ("me", "m1", 1, datetime(2023, 6, 1))
    ]


def test_letterboxd_zip_includes_watched_movies(clubs, write_file):
    write_file("Date,Name,Year,Letterboxd URI,Rating\n2024-01-01,Film 1,1951,u,5\n", "export/ratings.csv")
    write_file(
        "Date,Name,Year,Letterboxd URI\n2024-01-01,Film 1,1951,u\n2024-01-01,Film 2,1952,u\n",
        "export/watched.csv",
    )
    write_file(
        "Date,Name,Year,Letterboxd URI,Rating\n2024-01-01,Film 3,1953,u,5\n", "export/deleted/ratings.csv"
    )
    assert get_ratings_by_id(clubs.read_profile(shutil.make_archive("export", "zip", "export"))) == {
        "m1": 5,
        "m2": None,
    }


def test_a_profile_on_another_scale(clubs, write_file):
    with pytest.raises(CfduckError, match=r"Line 2 .* scale="):
        clubs.read_profile(write_file("title,rating\nFilm 1,10\n"))
    assert get_ratings_by_id(clubs.read_profile("input.csv", scale=(1, 10))) == {"m1": 5}


def test_predict_pairs_does_not_match_title_with_different_year(clubs, write_file):
    rows = clubs.predict_pairs(write_file("user,title,year\nu1,Film 1,1951\nu1,Film 1,2019\n"))
    assert list(rows.movie_id) == ["m1", "Film 1 (2019)"]


def test_nothing_matched_is_an_error(clubs, write_file):
    with pytest.raises(CfduckError, match=r"Film 1 \(2020\): not found"):
        clubs.read_profile(write_file("title,year,rating\nFilm 1,2020,5\n"))


def test_rate_overwrites_rating_unless_new_value_is_none(critics):
    assert critics.rate("Toby", {"superman returns": 2, "Snakes on a Plane": None, "Just My Luck": 3}) == (
        3,
        2,
    )
    rows = critics.database.execute("select rating from ratings where user_id = 'Toby' order by movie_id")
    assert rows == [(3,), (4.5,), (2,), (1,)]
