"""A load with no build, compared with DuckDB's own insert of the same CSV file into a keyed table.

It prints the table of docs/benchmarks.md, which says how to run it.
"""

import argparse
import os
import sys
from pathlib import Path

import duckdb
from measuring import measure_commands
from run import CFDUCK

# Seeded, with long-tailed users and items. An order has five lines; one line in a hundred is a return.
ROW_QUERIES = {
    "ratings": """
        select n // 150 as user_id, (n % 150) * 24 + hash(n) % 24 as movie_id, 1 + hash(n, 1) % 5 as rating,
            1000000000 + hash(n, 2) % 300000000 as timestamp
        from range({rows}) as numbers (n) order by hash(n, 3)
    """,
    "orders": """
        select 'o' || n // 5 as order_id, 'c' || (pow(hash(n // 5) / 2 ^ 64, 2) * {rows} / 20)::integer as customer_id,
            'SKU-' || (pow(hash(n, 1) / 2 ^ 64, 2) * 5000)::integer as sku,
            if(hash(n, 2) % 100 = 0, -1, 1 + hash(n, 3) % 3) as quantity,
            strftime(timestamp '2022-01-01' + to_seconds(n // 5 * 60), '%Y-%m-%dT%H:%M:%SZ') as ordered_at
        from range({rows}) as numbers (n)
    """,
}
TABLE_COLUMNS = {
    "ratings": "user_id varchar, movie_id varchar, rating double, rated_at bigint, primary key (user_id, movie_id)",
    "orders": "order_id varchar, user_id varchar, sku varchar, quantity double, ordered_at timestamp, "
    "primary key (order_id, sku)",
}


def compare_with_insert(kind: str, millions: int, repeats: int) -> None:
    file = Path(f"{kind}-{millions}m.csv")
    if not file.exists():
        duckdb.sql(f"copy ({ROW_QUERIES[kind].format(rows=millions * 10**6)}) to '{file}'")
    insert = f"insert {'or ignore' * (kind == 'orders')} into lines from read_csv('{file}')"
    script = f"create table lines ({TABLE_COLUMNS[kind]}); {insert}"
    insert_code = f"import duckdb; duckdb.connect('plain.duckdb').execute({script!r})"
    insert_run = measure_commands(
        ["rm", "-f", "plain.duckdb"], [sys.executable, "-c", insert_code], repeats=repeats
    )
    load_command = [CFDUCK, "load", file, "--no-build", "--db", "loaded.duckdb"]
    load_run = measure_commands(["rm", "-f", "loaded.duckdb"], load_command, repeats=repeats)
    times = f"{load_run.seconds:.1f} | {insert_run.seconds:.1f} | {load_run.seconds / insert_run.seconds:.1f}"
    print(f"| {millions} million {kind} | {times} | {load_run.megabytes:,.0f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("millions", nargs="+", type=int)
    parser.add_argument("--directory", type=Path, required=True, help="the directory for data and databases")
    options = parser.parse_args()
    options.directory.mkdir(parents=True, exist_ok=True)
    os.chdir(options.directory)
    print("| Rows | cfduck, seconds | Insert, seconds | Ratio | Peak MB |\n| --- | --- | --- | --- | --- |")
    for millions in options.millions:
        for kind in ROW_QUERIES:
            compare_with_insert(kind, millions, repeats=3 if millions == 1 else 1)


if __name__ == "__main__":
    main()
