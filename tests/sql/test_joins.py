"""A macro returns the same rows when it is joined to another table, whatever that table's column names."""

import re

import pytest

from cfduck.storage.scripts import read_stored_code

CALLS = [
    "recommend('u1', genre := 'Drama', diversity := 0.5, include_seen := true)",
    *(
        f"recommend('u1', method := '{method}')"
        for method in ("user", "item", "textbook", "genre", "trending")
    ),
    "recommend_for(map {'m1': 5})",
    "recommend_all(last_user := 'u1')",
    "recommend_group(['u0', 'u3'])",
    "similar_movies('m1')",
    "similar_all(last_movie := 'm1')",
    "similar_users('u1')",
    "basket('m1')",
    "audience('m1')",
    "why('u1', 'm1')",
    "predict('u1', 'm1')",
    "find_movies('film')",
]


@pytest.mark.parametrize("call", CALLS)
def test_macro_aliases_do_not_bind_to_outer_columns(clubs, call):
    """DuckDB 2.0 prefers an outer column to an alias in QUALIFY, which is wrong, and runs the macro for each row."""
    outer_columns = ", ".join(
        f'-1 as "{name}"' for name in sorted(set(re.findall(r"\bas (\w+)", read_stored_code())))
    )
    joined_rows = clubs.database.execute(f"select called.* from (select {outer_columns}), {call} as called")
    assert joined_rows
    assert sorted(map(str, joined_rows)) == sorted(map(str, clubs.database.execute(f"from {call}")))


def test_two_long_lists_join_within_400_mb(connect, movielens_file):
    db = connect(movielens_file, read_only=True, memory="400MB")
    joined = db.sql("from recommend(1, n := 1000) as a join recommend(2, n := 1000) as b using (movie_id)")
    assert not joined.empty
    assert set(joined.movie_id) == set(db.recommend(1, n=1000).movie_id) & set(
        db.recommend(2, n=1000).movie_id
    )


@pytest.mark.parametrize(
    ("call", "known_id"),
    [
        ("recommend(id)", "u1"),
        ("recommend_group([id, 'u3'])", "u1"),
        ("why(id, 'm1')", "u1"),
        ("predict(id, 'm1')", "u1"),
        ("similar_users(id)", "u1"),
        ("recommend_for([id])", "m1"),
        ("why_for([id], 'm2')", "m1"),
        ("similar_movies(id)", "m1"),
        ("basket(id)", "m1"),
        ("audience(id)", "m1"),
    ],
)
def test_macro_is_not_evaluated_for_filtered_rows(clubs, call, known_id):
    """The unknown id would be an error if the macro ever saw it."""
    ids = f"(select distinct unnest(['{known_id}', 'nobody at all']) as id)"
    rows = clubs.database.execute(f"select called.* from {ids}, {call} as called where id = '{known_id}'")
    expected = clubs.database.execute(f"from {call.replace('id', repr(known_id))}")
    assert rows
    assert sorted(map(str, rows)) == sorted(map(str, expected))
