"""Column detection on e-commerce and analytics exports."""

import io
import re
import shlex
import warnings
import zipfile
from compression import zstd
from datetime import datetime

import pandas as pd
import pytest
from support import INPUTS, fetch_ratings

from cfduck import CfduckError

SHOPS = INPUTS / "shops"
COUNTS_SQL = """
    select count(*), count(distinct user_id), count(distinct movie_id), count(distinct order_id),
        count(*) - count(user_id), count(happened_at), (select count(rating) from ratings)
    from events
"""


def fetch_events(db, columns):
    return db.database.execute(f"select {columns} from events order by all")


@pytest.mark.parametrize(
    ("file", "lines", "users", "items", "orders", "guests", "dated"),
    [
        ("rate-is-a-price.csv", 30, 6, 10, 0, 0, 30),
        ("shopify-guests.csv", 12, 0, 3, 12, 12, 12),
        ("shopify-orders.csv", 16, 4, 6, 8, 0, 16),
        ("tracker-events.csv", 24, 4, 3, 4, 0, 24),
        ("till-items.csv", 15, 3, 4, 0, 3, 15),
        ("eventdate.csv", 12, 3, 5, 6, 0, 12),
        ("date-placeholder.csv", 4, 2, 2, 0, 0, 3),
        ("orders-and-products.xlsx", 8, 3, 4, 8, 0, 8),
    ],
)
def test_event_counts(load_database, file, lines, users, items, orders, guests, dated):
    assert load_database(SHOPS / file).database.execute(COUNTS_SQL) == [
        (lines, users, items, orders, guests, dated, 0)
    ]


@pytest.mark.parametrize(
    ("file", "movies", "query", "expected"),
    [
        ("rate-is-a-price.csv", None, "select max(quantity) from events", 3),
        ("shopify-refund.csv", None, "select sum(quantity) from events where order_id = '#308'", 0),
        ("shopify-orders.csv", "shopify-products.csv", "select count(*) from movies", 6),
        (
            "shopify-orders.csv",
            "shopify-products.csv",
            "select count(*) from events where movie_id = 'oak-tray'",
            3,
        ),
        (
            "tracker-events.csv",
            None,
            "select count(distinct happened_at) from events where kind = 'transaction'",
            4,
        ),
        ("till-items.csv", None, "select count(*) from movies where ' ' in title", 4),
        ("id-and-name.csv", None, "select title from movies where movie_id = '70'", "Oak Tray"),
        ("hours-unnamed.csv", None, "select max(quantity) from events", 273),
        ("date-placeholder.csv", None, "select min(happened_at) from events", datetime(2024, 3, 1)),
        ("shipping-weight.csv", None, "select sum(quantity) from events where kind = 'purchase'", 3),
        ("orders-and-products.xlsx", "orders-and-products.xlsx", "select count(*) from movie_attributes", 8),
    ],
)
def test_loaded_values(load_database, file, movies, query, expected):
    assert (
        load_database(SHOPS / file, movies=movies and SHOPS / movies).database.fetch_scalar(query) == expected
    )


def test_dense_columns_outrank_empty_and_sparse_columns(load_database, write_file):
    rows = "".join(f",{'x' * (n == 0)},c{n % 3},p{n % 4},,o{n},\n" for n in range(300))
    db = load_database(write_file(f"user_id,customer_id,customer,sku,order_id,invoice,rating\n{rows}"))
    assert db.summary.columns == {"user": "customer", "movie": "sku", "order": "invoice"}
    assert "customer_id (user)" in db.summary.notes[0]


def test_column_with_values_only_beyond_sample_is_used(load_database, write_file):
    rows = "".join(f"{f'c{n % 3}' * (n > 400)},p{n % 4},o{n}\n" for n in range(500))
    assert load_database(write_file(f"customer_id,sku,order_id\n{rows}")).summary.events.by_users == 99


def test_tied_columns_are_ambiguous_unless_one_to_one(cli, blank_file, write_file):
    command = ["load", "--no-build", "--replace", "--db", blank_file]
    assert "movie = product_id" in cli(*command, write_file("user,product_id,sku\na,1,x\nb,1,x\nb,2,y\n")).out
    file = write_file("user,product_id,sku\na,1,x\nb,1,y\n")
    options = cli(*command, file, fails="could each be the movie").err.partition("one of: ")[2].split(";")
    assert "movie = sku" in cli(*command, file, *shlex.split(options[1])).out


def test_kind_column_is_detected_from_values(load_database, write_file):
    db = load_database(
        write_file(
            "user,item,what,category\na,x,View,Watch\na,y,Comment,Basket\nb,x,follow,Watch\nb,y,share,Watch\n"
        )
    )
    assert db.summary.events.weights == {"view": 1, "comment": 3, "follow": 3, "share": 3}


def test_order_headings_are_not_wide_format(load_database, write_file):
    rows = "".join(f"#{n},{n},5,0,{n + 5},0,1,555{n}\n" for n in range(9))
    with pytest.raises(CfduckError, match="names no item"):
        load_database(
            write_file(f"Name,Subtotal,Shipping,Taxes,Total,Discount Amount,Quantity,Phone\n{rows}")
        )


@pytest.mark.parametrize("placeholder", ["0", "99999999", "0000-00-00 00:00:00"])
@pytest.mark.parametrize(
    "time", ["202403011030", "20240301103000", "1709289000", "2024-03-01 10:30", "45352.4375"]
)
def test_placeholder_timestamp_is_null(load_database, time, placeholder):
    db = load_database(pd.DataFrame({"user": "a", "item": list("xyz"), "date": [time, time, placeholder]}))
    assert fetch_events(db, "happened_at") == [(datetime(2024, 3, 1, 10, 30),)] * 2 + [(None,)]


def test_one_mistyped_date_is_one_bad_row(load_database, write_file):
    with pytest.raises(CfduckError, match=r'1 bad row.*\n  line 4: the time "2024031"'):
        load_database(write_file("user,item,date\na,x,20240301\na,y,20240302\na,z,2024031\n"))


def test_zero_is_valid_in_sequence_number_timestamps(load_database, write_file):
    assert (
        load_database(write_file("user,item,timestamp\na,x,0\na,y,1\na,z,2\n")).database.fetch_scalar(
            "select count(rated_at) from ratings"
        )
        == 3
    )


VISITS_HEADER = "anonymous_id,user_id,item_id,action,timestamp\n"


def test_anonymous_user_is_merged_on_login(load_database, write_file):
    monday = VISITS_HEADER + "v1,,x,view,2024-03-11\n7,,y,view,2024-03-11\nshared,,y,view,2024-03-11\n"
    tuesday = "v1,7,,login,2024-03-12\nshared,8,z,view,2024-03-12\nshared,9,z,view,2024-03-12\n"
    expected = [("7", "x"), ("8", "z"), ("9", "z"), ("shared", "y"), ("visitor:7", "y")]
    assert fetch_events(load_database(write_file(monday + tuesday)), "user_id, movie_id") == expected
    db = load_database(write_file(monday))
    db.load(write_file(monday + tuesday), append=True, build=False)
    assert fetch_events(db, "user_id, movie_id") == expected == sorted(row[:2] for row in fetch_ratings(db))
    db.load(write_file(VISITS_HEADER + "v1,,w,view,2024-03-13\n"), append=True, build=False)
    assert ("7", "w", None) in fetch_ratings(db)
    db.forget("7")
    db.load(write_file(monday + tuesday), append=True, build=False)
    assert fetch_events(db, "user_id, movie_id") == expected[1:]


def test_blank_cells_do_not_overwrite_and_brackets_are_preserved(load_database, write_file):
    db = load_database(
        None, movies=write_file("sku,name,brand,category\nx,Tray,[NEW] Acme [UK],Home\nx,,,\ny,Jug,[Loom],\n")
    )
    db.load(movies=write_file("sku,name,brand,size\nx,,,L\ny,,[Loom],\n"), build=False)
    assert db.database.execute("select title, genres from movies where movie_id = 'x'") == [
        ("Tray", ["Home"])
    ]
    brands = "select value from movie_attributes where name = 'brand' order by movie_id"
    assert db.database.execute(brands) == [("[NEW] Acme [UK]",), ("[Loom]",)]


@pytest.mark.parametrize("total", ["Total;;;3;9,50", ";;Grand Total:;3;9,50", ";;;3;9,50", "TOTAL;3"])
def test_an_accounting_export(load_database, write_file, total):
    rows = (
        "13.03.2024;13047,0;tea;5;2,50\n14.03.2024;13047,0;tea;(2);-1,00\n15.03.2024;13047,0;tea;2-;-1,00\n"
    )
    db = load_database(write_file(f"Date;Customer;Item;Qty;Amount\n{rows}{total}\n"))
    assert fetch_events(db, "user_id, quantity, returned") == [
        ("13047", -2, 0),
        ("13047", -2, 0),
        ("13047", 5, 4),
    ]
    assert "Skipped the final row of totals." in db.summary.notes


BASKETS = [["tea", "jam", "bread"], ["tea"], ["jam", "bread"], ["milk", "tea", "jam", "oats"], ["oats"]]
PADDED = pd.DataFrame([dict(enumerate(basket)) for basket in BASKETS])
ONE_HOT = pd.DataFrame([dict.fromkeys(basket, 1) for basket in BASKETS]).fillna(0).astype(int)
CONTENT_BY_FORMAT = {
    "lines": "\n".join(map(",".join, BASKETS)),
    "semicolons": "\r\n".join(map("; ".join, BASKETS)),
    "padded": PADDED.to_csv(index=False, header=False),
    "numbered": PADDED.rename(columns=lambda n: f"Item {n + 1}").assign(Size=3).to_csv(index=False),
    "one-hot integers": ONE_HOT.to_csv(index=False),
    "one-hot booleans": ONE_HOT.astype(bool).rename_axis("Order ID").to_csv(),
}


@pytest.mark.parametrize("format_name", CONTENT_BY_FORMAT)
def test_baskets(load_database, write_file, format_name):
    file = write_file(CONTENT_BY_FORMAT[format_name])
    with pytest.raises(CfduckError, match="add: baskets=True"):
        load_database(file)
    db = load_database(file, baskets=True)
    db.load(file, baskets=True, append=True, build=False)
    rows = db.database.execute(
        "select list(movie_id order by movie_id) from events group by order_id order by 1"
    )
    assert [row[0] for row in rows] == sorted(map(sorted, BASKETS))


def test_baskets_with_spaces_long_rows_and_list_cells(load_database, write_file):
    assert load_database(SHOPS / "basket-per-line.csv", baskets=True).database.execute(COUNTS_SQL) == [
        (16, 0, 5, 8, 16, 0, 0)
    ]
    db = load_database(write_file("1 2\n" * 300 + "1 2 3 4 5\n"), baskets=True)
    assert db.database.execute(COUNTS_SQL)[0][:4] == (605, 0, 5, 301)
    db = load_database(
        write_file('customer_id,date,items\nann,2024-03-01,"tea, jam"\nbob,2024-03-02,jam\n'), baskets=True
    )
    assert fetch_events(db, "user_id, movie_id") == [("ann", "jam"), ("ann", "tea"), ("bob", "jam")]


def test_a_sheet_by_name_and_no_warnings(load_database, write_file):
    workbook = io.BytesIO()
    with pd.ExcelWriter(workbook) as writer:
        for month in ("March", "April"):
            pd.DataFrame({"user": [month], "item": "x"}).to_excel(writer, sheet_name=month, index=False)
    with zipfile.ZipFile(workbook) as input_archive, zipfile.ZipFile("book.xlsx", "w") as output_archive:
        # Remove the default style, which many xlsx writers omit.
        for name in input_archive.namelist():
            output_archive.writestr(
                name, re.sub(rb"<cellStyles.*</cellStyles>", b"", input_archive.read(name))
            )
    with warnings.catch_warnings(action="error", category=UserWarning):
        assert fetch_ratings(load_database("book.xlsx", sheet="april")) == {("April", "x", None)}
    with pytest.raises(CfduckError, match="Its sheets are: March, April"):
        load_database("book.xlsx", sheet="May")


def test_zstd(load_database, write_file):
    write_file(zstd.compress('user,movie,rating\nChloé,"a, ""b""",4\n'.encode("cp1252")), "ratings.csv.zst")
    assert fetch_ratings(load_database("ratings.csv.zst")) == {("Chloé", 'a, "b"', 4)}


@pytest.mark.parametrize(
    "text",
    [
        "Customer;Item;Qty;Amount\na;x;1.200;1.234,50\n",
        "Customer;Item;Qty\na;x;1.200,00\n",
        'Customer,Item,Qty\na,x,"1,200.00"\n',
    ],
)
def test_thousands_in_a_quantity(load_database, write_file, text):
    assert fetch_events(load_database(write_file(text)), "quantity") == [(1200,)]


def test_later_export_assigns_user_to_guest_order(load_database, write_file):
    header = "order_id,customer_id,sku,date\n2,bob,jam,2024-03-14\n"
    before, after = (write_file(f"{header}1,{name},tea,2024-03-15\n", f"{name}s.csv") for name in ("", "ann"))
    db = load_database(before)
    for file in (after, before):
        db.load(file, append=True, build=False)
        assert fetch_events(db, "user_id, movie_id") == [("ann", "tea"), ("bob", "jam")]


ANALYTICS_HEADER = "event_name,event_timestamp,user_pseudo_id,user_id,transaction_id,item_id,item_name\n"


def test_analytics_export_with_later_refunds_logins_and_missing_ids(load_database, write_file):
    lines = [
        "purchase,1710000000,v,,1,t,Tea",
        "purchase,1710000000,v,,1,j,Jam",
        "purchase,1710000050,v,,2,(not set),Tea",
    ]
    db = load_database(write_file(ANALYTICS_HEADER + "\n".join(lines)))
    db.load(write_file(ANALYTICS_HEADER + "login,1710000100,v,ann,,,\n"), append=True, build=False)
    assert fetch_ratings(db) == {("ann", "t", None), ("ann", "j", None)}
    for _ in range(2):
        db.load(write_file(ANALYTICS_HEADER + "refund,1710000200,server,,1,,\n"), append=True, build=False)
    assert fetch_ratings(db) == {("ann", "t", None)}
    assert db.database.fetch_scalar("select sum(quantity) from events") == 1


def test_basket_files_with_same_first_line_are_not_deduplicated(load_database, write_file):
    days = [
        write_file("bread,milk\neggs,tea\n", "monday.csv"),
        write_file("bread,milk\nrice,oil\n", "tuesday.csv"),
    ]
    assert load_database(days, baskets=True).summary.loaded == 8


def test_negative_and_untracked_stock(load_database, write_file):
    header = "Handle,Title,Variant Inventory Tracker,Variant Inventory Qty,Variant Price\n"
    db = load_database(
        None, movies=write_file(f"{header}tee,Tee,shopify,-3,5\ntee,,shopify,3,5\nmug,Mug,,0,4\n")
    )
    assert db.database.execute("select movie_id, value from movie_attributes where name = 'stock'") == [
        ("tee", "3")
    ]
