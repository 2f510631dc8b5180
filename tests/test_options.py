"""SQL, Python, the CLI and HTTP have the same options, from one declaration."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from typing import get_args

import pytest

import cfduck
from cfduck import CfduckError, options
from cfduck.recommender.queries import Queries
from cfduck.storage.scripts import SQL

MACROS = {
    "recommend": options.ListOptions,
    "recommend_group": options.GroupOptions,
    "why": options.WhyOptions,
    "similar_movies": options.SimilarOptions,
    "similar_users": options.NeighborOptions,
    "basket": options.BasketOptions,
    "audience": options.AudienceOptions,
}


def test_macro_parameters_match_python_options(critics):
    query = (
        "select function_name, parameters from duckdb_functions() where not internal and schema_name = 'main'"
    )
    parameters = dict(critics.database.execute(query))
    for macro, declared_options in MACROS.items():
        assert set(parameters[macro]) - {
            "who",
            "movie",
            "movies",
            "users",
            "profiles",
            "clicked",
            "events",
        } == set(declared_options.__annotations__), macro
    assert [macro for macro in parameters if not hasattr(critics, macro)] == []


def test_sql_and_python_accept_the_same_methods(critics):
    for methods, call in (
        (options.Method, "recommend('Toby'"),
        (options.SimilarMethod, "similar_movies('Just My Luck'"),
    ):
        with pytest.raises(CfduckError, match=f"Choose from: {', '.join(get_args(methods))}.$"):
            critics.sql(f"from {call}, method := 'best')")
    files = {path.stem for path in (SQL / "methods").glob("*.sql")}
    assert files - {"interface", "shared", "custom"} == set(get_args(options.Method)) - {"auto"}


def test_misspelled_option_error_suggests_the_closest_name(critics):
    with pytest.raises(CfduckError, match=r'^Unknown option "min_yaer". Did you mean min_year\?$'):
        critics.recommend("Toby", min_yaer=3)


def test_version_flag_prints_package_version(cli):
    assert cli("--version").out == f"cfduck {cfduck.__version__}\n"


def parse_help(text):
    """The first spelling of each flag in a --help text, by heading."""
    sections = re.findall(r"^(\S.*):\n((?:  .*\n)+)", text, re.MULTILINE)
    return {heading: re.findall(r"^  (?:-o, )?(-[-\w]+)", body, re.MULTILINE) for heading, body in sections}


def test_help_groups_options_by_topic(cli):
    flags = parse_help(cli("recommend", "--help").out)
    assert list(flags) == [
        "Arguments", "Options", "Ratings and clicks", "Scoring", "Filters", "Variety", "Neighbors",
        "Ids and titles", "Input files", "Output", "Database",
    ]  # fmt: skip
    assert flags["Options"] == ["--all", "--table", "--users", "-n", "--help"]
    assert set(flags["Variety"]) == {"--novelty", "--diversity", "--max-per"}
    assert {"--min-year", "--allow-file", "--use-rules"} <= set(flags["Filters"])
    assert flags["Database"] == ["--db", "--memory", "--threads"]


@pytest.mark.parametrize(
    ("command", "usage"), [("recommend", "[USER]..."), ("predict", "[USER] [MOVIE]"), ("sql", "QUERY")]
)
def test_usage_names_the_arguments(cli, command, usage):
    assert cli(command, "--help").out.splitlines()[0] == f"Usage: cfduck {command} [OPTIONS] {usage}"


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("", {}),
        ("-n 3 --trend 0 --method item", {"n": 3, "trend": 0.0, "method": "item"}),
        ("--no-rules --keep-shown --lenient", {"use_rules": False, "sink_shown": False, "lenient": True}),
        ("--genre War --genre 'a,b' --deny ''", {"genre": ["War", "a,b"], "deny": [""]}),
        ("--attribute Brand=A,B --attribute brand=C", {"attribute": {"brand": ["A,B", "C"]}}),
        ("--at-least stock=1,from=2027-01-01", {"at_least": {"stock": 1.0, "from": "2027-01-01"}}),
        ("--max-per brand=2 --max-per size=1", {"max_per": {"brand": 2, "size": 1}}),
    ],
)
def test_flags_reach_the_api_parsed(cli, critics_file, monkeypatch, flags, expected):
    calls = []

    def record_call(self, user, clicked, **received_options):
        calls.append(received_options)
        return self.sql("select 1")

    monkeypatch.setattr(Queries, "recommend", record_call)
    cli("recommend", "Toby", "--db", critics_file, "--format", "csv", *shlex.split(flags))
    # As JSON, 0, 0.0 and False differ.
    assert json.dumps(calls, sort_keys=True) == json.dumps([expected], sort_keys=True)


def test_stored_options_are_parsed_by_declared_type(cli, blank_file, monkeypatch):
    calls = []
    monkeypatch.setattr(
        cfduck.Recommender, "add_placement", lambda *_, fields, **stored_options: calls.append(stored_options)
    )
    assignments = ["n=4", "trend=0", "include-seen=True", "deny=12", "deny=13", "at_most=price=20"]
    cli("placement", "add", "gifts", "--db", blank_file, *(f"--set={text}" for text in assignments))
    expected = {"n": 4, "trend": 0, "include_seen": True, "deny": ["12", "13"], "at_most": {"price": 20.0}}
    assert json.dumps(calls) == json.dumps([expected])


@pytest.mark.parametrize(
    ("name", "value", "flag"),
    [("novelty", 2, "--novelty"), ("n", -1, "-n")],
)
def test_each_interface_spells_the_parameter_of_an_sql_error(cli, critics_file, connect, name, value, flag):
    cli("recommend", "Toby", "--db", critics_file, flag, value, fails=f"Error: {flag} must be ")
    with pytest.raises(CfduckError, match=f"^{name} must be "):
        connect(critics_file, read_only=True).recommend("Toby", **{name: value})


NEW_DECLARATIONS = """
    max_age: Annotated[int | None, Option("The maximum age.", Topic.FILTERS)]
    never_with: Annotated[Attributes | None, Option("Excluded attributes.", Topic.VARIETY)]
"""
PROBE = """
import json, sys
from cfduck.cli.app import create_app
from cfduck.query import macros, registry
from cfduck.recommender.queries import Queries
from cfduck.serve import schemas
from cfduck.serve.query_strings import parse_query_string, create_query_schema

def record_call(self, user, clicked, **options):
    received["cli"] = options
    return self.sql("select 1")

received = {"sql": macros.render_macro(registry.RECOMMEND)}
Queries.recommend = record_call
app = create_app("recommend")
flags = "--max-age 7 --never-with brand=A --never-with brand=B --output rows.csv".split()
app(["recommend", "Toby", "--db", sys.argv[1], *flags], standalone_mode=False)
app(["recommend", "--help"], standalone_mode=False)

pairs = [("max_age", "7"), ("never_with", "brand=A"), ("never_with", "brand=B")]
received["query_string"] = parse_query_string(pairs, create_query_schema(schemas.Recommend)).to_parameters()
received["body"] = schemas.Recommend.model_validate(received["cli"]).to_parameters()
received["schema"] = schemas.Recommend.model_json_schema()["properties"]["max_age"]
with open("received.json", "w") as file:
    json.dump(received, file)
"""


def test_a_new_declaration_reaches_every_interface(critics_file):
    """The only edit to a copy of the package is the declaration of two options."""
    shutil.copytree(Path(cfduck.__file__).parent, "copy/cfduck")
    shutil.copytree(SQL, "copy/sql")
    source_path = Path("copy/cfduck/options.py")
    source, edit_count = re.subn(
        r"(class Filters\(.*\):)\n", rf"\1{NEW_DECLARATIONS}", source_path.read_text()
    )
    assert edit_count == 1
    source_path.write_text(source)

    process = subprocess.run(
        [sys.executable, "-c", PROBE, critics_file],
        env=os.environ | {"PYTHONPATH": str(Path("copy").absolute())},
        capture_output=True,
        text=True,
    )
    assert process.returncode == 0, process.stderr
    received = json.loads(Path("received.json").read_text())
    expected = {"max_age": 7, "never_with": {"brand": ["A", "B"]}}
    assert [received[interface] for interface in ("cli", "query_string", "body")] == [expected] * 3
    assert received["schema"]["description"] == "The maximum age."
    assert received["schema"]["anyOf"][0]["maximum"] == 10**9
    assert "max_age := null" in received["sql"]
    flags = parse_help(process.stdout)
    assert "--max-age" in flags["Filters"]
    assert "--never-with" in flags["Variety"]
