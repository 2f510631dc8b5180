"""Pruning, restores and replacing loads preserve every acknowledged entry, or raise an error."""

import os
import random
import shutil
import time
from collections import Counter
from contextlib import closing
from pathlib import Path

import pandas as pd
import psycopg
import pytest
from serving import make_purchase, query_file
from support import generate_order_lines, generate_products

import cfduck
from cfduck import CfduckError
from cfduck.model import fit
from cfduck.storage import inbox as inbox_module
from cfduck.storage.inbox_location import open_inbox, share_inbox
from cfduck.storage.reader import IsolatedReader

LIVE_PATH = Path("cfduck.duckdb")
POSTED_USERS_QUERY = "select user_id from events where posted_at is not null order by all"


class Clock:
    """The inbox's clock: the real time plus `days`."""

    days = 0

    def get_microseconds(self):
        return time.time_ns() // 1000 + self.days * 86_400_000_000


@pytest.fixture(autouse=True)
def clock(monkeypatch, store_file):
    """Also copies the small shop to LIVE_PATH, and disables the model build, which no test here reads."""
    shutil.copy(store_file, LIVE_PATH)
    monkeypatch.setattr(fit, "build_model", lambda db: None)
    monkeypatch.setattr(inbox_module, "_get_time_microseconds", (clock := Clock()).get_microseconds)
    return clock


@pytest.fixture
def shared_paths(postgres_address):
    """Two files that share an inbox, each of which a server has opened."""
    with psycopg.connect(postgres_address, autocommit=True) as connection:
        connection.execute("drop schema if exists cfduck cascade")
    paths = [LIVE_PATH, Path(shutil.copy(LIVE_PATH, "second.duckdb"))]
    for path in paths:
        share_inbox(path, postgres_address)
        with open_inbox(path) as inbox, closing(IsolatedReader(path)) as db:
            db.attach_inbox(inbox)
    return paths


def post_entries(*bodies, kind="event", path=LIVE_PATH):
    with open_inbox(path) as inbox:
        inbox.add_entries([(kind, bodies)])


def count_retained_events(path=LIVE_PATH):
    with open_inbox(path) as inbox:
        return inbox.count_entries(0, ["event"])


def create_backup(directory, path=LIVE_PATH):
    with cfduck.connect(path, read_only=True) as db:
        db.backup(directory)


def replace_data(path=LIVE_PATH, lines=None, **options):
    with cfduck.connect(path) as db:
        db.load(generate_order_lines() if lines is None else lines, replace=True, build=False, **options)


def fetch_posted_users(path=LIVE_PATH):
    return [user for (user,) in query_file(POSTED_USERS_QUERY, path)]


def test_restore_replays_or_copies_or_fails(clock, cli):
    post_entries(make_purchase("before", "p1"), make_purchase("visitor:v", "p2", happened_at="2020-10-01"))
    create_backup("old")
    post_entries(make_purchase("after", "p1"), make_purchase("member", "p2", happened_at="2020-10-01"))
    post_entries({"user_id": "member", "visitor": "visitor:v", "deals": False}, kind="login")
    with cfduck.connect(LIVE_PATH) as db:
        db.drop_rule(db.add_rule("hide", "p7"))
        db.add_rule("hide", "p8")
    expected = ["after", "before", "member"]
    clock.days = 4
    cfduck.refresh()
    LIVE_PATH.write_bytes(b"")
    cfduck.restore("old")
    assert fetch_posted_users() == expected

    create_backup("new")
    cfduck.refresh()
    assert count_retained_events() == 0
    cfduck.restore("old")
    assert (fetch_posted_users(), query_file("select rule_id, movie_id from rules")) == (
        expected,
        [(2, "p8")],
    )

    os.truncate(LIVE_PATH, LIVE_PATH.stat().st_size // 2)
    cli("restore", "old", fails="accept their loss with --force")
    cli("restore", "old", "--force")
    assert fetch_posted_users() == ["before", "visitor:v"]

    with LIVE_PATH.open("r+b") as file:
        file.write(b"x" * 100)
    cfduck.restore("new")
    assert fetch_posted_users() == expected
    assert Path("cfduck.duckdb.damaged").read_bytes().startswith(b"x" * 100)
    cli("forget", "before")
    assert not Path("cfduck.duckdb.damaged").exists()


def test_restore_after_the_inbox_is_lost():
    post_entries(make_purchase("before", "p1"))
    create_backup("backup")
    post_entries(make_purchase("after", "p1"))
    cfduck.refresh()
    Path("cfduck.duckdb.inbox").unlink()
    cfduck.restore("backup")
    assert fetch_posted_users() == ["after", "before"]


@pytest.mark.parametrize("surviving_file", ["database", "inbox"])
def test_restore_does_not_revert_an_undone_forget(surviving_file):
    post_entries(make_purchase("before", "p1"))
    with cfduck.connect(LIVE_PATH) as db:
        db.forget("c1")
        db.backup("backup")
        db.unforget("c1")
    post_entries(make_purchase("c1", "p1"))
    if surviving_file == "database":
        cfduck.refresh()
    Path("cfduck.duckdb.inbox" if surviving_file == "database" else LIVE_PATH).unlink()
    cfduck.restore("backup")
    retained_count = count_retained_events()
    post_entries(make_purchase("c1", "p2"))
    assert (fetch_posted_users(), count_retained_events()) == (["before", "c1"], retained_count + 1)


def test_pruning_waits_for_a_file_until_its_registration_expires(shared_paths, clock):
    first, second = shared_paths
    for user, days in (("early", 4), ("late", 40)):
        post_entries(make_purchase(user, "p1"))
        clock.days = days
        cfduck.refresh(first)
        if user == "early":
            cfduck.refresh(second)
    for _ in range(2):
        with pytest.raises(CfduckError, match="lacks entries that the inbox has pruned"):
            cfduck.refresh(second)
    assert fetch_posted_users(second) == ["early"]

    shutil.copy(second, "stale.duckdb")
    with pytest.warns(UserWarning, match="lacks entries"):
        replace_data(second, drop_posted=True)
    cfduck.refresh(second)
    assert fetch_posted_users(second) == []
    cfduck.publish("stale.duckdb", first, force=True)
    assert fetch_posted_users(first) == ["early", "late"]


def test_replace_preserves_posted_rows_unless_they_are_dropped(cli):
    post_entries(
        make_purchase("buyer", "p1"),
        make_purchase("exported", "p2", order_id="A", list_id="L"),
        {"user_id": "rater", "movie_id": "p3", "rating": 4},
    )
    post_entries({"movie_id": "fresh", "title": "Fresh", "attributes": {}}, kind="movie")
    exported_line = pd.DataFrame(
        [("A", "exported", "p2", 3, 1_600_000_000)], columns=generate_order_lines().columns
    )
    replace_data(lines=pd.concat([generate_order_lines(), exported_line]), movies=generate_products())
    assert query_file(
        "select user_id, quantity, list_id from events where user_id not like 'c%' order by all"
    ) == [
        ("buyer", 1, None),
        ("exported", 3, "L"),
    ]
    assert query_file("select title from movies where movie_id = 'fresh'") == [("Fresh",)]

    ratings_query = "select user_id, rating from ratings where user_id not like 'c%' order by all"
    Path("ratings.csv").write_text("user,movie,rating\nc1,p1,5\nc2,p2,1\n")
    cli("load", "ratings.csv", "--replace", "--no-build")
    assert query_file(ratings_query) == [("buyer", None), ("rater", 4)]
    post_entries(make_purchase("pending", "p1"))
    cli("load", "ratings.csv", "--append", "--drop-posted", fails="--drop-posted requires --replace")
    cli("load", "ratings.csv", "--replace", "--drop-posted", "--no-build")
    assert query_file(ratings_query) == []


def test_order_lines_with_different_event_ids_all_count():
    query = "select quantity from events where order_id = 'A' order by all"
    for event_id, quantity, expected in (
        ("a", 1, [1]),
        ("b", 2, [1, 2]),
        ("c", 2, [1, 2, 2]),
        (None, 5, [5]),
    ):
        post_entries(
            make_purchase(
                "u", "p1", order_id="A", event_id=event_id, quantity=quantity, happened_at="2020-10-01"
            )
        )
        for read_only in (True, False):  # A reader applies the entry in memory, and a writer stores it.
            with cfduck.connect(LIVE_PATH, read_only=read_only) as db:
                assert list(db.sql(query).quantity) == expected


OPERATION_WEIGHTS = {"refresh": 4, "backup": 2, "restore": 2, "damage": 1, "replace": 1, "rule": 3}
ENTRIES_QUERY = """
    select event_id from events where posted_at is not null
    union all select user_id from ratings where rating is not null
    union all select title from movies where starts_with(title, 'product ')
    union all select 'rule ' || factor::integer from rules
"""


@pytest.mark.filterwarnings("ignore:This file lacks entries")
@pytest.mark.parametrize("seed", os.environ.get("CFDUCK_SEEDS", "1").split(","))
def test_every_acknowledged_entry_counts_exactly_once(shared_paths, clock, seed):
    """Set CFDUCK_SEEDS to a comma-separated list to run other sequences."""
    rng, expected, backups = random.Random(seed), Counter(), {path: [] for path in shared_paths}
    operations = [name for name, count in OPERATION_WEIGHTS.items() for _ in range(count)]
    rng.shuffle(operations)

    def run_operation(operation, path, step):
        if operation == "refresh":
            cfduck.refresh(path)
        elif operation == "replace":
            replace_data(path, movies=generate_products())
        elif operation == "backup":
            create_backup(f"backup{step}", path)
            backups[path].append(f"backup{step}")
        elif operation == "restore":
            cfduck.restore(rng.choice(backups[path]), path)
        elif operation == "damage":
            content = path.read_bytes()
            path.write_bytes(b"")
            try:
                cfduck.restore(backups[path][-1], path)
            except CfduckError:
                path.write_bytes(content)
                raise
        else:
            with cfduck.connect(path) as db:
                if (rules := db.sql("from rules")).empty or rng.random() < 0.6:
                    db.add_rule("boost", "p1", factor=step + 2)
                    expected[f"rule {step + 2}"] += 1
                else:
                    rule = rng.choice(list(rules.itertuples()))
                    db.drop_rule(rule.rule_id)
                    del expected[f"rule {rule.factor:g}"]

    for path in shared_paths:
        run_operation("backup", path, path.stem)
    for step, operation in enumerate(operations):
        path = rng.choice(shared_paths)
        event = make_purchase("u", "p1", order_id=rng.choice([None, "A"]), event_id=f"event {step}")
        for _ in range(rng.choice([1, 2])):  # A client may retry.
            post_entries(event, {"user_id": f"rater {step}", "movie_id": "p2", "rating": 4}, path=path)
        post_entries(
            {"movie_id": f"n{step}", "title": f"product {step}", "attributes": {}}, kind="movie", path=path
        )
        expected.update(f"{name} {step}" for name in ("event", "rater", "product"))
        clock.days += rng.choice([0, 4, 4, 8])
        try:
            run_operation(operation, path, step)
        except CfduckError as error:
            # No registration can expire in the first 30 days.
            if error.code != "data_loss" or clock.days < 30:
                raise

    # A file either has every entry or refuses to refresh, and then a backup of the other file repairs it.
    refused_paths = []
    for path in shared_paths:
        try:
            cfduck.refresh(path)
        except CfduckError as error:
            if error.code != "data_loss":
                raise
            refused_paths.append(path)
    for path in refused_paths:
        [current_path] = set(shared_paths) - set(refused_paths)
        create_backup("repair", current_path)
        cfduck.restore("repair", path)
    for path in shared_paths:
        assert Counter(name for (name,) in query_file(ENTRIES_QUERY, path)) == expected
    with open_inbox(LIVE_PATH) as inbox:
        assert inbox.get_pruned_offset() > 0
