"""A cfduck file in stock DuckDB shells, and attached to a database with other tables."""

import json
import os
import shutil
import subprocess
from functools import partial
from pathlib import Path

import duckdb
import pytest
from support import METHODS

from cfduck.storage.sql_text import render_call

SHELLS = [path for path in os.environ.get("CFDUCK_SHELLS", "").split(os.pathsep) if path]

# Every public macro, by the command that calls it.
COMMANDS = [
    ["recommend", "u1"],
    ["recommend", "u1", "--genre", "drama", "--deny", "Film 1", "--min-year", "1955", "--novelty", "0.3"],
    ["recommend", "--rate", "Film 3=5", "--rate", "m4=1", "--rate", "Film 9"],
    ["recommend", "--all", "-n", "2"],
    ["recommend", "u0", "u3", "--rate", "Film 6=5"],
    [
        "recommend",
        "u1",
        "--diversity",
        "0.5",
        "--max-per",
        "genre=4",
        "--order-by",
        "predicted",
        "--include-seen",
    ],
    ["recommend", "--clicked", "m1", "--clicked", "gone", "--lenient"],
    ["similar", "--all", "-n", "2"],
    ["basket", "m1", "m4", "--genre", "drama"],
    ["audience", "Film 57"],
    ["neighbors", "u1"],
    *(["similar", "film 7", "--method", method] for method in ("auto", "item", "genre")),
    ["predict", "u1", "Film 8"],
    ["predict", "--pairs", "pairs.csv"],
    ["why", "u1", "Film 7"],
    ["why", "Film 6", "--rate", "Film 3=5", "--method", "item"],
    ["search", "film 1"],
    ["info"],
]


def run_shell(executable, sql, file="cfduck.duckdb"):
    """The result rows, or the text of stderr if the shell fails."""
    process = subprocess.run([executable, "-json", "-bail", file], input=sql, capture_output=True, text=True)
    return process.stderr if process.returncode else json.loads(process.stdout.replace("[]\n", "") or "[]")


@pytest.fixture
def shells(clubs_file):
    """All shells, for a test that computes its expected values once and compares each shell with them."""
    if not SHELLS:
        pytest.skip("set CFDUCK_SHELLS to the paths of duckdb shells")
    shutil.copy(clubs_file, "cfduck.duckdb")
    return [partial(run_shell, executable) for executable in SHELLS]


@pytest.fixture(params=SHELLS or [None])
def shell(request, shells):
    return partial(run_shell, request.param)


def fetch_json(shell, query, tolerance=1e-10):
    """The shell's rows, whose last digits may differ between versions."""
    assert shell(f"copy ({query.strip().rstrip(';')}) to 'shell.json' (array true)") == []
    return json.loads(
        Path("shell.json").read_text(), parse_float=lambda text: pytest.approx(float(text), abs=tolerance)
    )


def test_every_macro_matches_cli(shells, cli, write_file):
    write_file("user_id,movie_id\nu1,m2\nnobody,m2\n", "pairs.csv")
    queries = []
    for command in COMMANDS:
        queries.append(cli(*command, "--show-sql").out)
        assert len(queries[-1].splitlines()) <= 150
        rows = json.loads(cli(*command, "--format", "json").out)
        assert rows
        for shell in shells:
            assert fetch_json(shell, queries[-1]) == rows, (shell, command)
    macros = shells[0](
        "select function_name from duckdb_functions() where database_name = 'cfduck' and schema_name = 'main' "
        "and function_type = 'table_macro'"
    )
    assert len(macros) > 5
    assert [macro for macro in macros if f"from {macro['function_name']}(" not in "".join(queries)] == []


def test_every_view_matches_cli(shells, cli):
    views = shells[0]("select view_name from duckdb_views() where schema_name = 'main' and not internal")
    assert len(views) >= 8
    for view in views:
        query = f"from {view['view_name']} order by all limit 300"
        expected = json.loads(cli("sql", query, "--format", "json").out)
        for shell in shells:
            assert fetch_json(shell, query) == expected, (shell, query)


def test_rules_clicks_and_variants_match_cli(shells, cli, store_file):
    inserts = """
        insert into rules (action, movie_id, at_most, factor, place) values
            ('ignore', 'POST', null, null, null), ('hide', null, map {'stock': 0}, null, null),
            ('boost', null, map {'price': 20}, 2, null), ('pin', 'p45', null, null, 2);
        insert into variants (name, share, options) values ('steady', 0.5, {'trend': 0});
        insert into served
        select n, timestamp '2020-09-20' + to_hours(n), 'c' || n % 9, 'recommend',
            variant_of('c' || n % 9), ['p3', 'p7'], null, null
        from range(90) as lists (n);
    """
    inserted_rows = []
    for shell in shells:
        shutil.copy(store_file, "cfduck.duckdb")
        assert shell(inserts) == []
        tables = ["rules", "variants", "served"]
        inserted_rows.append(
            [json.loads(cli("sql", f"from {table}", "--format", "json").out) for table in tables]
        )
    # Every shell inserts the same rows, so one build serves for all.
    assert inserted_rows == [inserted_rows[0]] * len(shells)
    cli("build")
    for query in (
        "from recommendations where user_id in ('c1', 'c2') order by all",
        "from recommend('c1', clicked := ['p2'], events := [{'movie_id': 'p9'}], at_least := map {'price': 3})",
        "from recommend_all(users := ['c1', 'c3'])",
        "from why('c1', 'p7')",
        "from similar_movies('new', lenient := true)",
        "from basket(['p1', 'POST'])",
        "from results",
    ):
        rows = json.loads(cli("sql", query, "--format", "json").out)
        assert rows
        for shell in shells:
            assert fetch_json(shell, query) == rows, (shell, query)


def test_next_query_sees_an_insert(shell):
    [first] = shell("select movie_id from recommendations where user_id = 'u1' and rank = 1")
    after = shell(
        f"insert into ratings values ('u1', '{first['movie_id']}', 5, null); select movie_id from recommend('u1')"
    )
    assert len(after) == 10
    assert first not in after
    assert "uplicate key" in shell(f"insert into ratings values ('u1', '{first['movie_id']}', 1, null)")
    assert shell("select ratings_changed::integer as changed from model_status") == [{"changed": 1}]


def test_errors_reach_the_shell(shell):
    assert "Unknown user" in shell("select count(*) from recommend('nobody')")
    assert "Unknown method" in shell("from recommend('u1', method := 'best')")
    assert "Unknown movie" in shell("from similar_movies('nothing')")


@pytest.mark.parametrize("method", METHODS)
def test_lateral_join_matches_recommend(shells, clubs, method):
    options = {"n": 30, "method": method, "deny": "Film 1", "exclude_genre": "Horror"}
    lateral = (
        render_call("recommend", "WHO", **options)
        .replace("from", "from vip,")
        .replace("'WHO'", "vip.user_id")
    )
    query = f"with vip (user_id) as (values ('u1'), ('u2')) select movie_id {lateral} order by user_id, rank"
    expected = [movie for user in ("u1", "u2") for movie in clubs.recommend(user, **options).movie_id]
    assert len(expected) == 60
    for shell in shells:
        assert shell(query) == [{"movie_id": movie} for movie in expected], shell


def test_lateral_filter_is_applied_or_raises_in_1_5(shell):
    rows = shell(
        "with vip (id, wish) as (values ('u1', 'm61')) select movie_id from vip, recommend(vip.id, allow := vip.wish)"
    )
    is_1_5 = shell("select version() as version")[0]["version"].startswith("v1.5")
    assert rows == [{"movie_id": "m61"}] or (is_1_5 and "Error" in rows)


def test_attached_file_never_reads_callers_tables(critics_file):
    with duckdb.connect() as connection:
        connection.execute(f"attach '{critics_file}' as recs (read_only)")
        connection.execute(
            "create table ratings as select 'Toby' as user_id, 'Decoy' as movie_id, 5.0 as rating, now() as rated_at"
        )
        connection.execute(
            "create table movies as select 'Decoy' as movie_id; create table settings (name text, value text)"
        )
        view = connection.execute(
            "select movie_id from recs.recommendations where user_id = 'Toby' order by rank"
        ).fetchall()
        assert view == [("The Night Listener",), ("Lady in the Water",), ("Just My Luck",)]
        with pytest.raises(duckdb.CatalogException):
            connection.execute("from recs.recommend('Toby')")
        assert connection.execute("use recs; select movie_id from recommend('Toby')").fetchall() == view


def test_every_public_object_has_a_comment(critics):
    condition = "where database_name = current_database() and schema_name = 'main'"
    name_columns = {
        "tables": "table_name",
        "views": "view_name",
        "columns": "column_name",
        "functions": "function_name",
    }
    for kind, name in name_columns.items():
        comments = critics.database.execute(
            f"select {name}, comment from duckdb_{kind}() {condition} and not internal"
        )
        assert comments
        assert [name for name, comment in comments if not comment] == []


def test_shown_sql_contains_editable_score_formula(shells, cli):
    query = cli("recommend", "u1", "--show-sql").out
    assert query.count("score(boost, total") == 1
    expected = list(cli("recommend", "u1", "--method", "trending", "--format", "csv").frame.score)
    for shell in shells:
        rows = shell(query.replace("score(boost, total", "score(0, total"))
        assert [row["score"] for row in rows] == pytest.approx(expected), shell


def test_user_text_is_quoted_in_shown_sql(shell, cli):
    name = "who, n)\n-- cf_value_0 '; select"
    cli("rate", name, "--rate", "m1=5")
    assert len(shell(cli("recommend", name, "--show-sql").out)) == 10


def test_build_script_in_shell_matches_cli_build(shells, cli, clubs_file):
    insert = """
        insert into events (user_id, movie_id, happened_at, kind, quantity) values
            ('u1', 'm61', '2020-10-01', 'Purchase', 2), ('u1', 'm61', '2020-10-02', 'refund', 1),
            ('new', 'm60', null, 'view', 1)
    """
    sources = ["recommend_all(include_seen := true)", "similar_all()", "basket('m1')", "ratings order by all"]
    cli("sql", "--write", insert)
    script = cli("build", "--show-sql").out
    cli("build")
    expected = {
        source: json.loads(cli("sql", f"from {source}", "--format", "json").out) for source in sources
    }
    for shell in shells:
        shutil.copy(clubs_file, "cfduck.duckdb")
        assert shell(insert) == []
        assert shell(script * 2) == []
        for source in sources:
            assert fetch_json(shell, f"from {source}", 1e-6) == expected[source], (shell, source)
