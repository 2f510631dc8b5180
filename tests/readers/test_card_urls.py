"""Each catalog layout gives its vendor's link and main image, and templates give any other."""

import pandas as pd
import pytest
from support import INPUTS, generate_order_lines, generate_products

from cfduck.load.card_urls import find_card_url
from cfduck.load.layouts.exports import load_exports

SHOPIFY_IMAGE = "https://cdn.shopify.com/s/files/1/0001/0002/files/tea.jpg?v=1700000000"
# The link and image of Green Tea, and the link of Plum Jam, which has no image.
EXPECTED_URLS = {
    "Shopify products": ("/products/tea", SHOPIFY_IMAGE, "/products/jam"),
    "Shopify products, from 2025": ("/products/tea", SHOPIFY_IMAGE, "/products/jam"),
    "WooCommerce products": (
        "/?post_type=product&p=20",
        "https://shop.example/wp-content/uploads/2024/03/tea.jpg",
        "/?post_type=product&p=23",
    ),
    "Magento products": ("/green-tea.html", "/media/catalog/product/t/e/tea.jpg", "/plum-jam.html"),
    "Wix products": (
        "/product-page/green-tea",
        "https://static.wixstatic.com/media/a1b2c3_9f01~mv2.jpg",
        "/product-page/plum-jam",
    ),
    "Squarespace products": (
        "/shop/p/green-tea",
        "https://images.squarespace-cdn.com/content/v1/5f01/1700000000000-AB/tea.jpg",
        "/pantry/p/plum-jam-x7k2p",
    ),
    "Etsy listings": (
        None,
        "https://i.etsystatic.com/1001/r/il/ab12cd/2002/il_fullxfull.2002_tea1.jpg",
        None,
    ),
    "Product feed": (
        "https://shop.example/tea?size=s",
        "https://shop.example/tea.jpg",
        "https://shop.example/jam",
    ),
    "Square item library": (None, None, None),
    "Amazon listings": (None, None, None),
}


def fetch_attribute(db, name):
    query = "select title, value from movie_attributes inner join movies using (movie_id) where name = "
    rows = db.database.execute(f"{query}'{name}'")
    assert len(rows) == len(dict(rows))
    return dict(rows)


@pytest.mark.parametrize("name", [export.name for export in load_exports() if export.role == "movies"])
def test_export_gives_vendor_link_and_main_image(load_database, name):
    [path] = (INPUTS / "exports").glob(f"{name}.*")
    db = load_database(None, movies=path)
    links, images = fetch_attribute(db, "link"), fetch_attribute(db, "image")
    assert (links.get("Green Tea"), images.pop("Green Tea", None), links.get("Plum Jam")) == EXPECTED_URLS[
        name
    ]
    assert images == {}
    assert ("2 of 2 products have no link" in " ".join(db.summary.notes)) == (not links)


def test_etsy_link_has_the_listing_id_from_the_orders(load_database, write_file):
    orders = write_file(
        "Sale Date,Item Name,Buyer,Quantity,Listing ID,Order ID\n03/13/24,Green Tea,ann,1,1234567890,1\n"
    )
    db = load_database(orders, movies=INPUTS / "exports/Etsy listings.csv")
    assert fetch_attribute(db, "link") == {"Green Tea": "https://www.etsy.com/listing/1234567890"}
    assert "1 of 2 products have no link" in " ".join(db.summary.notes)


def test_templates_encode_their_values(load_database, write_file):
    catalog = write_file(
        "sku,name,Meta: range,photo\n"
        "A/1 #2,Zoë's Tea & Jam!,50% off?,/a b/c.jpg;d.jpg\n"
        "B,Mug,,https://cdn.example/mug.jpg?w=1\n"
    )
    db = load_database(
        None,
        movies=catalog,
        link_template="/it's/{Name:slug}/{movie_id}?range={meta_range}",
        image_template="/media/{photo:path}",
    )
    assert fetch_attribute(db, "link") == {
        "Zoë's Tea & Jam!": "/it's/zo%C3%AB-s-tea-jam/A%2F1%20%232?range=50%25%20off%3F"
    }
    assert fetch_attribute(db, "image") == {
        "Zoë's Tea & Jam!": "/media/a%20b/c.jpg",
        "Mug": "https://cdn.example/mug.jpg?w=1",
    }
    assert "1 of 2 products have no link" in " ".join(db.summary.notes)


def test_default_link_can_be_overridden(load_database):
    catalog = pd.DataFrame({"Handle": ["tea"], "Title": "Tea", "Variant Price": 2})
    db = load_database(None, movies=catalog.assign(link="/own"))
    db.load(movies=catalog, link_template="", build=False)
    assert fetch_attribute(db, "link") == {"Tea": "/own"}


@pytest.mark.usefixtures("blank_default_file")
def test_refresh_takes_templates_and_rejects_invalid_ones(cli, write_file):
    catalog = write_file("sku,name,price\na,Tea,2\n")
    cli("refresh", "--movies", catalog, "--link-template", "/p/{sku}")
    assert "/p/a" in cli("sql", "from movie_attributes").out
    cli("load", "--movies", catalog, "--link-template", "/{slug}", fails='the column "slug"')
    for template in ("javascript:{sku}", "/p/sku", "/{sku}/{name"):
        cli("load", "--movies", catalog, "--image-template", template, fails="--image-template must start")
    cli("load", INPUTS / "purchases.csv", "--link-template", "/{sku}", fails="requires --movies")


def test_templates_change_no_feature_or_list(load_database):
    def fetch_features_and_list(**templates):
        db = load_database(generate_order_lines(12), movies=generate_products(), **templates)
        features = db.database.execute("from cf_internal.features order by all")
        return features, db.lazy.similar_movies("p1", method="genre").records(), fetch_attribute(db, "image")

    features, rows, _ = fetch_features_and_list()
    new_features, new_rows, images = fetch_features_and_list(
        link_template="/{brand}", image_template="/{stock}"
    )
    assert (len(images), len(rows), new_features) == (48, 10, features)
    assert [(row["movie_id"], row["score"]) for row in new_rows] == [
        (row["movie_id"], row["score"]) for row in rows
    ]


@pytest.mark.parametrize(
    ("attributes", "expected"),
    [
        ({"additional_image_link": "/b.jpg", "image_link": "/a.jpg"}, "/a.jpg"),
        ({"base_image": "/b.jpg", "image": "/a.jpg|/c.jpg"}, "/a.jpg"),
        ({"images": "https://x.example/a.jpg https://x.example/b.jpg"}, "https://x.example/a.jpg"),
        ({"image": "https://x.example/w_9,h_9/a b.jpg;v=1"}, "https://x.example/w_9,h_9/a%20b.jpg;v=1"),
    ],
)
def test_card_has_the_main_image(attributes, expected):
    assert find_card_url(attributes, "image") == expected
