"""The result types of the Python API."""

import pandas as pd
import pytest

from cfduck import CfduckError


def test_arrow_polars_and_parameterized_sql_match_pandas(store):
    expected = list(store.recommend("c1").movie_id)
    assert store.arrow.recommend("c1")["movie_id"].to_pylist() == expected
    assert store.polars.recommend_all(users=["c1"])["movie_id"].to_list() == expected
    assert list(store.sql("from recommend(?, n := ?)", ["c1", 3]).movie_id) == expected[:3]
    assert store.polars.sql("select $text as text", {"text": "'; --"})["text"][0] == "'; --"
    store.sql("update settings set value = ? where name = 'n'", [2])
    assert len(store.recommend("c1")) == 2


def test_ids_are_cast_to_id_types(connect, load_database, store):
    ratings = pd.DataFrame(
        {"user_id": [1, 1, 2, 2, 2], "movie_id": [10, 11, 10, 11, 12], "rating": [5, 3, 5, 3, 5]}
    )
    with load_database(ratings) as loaded:
        path = loaded.database.path
    db = connect(path, id_types=ratings.dtypes[["user_id", "movie_id"]].to_dict())
    assert list(db.recommend_all().merge(ratings, on="movie_id").user_id_y) == [2]
    assert db.arrow.recommend(1)["movie_id"].to_pylist() == [12]
    with pytest.raises(CfduckError, match="does not fit its type"):
        connect("store.duckdb", id_types={"movie_id": int}).recommend("c1")
