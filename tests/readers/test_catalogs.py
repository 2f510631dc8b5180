"""Catalog loading: only available products are recommended, with one item per product."""

import sqlite3
from datetime import datetime
from pathlib import Path

import pandas as pd
import pytest
from support import INPUTS, generate_products

from cfduck import CfduckError

INPUT_DIRECTORY = INPUTS / "catalogues"
ORDERS, PRODUCTS = INPUT_DIRECTORY / "shop-orders.csv", INPUT_DIRECTORY / "shop-products.csv"
WOOCOMMERCE_HEADER = (
    "ID,SKU,Name,Published,Visibility in catalog,In stock?,Backorders allowed?,Sale price,Regular price\n"
)


def fetch_sorted_column(db, query):
    return sorted(value for (value,) in db.database.execute(query))


def fetch_listed_ids(db):
    return fetch_sorted_column(db, "select movie_id from listed_movies")


def fetch_attributes(db, movie):
    return dict(db.database.execute(f"select name, value from movie_attributes where movie_id = '{movie}'"))


def join_notes(summary):
    return " ".join(summary.notes)


def test_drafts_and_items_missing_from_catalog_are_used_but_not_recommended(load_database, write_file):
    db = load_database(ORDERS, movies=PRODUCTS)
    assert "the full catalogue: 4 in it, 1 not published" in join_notes(db.summary)
    assert "10.0% of what sold" in join_notes(db.summary)
    db.load(
        write_file("customer,sku,date\n" + "".join(f"u{n},undefined,2026-05-07\n" for n in range(40))),
        append=True,
        build=False,
    )
    assert sorted(db.recommend_for([]).movie_id) == fetch_listed_ids(db) == ["boot", "scarf", "sock"]
    assert db.similar_movies("hat", method="item", measure="jaccard", min_overlap=1).movie_id[0] == "scarf"
    with pytest.warns(UserWarning, match="will not show"):
        db.add_rule("pin", "hat", place=1)


def test_catalog_is_detected_as_full_or_partial(store):
    store.load(movies=(products := generate_products()), build=False)
    all_ids = fetch_listed_ids(store)

    def reload_catalog(frame, **options):
        return join_notes(store.load(movies=frame, build=False, **options))

    assert ("POST" not in all_ids, len(all_ids)) == (True, 48)
    for partial_catalog in (products[:9], products[["sku", "stock"]][1:], products[["sku", "name"]][1:]):
        assert ("some changes" in reload_catalog(partial_catalog), fetch_listed_ids(store)) == (True, all_ids)
    assert "1 withdrawn" in reload_catalog(products[1:].assign(brand=None))
    assert ("p0" not in fetch_listed_ids(store), "brand" not in fetch_attributes(store, "p1")) == (True, True)
    reload_catalog(products[["sku", "stock"]])
    assert "p0" not in store.recommend_for([], n=60).movie_id.tolist()
    reload_catalog(products[:2], catalogue="full")
    assert fetch_listed_ids(store) == ["p0", "p1"]
    reload_catalog(products)
    assert fetch_listed_ids(store) == all_ids


def test_partial_catalog_does_not_unlist_items(clubs, load_database, write_file):
    before = fetch_listed_ids(clubs)
    clubs.load(movies=write_file("movie_id,title\nm1,One (1999)\n"), build=False)
    assert fetch_listed_ids(clubs) == before
    db = load_database(None, movies=write_file("sku,name,price\nother,Other,1\n"))
    assert "no longer taken as full" in join_notes(db.load(INPUTS / "purchases.csv", build=False))
    assert "y" in fetch_listed_ids(db)


def test_woocommerce_stock_visibility_and_sale_price(load_database, write_file):
    db = load_database(
        None,
        movies=write_file(
            WOOCOMMERCE_HEADER
            + "1,a,A,1,visible,0,0,,9\n2,b,B,1,visible,0,1,,9\n3,c,C,1,visible,1,0,4,9\n4,d,D,-1,visible,1,0,,9\n"
        ),
    )
    assert (fetch_listed_ids(db), fetch_attributes(db, "a")["stock"], fetch_attributes(db, "c")["price"]) == (
        ["b", "c"],
        "0",
        "4",
    )
    db.load(
        movies=write_file(
            WOOCOMMERCE_HEADER + "1,a,A,1,visible,1,0,,9\n2,b,B,1,hidden,1,0,,9\n3,c,C,1,visible,1,0,,9\n"
        ),
        build=False,
    )
    assert (fetch_listed_ids(db), fetch_attributes(db, "c")["price"]) == (["a", "c"], "9")
    assert not {"stock", "sale_price", "regular_price"} & {
        *fetch_attributes(db, "a"),
        *fetch_attributes(db, "c"),
    }
    for stock, expected in ((0, ["c"]), (3, ["a", "c"])):
        db.load(movies=write_file(f"sku,stock\na,{stock}\n"), build=False)
        assert fetch_listed_ids(db) == expected


def test_catalog_in_utf16_with_semicolons_and_localized_booleans(load_database, write_file):
    text = (
        PRODUCTS.read_text()
        .replace(",", ";")
        .replace("true", "WAHR")
        .replace("false", "FALSCH")
        .replace("draft", "active")
    )
    assert fetch_listed_ids(
        load_database(ORDERS, movies=write_file(text.replace("\n", "\r\n").encode("utf-16")))
    ) == [
        "boot",
        "scarf",
        "sock",
    ]


def test_size_variants_are_merged_unless_catalog_separates_them(load_database, write_file):
    lines = ORDERS.read_text().splitlines(keepends=True)
    for db in (load_database(ORDERS), incremental_db := load_database(write_file("".join(lines[:3])))):
        db.load(ORDERS, append=True, build=False)
        assert fetch_sorted_column(db, "select distinct movie_id from events") == [
            "Boot",
            "HAT-1",
            "SCARF-1",
            "SOCK-S",
            "X9.11-0",
        ]
        assert db.database.fetch_scalar("select count(*) from events") == 11
    db = load_database(ORDERS)
    db.load(ORDERS, movies=PRODUCTS, append=True, build=False)
    pairs_sql = "select user_id, movie_id from ratings order by all"
    assert db.database.execute(pairs_sql) == load_database(ORDERS, movies=PRODUCTS).database.execute(
        pairs_sql
    )
    incremental_db.load(movies=write_file("sku,name\nBOOT-38,Small boot\nBOOT-39,Big boot\n"), build=False)
    assert fetch_sorted_column(
        incremental_db, "select user_id[:3] || movie_id from ratings where movie_id ilike 'boot%'"
    ) == ["annBOOT-38", "bobBOOT-39", "fayBOOT-38", "fayBOOT-39"]
    assert fetch_sorted_column(
        load_database(INPUT_DIRECTORY / "one-sku-many-sizes.csv"), "select title from movies"
    )[:2] == ["Clog", "Loafer"]


@pytest.mark.parametrize(
    ("name", "titles"),
    [
        ("etsy-listings", ["Fern print", "Moon sticker", "Owl card"]),
        ("wix-products", ["Oak shelf", "Pine stool"]),
        ("squarespace-products", ["Tulips", "Vase"]),
        ("feed-groups", ["Cap", "Tee"]),
        ("woo-products-short-rows", ["Blanket", "Kettle", "Lamp", "Mug", "Rug"]),
        ("woo-products-ru", ["Кружка", "Плед", "Чайник"]),
    ],
)
def test_vendor_catalog_titles_and_listed_items(load_database, name, titles):
    db = load_database(None, movies=INPUT_DIRECTORY / f"{name}.csv")
    assert fetch_sorted_column(db, "select title from movies") == titles
    assert fetch_sorted_column(db, "select title from listed_movies") == [
        title for title in titles if title != "Vase"
    ]


def test_vendor_order_exports(load_database):
    counts_sql = (
        "select count(distinct movie_id), count(distinct user_id), count(*), count(distinct order_id) "
        "from events"
    )
    db = load_database(INPUT_DIRECTORY / "etsy-sold-items.csv", movies=INPUT_DIRECTORY / "etsy-listings.csv")
    assert (db.database.execute(counts_sql), "502" in fetch_listed_ids(db)) == ([(2, 4, 6, 4)], True)
    assert (
        fetch_sorted_column(
            load_database(INPUT_DIRECTORY / "abandoned-checkouts.csv"), "select kind from events"
        )
        == ["cart"] * 3
    )
    db = load_database(INPUT_DIRECTORY / "ebay-transactions.csv")
    assert fetch_sorted_column(db, "select returned from events where quantity > 0") == [0, 1]
    with pytest.raises(CfduckError, match="names no item"):
        load_database(INPUT_DIRECTORY / "orders-without-items.csv")
    with pytest.raises(CfduckError, match="baskets=True"):
        load_database(INPUT_DIRECTORY / "products-in-one-cell.csv")
    assert load_database(INPUT_DIRECTORY / "products-in-one-cell.csv", baskets=True).database.execute(
        counts_sql
    )[0][:3] == (3, 3, 8)


def test_catalog_with_missing_titles_sparse_skus_or_truncated_row(load_database, write_file):
    assert "No titles" in join_notes(load_database(None, movies=write_file("id,xyz\n1,Kettle\n")).summary)
    assert fetch_listed_ids(
        load_database(None, movies=write_file("id,sku,name\n1,K1,Kettle\n2,,Mug\nTotal,,\n"))
    ) == [
        "2",
        "K1",
    ]
    with pytest.raises(CfduckError, match="3 fields"):
        load_database(None, movies=write_file(WOOCOMMERCE_HEADER + "1,a,A,1,visible,1,0,,9\n2,b,B"))


def test_formats_from_vendor_documentation(load_database, write_file):
    def load_events(text, name="input.csv", columns="movie_id, kind"):
        return load_database(write_file(text, name)).database.execute(
            f"select {columns} from events order by all"
        )

    square = "Date,Time,Time Zone,Item,Qty,Price Point Name,Customer ID\n"
    rows = [
        "2024-07-13,09:00:00,Pacific Time (US & Canada),Tea",
        "2024-01-13,09:00:00,London,Jam",
        "2024-01-13,09:00:00,London,Custom Amount",
    ]
    assert load_events(
        square + "".join(f"{row},1,Regular,a\n" for row in rows), columns="movie_id, happened_at"
    ) == [
        ("Jam", datetime(2024, 1, 13, 9)),
        ("Tea", datetime(2024, 7, 13, 16)),
    ]
    amazon = "date/time,settlement id,type,order id,sku,quantity\n"
    assert load_events(
        amazon
        + "".join(f"2024-03-13,7,{kind},{kind},tea,1\n" for kind in ("Order", "Adjustment", "Liquidations"))
    ) == [("tea", "order")]
    review = '{{"userId": "a", "event": "Product Reviewed", "properties": {{"product_id": "{0}", "rating": {0}}}}}\n'
    assert load_events(review.format(1) + review.format(5), "in.jsonl") == [
        ("1", "dislike"),
        ("5", "productreviewed"),
    ]
    session = (
        '"event_params": [{"key": "page", "value": {}}, {"key": "ga_session_id", "value": {"int_value": 77}}]'
    )
    assert load_events(
        f'{{"event_name": "view_item", "user_pseudo_id": "1.1", {session}, "items": [{{"item_id": "tea"}}]}}\n',
        "in.jsonl",
        "order_id",
    ) == [("77",)]
    personalize_csv = (
        "USER_ID,ITEM_ID,TIMESTAMP,EVENT_TYPE,EVENT_VALUE\na,x,1710320400,rating,4\na,y,1710320400,rating,1\n"
    )
    for extra_row in ("", "a,z,1710320400,watch,77\n"):
        assert fetch_sorted_column(
            load_database(write_file(personalize_csv + extra_row)),
            "select rating from ratings where rating is not null",
        ) == [
            1,
            4,
        ]


def test_order_reloaded_with_different_user_id_is_deduplicated(load_database, write_file):
    first, second = (
        write_file(f"order,customer,sku,date\n1,{user},tea,2024-03-13 09:00\n", f"{user}.csv")
        for user in ("guest7", "ann")
    )
    db = load_database(first)
    for path in (second, first):
        db.load(path, append=True, build=False)
        assert fetch_sorted_column(
            db, "select user_id from events union all select user_id from ratings"
        ) == [
            "ann",
            "ann",
        ]


def test_sqlite_with_a_table_called_source_and_blob_ids(load_database):
    with sqlite3.connect("shop.db") as shop:
        shop.executescript(
            "create table source (customer, sku); insert into source values (x'00ff', cast('tea' as blob))"
        )
    shop.close()
    db = load_database(None, table="source", from_=Path("shop.db"))
    assert db.database.execute("select user_id, movie_id from ratings") == [("00ff", "tea")]


@pytest.mark.parametrize(
    "days", [["2026-12-31", "2027-01-01 18:00", "2027-01-20"], ["31/12/2026", "01/01/2027", "20/01/2027"]]
)
def test_range_filters_accept_dates(store, days):
    store.load(movies=pd.DataFrame({"sku": ["p0", "p1", "p2"], "published": days}), build=False)
    for option, expected in (("at_least", ["p1", "p2"]), ("at_most", ["p0", "p1"])):
        assert sorted(store.recommend_for([], **{option: {"published": "2027-01-01"}}).movie_id) == expected
    store.add_rule("hide", at_most={"published": "2027-01-01"})
    assert {"p0", "p1", "p2"} & set(store.recommend_for([], n=60).movie_id) == {"p2"}


def test_boost_uses_median_for_missing_margin(store):
    store.sql("delete from movie_attributes where name = 'margin' and movie_id = 'p0'")
    before = store.recommend_for([], n=60).set_index("movie_id").score
    store.add_rule("boost", factor="margin")
    assert (store.recommend_for([], n=60).set_index("movie_id").score / before)["p0"] == pytest.approx(1.5)


@pytest.mark.usefixtures("blank_default_file")
def test_replace_catalog_and_warn_on_pin_of_unlisted_item(cli):
    cli("load", ORDERS, "--movies", PRODUCTS, "--no-build")
    cli("load", "--movies", PRODUCTS, "--replace", "--no-build")
    assert list(
        cli("recommend", "di@example.com", "--method", "popular", "--format", "csv").frame.movie_id
    ) == ["boot", "sock", "scarf"]
    assert "will not show" in cli("rule", "pin", "1", "hat").out
