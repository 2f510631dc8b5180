"""Baskets, audiences, groups, diversity, anonymous users and ordering by predicted rating."""

import math

import pandas as pd
import pytest
from pytest import approx
from support import INPUTS, generate_club_ratings, map_columns

from cfduck import CfduckError
from cfduck.query import blocks


def get_club(movie):
    return int(movie[1:]) % 3


def get_seen_movies(*users):
    return set(generate_club_ratings().query("user_id in @users").movie_id)


def test_basket_statistics_match_formulas(load_database):
    # Seven orders count. Two have jam, and both have bread, which no other has.
    [row] = load_database(INPUTS / "events/orders.csv").basket("jam").to_dict("records")
    assert (row["movie_id"], row["support"], row["confidence"], row["lift"]) == ("bread", 2, 1, 3.5)
    assert row["score"] == approx((2 - 4 / 7) / math.sqrt(4) * 2 / 7)


def test_basket_ranks_bestsellers_and_rare_items_low(load_database):
    orders = (
        [["pen", "bag", "ink"]] * 12 + [["pen", "bag"]] * 7 + [["pen", "bag", "odd"]] + [["bag", "cup"]] * 80
    )
    lines = [(f"o{n}", f"c{n}", item) for n, items in enumerate(orders) for item in items]
    db = load_database(pd.DataFrame(lines, columns=["order_id", "customer", "product"]))
    assert list(db.basket("pen").movie_id) == ["ink", "odd", "bag"]
    assert list(db.basket(["pen", "gone"], lenient=True, min_support=2, deny="ink").movie_id) == ["bag"]


def test_basket_uses_liked_items_when_there_are_no_orders(clubs):
    likes = generate_club_ratings().query("rating >= 4").groupby("movie_id").user_id.agg(set)
    first = clubs.basket(["m0", "m3"]).iloc[0]
    assert (get_club(first.movie_id), first.counted_in) == (0, "users")
    assert first.support == len(likes[first.movie_id] & (likes["m0"] | likes["m3"]))


@pytest.mark.parametrize("method", ["learned", "item", "genre"])
def test_similar_all_matches_similar_movies(clubs, monkeypatch, method):
    monkeypatch.setattr(blocks, "MOVIES_PER_BLOCK", 40)
    monkeypatch.setattr(blocks, "COMPARISONS_PER_BLOCK", 40 * 62)
    all_lists = clubs.similar_all(method=method, n=3, min_year=1955)
    assert len(all_lists) == 62 * 3
    movie_list = all_lists[all_lists.source_id == "m61"].drop(columns="source_id").reset_index(drop=True)
    pd.testing.assert_frame_equal(
        movie_list, clubs.similar_movies("m61", method=method, n=3, min_year=1955), check_dtype=False
    )


def test_audience_score_is_normalized_and_excludes_owners(clubs):
    rows = clubs.audience("m57", n=5)
    assert {get_club(user) for user in rows.user_id} == {0}
    assert "m57" not in get_seen_movies(*rows.user_id)
    first = rows.iloc[0]
    preferences = clubs.sql(f"from cf_internal.preferences where user_id = '{first.user_id}'")
    total_weight = (
        preferences.preference.mask(
            preferences.rating < preferences.rating.mean() - 0.8, preferences.preference.clip(upper=0)
        )
        .abs()
        .sum()
    )
    terms = clubs.why(first.user_id, "m57", recency=0).query("kind != 'trending'")
    assert first.score == approx(terms.contribution.sum() / total_weight**0.3)
    assert list(clubs.audience("m57", n=1, deny=first.user_id).user_id) == [rows.user_id[1]]
    assert clubs.audience("m57", allow=[]).empty


def test_group_list_excludes_seen_and_disliked_items(clubs):
    rows = clubs.recommend_group(["u0", "u3"], {"guest": {"m6": 5, "m1": 1}}, n=30)
    assert len(rows) > 0
    assert not set(rows.movie_id) & (get_seen_movies("u0", "u3") | {"m6", "m1"})
    assert get_club(rows.movie_id[0]) == 0
    ratings = rows.predicted_ratings[0]
    assert ratings["u3"] == clubs.predict("u3", rows.movie_id[0]).predicted_rating[0]
    assert (set(ratings), rows.predicted_rating[0]) == ({"u0", "u3", "guest"}, min(ratings.values()))
    assert rows.predicted_rating.min() >= 3
    with pytest.raises(CfduckError, match="two or more"):
        clubs.recommend_group(["u0", "u0"])


def test_two_profiles_make_a_group(cli, clubs_file, write_file):
    files = [write_file(f"title,rating\nFilm {n},5\n", f"{name}.csv") for n, name in ((0, "ann"), (3, "bob"))]
    out = cli("recommend", "--profile", files[0], "--profile", files[1], "--db", clubs_file, "-n", "1").out
    assert "for ann: Film 0 (1950); for bob: Film 3 (1953)" in " ".join(out.split())


def test_max_per_and_diversity_vary_the_list(clubs):
    default_list = clubs.recommend("u0", n=6)
    assert clubs.recommend("u0", n=6, diversity=0).equals(default_list)
    diverse_list = clubs.recommend("u0", n=6, diversity=0.9)
    assert diverse_list.movie_id[0] == default_list.movie_id[0]
    assert len(set(map(get_club, diverse_list.movie_id))) > len(set(map(get_club, default_list.movie_id)))
    clubs.sql("insert into movie_attributes select movie_id, 'brand', movie_id[2:]::integer % 3 from movies")
    full_list = clubs.similar_movies("m0", n=100).movie_id
    expected = full_list.groupby(full_list.map(get_club)).head(2)
    assert list(clubs.similar_movies("m0", n=6, max_per={"brand": 2}).movie_id) == list(expected)
    with pytest.raises(CfduckError, match='Unknown attribute "size"'):
        clubs.recommend("u0", max_per={"size": 1})


def test_diversity_limits_movies_of_one_series(movielens):
    film = "Harry Potter and the Chamber of Secrets"
    for rows in (
        movielens.similar_movies(film, diversity=0.5),
        movielens.recommend_for({film: 5}, diversity=0.5),
    ):
        assert 1 <= rows.title.str.startswith("Harry Potter").sum() <= 3
    assert not movielens.similar_movies("Stalker").title.str.startswith("Friday the 13th").any()


def test_last_click_has_the_highest_weight(clubs):
    assert [
        get_club(clubs.recommend_for(ids, trend=0).movie_id[0]) for ids in (["m0", "m1"], ["m0", "m1", "m0"])
    ] == [1, 0]


def test_profile_dates_decay_and_undated_ratings_weigh_equally(clubs, write_file):
    profile = clubs.read_profile(write_file("title,rating,date\nFilm 0,5,2020-01-01\nFilm 3,5,2019-01-01\n"))
    assert map_columns(clubs.why_for(profile, "m6", trend=0), "source_id", "preference") == approx(
        {"m0": 1, "m3": 2**-0.7}
    )
    assert list(clubs.why_for({"m0": 5, "m3": 5}, "m6", trend=0).preference) == approx([1.5**-0.7] * 2)


def test_anonymous_and_unknown_users_get_trending(clubs):
    trending = list(clubs.recommend_for([], method="trending").movie_id)
    for rows in (
        clubs.recommend_for([]),
        clubs.recommend("nobody", lenient=True),
        clubs.recommend_for(["gone"], lenient=True),
    ):
        assert (list(rows.movie_id), set(rows.method)) == (trending, {"trending"})
    joined = clubs.sql(
        "from (values ('u0'), ('nobody')) as customers (id), recommend(id, n := 1, lenient := true) order by id"
    )
    assert list(joined.method) == ["trending", "learned"]


def test_unrated_movie_is_scored_by_content_similarity(load_database):
    movies = pd.DataFrame(
        {"sku": [f"m{n}" for n in range(61)], "name": "Thing", "brand": [f"b{n % 3}" for n in range(61)]}
    )
    db = load_database(generate_club_ratings(), movies=movies, build=True)
    terms = db.why("u0", "m60")
    assert (terms.kind[0], terms.source[0]) == ("alike", "likeness to Thing")
    assert get_club(db.recommend_for(["m60"], trend=0).movie_id[0]) == 0


def test_order_by_predicted_penalizes_few_ratings(clubs):
    clubs.sql("insert into ratings values ('u3', 'm60', 5, null)")
    clubs.build()
    watchlist = ["m60", *sorted(set(generate_club_ratings().movie_id) - get_seen_movies("u0"))]
    rows = clubs.recommend("u0", order_by="predicted", allow=watchlist, n=100)
    rater_counts = rows.movie_id.map(generate_club_ratings().movie_id.value_counts()).fillna(1)
    assert len(rows) == len(watchlist)
    assert (rows.predicted_rating - 1 / (1 + rater_counts) ** 0.5).round(9).is_monotonic_decreasing


def test_many_unmatched_titles_are_summarized(cli, clubs_file, write_file):
    profile = write_file("title,rating\nFilm 1,5\n" + "".join(f"=Unknown {n},3\n" for n in range(500)))
    err = cli("recommend", "--profile", profile, "--db", clubs_file).err
    assert (len(err.splitlines()), "500 not found" in err) == (3, True)
    cli("recommend", "--profile", profile, "--db", clubs_file, *err.split()[-2:])
    assert list(pd.read_csv("unmatched.csv").title) == [f"'=Unknown {n}" for n in range(500)]
