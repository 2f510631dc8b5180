"""Invalid input is rejected with a message that gives the cause, and the database is unchanged."""

import gzip
import random
from compression import zstd

import pytest
from support import INPUTS, fetch_ratings

from cfduck import CfduckError

HEADER = "user,movie,rating\n"
VALID_ROWS = "".join(f"u{n},m{n % 7},{n % 5 + 1}\n" for n in range(2000))

INVALID_INPUTS = {
    "ragged": (
        (INPUTS / "bad-ragged.csv").read_bytes(),
        r"(?s)input.csv.*line 3: it has 2 fields.*line 4: it has 4",
    ),
    "values": (
        (INPUTS / "bad-values.csv").read_bytes(),
        r"(?s)line 3.*line 5.*line 6: there is no user.*line 7",
    ),
    "after blank lines": (HEADER + "a,x,4\n\n\na,y,good\n", 'line 5: the rating "good"'),
    "after a quoted line break": ('user,movie,rating,note\na,x,4,"1\n2"\na,y,good,\n', "line 4:"),
    "an unclosed quote": (
        HEADER + 'a,x,4\na,"y,3\nb,x,2\nb,y,1\n',
        r"1 bad row.*\n  line 3: a quote is never closed",
    ),
    "quotes on different lines": (
        HEADER + 'a,x,4\na,"y,3\nb,x",2\n',
        "line 3: an id runs over several lines",
    ),
    "a bad date": ("user,movie,rating,date\na,x,4,2024-02-30\n", 'line 2: the time "2024-02-30"'),
    "thousands or decimals": (HEADER + 'a,x,"3,500"\n', "decimals or thousands"),
    "bad JSON": ('{"user": "a", "movie": "x"}\n\n{"user": \n', "line 3: it is not valid JSON"),
    "outlier 99": (
        HEADER + "a,x,4\na,y,99\nb,x,1\nb,y,5\n",
        "line 3: the rating 99 is outside the scale, 1 to 5",
    ),
    "outlier 10": (HEADER + VALID_ROWS + "a,x,10\n", "the rating 10 is outside"),
    "outlier 6": (HEADER + VALID_ROWS + "a,x,6\n", "the rating 6 is outside"),
    "outlier -1": (HEADER + VALID_ROWS + "a,x,-1\n", "the rating -1 is outside"),
    "totals under a grid": ("user,x,y\na,1,2\nb,3,2\nTotal,4,4\n", "line 4: it is a row of totals"),
    "a word in a grid": ("user,x,y,z\na,1,2,3\nb,3,good,1\n", 'line 3: the rating "good"'),
    "two low outliers": (HEADER + VALID_ROWS + "a,x,-1\na,y,-99\n", "2 bad rows"),
    "two high outliers": (HEADER + VALID_ROWS[: VALID_ROWS.index("u500,")] + "a,x,7\na,y,10\n", "2 bad rows"),
    "an invalid time of day": ("user,movie,rating,date\na,x,4,15/03/2024 25:61\n", "is not a date"),
    "long format with unknown names": ("user,wine_id,points\n1,10,5\n2,11,4\n", "columns="),
    "long format with repeated users": (
        "user,wine,points\n" + "".join(f"{n % 300},{n % 7},4\n" for n in range(400)),
        "columns=",
    ),
    "pandas' row numbers": (",0,1,2\n0,1,10,5\n1,2,11,4\n", "columns="),
    "compound column names": ("buyer_email,product_code\nann,Alien\nbob,Alien\n", "columns="),
    "unknown names": ("wer,was,note\na,x,4\na,y,3\n", "Its columns are: wer, was, note.*columns="),
    "a rating by another name": ("user,movie,note\na,x,4\n", '"note" may be the rating'),
    "two users": (
        "user_id,customer_id,movie,rating\na,b,x,4\n",
        "user_id and customer_id could each be the user",
    ),
    "many columns and no header": ("1,2,3,4,5\n1,3,3,4,5\n", "5 columns and no header"),
    "empty": ("", "is empty"),
    "blank": ("\n\n  \n", "is empty"),
    "a header alone": (HEADER, "a header but no rows"),
    "binary": (random.Random(0).randbytes(50_000), "not a table"),
    "zeros": (bytes(1000), "not a table"),
    "truncated gzip": (gzip.compress(VALID_ROWS.encode())[:200], "cannot be unpacked"),
    "truncated zstd": (zstd.compress(VALID_ROWS.encode())[:-10], "cannot be unpacked"),
    "corrupt zstd": (b"\x28\xb5\x2f\xfd" + b"\xff" * 20, "cannot be unpacked"),
    "truncated zip": (b"PK\x03\x04 and no more", "cannot be unpacked"),
    "truncated Parquet file": (b"PAR1 and no more", "input.csv"),
}


@pytest.mark.parametrize("case", INVALID_INPUTS)
def test_invalid_input_is_rejected_and_database_is_unchanged(critics, write_file, case):
    content, message = INVALID_INPUTS[case]
    before = fetch_ratings(critics)
    with pytest.raises(CfduckError, match=message):
        critics.load(write_file(content), replace=True)
    assert fetch_ratings(critics) == before


def test_unused_rating_column_is_reported(load_database, write_file):
    db = load_database(write_file("ann,Alien,5\n"), columns={"user": 1, "movie": 2})
    assert fetch_ratings(db) == {("ann", "Alien", None)}
    assert db.summary.notes == [
        "Column 3 looks like a rating, but was not used. To use it as that, add: --columns rating=3"
    ]


def test_overlong_line_is_rejected(load_database, write_file):
    with pytest.raises(CfduckError, match="line 2: the line is longer than the limit"):
        load_database(write_file(HEADER.encode() + b"x" * 100_000_000))


def test_skipped_rows_are_stored_in_rejected_rows(load_database):
    db = load_database(INPUTS / "bad-values.csv", skip_bad_rows=True)
    assert fetch_ratings(db) == {("a", "x", 4), ("b", "x", None), ("c", "y", 2)}
    rejects = db.sql("from rejected_rows")
    assert list(rejects.line) == [3, 5, 6, 7]
    assert rejects.content[0] == "a, y, good"
    assert (db.summary.rows, db.summary.loaded, db.summary.skipped_bad) == (7, 3, 4)


def test_explicit_scale_overrides_outlier_detection(load_database, write_file):
    file = write_file(HEADER + "a,x,4\na,y,99\nb,x,1\nb,y,5\n")
    assert load_database(file, scale=(0, 100)).database.execute(
        "select scale_min, scale_max from summary"
    ) == [(0, 100)]
    assert len(fetch_ratings(load_database(file, scale=(1, 4), skip_bad_rows=True))) == 2


@pytest.mark.parametrize(
    "ratings", ["5 5 4.5 4 1", "1 2 3 10", "10 9 8 1", "10 20 30 90", "-1 0 1", "0 1 1 1"]
)
def test_sparsely_used_scale_has_no_outliers(load_database, write_file, ratings):
    rows = "".join(f"a,m{n},{rating}\n" for n, rating in enumerate(ratings.split()))
    assert len(fetch_ratings(load_database(write_file(HEADER + rows)))) == len(ratings.split())


def test_append_validates_against_stored_scale(clubs, write_file):
    file = write_file(HEADER + "a,m1,8\na,m2,7\n")
    with pytest.raises(CfduckError, match="outside the scale, 1 to 5"):
        clubs.load(file, append=True)
    with pytest.raises(CfduckError, match="range from 1 to 8; got 6 to 10"):
        clubs.load(file, append=True, scale=(6, 10))
    assert clubs.load(file, append=True, scale=(1, 10), build=False).loaded == 2
