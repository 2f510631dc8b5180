"""A replacement or a publish preserves what the user added to a file, or raises an error."""

import shutil
from pathlib import Path

import pytest
from support import INPUTS, fetch_ratings

import cfduck
from cfduck import CfduckError

RATINGS = "user,movie,rating\na,1,4\na,2,3\nb,1,5\n"
MOVIES = "movie_id,title\n1,Heat (1995)\n2,Akira (1988)\n"


def test_replace_preserves_custom_columns_indexes_and_imdb_ids(load_database, write_file):
    db = load_database(
        write_file(RATINGS),
        movies=write_file(MOVIES, "m.csv"),
        links=write_file("movieId,imdbId\n1,113277\n", "l.csv"),
    )
    db.sql(
        "alter table ratings add column note varchar default 'new'; update ratings set note = user_id || movie_id; "
        "alter table movies add column stock integer; update movies set stock = 7; "
        "create index by_note on ratings (note)"
    )
    for sources in ({"ratings": write_file(RATINGS + "c,2,1\n"), "movies": "m.csv"}, {"movies": "m.csv"}):
        db.load(**sources, replace=True, build=False)
        assert list(db.sql("from ratings order by all").note) == ["a1", "a2", "b1", "new"]
        assert db.database.execute("select imdb_id, stock from movies order by movie_id") == [
            ("tt0113277", 7),
            (None, 7),
        ]
        assert list(db.sql("from duckdb_indexes() where schema_name = 'main'").index_name) == ["by_note"]
    summary = db.load(
        movies=write_file("movie_id,title\n1,Up (2009)\n2,Her (2013)\n"), replace=True, build=False
    )
    assert db.database.execute("select count(imdb_id), count(stock) from movies") == [(0, 0)]
    assert (
        '2 stored rows of movies are gone or now another title, and so is their imdb_id, "stock".'
        in summary.notes
    )


def test_loading_movies_preserves_rejected_rows(load_database, write_file):
    db = load_database(INPUTS / "bad-values.csv", skip_bad_rows=True)
    db.load(movies=write_file(MOVIES), build=False)
    assert len(db.sql("from rejected_rows")) == 4


@pytest.mark.parametrize(
    ("change", "expected_message"),
    [
        ("create table notes as select 1", "the table notes"),
        ("create schema mine; create macro mine.one() as 1", "the macro mine.one"),
        ("alter table movies add column stock integer", "the column movies.stock"),
        ("update settings set value = 3 where name = 'n'", "the setting n"),
        ("insert into ratings values ('me', 'Just My Luck', 3, null)", '1 ratings, such as one by "me"'),
        ("update ratings set rating = 1 where user_id = 'Toby'", "2 ratings"),
    ],
)
def test_publish_requires_force_to_discard_user_changes(critics, critics_file, change, expected_message):
    critics.sql(change)
    critics.close()
    modified_content = Path("critics.duckdb").read_bytes()
    shutil.copy(critics_file, "next.duckdb")
    with pytest.raises(CfduckError, match=f"lacks: {expected_message}"):
        cfduck.publish("next.duckdb", "critics.duckdb")
    cfduck.publish("next.duckdb", "critics.duckdb", force=True)
    assert Path("critics.duckdb").read_bytes() != modified_content
    assert not Path("next.duckdb").exists()


def test_rating_a_list_of_ids_stores_them_as_seen(load_database, write_file):
    db = load_database(write_file("user,movie,rating\na,15,4\na,34,3\na,1,5\na,3,5\n"))
    assert db.rate("x", ["15", "34"]) == (2, 0)
    db.rate("x", [("1", 4)])
    assert {row[1:] for row in fetch_ratings(db) if row[0] == "x"} == {("15", None), ("34", None), ("1", 4)}
