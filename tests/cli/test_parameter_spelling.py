"""An error names a parameter as the command line spells it."""

import pytest

from cfduck import CfduckError
from cfduck.errors import Parameter


@pytest.mark.parametrize(
    ("command", "parameter", "expected"),
    [
        ("recommend u1", Parameter("min_year"), "--min-year"),
        ("recommend u1", Parameter("date_order", "dmy"), "--date-order dmy"),
        ("recommend u1", Parameter("n", 0), "-n 0"),
        ("recommend u1", Parameter("lenient", True), "--lenient"),
        ("recommend u1", Parameter("use_rules", False), "--no-rules"),
        ("recommend u1", Parameter("sink_shown", False), "--keep-shown"),
        ("recommend u1", Parameter("path"), "--db"),
        ("recommend u1", Parameter("who"), "USER"),
        ("recommend u1", Parameter("genre", ["War", "Film Noir"]), "--genre War --genre 'Film Noir'"),
        ("why u1 m1", Parameter("movie"), "MOVIE"),
        ("audience m1", Parameter("movie"), "ITEM"),
        ("similar m1", Parameter("who"), "--user"),
        ("evaluate", Parameter("methods"), "--method"),
        ("load", Parameter("ratings"), "FILE"),
        ("load", Parameter("from_", "shop.duckdb"), "--from shop.duckdb"),
        ("load", Parameter("build", False), "--no-build"),
        ("load", Parameter("guest", ""), "--guest ''"),
        ("load", Parameter("scale", (1, 5)), "--scale 1-5"),
        ("load", Parameter("scale", (-10.0, 10.0)), "--scale -10..10"),
        ("load", Parameter("columns", {"user": "", "rating": 3}), "--columns user=,rating=3"),
        ("info", Parameter("skip_bad_rows", True), "--skip-bad-rows"),
    ],
)
def test_parameter_has_cli_spelling(cli, monkeypatch, command, parameter, expected):
    def raise_error(*arguments, **options):
        raise CfduckError(t"Bad {parameter}.", hint=t"See {parameter}.")

    monkeypatch.setattr("cfduck.cli.connection.connect", raise_error)
    monkeypatch.setattr("cfduck.cli.connection.changing", raise_error)
    assert cli(*command.split(), fails="Bad").err == f"Error: Bad {expected}. See {expected}.\n"
