"""The effect on lists of outliers, guests, dislikes, views and a user's mean rating."""

import shutil

import pandas as pd
import pytest
from pytest import approx
from support import INPUTS, METHODS, map_columns

EVENTS = INPUTS / "events"


def test_outlier_date_does_not_move_reference_time(load_database):
    db, lines = load_database(EVENTS / "future-date.csv", build=True), pd.read_csv(EVENTS / "future-date.csv")
    assert "line 9 (2042-03-20)" in db.summary.notes[0]
    expected = load_database(lines[:-1], build=True).recommend("a", method="again")
    assert expected.movie_id[0] == "tea"
    assert list(db.recommend("a", method="again").score) == approx(list(expected.score))


def test_new_ratings_do_not_decay_old_events(load_database):
    db = load_database(EVENTS / "orders.csv")
    before = list(db.recommend("ana", method="again").score)
    assert len(before) == 2
    db.rate("dora", dict.fromkeys(["tea", "milk", "jam", "bread"]))
    assert list(db.recommend("ana", method="again").score) == before


def test_guest_orders_count_toward_popular(load_database):
    db = load_database(EVENTS / "guest-orders.csv", columns={"user": ""}, build=True)
    for method in ("auto", "popular", "trending"):
        assert list(db.recommend_for([], method=method).title) == ["Wool Rug", "Tin Lamp", "Apron"]
    assert list(db.recommend_for([], method="popular", min_ratings=10).score) == [20, 10]


def test_guest_orders_count_toward_trending(load_database, write_file):
    lines = "1,a,tea,2024-01-01\n2,b,tea,2024-01-02\n3,,jam,2024-01-09\n"
    db = load_database(write_file(f"order_id,customer,sku,date\n{lines}"))
    assert db.recommend_for([], method="trending").movie_id[0] == "jam"


@pytest.fixture
def dislikes(connect, build_once):
    return connect(build_once("dislikes", lambda db: db.load(EVENTS / "dislike.csv")))


@pytest.mark.parametrize("method", METHODS)
def test_disliked_item_is_never_recommended(dislikes, method):
    for include_seen in (False, True):
        movie_ids = set(dislikes.recommend("me", method=method, include_seen=include_seen).movie_id)
        assert {"lamp", "tray"} <= movie_ids
        assert "rug" not in movie_ids


def test_dislike_is_negative_until_a_later_like(dislikes, write_file):
    db = dislikes
    assert map_columns(db.why("me", "jug", method="learned"), "source_id", "contribution")["rug"] < 0
    assert map_columns(db.recommend("d", method="popular"), "movie_id", "score") == {"jug": 4, "rug": 3}
    for kind, is_negative in (("view", True), ("like", False)):
        db.load(write_file(f"user,item,event,time\nme,rug,{kind},2024-03-19\n"), append=True, build=False)
        terms = db.why("me", "jug", method="learned")
        assert (map_columns(terms, "source_id", "preference")["rug"] < 0) == is_negative


def test_negative_event_weight_gives_negative_preference(load_database, write_file):
    db = load_database(
        write_file("user,item,event\na,x,play\na,x,play\na,x,skip\na,y,skip\n"), weights={"skip": -0.5}
    )
    preferences = map_columns(db.sql("from cf_internal.preferences"), "movie_id", "preference")
    assert preferences == {"x": approx(1.3219**0.4, abs=1 / 128), "y": -0.125}


@pytest.mark.parametrize("method", ["auto", "learned", "item"])
def test_viewed_item_is_excluded_only_in_data_without_purchases(connect, build_once, method):
    events = pd.read_csv(EVENTS / "viewed-not-bought.csv")
    db = connect(build_once("views_and_purchases", lambda db: db.load(EVENTS / "viewed-not-bought.csv")))
    assert list(db.recommend("me", method=method).movie_id) == ["rug", "lamp"]
    assert list(db.recommend("me", method="again").movie_id) == ["jug"]
    assert list(db.audience("rug", method=method).user_id) == ["me"]
    views = connect(build_once("views", lambda db: db.load(events.assign(event_type="view"))))
    assert list(views.recommend("me", method=method).movie_id) == ["lamp"]


def test_ratings_below_users_mean_are_not_score_sources(movielens):
    profile = movielens.read_profile(INPUTS / "profile-arthouse.csv")
    assert (len(profile.ratings), profile.unmatched) == (16, [])
    rows = movielens.recommend_for(profile)
    assert len(rows) == 10
    assert not [
        name
        for name in [*rows.title, *rows.because.explode().dropna()]
        if "Iron Man" in name or "Avengers" in name
    ]


def test_profile_fuzzy_match_rejects_other_year_or_sequel(movielens, write_file):
    profile = movielens.read_profile(
        write_file("title,year\nThree Colours: Red,\nThree Colours: Red,2020\nToy Story 4,\n")
    )
    assert (list(profile.ratings), len(profile.unmatched)) == (["id:306"], 2)


@pytest.mark.parametrize("outlier", [7, 1000, -5])
def test_outlier_rating_does_not_change_scale(connect, movielens_file, outlier):
    db = connect(shutil.copy(movielens_file, "own.duckdb"))
    before = [db.recommend(1, method="popular").score[0], list(db.basket("Akira").movie_id)]
    db.sql(f"insert into ratings values ('new', '2', {outlier}, null)")
    assert [db.recommend(1, method="popular").score[0], list(db.basket("Akira").movie_id)] == before
    assert list(db.info().iloc[0][["scale_min", "scale_max"]]) == [0.5, 5]


def test_item_method_handles_20000_item_history_within_1_gb(connect):
    rows = [("big", n) for n in range(20_000)] + [(f"u{n % 3000}", n * 7 % 21_000) for n in range(30_000)]
    db = connect("large.duckdb", memory="1GB")
    db.load(pd.DataFrame(rows, columns=["user", "item"]), build=False)
    db.sql("set max_temp_directory_size = '0B'")
    assert len(db.recommend("big", method="item")) == 10
