"""Errors have a code, a parameter and a value, and each interface spells the parameter in its own way."""

import base64
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from serving import Server

from cfduck import CfduckError

ROOT = Path(__file__).parents[1]
AMBIGUOUS_DATES = "user,movie,rating,date\na,x,4,01/02/2024\n"
SHELLS = [path for path in os.environ.get("CFDUCK_SHELLS", "").split(":") if path]


@pytest.fixture(scope="module")
def server(store_file, tmp_path_factory):
    with Server("--db", shutil.copy(store_file, tmp_path_factory.mktemp("served"))) as server:
        yield server


def test_python_errors_have_typed_fields(store):
    cases = [
        (lambda: store.recommend("nobody"), "unknown_user", "user", "nobody"),
        (lambda: store.recommend("c1", n=0), "out_of_range", "n", 0),
        (lambda: store.similar_movies("id:absent"), "unknown_movie", "movie", "absent"),
        (lambda: store.add_rule("pin", "p1", place=0), "out_of_range", "place", 0),
        (lambda: store.add_rule("hide", "p1", starts="soon"), "invalid_input", "starts", "soon"),
        (lambda: store.add_variant("large", 2), "out_of_range", "share", 2),
        (lambda: store.load("absent.csv", append=True), "not_found", "ratings", "absent.csv"),
        (lambda: store.load("absent.csv", date_order="ymd"), "invalid_choice", "date_order", "ymd"),
    ]
    for call, *expected in cases:
        with pytest.raises(CfduckError) as raised:
            call()
        assert [raised.value.code, raised.value.parameter, raised.value.value] == expected


@pytest.mark.parametrize(
    ("content", "code", "python_text", "cli_text"),
    [
        (AMBIGUOUS_DATES, "ambiguous_input", "date_order='dmy'", "--date-order dmy"),
        ("user,item,event\na,x,hover\n", "missing_weight", "weights={'hover': 1}", "--weights hover=1"),
    ],
)
def test_first_load_error_names_python_keyword_or_cli_flag(
    connect, cli, write_file, content, code, python_text, cli_text
):
    with pytest.raises(CfduckError, match=re.escape(python_text)) as raised:
        connect("new.duckdb").load(write_file(content))
    assert raised.value.code == code
    assert "--" not in str(raised.value)
    cli("load", "input.csv", fails=cli_text)


@pytest.mark.parametrize("shell", SHELLS)
def test_stock_shell_prints_error_message_and_fields(shell, store_file):
    query = "from similar_movies('id:absent')"
    result = subprocess.run([shell, "-readonly", store_file, query], capture_output=True, text=True)
    message, detail = result.stderr.splitlines()[:2]
    fields = json.loads(detail.removeprefix("DETAIL: "))
    assert 'Unknown item "absent".' in message
    assert (fields["code"], fields["parameter"], fields["value"]) == ("unknown_movie", "movie", "absent")


@pytest.mark.parametrize(
    ("route", "body", "status", "code", "field"),
    [
        ("/recommend", {"genre": ["absent"]}, 400, "unknown_genre", "genre"),
        ("/recommend", {"n": 9999}, 422, "out_of_range", "n"),
        ("/audience", {"movie": "absent"}, 400, "unknown_movie", "movie"),
        ("/events", [{"user_id": "c1", "movie_id": "p1"}], 422, "missing_argument", "[0].kind"),
        ("/page/rules/drop", {"number": 99}, 400, "not_found", "number"),
    ],
)
def test_http_errors_have_a_code_and_a_field(server, route, body, status, code, field):
    response = server.client.post(route, json=body)
    assert (response.status_code, response.json()["code"], response.json()["field"]) == (status, code, field)
    assert "cfduck" not in response.json()["error"]


@pytest.mark.parametrize("content", ["title,rating\nAbsent,4\n", "PAR1 truncated", "PK\x03\x04 truncated"])
def test_an_upload_error_has_no_server_path_or_flag(server, content):
    response = server.client.post(
        "/page/profile", json={"content": base64.b64encode(content.encode()).decode()}
    )
    assert response.status_code == 400
    assert not re.search("/|--|movie", response.json()["error"])


def test_every_code_is_documented():
    pattern = re.compile(r"""(?:\bcode ?= ?"|raise_error\(\s*')(\w+)["']""")
    paths = [*ROOT.glob("cfduck/**/*.py"), *ROOT.glob("sql/**/*.sql")]
    codes = {code for path in paths for code in pattern.findall(path.read_text(encoding="utf-8"))}
    documented = set(re.findall(r"`(\w+)`", (ROOT / "docs/errors.md").read_text(encoding="utf-8")))
    assert {"not_found", "missing_weight"} <= codes <= documented
