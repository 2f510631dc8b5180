"""Rules, range filters, clicks and the attributes of result rows."""

import shutil

import duckdb
import pandas as pd
import pytest
from support import METHODS, generate_order_lines, generate_products, map_columns

import cfduck
from cfduck import CfduckError

QUERIES = {
    "recommend": lambda db, **options: db.recommend("c1", **options),
    "anonymous": lambda db, **options: db.recommend_for(["p1", "p7"], **options),
    "all users": lambda db, **options: db.recommend_all(users=["c1"], **options),
    "group": lambda db, **options: db.recommend_group(["c1", "c7"], **options),
    "similar": lambda db, **options: db.similar_movies("p1", **options),
    "similar to all": lambda db, **options: db.similar_all(**options).query("source_id == 'p1'"),
    "basket": lambda db, **options: db.basket("p1", **options),
    "diversity": lambda db, **options: db.recommend("c1", diversity=0.01, **options),
}


def list_ids(rows):
    return list(rows.movie_id)


@pytest.mark.parametrize("query_name", QUERIES)
def test_hide_and_pin_apply_to_every_query_type(store, query_name):
    run_query = QUERIES[query_name]
    first, second, *rest = list_ids(run_query(store, n=5))
    unlisted_id = next(f"p{n}" for n in (46, 45, 44, 40, 39) if f"p{n}" not in (first, second, *rest))
    store.add_rule("hide", first)
    store.add_rule("pin", first, place=1)
    store.add_rule("pin", unlisted_id, place=2)
    rows = run_query(store, n=5)
    assert list_ids(rows) == [second, unlisted_id, *rest]
    assert list(rows["rank"]) == [1, 2, 3, 4, 5]
    assert list(rows.method == "pinned") == [False, True, False, False, False]
    assert unlisted_id not in list_ids(run_query(store, deny=[unlisted_id]))
    assert list_ids(run_query(store, n=5, use_rules=False)) == [first, second, *rest]


@pytest.mark.parametrize("method", METHODS)
def test_rules_inserted_by_sql_apply_to_every_method(store, method):
    store.sql("insert into rules (action, at_most) values ('hide', map {'stock': 0})")
    store.sql(
        "insert into rules (action, attribute, factor) values ('boost', map {'brand': 'brand2|BRAND3'}, 40)"
    )
    user_list = store.recommend("c1", method=method)
    assert len(user_list) == 10
    assert all(row["stock"] != "0" for row in user_list.attributes)
    assert list_ids(store.recommend_all(method=method).query("user_id == 'c1'")) == list_ids(user_list)


def test_view_applies_rules_and_pin_skips_seen_items(store):
    seen_id = store.database.fetch_scalar(
        "select min(movie_id) from ratings where user_id = 'c1' and movie_id <> 'POST'"
    )
    store.add_rule("pin", seen_id, place=1)
    store.add_rule("pin", place=3, attribute={"brand": "Brand4"}, at_least={"price": 40})
    rows = store.sql("from recommendations where user_id = 'c1' order by rank")
    assert seen_id not in list_ids(rows)
    assert map_columns(rows[rows.method == "pinned"], "rank", "movie_id")[3] in ("p40", "p46")
    assert len(rows) == 10


def test_hidden_item_is_a_score_source_but_ignored_item_is_not(store):
    before = store.recommend_for(["p1", "p2"], deny="p2")
    store.add_rule("hide", "p2")
    assert list(store.recommend_for(["p1", "p2"]).score) == list(before.score)
    store.add_rule("ignore", "p2")
    assert list(store.recommend_for(["p1", "p2"]).score) == list(store.recommend_for(["p1"]).score)
    assert list_ids(store.basket(["p1", "p2"])) == list_ids(store.basket("p1"))
    assert "POST" in list_ids(store.recommend("c1", method="again"))
    store.add_rule("ignore", "POST")
    for rows in (store.recommend("c1", method="again"), store.recommend_all(include_seen=True)):
        assert "POST" not in {*rows.movie_id, *rows.because_ids.explode()}
    assert len(store.recommend_for(["POST"])) == 10


def test_boosts_multiply_and_contributions_sum_to_score(store):
    before = map_columns(store.recommend("c1", n=99), "movie_id", "score")
    store.add_rule("boost", factor="margin")
    store.add_rule("boost", factor=3, genre="range 1")
    after = map_columns(store.recommend("c1", n=99), "movie_id", "score")
    factors = {f"p{n}": (1 + n % 3 / 2) * (3 if n % 6 == 1 else 1) for n in range(48)}
    assert after == pytest.approx({movie: score * factors[movie] for movie, score in before.items()})
    top_item = next(iter(after))
    terms = store.why("c1", top_item)
    assert [terms.contribution.sum(), terms.score[0]] == pytest.approx([after[top_item]] * 2)
    assert list(terms[terms.kind == "rule"].source) == ["boosted × 4.5 by a rule"]


def test_rule_applies_only_between_starts_and_ends(store):
    first = list_ids(store.recommend("c1"))[0]
    store.add_rule("hide", first, starts="2999-01-01")
    store.add_rule("hide", first, ends="2001-01-01T10:00+02:00")
    assert list_ids(store.recommend("c1"))[0] == first
    store.add_rule("hide", first, starts="2001-01-01", ends="2999-01-01")
    assert first not in list_ids(store.recommend("c1"))
    assert list(store.rules().state) == ["waiting", "ended", "on"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("hide", "requires an item"),
        ("hide p1 p2", "Quote a title"),
        ("shun p1", 'Unknown action "shun"'),
        ("hide nothing-like-it", "Unknown item"),
        ("boost -- -1 p1", "above 0"),
        ("boost nan p1", "must be finite"),
        ("boost colour", 'Unknown attribute "colour"'),
        ("boost brand", "holds no numbers"),
        ("pin 0 p1", "from 1 to 999999"),
        ("pin first p1", "pin PLACE ITEM"),
        ("hide --at-most price=cheap", "such as price=5"),
        ("hide p1 --starts tomorrow", "--starts must be a time"),
        ("hide p1 --starts 2030-01-02 --ends 2030-01-01", "--ends must be after the start"),
        ("drop 7", "no rule 7"),
    ],
)
def test_invalid_rule_is_not_stored(cli, store_file, arguments, message):
    shutil.copy(store_file, "cfduck.duckdb")
    cli("rule", *arguments.split(), fails=message)
    assert cli("rule", "list").out == "No rules.\n"


def test_rule_without_matches_warns(cli, store, write_file):
    with pytest.warns(UserWarning, match="Rule 1 matches nothing"):
        store.add_rule("hide", "id:coming-soon")
    assert "Rule 1 matches nothing." in store.load(movies=generate_products(), build=False).notes
    store.close()
    assert (
        "It matches nothing" in cli("rule", "hide", "--attribute", "brand=Nobody", "--db", "store.duckdb").out
    )
    assert "It matches 12 items" in cli("rule", "hide", "--at-most", "stock=0", "--db", "store.duckdb").out


def test_rules_survive_replace_copy_and_publish(store, load_database, connect):
    store.add_rule("hide", at_most={"stock": 0})
    store.load(generate_order_lines(seed=1), movies=generate_products(), replace=True, build=False)
    store.copy("copy.duckdb")
    store.close()
    with cfduck.connect("copy.duckdb") as copy:
        assert copy.add_rule("ignore", "POST") == 2
    cfduck.publish("copy.duckdb", "store.duckdb")
    with load_database(generate_order_lines(), movies=generate_products()) as new_database:
        new_database.add_rule("ignore", "POST")
        new_database.database.change_setting("model_min_ratings", 100)
    cfduck.publish(new_database.database.path, "store.duckdb")
    rules = connect("store.duckdb").rules()
    assert list(zip(rules.rule_id, rules.action, strict=True)) == [(1, "hide"), (2, "ignore")]


def test_existing_table_named_rules_is_preserved(connect):
    with duckdb.connect("own.duckdb") as connection:
        connection.execute("create table rules as select 'mine' as note")
    db = connect("own.duckdb")
    db.load(generate_order_lines(), build=False)
    db.add_rule("hide", "p1")
    assert (db.database.execute("from rules"), len(db.sql("from cf_rules"))) == ([("mine",)], 1)


@pytest.mark.parametrize("query_name", ["recommend", "all users", "similar", "basket"])
def test_range_filters_apply_before_truncation(store, query_name):
    full_list = QUERIES[query_name](store, n=99)
    expected = [
        movie
        for movie in list_ids(full_list)
        if movie != "POST" and int(movie[1:]) < 20 and int(movie[1:]) % 4
    ]
    assert expected
    assert (
        list_ids(QUERIES[query_name](store, n=2, at_most={"Price": 20}, at_least={"stock": 1}))
        == expected[:2]
    )


def test_amounts_are_parsed_with_currency_and_separators(store):
    expected = {
        "4.5": 4.5,
        "£1,299.00": 1299,
        "1.299,50 €": 1299.5,
        "1,299": 1299,
        "-3": -3,
        "USD 7": 7,
        "A4": None,
    }
    assert {
        text: store.database.fetch_scalar(f"select cf_internal.parse_amount('{text}')") for text in expected
    } == expected
    with pytest.raises(CfduckError, match="must be a number"):
        store.recommend("c1", at_most={"price": "low"})


def test_clicks_score_as_users_latest_rows(cli, store):
    clicked = store.recommend("c1", clicked=["p2", "p8"])
    assert not {"p2", "p8"} & set(list_ids(clicked))
    assert "p8" in set(clicked.because_ids.explode())
    top_item = clicked.iloc[0]
    assert store.why("c1", top_item.movie_id, clicked=["p2", "p8"]).score[0] == pytest.approx(top_item.score)
    assert not {"p2", "p8"} & set(list_ids(store.recommend("c1", clicked=["p2", "p8"], method="again")))
    assert list_ids(store.recommend("nobody", clicked=["p2", "gone"], lenient=True)) == list_ids(
        store.recommend_for(["p2"])
    )
    store.copy("cfduck.duckdb")
    assert list_ids(
        cli("recommend", "c1", "--clicked", "p2", "--clicked", "p8", "--format", "csv").frame
    ) == list_ids(clicked)
    store.sql("insert into ratings values ('c1', 'p2', null, '2030-01-01'), ('c1', 'p8', null, '2030-01-02')")
    assert list(store.recommend("c1").score) == list(clicked.score)


def test_rows_include_attributes_and_source_ids(store):
    row = store.recommend("c1", allow=["p13", "p19", "p25", "p31", "p37"], include_seen=True).iloc[0]
    number = int(row.movie_id[1:])
    assert list(row.index[-2:]) == ["because_ids", "attributes"]
    assert (row.attributes["price"], row.attributes["link"]) == (
        f"£{number + 1}.00",
        f"https://example.com/p{number}",
    )
    row = store.recommend_for(["p1"]).iloc[0]
    assert (list(row.because_ids), list(row.because)) == (["p1"], ["Thing 1"])


def test_links_and_images_are_not_content_features(load_database):
    products = pd.DataFrame(
        {"sku": ["a", "b"], "photo": "none.jpg", "page": "https://example.com/x", "brand": "Acme"}
    )
    features = load_database(None, movies=products).sql("select distinct feature from cf_internal.features")
    assert list(features.feature) == ["brand=acme"]


def test_new_product_has_similar_items(store):
    store.load(movies=pd.DataFrame({"sku": ["new"], "name": "Novelty", "category": "Range 2"}), build=False)
    assert {int(movie[1:]) % 6 for movie in list_ids(store.similar_movies("new", n=8, lenient=True))} == {2}
    assert list(store.similar_movies("unheard-of", n=2, lenient=True).method) == ["popular"] * 2
    with pytest.raises(CfduckError, match="Unknown item"):
        store.similar_movies("unheard-of")


def test_request_deny_extends_placement_deny(store):
    first, second, third = store.recommend("c1", n=3).movie_id
    store.add_placement("choosy", deny=[first], n=1)
    assert list(store.recommend("c1", placement="choosy", deny=second).movie_id) == [third]
