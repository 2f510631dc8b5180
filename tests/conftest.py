import io
import itertools
import os
import shutil
import sys
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import pytest
from filelock import FileLock
from support import (
    CLUB_SPLIT_TIMESTAMP,
    PHILLIPS_RATINGS,
    generate_club_movies,
    generate_club_ratings,
    generate_order_lines,
    generate_products,
)

import cfduck
from cfduck.cli.app import main
from cfduck.storage import install
from cfduck.storage.scripts import CRITICS


@pytest.fixture(autouse=True)
def isolated_environment(tmp_path, monkeypatch):
    """Run each test in an empty directory, with a terminal width of 80 columns."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.delenv("CFDUCK_DB", raising=False)


@pytest.fixture(scope="session")
def data():
    if not os.environ.get("CFDUCK_DATA"):
        pytest.skip("set CFDUCK_DATA to the directory of public data that docs/code.md describes")
    return Path(os.environ["CFDUCK_DATA"])


@pytest.fixture(scope="session")
def build_once(tmp_path_factory):
    """Call `populate_database(db)` on a new database once for all xdist workers. Return this worker's copy."""
    base_directory = tmp_path_factory.getbasetemp()
    shared_directory = base_directory.parent if "PYTEST_XDIST_WORKER" in os.environ else base_directory

    def build_once(name, populate_database, **connect_options):
        path = tmp_path_factory.mktemp(name) / f"{name}.duckdb"
        shared_path = shared_directory / path.name
        with FileLock(shared_path.with_suffix(".lock")):
            if shared_path.exists():
                shutil.copy(shared_path, path)
            else:
                with cfduck.connect(path, **connect_options) as db:
                    populate_database(db)
                shutil.copy(path, shared_path)
        return path

    return build_once


@pytest.fixture(scope="session")
def critics_file(build_once):
    return build_once("critics", lambda db: db.load(CRITICS))


@pytest.fixture(scope="session")
def clubs_file(build_once):
    return build_once("clubs", lambda db: db.load(generate_club_ratings(), movies=generate_club_movies()))


@pytest.fixture(scope="session")
def store_file(build_once):
    def populate_database(db):
        db.load(generate_order_lines(), movies=generate_products(), catalogue="changes", build=False)
        db.database.change_setting("model_min_ratings", 100)
        db.build()

    return build_once("store", populate_database)


@pytest.fixture
def store(connect, store_file):
    """A writable copy of the database of a small shop."""
    return connect(shutil.copy(store_file, "store.duckdb"))


@pytest.fixture(scope="session")
def movielens_file(build_once, data):
    return build_once("movielens", lambda db: db.load(data / "ml-latest-small.zip"))


@pytest.fixture
def postgres_address(tmp_path_factory):
    """Tests use the server under an exclusive lock, because one of them restarts it."""
    if not (address := os.environ.get("CFDUCK_POSTGRES")):
        pytest.skip("set CFDUCK_POSTGRES to the address of a PostgreSQL that tests may write to")
    with FileLock(tmp_path_factory.getbasetemp().parent / "postgres.lock"):
        yield address


@pytest.fixture
def connect():
    with ExitStack() as stack:
        yield lambda path, **options: stack.enter_context(cfduck.connect(path, **options))


@pytest.fixture
def critics(connect, critics_file):
    """A writable copy of the shared database."""
    return connect(shutil.copy(critics_file, "critics.duckdb"))


@pytest.fixture
def with_phillips(critics):
    critics.rate("Michael Phillips", PHILLIPS_RATINGS)
    return critics


@pytest.fixture
def clubs(connect, clubs_file):
    """A writable copy of the shared database."""
    return connect(shutil.copy(clubs_file, "clubs.duckdb"))


@pytest.fixture(scope="module")
def shared_clubs(clubs_file, tmp_path_factory):
    """One read-only connection for a module's tests, so that DuckDB parses the stored macros once."""
    with cfduck.connect(shutil.copy(clubs_file, tmp_path_factory.mktemp("shared")), read_only=True) as db:
        yield db


@pytest.fixture
def clubs_train(connect, build_once):
    """A database that is built from only the club ratings before CLUB_SPLIT_DATE."""
    train = generate_club_ratings().query(f"timestamp < {CLUB_SPLIT_TIMESTAMP}")
    return connect(build_once("clubs_train", lambda db: db.load(train, movies=generate_club_movies())))


@pytest.fixture
def movielens(connect, movielens_file):
    return connect(movielens_file, read_only=True)


@pytest.fixture
def write_file():
    def write_file(content, name="input.csv"):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
        return Path(name)

    return write_file


@pytest.fixture(scope="session")
def blank_template(build_once):
    def populate_database(db):
        with db.database.transaction():
            install.install(db.database)

    return build_once("blank", populate_database)


@pytest.fixture
def blank_file(blank_template):
    """A database with cfduck's tables and no rows. Copying one is far quicker than installing."""
    return shutil.copy(blank_template, "blank.duckdb")


@pytest.fixture
def blank_default_file(blank_template):
    """A blank database at the default path, for tests that load with the CLI and do not test file creation."""
    shutil.copy(blank_template, "cfduck.duckdb")


@pytest.fixture
def load_database(connect, blank_template):
    """Load `source` into a blank database. The load's summary is stored in `db.summary`."""
    file_numbers = itertools.count()

    def load_database(source, build=False, **options):
        db = connect(shutil.copy(blank_template, f"loaded{next(file_numbers)}.duckdb"))
        db.summary = db.load(source, build=build, **options)
        return db

    return load_database


@dataclass
class CommandResult:
    code: int
    out: str
    err: str

    @property
    def frame(self):
        return pd.read_csv(
            io.StringIO(self.out), dtype={"user_id": str, "movie_id": str}, converters={"score": float}
        )


@pytest.fixture
def cli(monkeypatch, capfd):
    """Run a command in this process. It must succeed or, with `fails`, print one error that contains that text."""

    def cli(*arguments, fails=None):
        monkeypatch.setattr(sys, "argv", ["cfduck", *map(str, arguments)])
        with pytest.raises(SystemExit) as exit_info:
            main()
        result = CommandResult(exit_info.value.code or 0, *capfd.readouterr())
        if fails is None:
            assert result.code == 0, result.err
        else:
            assert result.code != 0
            assert fails in result.err
            assert result.err.count("Error:") == 1
        return result

    return cli
