"""The same ratings load identically from every supported file format."""

import gzip
import io
import zipfile
from datetime import datetime

import duckdb
import pandas as pd
import pytest
from support import INPUTS, fetch_ratings, map_columns

from cfduck import CfduckError
from cfduck.load.readers import delimited

LONG_FRAME = pd.read_csv(INPUTS / "same-clean.csv")
CSV_TEXT = (INPUTS / "same-clean.csv").read_text(encoding="utf-8")
EXPECTED = set(LONG_FRAME.itertuples(index=False, name=None))
WIDE_FRAME = LONG_FRAME.pivot(index="user", columns="movie", values="rating")


def make_workbook(*frames, **options):
    file = io.BytesIO()
    with pd.ExcelWriter(file) as writer:
        for number, frame in enumerate(frames):
            frame.to_excel(writer, sheet_name=f"S{number}", **options)
    return file.getvalue()


def make_zip(files):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return file.getvalue()


@pytest.mark.parametrize("path", sorted(INPUTS.glob("same-*")), ids=lambda path: path.name)
def test_equivalent_files_give_same_results(load_database, path):
    db = load_database(path)
    assert fetch_ratings(db) == EXPECTED
    assert db.summary.replaced == (path.name == "same-rerated.csv")
    assert db.summary.rows == 11 + db.summary.replaced + db.summary.skipped_empty
    assert map_columns(db.similar_users("Ana"), "user_id", "similarity") == {"Björn": 1.0, "Chloé": 0.5}
    assert map_columns(db.recommend("Ana", method="textbook"), "title", "predicted_rating") == {
        "Salt, Again": 4.0
    }


CONTENT_BY_FORMAT = {
    "pipes": LONG_FRAME.to_csv(sep="|", index=False),
    "spaces": LONG_FRAME.to_csv(sep=" ", index=False),
    "semicolons and decimal commas with no header": LONG_FRAME.to_csv(
        sep=";", decimal=",", index=False, header=False
    ),
    "quoted decimal commas": LONG_FRAME.to_csv(decimal=",", index=False),
    "spaces after commas": CSV_TEXT.replace(",", ", ").replace(",  ", ", "),
    "old Mac line endings": CSV_TEXT.replace("\n", "\r"),
    "mixed line endings": CSV_TEXT.replace("\n", "\r\n", 4),
    "no final newline": CSV_TEXT.rstrip(),
    "trailing separators": CSV_TEXT.replace("\n", ",,\n"),
    "Excel's separator line": "sep=;\n" + LONG_FRAME.to_csv(sep=";", index=False),
    "a title with a comma": "Ratings, March 2024\n\n" + CSV_TEXT,
    "a title above no header": "Film club\n" + LONG_FRAME.to_csv(index=False, header=False),
    "two files concatenated": CSV_TEXT + CSV_TEXT.splitlines()[0] + "\n",
    "line breaks in a note": LONG_FRAME.assign(note='one\n"two"').to_csv(index=False),
    "decomposed accents": CSV_TEXT.replace("é", "e\u0301", 2),
    "big-endian UTF-16": b"\xfe\xff" + CSV_TEXT.encode("utf-16-be"),
    "gzip": gzip.compress(CSV_TEXT.encode("cp1252")),
    "zip": make_zip({"anything.txt": CSV_TEXT}),
    "xlsx": make_workbook(LONG_FRAME, index=False, startrow=2, startcol=1),
    "xlsx grid": make_workbook(WIDE_FRAME),
    "R grid": WIDE_FRAME.rename_axis(index=None).to_csv(na_rep="NA"),
    "transposed grid": WIDE_FRAME.T.to_csv(),
    "grid with its users last": WIDE_FRAME.assign(user=WIDE_FRAME.index).to_csv(index=False),
    "grid with notes and an aggregate column": WIDE_FRAME.assign(
        note="fine", Average=WIDE_FRAME.mean(axis=1)
    ).to_csv(),
    "grid from a web form": WIDE_FRAME.rename_axis(index="Name")
    .reset_index()
    .set_index(pd.Index(["1/2/2024 9:00"] * 3, name="Timestamp"))
    .to_csv(),
    "grid with two aggregate columns": WIDE_FRAME.T.assign(**{"Average Rating": 3, "Rank": 1}).to_csv(),
    "xlsx with a sheet of notes": make_workbook(
        pd.DataFrame({"Author": ["Source"], "Club": ["Survey"]}), LONG_FRAME, index=False
    ),
    "exponents": WIDE_FRAME.to_csv(float_format="%e"),
    "JSON array": LONG_FRAME.to_json(orient="records", indent=2),
    "JSON Lines with blank lines": LONG_FRAME.to_json(orient="records", lines=True).replace("\n", "\r\n\r\n"),
}


@pytest.mark.parametrize("format_name", CONTENT_BY_FORMAT)
def test_generated_formats_load_same_ratings(load_database, write_file, format_name):
    assert (
        fetch_ratings(load_database(write_file(CONTENT_BY_FORMAT[format_name], "it's [1]*.data"))) == EXPECTED
    )


@pytest.mark.parametrize(
    "frame",
    [
        LONG_FRAME,
        WIDE_FRAME,
        LONG_FRAME.set_index(["user", "movie"]),
        pd.DataFrame(LONG_FRAME.to_numpy()),
        LONG_FRAME.astype({"user": "category"}),
    ],
)
def test_data_frames(load_database, frame):
    assert fetch_ratings(load_database(frame)) == EXPECTED


def test_parquet_with_typed_columns(load_database):
    duckdb.sql(
        'copy (select 7.0::double as "User Id", 12 as item, 3.7::float as stars, '
        "timestamptz '2024-03-15 12:00:00+02' as \"timestamp\") to 'typed.parquet'"
    )
    assert load_database("typed.parquet").database.execute("from ratings") == [
        ("7", "12", 3.7, datetime(2024, 3, 15, 10))
    ]


def test_numeric_looking_ids_are_preserved(load_database):
    rows = fetch_ratings(load_database(INPUTS / "ids-look-like-numbers.csv"))
    assert {user for user, _, _ in rows} == {"007", "7", "NA"}
    assert {movie for _, movie, _ in rows} == {"0012", "12", "1e3", "1000", "null"}


def test_fast_path_preserves_values_beyond_sample(load_database, write_file, monkeypatch):
    monkeypatch.setattr(delimited, "_normalize_csv", lambda *_: pytest.fail("read row by row"))
    rows = "".join(f"{n},{n % 50},{n % 5 + 1}\n" for n in range(60_000))
    assert ("1", "0012", 4.5) in fetch_ratings(
        load_database(write_file(f"user,movie,rating\n{rows}1,0012,4.5\n"))
    )


def test_cp1252_is_detected_from_last_row(load_database, write_file):
    rows = "".join(f"user {n},a film with a long plain title {n % 50},3\n" for n in range(80_000))
    db = load_database(write_file(f"user,movie,rating\n{rows}Chloé,Ocean’s End,4\n".encode("cp1252")))
    assert ("Chloé", "Ocean’s End", 4) in fetch_ratings(db)


def test_float_suffix_is_stripped_from_ids(load_database, write_file):
    assert fetch_ratings(load_database(write_file("user,movie,rating\n1.0,10.0,4.0\n2.0,1.5,3.0\n"))) == {
        ("1", "10", 4),
        ("2", "1.5", 3),
    }


def test_wide_format_with_implicit_feedback(load_database, write_file):
    db = load_database(write_file("customer,x,y\na,1,0\nb,,1\n"), implicit=True)
    assert fetch_ratings(db) == {("a", "x", None), ("b", "y", None)}


def test_two_sheets_of_ratings_are_ambiguous(load_database, write_file):
    with pytest.raises(CfduckError, match="sheets S0, S1"):
        load_database(write_file(make_workbook(LONG_FRAME, LONG_FRAME)))


def test_wide_format_with_unrated_placeholder(load_database, write_file):
    assert fetch_ratings(load_database(write_file(WIDE_FRAME.fillna(0).to_csv()), unrated=0)) == EXPECTED


def test_a_frame_with_ids_as_its_index(load_database):
    grid = pd.DataFrame([[5, 3], [4, None]], index=[101, 102], columns=[10, 11])
    assert fetch_ratings(load_database(grid)) == {("101", "10", 5), ("101", "11", 3), ("102", "10", 4)}


@pytest.mark.parametrize(
    "text",
    [
        "user,movie,rating,updated_at\na,x,1,2024-01-02\na,x,5,2024-01-01\n",
        "user,movie,rating,date,time\na,x,1,2024-01-01,10:00\na,x,5,2024-01-01,09:00\n",
    ],
)
def test_latest_duplicate_rating_is_stored(load_database, write_file, text):
    assert fetch_ratings(load_database(write_file(text))) == {("a", "x", 1)}


def test_blank_ratings_mean_seen(load_database, write_file):
    db = load_database(write_file("user,movie,rating\na,x,\na,y,NA\na,z,4\na,z,\n"))
    assert fetch_ratings(db) == {("a", "x", None), ("a", "y", None), ("a", "z", 4)}


def test_same_title_with_different_years_is_two_items(load_database, write_file):
    db = load_database(write_file("user,title,year,rating\na,Dune,1984,2\na,Dune,2021,5\na,Heat,1995,4\n"))
    assert fetch_ratings(db) == {("a", "Dune (1984)", 2), ("a", "Dune (2021)", 5), ("a", "Heat", 4)}
    db.load(write_file("user,title,year,rating\nb,Dune,2021,1\nb,Heat,1986,2\nc,Heat,1995,3\n"), append=True)
    assert {("b", "Dune (2021)", 1), ("b", "Heat (1986)", 2), ("c", "Heat", 3)} < fetch_ratings(db)
    db_with_ids = load_database(write_file("user,isbn,year,rating\na,111,2020,2\nb,111,2021,5\n"))
    assert fetch_ratings(db_with_ids) == {("a", "111", 2), ("b", "111", 5)}


def test_appended_titles_resolve_to_stored_movies(clubs, write_file):
    clubs.load(write_file("user,title,rating\nme,film 1,5\nme,Another,4\n"), append=True, build=False)
    assert {row for row in fetch_ratings(clubs) if row[0] == "me"} == {("me", "m1", 5), ("me", "Another", 4)}


def test_replace_overwrites_titles_of_existing_ids(clubs, write_file):
    clubs.load(write_file("user,item_id,title,genres,rating\na,m1,Red Shoes,Wear|Red,4\n"), replace=True)
    assert clubs.database.execute("from movies") == [("m1", "Red Shoes", None, ["Wear", "Red"], None)]


def test_movies_file_merges_with_stored_metadata(clubs, write_file):
    ratings = write_file("user,movie,rating\na,m1,4\n")
    clubs.load(ratings, movies=write_file("movieId,title\nm1,New\n", "movies.csv"), append=True, build=False)
    clubs.load(ratings, movies=write_file("m2,1979,Alien\n", "movies.csv"), append=True, build=False)
    assert clubs.database.execute(
        "select title, year, genres from movies where movie_id in ('m1', 'm2') order by movie_id"
    ) == [
        ("New", 1951, ["Drama", "Club1"]),
        ("Alien", 1979, ["Horror", "Club2"]),
    ]


def test_title_column_in_ratings_sets_movie_title(load_database, write_file):
    db = load_database(write_file('userId,movieId,rating,title\na,1,4,"Matrix, The (1999)"\n'))
    assert db.database.execute("select movie_id, title, year from movies") == [("1", "The Matrix", 1999)]


TIMES = [
    "1710513000",
    "1710513000000",
    "1710513000.0",
    "20240315143000",
    "45366.6041666667",
    "2024-03-15 14:30:00",
    "2024-03-15T14:30:00Z",
    "2024-03-15T16:30:00.000+02:00",
    "2024-03-15T14:30:00.0000001Z",
    "2024-03-15 09:30 -0500",
    "2024/03/15 14:30",
    "15/03/2024 14:30",
    "15.03.24 14:30",
    "3/15/2024 2:30 PM",
    "15 March 2024 14:30",
    "15-Mar-24 14:30",
    "March 15th, 2024 at 2:30pm",
    "Fri, 15 Mar 2024 14:30:00 GMT",
    "Fri Mar 15 14:30:00 2024",
]


@pytest.mark.parametrize("time", TIMES)
def test_timestamp_formats(load_database, write_file, time):
    db = load_database(write_file(f'user,movie,rating,date\na,x,4,"{time}"\n'))
    assert db.database.fetch_scalar("select rated_at from ratings") == datetime(2024, 3, 15, 14, 30)


def test_ambiguous_date_order_is_rejected(load_database, write_file):
    text = "user,movie,rating,date\na,x,4,01/02/2024\n"
    with pytest.raises(CfduckError, match=r'line 2: the date "01/02/2024".*date_order='):
        load_database(write_file(text))
    for extra, options, month in (
        ("", {"date_order": "mdy"}, 1),
        ("", {"date_order": "dmy"}, 2),
        ("a,y,4,13/02/2024\n", {}, 2),
    ):
        assert (
            load_database(write_file(text + extra), **options).database.fetch_scalar(
                "select month(min(rated_at)) from ratings"
            )
            == month
        )
