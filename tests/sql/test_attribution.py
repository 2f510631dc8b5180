"""Variant assignment, attribution of events to served lists, and demotion by impressions."""

import pandas as pd
import pytest
from support import map_columns

from cfduck import CfduckError

NOON = pd.Timestamp("2026-03-01 12:00")


def insert_rows(db, table, rows):
    db.database.connection.register("input_rows", pd.DataFrame(rows))
    db.sql(f"insert into {table} by name from input_rows")


def create_served_list(list_id, user, variant, movies, hours=0, question="recommend"):
    served_at = NOON + pd.Timedelta(hours=hours)
    return {
        "list_id": list_id,
        "served_at": served_at,
        "user_id": user,
        "question": question,
        "variant": variant,
        "movie_ids": movies,
    }


def create_event(user, movie, kind, hours, list_id=None):
    return {
        "user_id": user,
        "movie_id": movie,
        "kind": kind,
        "happened_at": NOON + pd.Timedelta(hours=hours),
        "list_id": list_id,
    }


def test_events_are_attributed_to_served_lists(store):
    insert_rows(store, "served", [
        create_served_list("1", "ann", "new", ["p1", "p2"]),
        create_served_list("2", "ann", "new", ["p1"], hours=1),
        create_served_list("3", "bob", "new", ["p1"]),
        create_served_list("4", "cy", "control", ["p1"]),
        create_served_list("5", "di", "control", ["p1"]),
    ])  # fmt: skip
    insert_rows(store, "events", [
        create_event("ann", "p1", "view", 2),  # The later of her two lists.
        create_event("ann", "p1", "purchase", 3, list_id="1"),
        create_event("bob", "p1", "view", 1),
        create_event("bob", "p2", "purchase", 1, list_id="4"),  # Another user's.
        create_event("cy", "p1", "view", -1),  # Before the list.
        create_event("cy", "p2", "view", 1),  # Not in it.
        create_event("di", "p1", "purchase", 24 * 8),  # Too late.
        create_event("di", "p1", "impression", 1),
    ])  # fmt: skip
    control, new = store.lazy.results().records()
    assert (control["click_rate"], control["purchase_rate"], control["verdict"]) == (0, 0, "control")
    assert (new["users"], new["lists"], new["click_rate"], new["purchase_rate"]) == (2, 3, 0.75, 0.25)
    assert (new["verdict"], new["judged_by"], new["experiment"]) == ("too early to tell", "purchases", 0)


def test_variants_are_assigned_by_share_and_reassigned_on_change(cli, store):
    assignment_query = "select n::varchar as user_id, variant_of(n) as variant from range(4000) as users (n)"
    assert store.variant_of("c1") is None
    store.add_variant("steady", 0.3, trend=0)
    before = map_columns(store.sql(assignment_query), "user_id", "variant")
    store.add_variant("control", 0.2, method="popular")
    after = store.sql(assignment_query)
    shares = after.variant.value_counts(normalize=True).to_dict()
    assert shares == pytest.approx({"steady": 0.3, "control": 0.2, "default": 0.5}, abs=0.025)
    is_unchanged = after.query("variant == 'steady'").user_id.map(before) == "steady"
    assert is_unchanged.mean() == pytest.approx(0.3, abs=0.05)
    with pytest.raises(CfduckError, match=r"0\.5 that is left"):
        store.add_variant("more", 0.6)

    store.sql(
        f"insert into served select user_id, '2026-03-01', user_id, 'recommend', variant, [], null, null "
        f"from ({assignment_query})"
    )
    assert not store.results().shares_are_off.any()
    store.sql("delete from served where variant = 'steady' and user_id like '1%'")
    store.copy("cfduck.duckdb")
    output = cli("results").out
    assert "too early to tell" in output
    assert "do not fit their shares" in output
    cli("variant", "add", "odd", "--share", "0.1", "--set", "trned=0", fails="Did you mean trend")
    cli("variant", "add", "odd", "--share", "0.1", "--set", "novelty=7", fails="from 0 to 1")
    assert (
        '{"price": 5.0}' in cli("variant", "add", "cheap", "--share", "0.1", "--set", "at_most=price=5").out
    )
    assert "steady" not in cli("variant", "drop", "steady").out


@pytest.mark.parametrize("method", ["learned", "user", "popular"])
def test_impressions_without_clicks_demote_an_item(store, method):
    before = store.recommend("c1", method=method, n=99)
    first, second = before.movie_id[:2]
    impressions = [create_event("c1", first, "impression", n) for n in range(20)] + [
        create_event("c1", second, "impression", n) for n in range(6)
    ]
    with_request_events = store.recommend("c1", method=method, n=99, events=impressions)
    store.load(pd.DataFrame(impressions), append=True, build=False)
    after = store.recommend("c1", method=method, n=99)
    assert list(after.movie_id) == list(with_request_events.movie_id)
    assert after.movie_id.iloc[-1] == first
    score = map_columns(after, "movie_id", "score")[second]
    assert score == pytest.approx(0.75 * before.score[1])
    assert store.why("c1", second, method=method).contribution.sum() == pytest.approx(score)
    assert list(store.recommend_all(method=method).query("user_id == 'c1'").movie_id) == list(
        after.movie_id[:10]
    )
    assert store.recommend("c1", method=method, sink_shown=False).movie_id[0] == first
    assert first in set(
        store.recommend("c1", method=method, events=[create_event("c1", first, "view", 30)]).movie_id
    )


def test_served_lists_count_once_per_hour_and_are_erased_by_forget(store):
    top_ids = {user: store.recommend(user).movie_id[0] for user in ("c1", "c2")}
    insert_rows(
        store,
        "served",
        [create_served_list(f"a{n}", "c1", None, [top_ids["c1"]], hours=n) for n in range(20)],
    )
    insert_rows(
        store,
        "served",
        [create_served_list(f"b{n}", "c2", None, [top_ids["c2"]], hours=n / 60) for n in range(20)],
    )
    store.build()
    assert [store.recommend(user).movie_id[0] == first for user, first in top_ids.items()] == [False, True]
    assert store.forget("c1")["served"] == 20
    assert store.database.execute("select distinct user_id from served") == [("c2",)]


def test_served_list_and_its_impression_count_once(store):
    before = store.recommend("c1", n=99)
    first = before.movie_id[0]
    store.load(
        pd.DataFrame([create_event("c1", first, "impression", n) for n in range(6)]), append=True, build=False
    )
    insert_rows(
        store, "served", [create_served_list(f"a{n}", "c1", None, [first], hours=n) for n in range(6)]
    )
    store.build()
    demoted, undemoted = (
        store.recommend("c1", n=99, sink_shown=should_demote) for should_demote in (True, False)
    )
    scores = [map_columns(rows, "movie_id", "score")[first] for rows in (demoted, undemoted)]
    assert scores[0] == pytest.approx(0.75 * scores[1])
