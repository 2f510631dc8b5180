"""Loading from SQLite, and from a real PostgreSQL."""

import sqlite3
import uuid
from contextlib import closing
from datetime import datetime
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from adbc_driver_postgresql import dbapi

from cfduck import CfduckError

FIRST_EVENTS_SQL = "select user_id, movie_id, quantity, happened_at from events order by all limit 2"


@pytest.fixture
def postgres(postgres_address):
    """Yield the server's URL and the name of a temporary schema with a table of orders."""
    address = postgres_address
    schema = f"s{uuid.uuid4().hex}"
    with dbapi.connect(address, autocommit=True) as connection, connection.cursor() as cursor:
        cursor.execute(f"create schema {schema}")
        cursor.execute(
            f"""create table {schema}."Orders" as
            select md5(n::text)::uuid as line_id, (n % 7)::numeric(9, 2) + 1 as customer_id, '00' || n % 5 as sku,
                2.0 as quantity, timestamptz '2024-03-01 12:00+02' + n * interval '1 day' as ordered_at,
                '{{1}}'::int[] as tags
            from generate_series(0, 2999) as n"""
        )
        yield address, schema
        cursor.execute(f"drop schema {schema} cascade")


def test_load_from_postgres(load_database, postgres):
    address, schema = postgres
    db = load_database(None, from_=address, table=f"{schema}.Orders")
    assert db.summary.loaded == 3000
    assert db.database.execute(FIRST_EVENTS_SQL)[0] == ("1", "000", 2, datetime(2024, 3, 1, 10))
    query = f"select * from {schema}.\"Orders\" where sku = '001' -- one product\n;"
    assert load_database(None, from_=address, query=query).summary.loaded == 600
    db.close()
    assert urlsplit(address).password.encode() not in db.database.location.read_bytes()


@pytest.mark.parametrize(
    "query",
    [
        'delete from {}."Orders" returning *',
        'select * from {}."Orders" for update',
        'select 1) as a; commit; delete from {}."Orders"; select * from (select 1',
    ],
)
def test_postgres_source_is_read_only(load_database, postgres, query):
    address, schema = postgres
    with pytest.raises(CfduckError, match="could not be read"):
        load_database(None, from_=address, query=query.format(schema))
    assert load_database(None, from_=address, table=f"{schema}.Orders").summary.loaded == 3000


@pytest.mark.parametrize("password", ["hunter2", "hunter2%zz", "hunter2 swordfish"])
def test_password_is_redacted_from_errors(cli, postgres, password):
    address = postgres[0].replace(f":{urlsplit(postgres[0]).password}@", f":{password}@")
    message = cli("load", "--from", address, "--table", "orders", fails="could not be read").err
    assert "hunter2" not in message
    assert "swordfish" not in message


def test_load_from_sqlite(cli, load_database):
    with closing(sqlite3.connect("a shop?.sqlite")) as shop, shop:
        shop.execute("create table orders (customer_id, sku, quantity, ordered_at)")
        shop.executemany("insert into orders values (?, ?, ?, ?)", [(None, 7, 1, None)] * 3000)
        shop.execute("insert into orders values (1, '007', 2.5, '2024-03-01')")
    before = Path("a shop?.sqlite").read_bytes()
    db = load_database(None, from_="a shop?.sqlite", table="orders")
    assert db.database.execute(FIRST_EVENTS_SQL) == [
        ("1", "007", 2.5, datetime(2024, 3, 1)),
        (None, "7", 1, None),
    ]
    cli(
        "load",
        "--from",
        "a shop?.sqlite",
        "--query",
        "delete from orders returning *",
        fails="could not be read",
    )
    cli("load", "--from", "a shop?.sqlite", "--table", "sales", fails="no such table: sales")
    cli("load", "a shop?.sqlite", fails="--from 'a shop?.sqlite' and --table")
    assert Path("a shop?.sqlite").read_bytes() == before
