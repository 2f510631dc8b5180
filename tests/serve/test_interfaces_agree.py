"""For seeded draws from every option, SQL, Python, the CLI and HTTP give the same rows."""

import json
import random
import shutil

import pytest
from serving import Server
from support import generate_club_movies

import cfduck
from cfduck.options import Cutoffs
from cfduck.query.registry import QUERY_TYPES
from cfduck.storage.sql_text import render_call

pytestmark = pytest.mark.xdist_group("interfaces agree")

MOVIES = [f"m{index}" for index in range(60)]
VALUES = {
    "n": [1, 4, 70],
    "recency": [0.0, 1.5],
    "trend": [0.0, 2.0],
    "novelty": [0.4],
    "lenient": [True],
    "by_id": [True],
    "measure": ["pearson", "cosine", "euclidean", "jaccard"],
    "candidates": [12],
    "neighbors": [5],
    "min_overlap": [6],
    "min_similarity": [-0.5, 0.2],
    "shrinkage": [3.0],
    "use_rules": [False],
    "sink_shown": [False],
    "allow": [MOVIES[::2], MOVIES[5:25]],
    "deny": [MOVIES[::3], ["m4"]],
    "attribute": [{"brand": ["Brand1", "Brand2"]}],
    "at_least": [{"price": 12.0}],
    "at_most": [{"price": 45.0}],
    "genre": [["Drama", "Comedy"]],
    "exclude_genre": [["Horror"]],
    "min_year": [1960],
    "max_year": [2000],
    "min_ratings": [18],
    "min_support": [2],
    "include_seen": [True],
    "diversity": [0.5],
    "max_per": [{"brand": 2}],
    "order_by": ["predicted"],
}
CUTOFF_METHODS = {
    "method": ["user", "textbook", "item"],
    "similar_method": ["item"],
    "neighbor_method": ["user", "textbook"],
}
METHODS = {
    "method": ["learned", "user", "item", "textbook", "genre", "popular", "trending"],
    "similar_method": ["learned", "item", "genre"],
    "audience_method": ["learned", "user", "item", "textbook", "genre"],
    "neighbor_method": ["user", "textbook"],
}
# For each query type: the macro's arguments, the command, and the route with its fields.
REQUESTS = {
    "recommend": (["u1"], ["recommend", "u1"], ("/recommend", {"user": "u1"})),
    "recommend_for": (
        [["m3", "m9"]],
        ["recommend", "--clicked", "m3", "--clicked", "m9"],
        ("/recommend", {"clicked": ["m3", "m9"]}),
    ),
    "recommend_all": ([], ["recommend", "--all"], None),
    "recommend_group": ([["u0", "u3"]], ["recommend", "u0", "u3"], None),
    "similar_movies": (["m7"], ["similar", "m7"], ("/similar", {"movie": "m7"})),
    "similar_all": ([], ["similar", "--all"], None),
    "basket": ([["m1", "m4"]], ["basket", "m1", "m4"], ("/basket", {"movie": ["m1", "m4"]})),
    "why": (["u1", "m7"], ["why", "u1", "m7"], ("/why", {"user": "u1", "movie": "m7"})),
    "why_for": (
        [["m3"], "m6"],
        ["why", "m6", "--clicked", "m3"],
        ("/why", {"clicked": ["m3"], "movie": "m6"}),
    ),
    "audience": (["m57"], ["audience", "m57"], ("/audience", {"movie": "m57"})),
    "similar_users": (["u1"], ["neighbors", "u1"], None),
    "predict": (["u1", "m8"], ["predict", "u1", "m8"], None),
    "find_movies": (["film 1"], ["search", "film 1"], ("/search", {"text": "film 1"})),
}
OPTIONS_PER_CALL = 8


@pytest.fixture(scope="module")
def path(clubs_file, tmp_path_factory):
    """Ratings with attributes, rules, impressions, and a placement for each query type."""
    path = shutil.copy(clubs_file, tmp_path_factory.mktemp("interfaces"))
    movies = generate_club_movies().assign(
        brand=lambda rows: [f"Brand{index % 4}" for index in rows.index], price=range(62)
    )
    with cfduck.connect(path) as db:
        db.sql(
            "insert into served select index, timestamp '2020-09-20' + to_hours(index), 'u1', 'recommend', null, "
            "['m7', 'm10', 'm22'], null, null from range(9) as lists (index)"
        )
        db.load(movies=movies)
        db.add_rule("hide", "m13")
        db.add_rule("boost", factor=3, attribute={"brand": "Brand2"})
        for question in ("recommend", "similar", "basket"):
            db.add_placement(
                f"cheap-{question}", question, n=6, at_most={"price": 50}, deny=["m10"], novelty=0.2
            )
            db.add_rule("pin", "m20", place=2, placement=f"cheap-{question}")
    return path


@pytest.fixture(scope="module")
def server(path):
    with Server("--db", path) as server:
        yield server


def draw_options(query_type, rng):
    """Option sets that together have each of the query type's options once."""
    names = [name for name in query_type.options.__annotations__ if name != "method"]
    rng.shuffle(names)
    values = VALUES | {"placement": [f"cheap-{query_type.question}"]}
    if query_type.input_options:
        values |= {"allow": [[f"u{index}" for index in range(40)]], "deny": [["u3", "u6"]]}
    for start in range(0, len(names) or 1, OPTIONS_PER_CALL):
        options = {name: rng.choice(values[name]) for name in names[start : start + OPTIONS_PER_CALL]}
        if query_type.method_resolver:
            methods = CUTOFF_METHODS if options.keys() & Cutoffs.__annotations__ else METHODS
            options["method"] = rng.choice(methods[query_type.method_resolver])
        yield options


def to_flags(options):
    for name, value in options.items():
        flag = "-n" if name == "n" else f"--{name.replace('_', '-')}"
        if isinstance(value, bool):
            yield flag if value else {"use_rules": "--no-rules", "sink_shown": "--keep-shown"}[name]
        elif isinstance(value, dict):
            for key, items in value.items():
                yield from (
                    f"{flag}={key}={item}" for item in (items if isinstance(items, list) else [items])
                )
        else:
            for item in value if isinstance(value, list) else [value]:
                yield from (flag, item)


def test_every_query_type_is_covered():
    assert REQUESTS.keys() == QUERY_TYPES.keys()


@pytest.mark.parametrize("name", REQUESTS)
def test_interfaces_give_the_same_rows(name, path, server, connect, cli):
    arguments, command, request = REQUESTS[name]
    db, row_count = connect(path, read_only=True), 0
    for options in draw_options(QUERY_TYPES[name], random.Random(name)):
        expected = db.lazy.sql(render_call(name, *arguments, **options)).records()
        row_count += len(expected)
        for _ in ("planned in full", "from cached steps"):
            assert getattr(db.lazy, name)(*arguments, **options).records() == expected, options
        assert (
            json.loads(cli(*command, *to_flags(options), "--db", path, "--format", "json").out) == expected
        ), options
        if request:
            route, fields = request
            http_options = {
                option: value for option, value in options.items() if option not in ("by_id", "lenient")
            }
            response = server.post(route, fields | http_options)
            rows = next(response[key] for key in ("items", "users", "terms") if key in response)
            if name == "basket":  # The server is always lenient, and so replaces an empty basket.
                expected = db.lazy.basket(*arguments, **options | {"lenient": True}).records()
            assert rows == [{column: row[column] for column in rows[0]} for row in expected], options
    assert row_count
