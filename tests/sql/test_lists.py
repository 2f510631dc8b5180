"""The order, filters, fallback items and explanations of lists, for every method."""

import pandas as pd
import pytest
from pytest import approx
from support import METHODS, generate_club_ratings

from cfduck import CfduckError
from cfduck.query import blocks

RATER_COUNTS = generate_club_ratings().movie_id.value_counts()
FILTERS = [
    ({"genre": "western"}, lambda n: n % 4 == 3),
    ({"genre": ["Western", "Comedy"], "exclude_genre": "Club0"}, lambda n: n % 4 in (0, 3) and n % 3 != 0),
    ({"min_year": 1990, "max_year": 2011}, lambda n: 40 <= n <= 61),
    ({"min_ratings": 25}, lambda n: RATER_COUNTS.get(f"m{n}", 0) >= 25),
    ({"allow": ["m1", "Film 2", "film 61", "id:gone"], "deny": "m1"}, lambda n: n in (2, 61)),
    ({"deny": ["Film 3 (1953)", "m6"]}, lambda n: n not in (3, 6)),
]


@pytest.mark.parametrize("method", METHODS)
def test_filters_apply_before_truncation(clubs, method):
    full_list = clubs.recommend("u0", method=method, n=100)
    assert len(full_list) == 62 - (generate_club_ratings().user_id == "u0").sum()
    for options, predicate in FILTERS:
        expected = [movie for movie in full_list.movie_id if predicate(int(movie[1:]))][:6]
        assert expected
        assert list(clubs.recommend("u0", method=method, n=6, **options).movie_id) == expected


@pytest.mark.parametrize("method", ["learned", "item", "genre"])
def test_similar_movies_accepts_the_same_filters(clubs, method):
    full_list = clubs.similar_movies("m0", method=method, n=100)
    assert len(full_list) == 61
    assert int(full_list.movie_id[0][1:]) % 3 == 0
    for options, predicate in FILTERS:
        expected = [movie for movie in full_list.movie_id if predicate(int(movie[1:]))][:6]
        assert expected
        assert list(clubs.similar_movies("m0", method=method, n=6, **options).movie_id) == expected


def test_allow_accepts_a_subquery_and_an_empty_list(clubs):
    rows = clubs.sql("from recommend('u0', allow := (select list(movie_id) from movies where year > 2009))")
    assert set(rows.movie_id) == {"m60", "m61"}
    assert clubs.recommend("u0", allow=[]).empty
    assert clubs.sql("from recommend('u0', allow := (select list(movie_id) from movies where false))").empty


def test_allow_accepts_returned_ids(movielens):
    assert set(movielens.recommend(1, allow=["300", "21"]).movie_id) == {"300", "21"}
    assert set(movielens.recommend(1, allow=[300, "Akira"]).movie_id) == {"300", "1274"}


def test_deleted_movie_is_not_recommended(clubs):
    first, second = clubs.recommend("u0").movie_id[:2]
    clubs.sql(f"delete from movies; delete from ratings where movie_id = '{first}'")
    assert clubs.recommend("u0").title[0] == second


def test_include_seen_lists_every_movie(clubs):
    assert len(clubs.recommend("u0", n=100, include_seen=True)) == 62


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("novelty", [None, 0.4])
def test_contributions_sum_to_the_score(clubs, method, novelty):
    options = {"method": method, "novelty": novelty}
    for who, recommend, why in (
        ("u1", clubs.recommend, clubs.why),
        ({"m2": 5, "m5": 4, "m0": 1}, clubs.recommend_for, clubs.why_for),
    ):
        rows = recommend(who, n=100, **options).dropna(subset="score")
        assert rows.score.is_monotonic_decreasing
        for row in rows.iloc[[0, -1]].itertuples():
            terms = why(who, row.movie_id, **options)
            assert terms.contribution.sum() == approx(row.score, abs=1e-10)
            assert list(row.because) == list(
                terms[(terms.contribution > 0) & ~terms.kind.isin(["popular", "trending"])].source[:3]
            )


@pytest.mark.parametrize("method", METHODS)
def test_recommend_all_matches_recommend(clubs, method):
    all_lists = clubs.recommend_all(method=method, n=4, exclude_genre="Horror")
    assert len(all_lists) == 90 * 4
    for user in ("u0", "u41", "u89"):
        user_list = all_lists[all_lists.user_id == user].drop(columns="user_id").reset_index(drop=True)
        pd.testing.assert_frame_equal(
            user_list, clubs.recommend(user, method=method, n=4, exclude_genre="Horror"), check_exact=True
        )


def test_view_and_lateral_join_match_recommend_all(load_database):
    db = load_database(generate_club_ratings(users=600, movies=30), build=True)
    expected = db.recommend_all(method="user")  # 600 users are more than one block.
    lateral = "from (select distinct user_id from ratings), recommend(user_id, method := 'user')"
    pd.testing.assert_frame_equal(db.sql(f"{lateral} order by user_id, rank"), expected)
    pd.testing.assert_frame_equal(db.sql("from recommendations order by user_id, rank"), db.recommend_all())


@pytest.mark.parametrize("method", ["item", "genre"])
def test_block_size_does_not_change_results(clubs, monkeypatch, method):
    expected = clubs.recommend_all(method=method, neighbors=7)
    monkeypatch.setattr(blocks, "MAX_BLOCK_COST", 2000)
    monkeypatch.setattr(blocks, "COMPARISONS_PER_BLOCK", 2000)
    pd.testing.assert_frame_equal(clubs.recommend_all(method=method, neighbors=7), expected)
    assert set(clubs.recommend_all(users=["u1", "u7"]).user_id) == {"u1", "u7"}


def test_novelty_lowers_popularity(clubs):
    mean_rater_counts = [
        clubs.recommend_all(novelty=novelty, n=3).movie_id.map(RATER_COUNTS).mean() for novelty in (0, 0.5, 1)
    ]
    assert mean_rater_counts[0] > mean_rater_counts[1] > mean_rater_counts[2]


def test_popular_score_is_the_like_count(clubs):
    likes = generate_club_ratings().query("rating >= 4").movie_id.value_counts()
    rows = clubs.recommend("u0", method="popular", include_seen=True)
    assert list(rows.score) == list(likes[:10])


def test_settings_apply_to_views(critics):
    critics.sql("update settings set value = 2 where name = 'n'")
    critics.sql("update settings set value = 1 where name = 'textbook_neighbors'")
    with pytest.raises(CfduckError, match="CHECK"):
        critics.sql("update settings set value = 'many' where name = 'n'")
    assert len(critics.sql("from recommendations where user_id = 'Toby'")) == 2
    assert set(critics.sql("from weighted_scores where user_id = 'Toby'").support) == {1}


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("recommend('nobody')", 'Unknown user "nobody"'),
        ("recommend('U10')", "Nearest: u10"),
        ("recommend(null)", "Unknown user"),
        ("recommend('nobody', method := 'popular')", "Unknown user"),
        ("recommend('nobody', method := 'textbook', genre := 'Drama')", "Unknown user"),
        ("recommend('u0', method := 'best')", 'Unknown method "best"'),
        ("recommend('u0', measure := 'best')", 'Unknown measure "best"'),
        ("recommend('u0', method := 'learned', neighbors := 3)", "has no measure"),
        ("recommend('u0', genre := 'Westren')", 'Unknown genre "Westren"'),
        ("recommend('u0', deny := 'Nothing')", 'Unknown movie "Nothing"'),
        ("recommend('u0', n := 0)", "n must be at least 1"),
        ("recommend('u0', neighbors := 0)", "neighbors must be at least 1"),
        ("recommend('u0', novelty := 2)", "novelty must be"),
        ("recommend_for(map {'Nothing': 3})", "Unknown movie"),
        ("recommend_for(map {'m1': 9})", "outside the scale"),
        ("recommend_for(map {'m1': 3, 'Film 1': 4})", "the same movie"),
        ("recommend_for(map {})", "at least one movie"),
        ("similar_users('nobody')", "Unknown user"),
        ("similar_users('u0', method := 'best')", "Unknown method"),
        ("similar_movies('Nothing')", "Unknown movie"),
        ("similar_movies('m1', method := 'user')", "Unknown method"),
        ("predict('nobody', 'm1')", "Unknown user"),
        ("predict('u0', 'Nothing')", "Unknown movie"),
        ("why('nobody', 'm1')", "Unknown user"),
        ("why('u0', 'Nothing')", "Unknown movie"),
    ],
)
def test_invalid_argument_raises_even_under_count(shared_clubs, query, message):
    for columns in ("*", "count(*)"):
        with pytest.raises(CfduckError, match=message):
            shared_clubs.sql(f"select {columns} from {query}")


def test_table_option_replaces_only_its_own_table(cli, clubs):
    clubs.close()
    for n in (2, 3):
        cli("recommend", "--all", "-n", n, "--table", "lists", "--db", "clubs.duckdb")
    assert len(cli("sql", "from lists", "--format", "csv", "--db", "clubs.duckdb").frame) == 90 * 3
    cli("recommend", "--all", "--table", "ratings", "--db", "clubs.duckdb", fails="already exists")


def test_by_id_disables_title_matching(clubs):
    clubs.sql("update movies set title = 'M1' where movie_id = 'm2'")
    with pytest.raises(CfduckError, match="ambiguous"):
        clubs.similar_movies("m1")
    assert clubs.similar_movies("m1", by_id=True).similar_to[0] == "Film 1 (1951)"
    with pytest.raises(CfduckError, match='Unknown id "Film 3"'):
        clubs.basket("Film 3", by_id=True)
