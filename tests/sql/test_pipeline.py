"""The registry, the macros generated from it, and behavior that is the same in every form of a query."""

import pytest

from cfduck import CfduckError
from cfduck.query import macros
from cfduck.query.registry import QUERY_TYPES
from cfduck.storage.scripts import find_macro


def list_ids(result):
    return list(result.movie_id)


@pytest.mark.parametrize("query_type", QUERY_TYPES.values(), ids=QUERY_TYPES)
def test_generated_macro_is_current(query_type):
    """To regenerate: python -m cfduck.query.macros"""
    assert macros.get_macro_path(query_type).read_text(encoding="utf-8") == macros.render_macro(query_type)


@pytest.mark.parametrize("query_type", QUERY_TYPES.values(), ids=QUERY_TYPES)
def test_every_option_is_a_step_parameter(query_type):
    assert all(find_macro(step.macro) for step in query_type.steps if step.macro)
    step_parameters = {name for step in query_type.steps for name in step.parameters}
    assert set(query_type.options.__annotations__) - step_parameters <= {"method"}


@pytest.mark.parametrize(
    ("option", "column", "values"),
    [
        ("genre", "vip.favorite", ["Range 1", "Range 4"]),
        ("exclude_genre", "vip.favorite", ["Range 1", "Range 4"]),
        ("attribute", "map {'brand': vip.brand}", [{"brand": "Brand3"}, {"brand": "Brand5"}]),
        ("at_most", "map {'price': vip.budget}", [{"price": 9}, {"price": 30}]),
        ("placement", "vip.shelf", ["home", "home"]),
    ],
)
def test_filter_can_come_from_a_lateral_column(store, option, column, values):
    rows = store.sql(
        "with vip (user_id, favorite, brand, budget, shelf) as "
        "(values ('c1', 'Range 1', 'Brand3', 9, 'home'), ('c2', 'Range 4', 'Brand5', 30, 'home')) "
        f"select movie_id from vip, recommend(vip.user_id, {option} := {column}) order by vip.user_id, rank"
    )
    expected = [
        store.recommend(user, **{option: value}) for user, value in zip(("c1", "c2"), values, strict=True)
    ]
    assert list_ids(rows) == list_ids(expected[0]) + list_ids(expected[1])
    assert not any(frame.empty for frame in expected)


def test_placement_applies_in_sql_and_recommend_each(store):
    denied, also_denied = list_ids(store.recommend("c1", genre="Range 2"))[:2]
    store.add_placement("gifts", n=3, genre="Range 2", deny=[denied], include_seen=True)
    expected = list_ids(store.recommend("c1", n=3, genre="Range 2", deny=[denied], include_seen=True))
    assert len(expected) == 3
    assert list_ids(store.sql("from recommend('c1', placement := 'gifts')")) == expected
    assert list_ids(store.recommend_each({"c1": []}, placement="gifts")) == expected
    overridden = store.sql(f"from recommend('c1', placement := 'gifts', n := 20, deny := '{also_denied}')")
    assert set(overridden.movie_id) == {f"p{index}" for index in range(2, 48, 6)} - {denied, also_denied}
    store.add_placement("few", allow=["p5", "p9"])
    assert set(store.sql("from recommend('c1', placement := 'few')").movie_id) == {"p5", "p9"}
    empty_subquery = "(select list(movie_id) from movies where false)"
    assert store.sql(f"from recommend('c1', placement := 'few', allow := {empty_subquery})").empty


def test_sql_rejects_inapplicable_placement(store):
    store.add_placement("varied", diversity=0.5, n=3)
    for arguments, code in (
        ("'varied'", "not_constant"),
        ("'hmoe'", "unknown_placement"),
        ("'cart'", "conflicting_options"),
    ):
        with pytest.raises(CfduckError) as raised:
            store.sql(f"from recommend('c1', placement := {arguments})")
        assert (raised.value.code, raised.value.parameter) == (code, "placement")
    rows = store.sql("from recommend('c1', placement := 'varied', diversity := 0.5)")
    assert list_ids(rows) == list_ids(store.recommend("c1", diversity=0.5, n=3))


def test_lenient_skips_an_unknown_id_in_a_filter(store):
    for _ in ("planned in full", "from cached steps"):
        assert list_ids(store.recommend("c1", allow=["p5", "gone"], lenient=True)) == ["p5"]
        with pytest.raises(CfduckError, match='Unknown item "gone"'):
            store.recommend("c1", allow=["p5", "gone"])
    assert list_ids(store.sql("from recommend('c1', allow := ['p5', 'gone'], lenient := true)")) == ["p5"]


def test_an_unknown_user_among_several_is_an_error_unless_lenient(store):
    expected = list_ids(store.recommend("c1")) + list_ids(store.recommend_for([]))
    for run_query in (
        lambda lenient: store.recommend_all(users=["c1", "new"], lenient=lenient),
        lambda lenient: store.sql("from recommend_all(users := ['c1', 'new'], lenient := ?)", [lenient]),
    ):
        assert list_ids(run_query(True)) == expected
        with pytest.raises(CfduckError) as raised:
            run_query(False)
        assert (raised.value.code, raised.value.parameter, raised.value.value) == (
            "unknown_user",
            "users",
            "new",
        )


def test_lenient_falls_back_when_basket_is_empty(store, cli):
    store.sql("insert into movies (movie_id, title) values ('new', 'New thing')")
    expected = list_ids(store.recommend_for(["new"], n=4, deny="POST"))
    assert store.basket("new").empty
    for _ in ("planned in full", "from cached steps"):
        result = store.lazy.basket("new", n=4, deny="POST", lenient=True)
        assert list_ids(result.frame()) == expected
    assert list_ids(store.sql(result.sql())) == list_ids(store.sql(result.expand_sql())) == expected
    assert store.basket("new", lenient=True, min_support=1).empty
    assert store.basket("p1", lenient=True).equals(store.basket("p1"))
    store.close()
    assert "Thing" in cli("basket", "new", "--lenient", "--db", "store.duckdb").out
