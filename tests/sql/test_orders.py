"""Order lines that are repeated, changed, returned or placed by guests."""

import pandas as pd
import pytest
from support import INPUTS, fetch_ratings

EVENTS = INPUTS / "events"
HEADER = "order_id,customer_id,sku,quantity,order_date\n"


def fetch_pairs(db):
    return {row[:2] for row in fetch_ratings(db)}


def append_source(db, source, **options):
    return db.load(source, append=True, build=False, **options)


def test_undated_file_is_deduplicated_by_name_and_content(load_database, write_file):
    def count_purchases():
        return db.database.fetch_scalar(
            "select count(*) from events where user_id = 'a' and movie_id = 'tea'"
        )

    monday = write_file("customer,sku\na,tea\n", "monday.csv")
    db = load_database(monday)
    assert (append_source(db, monday).loaded, count_purchases()) == (0, 1)
    assert (
        append_source(db, write_file("customer,sku\na,tea\n", "tuesday.csv")).loaded,
        count_purchases(),
    ) == (1, 2)
    assert (
        append_source(db, write_file("customer,sku\na,tea\nb,jam\n", "monday.csv")).loaded,
        count_purchases(),
    ) == (2, 3)
    long_content = "customer,sku\n" + "".join(f"c{n},tea\n" for n in range(12))
    texts = {"long.csv": long_content, "copy.csv": long_content, "grown.csv": long_content + "a,tea\n"}
    assert [append_source(db, write_file(text, name)).loaded for name, text in texts.items()] == [12, 0, 1]


@pytest.mark.parametrize("is_one_load", [False, True])
def test_changed_order_line_replaces_stored_line(load_database, is_one_load):
    days = [EVENTS / "changed-day1.csv", EVENTS / "changed-day2.csv"]
    db = load_database(days if is_one_load else days[0])
    for day in (days[1], *days):  # Running an old job again undoes nothing.
        append_source(db, day)
        assert db.database.execute("select quantity from events where order_id = 'o2'") == [(0,)]
        assert fetch_pairs(db) == {("a", "jug"), ("b", "rug"), ("b", "jug")}


def test_later_quantity_replaces_and_updated_at_is_not_event_time(load_database, write_file):
    header = "order_id,customer_id,sku,quantity,updated_at,order_date\n"
    db = load_database(write_file(header + "1,a,tea,2,2024-03-02,2024-03-01\n"))
    summary = append_source(db, write_file(header + "1,a,tea,5,2024-04-09,2024-03-01\n"))
    assert db.database.execute("select quantity, happened_at::varchar from events") == [
        (5, "2024-03-01 00:00:00")
    ]
    assert "Replaced 1 stored order line" in summary.notes[-1] + summary.notes[0]


def test_session_continues_across_files(load_database, write_file):
    db = load_database(write_file("session_id,user,item,time\ns,a,tea,2024-03-01 23:59\n"))
    append_source(db, write_file("session_id,user,item,time\ns,a,tea,2024-03-02 00:01\n"))
    assert db.info().events[0] == 2


def test_order_status_decides_which_lines_count(load_database, write_file):
    assert fetch_pairs(load_database(EVENTS / "statuses.csv")) == {("c1", "tea")}
    lines = ["1,a,tea,refunded", "1,a,jam,", "2,b,tea,partially_refunded", "2,b,jam,", "3,c,tea,Limbo"]
    lines += ["4,d,tea,paid", "4,d,jam,paid", "4,d,tea,voided", "5,e,tea,refund denied"]
    db = load_database(write_file("order_id,customer,sku,status\n" + "\n".join(lines)))
    assert fetch_pairs(db) == {("b", "tea"), ("b", "jam"), ("c", "tea"), ("d", "jam"), ("e", "tea")}
    assert db.summary.notes[0].endswith(": Limbo, refund denied.")


@pytest.mark.parametrize("column", ["line_status", "returned"])
def test_line_status_does_not_apply_to_whole_order(load_database, write_file, column):
    value = "yes" if column == "returned" else "returned"
    assert fetch_pairs(
        load_database(write_file(f"order_id,customer,sku,{column}\n1,a,tea,{value}\n1,a,jam,\n"))
    ) == {("a", "jam")}


@pytest.mark.parametrize("first_load_row_count", [7, 5, 1])
def test_return_cancels_line_of_its_own_order(load_database, first_load_row_count):
    lines = pd.read_csv(EVENTS / "returns.csv")
    db = load_database(lines[:first_load_row_count])
    if first_load_row_count < len(lines):
        append_source(db, lines[first_load_row_count:])
    assert db.database.execute("select order_id from events where quantity > returned") == [("4",)]
    assert db.database.execute("select user_id, rated_at::date::varchar from ratings") == [
        ("c", "2024-03-05")
    ]


@pytest.mark.parametrize("return_line", ["r,a,tea,-1,2024-03-01", "r,a,tea,-1,", "1,,tea,-1,2024-04-01"])
def test_return_matches_without_time_or_customer(load_database, write_file, return_line):
    db = load_database(
        write_file(f"{HEADER}1,a,tea,1,2024-03-01 10:00\n1,a,jam,1,2024-03-01 10:00\n{return_line}\n")
    )
    assert fetch_pairs(db) == {("a", "jam")}


def test_return_is_capped_at_order_quantity(load_database, write_file):
    db = load_database(
        write_file(f"{HEADER}1,a,tea,1,2024-03-01\n2,a,tea,1,2024-03-02\n2,a,tea,-3,2024-03-03\n")
    )
    assert db.database.execute("select order_id from events where quantity > returned") == [("1",)]


@pytest.mark.parametrize("placeholder_id", ["0", "guest", "Anonymous", "-1", "0.0"])
def test_placeholder_customer_id_means_guest(load_database, write_file, placeholder_id):
    file = write_file(f"{HEADER}1,{placeholder_id},tea,1,\n2,{placeholder_id},jam,1,\n3,7,tea,1,\n")
    db = load_database(file)
    assert (fetch_pairs(db), db.summary.events.by_guests) == ({("7", "tea")}, 2)
    assert load_database(file, guest="").info().users[0] == 2


def test_user_0_is_a_guest_only_if_it_dominates(load_database, write_file):
    assert load_database(write_file("user,item\n0,tea\n0,jam\n1,tea\n")).info().users[0] == 2
    assert (
        load_database(write_file("user,item\n1,tea\n" + "".join(f"0,x{n}\n" for n in range(20))))
        .info()
        .users[0]
        == 1
    )


def test_id_normalization_is_independent_of_other_rows(load_database, write_file):
    db = load_database(write_file(f"{HEADER}1,guest,tea,1,\n2,17850.0,tea,1,\n3,x,2.0,1,\n"))
    append_source(db, write_file(f"{HEADER}4,17850.0,jam,1,\n"))
    assert fetch_pairs(db) == {("17850", "tea"), ("17850", "jam"), ("x", "2")}
