"""How events become pairs and preferences."""

import math

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from support import INPUTS, METHODS, fetch_ratings, generate_club_ratings, map_columns

from cfduck import CfduckError

ORDERS, CLICKS = INPUTS / "events/orders.csv", INPUTS / "events/clicks.csv"
HEADER = "order_id,customer_id,product_id,quantity,ordered_at\n"


def fetch_preferences(db, user):
    return map_columns(
        db.sql(f"from cf_internal.preferences where user_id = '{user}'"), "movie_id", "preference"
    )


def approximate_preference(event_weight):
    return approx(math.log2(1 + event_weight) ** 0.4, abs=1 / 128)


def test_order_lines_become_pairs_and_preferences(load_database, cli):
    out = cli("load", ORDERS).out
    assert "Events: 10 by users, 2 returns, 2 guest lines." in out
    assert "Users    3" in out
    assert (
        "movie"
        not in cli("recommend", "ana").out + cli("recommend", "ana", "--deny", "x", fails="Unknown item").err
    )
    db = load_database(ORDERS)
    pairs = {
        ("ana", "tea"),
        ("ana", "milk"),
        ("ben", "jam"),
        ("ben", "bread"),
        ("ben", "tea"),
        ("ben", "milk"),
        ("cleo", "tea"),
    }
    assert {row[:2] for row in fetch_ratings(db)} == pairs
    assert fetch_preferences(db, "ana") == {
        "tea": approximate_preference(3 + math.log10(3)),
        "milk": approximate_preference(1 + math.log10(2)),
    }


def test_again_scores_match_decay_formula(load_database):
    rows = load_database(ORDERS).recommend("ana", method="again")
    # The latest time is 3 March; tea was bought 62, 31 and 2 days before.
    assert map_columns(rows, "movie_id", "score") == approx(
        {"tea": sum(0.5 ** (days / 90) for days in (62, 31, 2)), "milk": 0.5 ** (62 / 90)}
    )
    assert list(rows.because[0]) == ["bought 3 times, last on 2024-03-01"]


def test_again_weight_follows_repeat_rate_and_applies_with_include_seen(load_database):
    db = load_database(ORDERS, build=True)
    # Users had tea 5 times, of which 2 were repeats; and all things 9 times, with the same 2.
    rate = (2 / (2 / 9) + 10) / (5 + 10)
    assert db.why("ana", "tea", method="again", trend=0).weight[0] == approx(rate**0.5)
    rows = db.recommend("ana", include_seen=True)
    assert list(rows.movie_id[:3]) == ["tea", "milk", "bread"]
    assert db.why("ana", "tea").contribution.sum() == approx(rows.score[0])


def test_append_is_idempotent(load_database, write_file):
    day = write_file(HEADER + "p1,ana,jam,1,2024-04-01\n" * 2)
    db = load_database(ORDERS)
    assert [
        db.load(source, append=True, build=False).loaded for source in (ORDERS, day, day, [day, ORDERS])
    ] == [0, 2, 0, 0]
    assert db.load(write_file(HEADER, "none.csv"), append=True, build=False).rows == 0
    assert fetch_preferences(db, "ana")["jam"] == approximate_preference(2)


@pytest.mark.parametrize("seed", range(2))
def test_returns_cancel_latest_purchases_in_any_load_order(load_database, seed):
    rng = np.random.default_rng(seed)
    lines = pd.DataFrame(
        {
            "customer": rng.choice(list("abcd"), 120),
            "sku": rng.choice(list("uvwxyz"), 120),
            "quantity": rng.choice([1, 2, 3, -1, -4], 120),
            "date": pd.date_range("2024-01-01", periods=120),
        }
    )
    expected = {}
    for pair, pair_lines in lines.groupby(["customer", "sku"]):
        units = []
        for line in pair_lines.itertuples():
            units = units + [line.date] * line.quantity if line.quantity > 0 else units[: line.quantity]
        expected |= {pair: units[-1]} if units else {}
    db = load_database(lines[:50])
    for part in (lines[90:], lines[50:90]):
        db.load(part, append=True, build=False)
    assert {(user, movie): time for user, movie, _, time in db.database.execute("from ratings")} == expected


def test_pair_deleted_from_ratings_stays_deleted(load_database):
    db = load_database(ORDERS)
    db.sql("delete from ratings where user_id = 'ana' and movie_id = 'tea'")
    db.load(ORDERS, append=True, build=False)
    assert list(db.recommend("ana", method="again").movie_id) == ["milk"]
    assert db.basket("milk").support[0] == 1


def test_guest_orders_train_the_model_without_adding_users(load_database, write_file):
    guests = "".join(f"g{n},NULL,{item},1,2024-01-02\n" for n in range(5) for item in ("pen", "ink"))
    db = load_database(
        write_file(f"{HEADER}o1,ana,pen,1,2024-01-01\no2,ben,cup,1,2024-01-01\n{guests}"), build=True
    )
    assert db.info().users[0] == 2
    assert list(db.recommend("ana", method="learned", trend=0).iloc[0][["movie_id", "method"]]) == [
        "ink",
        "learned",
    ]


def test_event_weights_apply_in_every_method(load_database):
    db = load_database(CLICKS, weights={"view": 1, "cart": 3, "purchase": 5}, build=True)
    assert fetch_preferences(db, "ana") == {
        "kettle": approximate_preference(0.2),
        "whisk": approximate_preference(1.8),
    }
    assert db.database.fetch_scalar("select count(happened_at) from events") == 8
    for method in ("user", "item", "learned"):
        rows = db.recommend("ana", method=method, trend=0, deny="kettle")
        assert list(rows.movie_id) == ["zester", "toaster"], method


@pytest.mark.parametrize(
    "log",
    [
        "customer,sku,transaction_type\na,x,Sale\na,y,Sale\na,x,Refund\n",
        "customer,sku,type\na,y,carts\na,x,impressions\n",
        "customer,sku,order_status\na,x,canceled\na,y,delivered\n",
        "customer,sku,quantity,returned\na,x,2,Yes\na,y,1,No\n",
    ],
)
def test_refund_impression_and_canceled_lines_make_no_pair(load_database, write_file, log):
    assert fetch_ratings(load_database(write_file(log))) == {("a", "y", None)}


@pytest.mark.usefixtures("blank_default_file")
def test_orders_without_customers_require_empty_user_column(cli, write_file):
    file = write_file("order_id,product_id\n1,a\n2,a\n3,a\n4,pen\n4,ink\n")
    cli("load", file, fails="add: --columns user=")
    cli("load", file, "--columns", "user=")
    assert cli("recommend", "--clicked", "pen", "--format", "csv").frame.movie_id[0] == "ink"


@pytest.mark.usefixtures("blank_default_file")
def test_unknown_event_kind_error_suggests_weights(cli, write_file):
    file = write_file("user,item,event\na,x,view\na,y,Hover\n")
    suggested_flags = cli("load", file, fails="no weight: hover").err.split()[-2:]
    cli("load", file, "--weights", "veiw=1,hover=0", fails='names "veiw"')
    assert "2 by users" in cli("load", file, *suggested_flags, "--no-build").out


@pytest.mark.parametrize("header", ["user,artist,rating\n", "", "user,artist,plays\n"])
def test_play_counts_are_not_read_as_ratings(load_database, write_file, header):
    plays = np.minimum(np.random.default_rng(0).zipf(1.5, 300), 1248)
    db = load_database(
        write_file(header + "".join(f"u{n % 20},a{n},{count}\n" for n, count in enumerate(plays)))
    )
    assert db.info().scale_max.isna().all()
    assert fetch_preferences(db, "u3")["a3"] == approximate_preference(plays[3])
    db.load(write_file(header + "u1,b,2\nu2,b,3\n"), append=True, build=False)
    assert db.info().scale_max.isna().all()


def test_explicit_scale_reads_counts_as_ratings(load_database, write_file):
    db = load_database(write_file("user,item,rating\na,x,1\na,y,1\nb,x,2\nb,y,400\nc,x,90\n"), scale=(1, 400))
    assert db.info().seen_only[0] == 0


def test_few_ratings_among_purchases_do_not_change_lists(load_database, write_file):
    db = load_database(generate_club_ratings(), implicit=True, build=True)
    methods = [method for method in METHODS if method != "genre"]
    before = {method: list(db.recommend("u1", method=method, n=3).movie_id) for method in methods}
    db.load(write_file("user,movie,rating\nnew,z1,5\nnew,z2,3\n"), append=True, build=False)
    assert len(db.similar_users("u1")) == 10
    assert db.recommend("u1", method="popular").score.min() > 0
    assert {method: list(db.recommend("u1", method=method, n=3).movie_id) for method in methods} == before


def test_unrated_users_have_neighbors_among_raters(clubs):
    clubs.sql(
        "insert into ratings (user_id, movie_id) values ('p', 'm1'), ('p', 'm4'), ('q', 'm1'), ('q', 'm4'), ('q', 'z')"
    )
    for method in ("user", "textbook"):
        assert "z" in set(
            clubs.recommend("p", method=method, n=100, min_overlap=2).query("support > 0").movie_id
        )


def test_product_attributes_are_stored_and_filterable(load_database, write_file):
    products = write_file(
        'sku,name,brand,tags,category\ntea,"Tea, The (2000)",Acme,"hot, loose",Drinks\njam,Jam,,,Food\n',
        "p.csv",
    )
    db = load_database(ORDERS)
    db.load(movies=products, build=False)
    assert db.database.execute("select name, value from movie_attributes where movie_id = 'tea' order by all") == [
        ("brand", "Acme"), ("category", "Drinks"), ("tags", "hot"), ("tags", "loose"),
    ]  # fmt: skip
    assert list(db.recommend_for([], attribute={"Brand": ["acme", "Other"]}).title) == ["Tea, The (2000)"]
    with pytest.raises(CfduckError, match="Choose from: brand, category, tags"):
        db.recommend("ana", attribute={"colour": "red"})


def test_online_retail_event_counts_are_correct(load_database, data):
    db = load_database(data / "online-retail/lines.parquet")
    events = db.summary.events
    assert (events.by_users, events.returns, events.by_guests) == (397_924, 10_624, 133_361)
    assert db.find_movies("white hanging heart t-light holder").movie_id[0] == "85123A"


def test_events_inserted_by_sql_apply_after_build(load_database):
    db = load_database(ORDERS)
    db.sql(
        "insert into events (user_id, movie_id, happened_at, quantity) values ('dora', 'tea', '2024-03-04', 1), "
        "('cleo', 'tea', '2024-03-04', -1), ('ana', 'milk', '2024-03-04', 1); "
        "delete from ratings where user_id = 'ben' and movie_id = 'jam'"
    )
    db.build()
    assert {row[0] for row in fetch_ratings(db) if row[1] in ("tea", "jam")} == {"ana", "ben", "dora"}
    assert ("ben", "jam", None) not in fetch_ratings(db)
    assert fetch_preferences(db, "ana")["milk"] == approximate_preference(2 + math.log10(2))
    db.sql("insert into events (user_id, movie_id, kind) values ('ana', 'tea', 'sniff')")
    with pytest.raises(CfduckError, match='kind "sniff", which has no weight'):
        db.build()
