import json
import os
import pty
import shutil
import subprocess
import sys
from pathlib import Path

import duckdb
import pandas as pd
import pytest
from support import CFDUCK, INPUTS, run_process

from cfduck.cli.app import COMMANDS


@pytest.fixture
def clubs_default_file(clubs_file):
    shutil.copy(clubs_file, "cfduck.duckdb")


def test_demo_prints_textbook_figures_and_writes_no_file(cli, monkeypatch):
    monkeypatch.setenv("CFDUCK_DB", "mine.duckdb")
    out = cli("demo").out
    assert out.index("0.9912") < out.index("3.35") < out.index("2.83") < out.index("2.53")
    assert list(Path().iterdir()) == []
    cli("demo", "--db", "demo.duckdb")
    cli("demo", "--db", "demo.duckdb", fails="already exists")


def test_load_summary_accounts_for_every_row(cli):
    out = cli("load", INPUTS / "same-rerated.csv").out
    assert "Read 12 rows of same-rerated.csv: 11 loaded, 1 replaced, 0 skipped." in out
    assert "time = date" in out
    assert "1 to 5" in out


@pytest.mark.usefixtures("blank_default_file")
def test_load_applies_columns_scale_unrated_and_date_order(cli, write_file):
    file = write_file("x;a;0;01/02/2024\ny;a;-7;01/02/2024\n")
    cli(
        "load",
        file,
        "--columns",
        "movie=1,user=2",
        "--scale",
        "-10..10",
        "--unrated",
        "0",
        "--date-order",
        "dmy",
    )
    assert cli("sql", "from ratings", "--format", "csv").out.splitlines()[1:] == [
        "a,x,,2024-02-01 00:00:00",
        "a,y,-7.0,2024-02-01 00:00:00",
    ]


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("recommend nobody", "Unknown user"),
        ("recommend u1 --method best", "Unknown method"),
        ("recommend", "Give a USER"),
        ("recommend u1 --all", "--all cannot be combined with a USER"),
        ("recommend u1 --users vip.csv", "--users vip.csv requires --all"),
        ("similar --all --include-seen", "--all cannot be combined with --include-seen."),
        ("similar --all --user u1", "--all cannot be combined with --user u1."),
        ("variant add steady", '"add steady" requires --share'),
        ("placement add", 'got "add"'),
        ("recommend u1 --db missing.duckdb", "There is no database"),
        ("build --db missing.duckdb", "There is no database"),
        ("recommend u1 --memory lots", "--memory must be a size"),
        ("recommend u1 --novelty nan", "must be finite"),
        ("recommend u1 --output nowhere/top.csv", "There is no directory nowhere"),
        ("recommend u1 --output top.xlsx", "--format"),
        ("recommend --rate m1=4/5", "as one number"),
        ("recommend --rate m1=4 --scale 1-10", "--scale 1-10 requires --profile"),
        ("recommend u1 --format parquet", "needs a file"),
        ("recommend --rate m1=good", "Unknown movie"),
        ("recommend --profile missing.csv", "There is no file"),
        ("load missing.csv --append", "There is no file"),
        ("load . --append", "contains none of"),
        ("load x --scale wide", '--scale must be a range such as 1-5, 0.5-5 or -10..10; got "wide".'),
        ("load x --columns user", "--columns must be NAME=VALUE"),
        ("similar nothing", "Unknown movie"),
        ("why u1", "Give a user and a movie"),
        ("predict u1", "Give a user and a movie"),
        ("rate me", "--rate or --profile"),
        ("evaluate --method best", "Unknown method"),
        ("evaluate --date soon", "--date must be a date"),
        ("evaluate --set nope=1", 'Unknown setting "nope"'),
        ("recommend u1 --max-per brand", "--max-per must be NAME=VALUE"),
        ("recommend u1 --at-most price=5 --at-most stock=few --at-most size=2", 'got "stock=few".'),
        ("recommend u1 -n many", '-n must be an integer; got "many".'),
        ("recommend u1 --threads 0", "--threads must be at least 1; got 0."),
        ("recommend u1 --format xml", '--format must be one of table, csv, json, parquet; got "xml".'),
        ("serve --port 70000", "--port must be from 0 to 65535; got 70000."),
        ("serve --refresh-every 0m", "--refresh-every must be a duration"),
        ("placement add gifts --set n=many", '--set n must be an integer; got "many".'),
        ("placement add gifts --set n", "--set must be NAME=VALUE"),
        ("why", "Missing argument"),
        ("spark x", "Missing option"),
        ("recommend u1 --diversity 2", "Error: --diversity must be from 0 to 1"),
        ("audience m1 --method popular", "Unknown method"),
        ("sql selec", "syntax error"),
    ],
)
def test_bad_input_prints_one_error_and_changes_nothing(cli, clubs_default_file, command, message):
    assert cli(*command.split(), fails=message).out == ""
    assert [path.name for path in Path().iterdir()] == ["cfduck.duckdb"]


def test_output_formats_keep_full_precision(cli, clubs, clubs_default_file):
    scores = list(clubs.recommend("u1").score)
    assert len(scores) == 10
    assert list(cli("recommend", "u1", "--format", "csv").frame.score) == scores
    assert [row["score"] for row in json.loads(cli("recommend", "u1", "--format", "json").out)] == scores
    cli("recommend", "--all", "--output", "top.parquet")
    assert list(duckdb.sql("from 'top.parquet' where user_id = 'u1'").df().score) == scores


def test_filter_flags_match_python_api(cli, clubs, clubs_default_file, write_file):
    allow_file = write_file("movie_id\n" + "".join(f"m{n}\n" for n in range(10, 70)))
    options = [
        "--allow-file",
        allow_file,
        "--deny",
        "Film 13",
        "--genre",
        "drama",
        "--genre",
        "horror",
        "--max-year",
        "2000",
    ]
    expected = clubs.recommend(
        "u1", allow=[f"m{n}" for n in range(10, 62)], deny="m13", genre=["Drama", "Horror"], max_year=2000
    )
    assert len(expected) == 10
    assert list(cli("recommend", "u1", *options, "--format", "csv").frame.movie_id) == list(expected.movie_id)


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("300\n21\n", {"300", "21"}),
        ("Akira\nCrouching Tiger, Hidden Dragon\nid:300\nNo Such Film\n", {"1274", "3996", "300"}),
        ("movie_id\n", set()),
    ],
)
def test_allow_file_accepts_ids_and_titles(cli, movielens_file, write_file, content, expected):
    command = ["recommend", "1", "--db", movielens_file, "--format", "csv", "--allow-file"]
    assert set(cli(*command, write_file(content)).frame.movie_id) == expected


def test_allow_file_rejects_ambiguous_title(cli, movielens_file, write_file):
    cli("recommend", "1", "--db", movielens_file, "--allow-file", write_file("Hamlet\n"), fails="ambiguous")


def test_stored_ratings_give_same_list_as_anonymous_ratings(cli, clubs_default_file):
    ratings = ["--rate", "Film 1=4,5", "--rate", "m4 = 5", "--rate", "Film 7"]
    anonymous_list = cli("recommend", *ratings, "--format", "csv").frame
    assert "3 new" in cli("rate", "me", *ratings).out
    pd.testing.assert_frame_equal(cli("recommend", "me", "--format", "csv").frame, anonymous_list)
    assert "ratings have changed" in cli("info").out


def test_sql_requires_write_flag_and_is_atomic(cli, clubs_default_file):
    count_command = ("sql", "select count(*) as n from movies; -- a remark", "--format", "csv")
    cli("sql", "delete from movies", fails="--write")
    cli("sql", "--write", "delete from movies; select error('halfway')", fails="Error: halfway")
    assert cli(*count_command).frame.n[0] == 62
    cli("sql", "--write", "delete from movies")
    assert cli(*count_command).frame.n[0] == 0


@pytest.mark.parametrize(
    ("query", "text"),
    [
        ("describe ratings", "rated_at"),
        ("explain select 42", "42"),
        ("select now() as a, 1 as a", "+00"),
        ("from ratings limit 0", "No rows"),
    ],
)
def test_sql_prints_any_result_type(cli, clubs_default_file, query, text):
    assert text in cli("sql", query).out


def test_tables_fit_80_columns(cli, movielens_file):
    commands = [
        ["recommend", "1"],
        ["similar", "Dr. Strangelove or: How I Learned to Stop Worrying and Love the Bomb"],
        ["search", "night of the"],
        ["why", "1", "Alien"],
        ["neighbors", "1"],
        ["predict", "1", "Amelie"],
        ["sql", "from recommend(1)"],
    ]
    for command in commands:
        assert max(map(len, cli(*command, "--db", movielens_file).out.splitlines())) <= 80, command
    assert cli("search", "Matrix, The", "--db", movielens_file).out.splitlines()[2].split()[:4] == [
        "2571",
        "The",
        "Matrix",
        "1999",
    ]


@pytest.mark.usefixtures("blank_default_file")
def test_user_text_is_escaped_in_every_output(cli, write_file):
    cli("load", INPUTS / "text-stays-text.csv")
    cli("load", write_file("user,movie,rating\no'b; drop table ratings,\x1b[31mred,5\n"), "--append")
    table = cli("recommend", "a").out
    for text in ("[bold]Rec[/red]", "<script>1</script>", "=1+1", "o'b; drop table ratings", "\\x1b[31mred"):
        assert text in table
    assert "'=1+1" in set(cli("recommend", "a", "--format", "csv").frame.title)
    assert "=1+1" in {row["title"] for row in json.loads(cli("recommend", "a", "--format", "json").out)}
    assert cli("neighbors", "o'b; drop table ratings", "--format", "csv").frame.user_id[0] == "a"
    cli("report", "--user", "a")
    page = Path("report.html").read_text()
    assert "<script" not in page
    assert "&lt;script&gt;1&lt;/script&gt;" in page


def test_evaluate_prints_a_column_per_method_and_novelty(cli, clubs_default_file):
    out = cli("evaluate", "--method", "auto,user", "--novelty", "0.5", "-k", "5").out
    assert out.split("\n")[0].split() == [
        "learned",
        "learned",
        "0.5",
        "user",
        "user",
        "0.5",
        "popular",
        "trending",
    ]
    assert "nDCG@5" in out


@pytest.mark.parametrize("output_format", ["csv", "json", "table"])
def test_closed_stdout_pipe_is_not_an_error(clubs_default_file, output_format):
    command = [*CFDUCK, "sql", "from range(30000)", "--format", output_format]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline()
        process.stdout.close()
        assert process.stderr.read() == b""
    assert process.returncode == 0


def test_progress_shows_on_a_terminal_and_not_in_a_pipe(clubs_default_file):
    assert run_process("build").stderr == ""
    controller_fd, terminal_fd = pty.openpty()
    subprocess.run(
        [*CFDUCK, "build"],
        stderr=terminal_fd,
        stdout=subprocess.DEVNULL,
        env=os.environ | {"TERM": "xterm"},
        check=True,
    )
    assert b"Preparing" in os.read(controller_fd, 100_000)


def test_recommend_imports_no_heavy_module(clubs_default_file):
    imports = subprocess.run(
        [sys.executable, "-X", "importtime", *CFDUCK[1:], "recommend", "u1", "-n", "3"],
        capture_output=True,
        text=True,
        check=True,
    ).stderr
    modules = {line.rpartition("|")[2].strip() for line in imports.splitlines()}
    assert "duckdb" in modules
    assert not modules & {"pandas", "numpy", "pydantic", "pyarrow", "jinja2", "rich.console"}


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_an_example(cli, command):
    assert f"  cfduck {command}" in cli(command, "--help").out.split("Example")[1]


@pytest.mark.usefixtures("blank_default_file")
def test_csv_is_escaped_on_a_terminal_and_summary_says_items(cli, write_file, monkeypatch):
    assert "Items" in cli("load", write_file("user_id,movie_id\na,x\x1b[2J\nb,y\n"), "--no-build").out
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    assert "x\\x1b[2J" in cli("sql", "select movie_id from ratings", "--format", "csv").out
