"""Each layout in exports.toml has a synthetic sample file. All files with the same role contain the same data."""

from datetime import datetime

import pytest
from support import INPUTS

from cfduck.load.layouts.exports import load_exports

WITHOUT_BUYERS = ("Amazon all orders", "Amazon transactions")
PURCHASES_SQL = """
    select split_part(user_id, '@', 1), movie_id, sum(quantity - returned), min(happened_at) from events
    where quantity > returned group by user_id, movie_id, order_id order by 4, 2
"""


def get_export_path(name):
    [path] = [path for path in (INPUTS / "exports").iterdir() if path.stem == name]
    return path


def parametrize_exports(role):
    return pytest.mark.parametrize("name", [export.name for export in load_exports() if export.role == role])


@parametrize_exports("ratings")
def test_order_and_event_exports_load_same_purchases(load_database, name):
    db = load_database(get_export_path(name))
    ann, bob = (None, None) if name in WITHOUT_BUYERS else ("ann", "bob")
    assert db.summary.layout == name
    assert db.database.execute(PURCHASES_SQL) == [
        (ann, "jam", 1, datetime(2024, 3, 13, 9)),
        (ann, "tea-l", 2, datetime(2024, 3, 13, 9)),
        (bob, "jam", 1, datetime(2024, 3, 14, 9)),
    ]
    assert db.database.fetch_scalar("select count(rating) from ratings") == 0


LOAD_ORDERS = ["together", "orders first", "catalog first"]


@pytest.mark.parametrize(
    ("name", "load_order"),
    [
        # Load order is handled identically for all layouts with ids, so each of those tests only one order.
        (export.name, load_order)
        for number, export in enumerate(entry for entry in load_exports() if entry.role == "movies")
        for load_order in (LOAD_ORDERS if export.has_no_ids else [LOAD_ORDERS[number % 3]])
    ],
)
def test_orders_join_catalog_in_any_load_order(load_database, name, load_order):
    orders, catalog = get_export_path("Shopify orders"), get_export_path(name)
    if load_order == "together":
        db = load_database(orders, movies=catalog)
    elif load_order == "orders first":
        db = load_database(orders)
        db.load(movies=catalog, build=False)
    else:
        db = load_database(None, movies=catalog)
        db.load(orders, build=False)
    assert db.load(orders, append=True, build=False).loaded == 0
    assert db.database.execute("select title from movies order by 1") == [("Green Tea",), ("Plum Jam",)]
    user_titles_sql = "select user_id[:3], title from ratings inner join movies using (movie_id) order by all"
    assert db.database.execute(user_titles_sql) == [
        ("ann", "Green Tea"),
        ("ann", "Plum Jam"),
        ("bob", "Plum Jam"),
    ]
    tea_sql = "select name, value from movie_attributes inner join movies using (movie_id) where title = 'Green Tea'"
    attributes = {row for row in db.database.execute(tea_sql) if row[0] in ("price", "stock")}
    assert attributes == {("price", "2.50"), ("stock", "7")}


@parametrize_exports("profile")
def test_profile_is_rescaled_to_database_scale(load_database, name):
    db = load_database(INPUTS / "misreads/shop-ratings.csv", movies=INPUTS / "misreads/plain-movies.csv")
    assert db.read_profile(get_export_path(name)).ratings == {"id:11": 5, "id:12": 1}


@pytest.mark.usefixtures("blank_default_file")
def test_the_summary_names_the_layout(cli):
    output = cli(
        "load",
        get_export_path("Square item sales"),
        "--movies",
        get_export_path("Square item library"),
        "--no-build",
    ).out
    assert "Layout: Square item sales" in output
    assert "Layout of Square item library.csv: Square item library" in output
    cli("load", get_export_path("Shopify products"), "--append", fails="Load it with --movies")
