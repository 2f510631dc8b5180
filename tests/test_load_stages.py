"""A load's stages share only the temporary tables listed here, and its scripts share no variables."""

import ast
import re
from pathlib import Path

import pytest

import cfduck
from cfduck.storage.scripts import SQL

STAGE_OUTPUTS = {
    "parse": {"cf_parsed"},
    # For an event log, also its lines and the stored data to compare them with. setup.sql creates the id mappings.
    "clean": {"cf_cleaned", "cf_lines", "cf_rating_rows", "cf_kinds", "cf_files", "cf_stored_events"},
    "pairs": {"cf_incoming", "cf_new_events", "cf_superseded_events", "cf_net_events"},
    "describe": {"cf_rated_movies", "cf_movies"},
    "store": set(),
    "catalog": set(),
}
SCRIPTS = {
    path.relative_to(SQL).with_suffix("").as_posix(): re.sub("--.*", "", path.read_text())
    for path in (SQL / "load").rglob("*.sql")
}


def find_names(pattern, stage):
    return {
        name for script, sql in SCRIPTS.items() if f"/{stage}/" in script for name in re.findall(pattern, sql)
    }


def find_input_variables(sql):
    return set(re.findall(r"getvariable\('(\w+)'\)", sql)) - set(re.findall(r"set variable (\w+)", sql))


def find_script_calls():
    """Yield the script, the function and the keyword arguments of each call that is passed a load script."""
    for path in Path(cfduck.__file__).parent.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Call):
                for argument in node.args:
                    if isinstance(argument, ast.Constant) and argument.value in SCRIPTS:
                        yield (
                            argument.value,
                            ast.unparse(node.func),
                            {keyword.arg for keyword in node.keywords},
                        )


def test_a_stage_reads_only_the_outputs_of_other_stages():
    for stage, outputs in STAGE_OUTPUTS.items():
        private_tables = find_names(r"temp (?:table|view) (cf_\w+)", stage) - outputs
        for other_stage in STAGE_OUTPUTS.keys() - {stage}:
            assert not private_tables & find_names(r"cf_\w+", other_stage), (stage, other_stage)


@pytest.mark.parametrize(("table", "expected_stage"), [("cf_parsed", "parse"), ("cf_cleaned", "clean")])
def test_rows_are_modified_only_by_the_stage_that_creates_them(table, expected_stage):
    pattern = rf"(?:update|delete from|insert into) {table}\b"
    assert {stage for stage in STAGE_OUTPUTS if find_names(pattern, stage)} == {expected_stage}


def test_each_script_is_passed_exactly_the_variables_that_it_reads():
    called_scripts = set()
    for script, function, variables in find_script_calls():
        called_scripts.add(script)
        assert variables == find_input_variables(SCRIPTS[script]), script
        if "getvariable" in SCRIPTS[script]:
            assert function in ("run_scoped", "fetch_record"), script
    assert {script for script, sql in SCRIPTS.items() if "getvariable" in sql} <= called_scripts


def test_a_view_or_macro_that_reads_variables_is_used_only_by_its_own_script():
    users = {
        (name, other_script == script)
        for script, sql in SCRIPTS.items()
        for name, body in re.findall(r"temp (?:view|macro) (cf_\w+)(.*?);\n", sql, re.DOTALL)
        if "getvariable" in body
        for other_script, other_sql in SCRIPTS.items()
        if re.search(rf"\b{name}\b", other_sql)
    }
    assert ("cf_has_field", True) in users
    assert [name for name, is_own_script in users if not is_own_script] == []


def test_a_load_leaves_no_variables(connect, write_file):
    db = connect("new.duckdb")
    ratings = write_file("user,movie,rating\nann,a,4\nbob,a,2\n", "ratings.csv")
    orders = write_file(
        "customer,product,order_id,date\nann,a,1,2024-01-31\nbob,b,2,2024-02-01\n,,,x\n", "orders.csv"
    )
    movies = write_file("id,title,price\na,Salt &amp; pepper,3\nb,Boot,9\n", "movies.csv")
    for options in (
        {"ratings": ratings, "scale": (1, 5)},
        {"ratings": orders, "movies": movies, "replace": True, "skip_bad_rows": True},
        {"ratings": orders, "append": True, "skip_bad_rows": True},
        {"movies": movies},
    ):
        db.load(build=False, **options)
        assert db.database.execute("select name from duckdb_variables()") == [], options
