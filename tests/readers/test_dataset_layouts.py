"""The layouts of published datasets, tested with small synthetic files."""

import gzip
import shutil

import pytest
from support import fetch_ratings

FLAGS = "|0|1|0|1" + "|0" * 15  # Action and Animation.
MOVIELENS = {
    "latest": {
        "ratings.csv": "userId,movieId,rating,timestamp\n1,10,4.0,964982703\n2,11,3.0,964982704\n",
        "movies.csv": (
            'movieId,title,genres\n10,"Café, The (1995)",Action|Animation\n11,Plain (2001),(no genres listed)\n'
        ),
        "links.csv": "movieId,imdbId,tmdbId\n10,0114709,862\n11,0113497,\n",
        "tags.csv": "userId,movieId,tag,timestamp\n1,10,fun,1\n",
    },
    "1m": {
        "ratings.dat": "1::10::4::964982703\n2::11::3::964982704\n",
        "movies.dat": "10::Café, The (1995)::Action|Animation\n11::Plain (2001)::\n".encode("latin-1"),
    },
    "100k": {
        "u.data": "1\t10\t4\t964982703\n2\t11\t3\t964982704\n",
        "u.item": (
            f"10|Café, The (1995)|01-Jan-1995||http://example.org/a{FLAGS}\n"
            f"11|Plain (2001)|01-Jan-2001||http://example.org/b|1{'|0' * 18}\n"
        ).encode("latin-1"),
    },
}


@pytest.mark.parametrize("edition", MOVIELENS)
@pytest.mark.parametrize("is_zipped", [False, True])
def test_movielens_directories_and_zips(load_database, write_file, edition, is_zipped):
    for name, content in MOVIELENS[edition].items():
        write_file(content, f"download/ml/{name}")
    db = load_database(shutil.make_archive("ml", "zip", "download") if is_zipped else "download/ml")
    assert fetch_ratings(db) == {("1", "10", 4), ("2", "11", 3)}
    assert db.database.fetch_scalar("select year(min(rated_at)) from ratings") == 2000
    assert db.database.execute("from movies order by movie_id") == [
        ("10", "The Café", 1995, ["Action", "Animation"], "tt0114709" if edition == "latest" else None),
        ("11", "Plain", 2001, [], "tt0113497" if edition == "latest" else None),
    ]


LAYOUTS = {
    "FilmTrust": ("1 1 2\n1 2 4\n1 2 3.5\n", {}, {("1", "1", 2), ("1", "2", 3.5)}),
    "Book-Crossing": (
        '"User-ID";"ISBN";"Book-Rating"\n"27";"034545104X";"0"\n"27";"01550é1224";"5"\n'.encode("latin-1"),
        {"unrated": 0},
        {("27", "034545104X", None), ("27", "01550é1224", 5)},
    ),
    "Amazon reviews": (
        gzip.compress(
            b'{"reviewerID": "A1", "asin": "0012", "overall": 5.0, "vote": "7", "style": {"a": 1}}\n'
        ),
        {},
        {("A1", "0012", 5)},
    ),
    "Amazon ratings": ("0012,A1,5.0,1393372800\n", {"columns": {"movie": 1, "user": 2}}, {("A1", "0012", 5)}),
    "Last.fm": ("userID\tartistID\tweight\n2\t51\t13883\n", {"implicit": True}, {("2", "51", None)}),
    "orders": ("order_id,customer,sku,quantity\n1,a,x,2\n", {}, {("a", "x", None)}),
    "custom column names": (
        "wer,was,note\na,x,2\n",
        {"columns": {"user": "wer", "movie": "Was", "rating": 3}},
        {("a", "x", 2)},
    ),
}


@pytest.mark.parametrize("source", LAYOUTS)
def test_published_dataset_layouts(load_database, write_file, source):
    content, options, expected = LAYOUTS[source]
    assert fetch_ratings(load_database(write_file(content), **options)) == expected


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("ml-latest-small", (100836, 610, 9742, 0.5, 5)),
        ("movietweetings-100k", (100000, 16554, 10506, 0, 10)),
    ],
)
def test_real_data(load_database, data, name, expected):
    summary = "select ratings, users, movies, scale_min, scale_max from summary"
    assert load_database(data / name).database.execute(summary) == [expected]
