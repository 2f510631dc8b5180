"""Inputs that are prone to misdetection, and the hints in the resulting errors."""

import json
import re
import shlex
from datetime import datetime

import duckdb
import pandas as pd
import pytest
from support import INPUTS, fetch_ratings

from cfduck import CfduckError

INPUT_DIRECTORY = INPUTS / "misreads"
SHOP_RATINGS = INPUT_DIRECTORY / "shop-ratings.csv"
SURVEY_RATINGS = {
    (user, movie, rating)
    for user, ratings in {
        "Ana": (5, None, 3),
        "Ben": (4, 2, None),
        "Cleo": (1, 5, 4),
        "Dev": (2, 4, 4),
    }.items()
    for movie, rating in zip(("Harbour", "Night Ferry", "Salt Again"), ratings, strict=True)
    if rating
}


def fetch_movies(db):
    return {
        row[0]: row[1:] for row in db.database.execute("select movie_id, title, year, genres from movies")
    }


@pytest.mark.parametrize(
    ("ratings", "file", "expected"),
    [
        (
            SHOP_RATINGS,
            "genres-objects.csv",
            {"11": ("Harbour", 1961, ["Drama", "Crime"]), "12": ("Night Ferry", 1999, ["Comedy"])},
        ),
        (SHOP_RATINGS, "atomic.item", {"13": ("Salt Again", 2011, ["Comedy", "Drama"])}),
        (SHOP_RATINGS, "entities.csv", {"11": ("Ocean's End", None, []), "12": ("Salt & Smoke", None, [])}),
        (
            SHOP_RATINGS,
            "product-names.csv",
            {"11": ("Vitamin C, A", None, []), "13": ("Milk Jug (2000)", None, [])},
        ),
        (SHOP_RATINGS, "titles-bare-commas.txt", {"13": ("Salt, Again", 2011, [])}),
        (INPUT_DIRECTORY / "books-ratings.csv", "books-two-ids.csv", {"13": ("Salt Again", 2011, [])}),
        (
            INPUT_DIRECTORY / "reviews-parent.jsonl",
            "reviews-parent-meta.jsonl",
            {"K1": ("Plover Kettle", None, ["Home", "Kettles"])},
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_movies_files(load_database, ratings, file, expected):
    db = load_database(ratings, movies=INPUT_DIRECTORY / file)
    assert {movie: fetch_movies(db)[movie] for movie in expected} == expected
    assert db.summary.unlisted == 0


def test_movies_file_joins_on_matching_id_column(load_database, write_file):
    file = write_file("movie_id,tmdb_id,title\n1,11,Harbour\n2,12,Ferry\n3,13,Salt\n", "movies.csv")
    assert (
        fetch_movies(load_database(write_file("user,film,rating\na,11,4\na,12,3\n"), movies=file))["12"][0]
        == "Ferry"
    )


def test_review_headline_is_reported_and_not_used_as_title(load_database):
    db = load_database(INPUT_DIRECTORY / "reviews-parent.jsonl")
    assert all(title == movie for movie, (title, *_) in fetch_movies(db).items())
    assert "Column title looks like a title" in db.summary.notes[0]


@pytest.mark.parametrize(
    ("file", "options", "expected"),
    [
        ("empty-updated.csv", {}, {("ana", "11", 5), ("ben", "11", 4), ("ben", "12", 2)}),
        ("form-grid-age.csv", {}, SURVEY_RATINGS),
        ("form-grid.csv", {"unrated": "Not seen"}, SURVEY_RATINGS),
        (
            "grid-short-header.csv",
            {},
            {
                ("u1", "m1", 5),
                ("u1", "m3", 3),
                ("u2", "m2", 4),
                ("u2", "m3", 2),
                ("u3", "m1", 1),
                ("u3", "m2", 2),
            },
        ),
        ("true-false.csv", {}, {("ana", "x", 1), ("ana", "y", 0), ("ben", "x", 1), ("ben", "z", 0)}),
        ("nan-rating.csv", {}, {("ana", "x", 4), ("ana", "y", None), ("ben", "x", 2)}),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_ratings_files(load_database, file, options, expected):
    assert fetch_ratings(load_database(INPUT_DIRECTORY / file, **options)) == expected


def test_dislike_has_negative_preference(load_database):
    rows = load_database(INPUT_DIRECTORY / "like-dislike.csv").database.execute(
        "select preference from cf_internal.preferences where user_id = 'ana' order by movie_id"
    )
    assert rows == [(1,), (-0.25,)]


@pytest.mark.parametrize(
    "options",
    [
        {"columns": {"user": 1, "movie": 2}, "implicit": True},
        {"columns": {"user": 1, "movie": 2, "rating": 4}},
    ],
)
def test_explicit_columns_disable_positional_detection(load_database, options):
    assert load_database(INPUT_DIRECTORY / "hours-no-header.csv", **options).database.execute(
        "select count(*), count(rated_at) from ratings"
    ) == [(4, 0)]


def test_blank_updated_at_falls_back_to_created_at(load_database, write_file):
    db = load_database(
        write_file(
            "user,movie,rating,created_at,updated_at\na,x,1,2020-01-01,2021-01-01\na,x,5,2022-01-01,\n"
        )
    )
    assert fetch_ratings(db) == {("a", "x", 5)}


def test_profile_exports_and_scale_validation(load_database):
    db = load_database(SHOP_RATINGS, movies=INPUT_DIRECTORY / "plain-movies.csv")
    db.rate("me", db.read_profile(INPUT_DIRECTORY / "shelf-export.csv"))
    assert {row[1:] for row in fetch_ratings(db) if row[0] == "me"} == {("11", None), ("12", 3), ("13", 1)}
    assert db.read_profile(INPUT_DIRECTORY / "list-export.csv").ratings == {"id:11": None, "id:14": None}
    with pytest.raises(CfduckError, match="this scale is 1 to 5"):
        db.read_profile(pd.DataFrame({"title": ["Harbour"], "rating": [7]}))


def test_numbers_in_titles(movielens):
    assert list(movielens.read_profile(INPUT_DIRECTORY / "profile-numerals.csv").ratings) == ["id:168248"]


@pytest.mark.parametrize(
    ("file", "message"),
    [
        ("formulas.xlsx", r"(?s)no saved value.*#N/A is a spreadsheet's error"),
        ("blocks.txt", "blocks, each under a line with an item id"),
    ],
)
def test_unsupported_files_are_rejected(load_database, file, message):
    with pytest.raises(CfduckError, match=message):
        load_database(INPUT_DIRECTORY / file)


@pytest.mark.parametrize(
    ("source", "options", "outcomes"),
    [
        (INPUT_DIRECTORY / "minus-one.csv", [], ["Scale    6 to 10", "Scale    -1 to 10"]),
        (INPUT_DIRECTORY / "form-grid.csv", [], ["10 loaded"]),
        (
            INPUT_DIRECTORY / "item-first.csv",
            ["--movies", INPUT_DIRECTORY / "plain-movies.csv"],
            ["Users    3\nMovies   4 (3 rated)"],
        ),
        (
            INPUT_DIRECTORY / "grid-no-header.csv",
            ["--unrated", "99", "--columns", "user=1"],
            ["Users    4\nMovies   5"],
        ),
        ("user,movie,note\na,x,4\na,y,2\n", [], ["Scale    2 to 4", "2 by users", "Scale    none"]),
        ("user,movie,rating,date\na,x,4,01/02/2024\n", [], ["1 loaded", "1 loaded"]),
    ],
)
def test_options_suggested_by_errors_work(cli, blank_file, write_file, source, options, outcomes):
    command = [
        "load",
        write_file(source) if isinstance(source, str) else source,
        *options,
        "--no-build",
        "--replace",
        "--db",
        blank_file,
    ]
    message = cli(*command, fails="--").err
    suggested_options = re.findall(r"add:? (--.*?)(?:\)|$)|(--date-order \w+)", message, flags=re.MULTILINE)
    for groups, outcome in zip(suggested_options, outcomes, strict=True):
        assert outcome in cli(*command, *shlex.split("".join(groups))).out


def test_hints_for_unused_column_and_movie_columns(cli, blank_file, write_file):
    command = [
        "load",
        write_file("user,movie,rating,shipped_date\na,x,4,2024-01-02\n"),
        "--no-build",
        "--replace",
        "--db",
        blank_file,
    ]
    suggested_options = cli(*command).out.partition("add:")[2].split()[:2]
    assert "time = shipped_date" in cli(*command, *suggested_options).out
    command += ["--movies", write_file("kennung,titel,jahr\nx,Hafen,1961\n", "filme.csv")]
    cli(*command, "--movie-columns", "movie=nummer", fails="with --movie-columns")
    cli(*command, "--movie-columns", "movie=kennung,title=titel")
    assert "Hafen" in cli("search", "hafen", "--db", blank_file).out


@pytest.mark.parametrize("format_name", ["csv", "json", "parquet"])
def test_exported_ratings_round_trip(cli, blank_file, write_file, format_name):
    extra = "'quoted,''=twice,1\n"
    cli(
        "load",
        write_file((INPUT_DIRECTORY / "ids-like-formulas.csv").read_text() + extra),
        "--no-build",
        "--db",
        blank_file,
    )
    cli("sql", "from ratings", "--output", f"out.{format_name}", "--db", blank_file)
    assert (
        "0 loaded, 6 replaced"
        in cli("load", f"out.{format_name}", "--append", "--no-build", "--db", blank_file).out
    )


def test_json_on_one_line_and_with_late_keys(load_database, write_file):
    rows = [{"user": f"user {n}", "movie": "a film", "rating": n % 5 + 1} for n in range(60_000)]
    assert load_database(write_file(json.dumps(rows))).summary.loaded == 60_000
    lines = [{"user": n, "movie": "x"} for n in range(2000)] + [{"user": "late", "movie": "x", "rating": 4}]
    assert ("late", "x", 4) in fetch_ratings(load_database(write_file("\n".join(map(json.dumps, lines)))))


def test_a_row_with_a_title_and_no_id_is_bad(load_database, write_file):
    with pytest.raises(CfduckError, match="line 3: there is no movie"):
        load_database(SHOP_RATINGS, movies=write_file("sku,name\n11,Kettle\n,Whisk\n"))


def test_single_column_list_after_title_rows(critics, write_file):
    assert critics.read_users(write_file("Opted out\n# March\nuser_id\nann\nbob\n")) == ["ann", "bob"]


def test_uncommon_column_types(load_database):
    duckdb.sql(
        "copy (select 70::decimal(38, 10) as user_id, 1.5::decimal(9, 3) as item_id, 4 as rating) to 'ids.parquet'"
    )
    assert fetch_ratings(load_database("ids.parquet")) == {("70", "1.5", 4)}
    frame = pd.DataFrame(
        {
            "user": ["a"],
            "item": ["x"],
            "rating": [4],
            "quarter": [pd.Period("2024Q1")],
            "band": [pd.Interval(0, 1)],
            "z": [1j],
        }
    )
    assert fetch_ratings(load_database(frame)) == {("a", "x", 4)}


def test_timestamp_formats_with_zones_and_unicode_spaces(load_database):
    times = [
        "20240315T143000Z",
        "Fri Mar 15 2024 15:30:00 GMT+0100 (Central European Time)",
        "3/15/2024 2:30\u202fPM",
        "2024/03/15 9:30:00 AM EST",
    ]
    db = load_database(pd.DataFrame({"user": "a", "movie": list("wxyz"), "rating": 4, "Submitted At": times}))
    assert db.database.execute("select distinct rated_at from ratings") == [(datetime(2024, 3, 15, 14, 30),)]
