"""cfduck spark on two executors of one core each, compared with one machine's load, build and lists.

It prints the tables of docs/spark.md, which says how to run it.
"""

import argparse
import os
from pathlib import Path

import duckdb
import synthetic
from measuring import measure_commands
from run import CFDUCK

MASTER = "local-cluster[2,1,2048]"
DIFFERENCE_COUNT_QUERY = (
    "select count(*) from ((from {0} except all from {1}) union all (from {1} except all from {0}))"
)


def compare_with_single_machine(name: str) -> None:
    if not Path(name).exists():
        synthetic.write_data_set(synthetic.SPECS[name], Path(name))
    ratings, spark_db, local_db = f"{name}/train.parquet", f"{name}/spark.duckdb", f"{name}/local.duckdb"
    duckdb.execute(
        "copy (select user_id, movie_id, rating, make_timestamp(timestamp * 1000000) as rated_at "
        f"from '{name}/train.csv') to '{ratings}'"
    )
    spark_run = measure_commands(
        [CFDUCK, "spark", ratings, "--master", MASTER, "--db", spark_db, "--output", f"{name}/lists"]
    )
    print(f"{name}\n{spark_run.stdout}\nIn all, with Spark's start: {spark_run.seconds:.0f} s", flush=True)
    local_run = measure_commands(
        ["rm", "-f", local_db],
        [CFDUCK, "load", ratings, "--db", local_db],
        [CFDUCK, "recommend", "--all", "--db", local_db, "--output", f"{name}/lists.parquet"],
    )
    print(f"One machine: {local_run.seconds:.0f} s")
    with duckdb.connect() as connection:
        connection.execute(
            f"attach '{spark_db}' as spark_db (read_only); attach '{local_db}' as local_db (read_only)"
        )
        for label, tables in (
            ("weights", ("spark_db.cf_internal.model_weights", "local_db.cf_internal.model_weights")),
            ("listed rows", (f"'{name}/lists/*.parquet'", f"'{name}/lists.parquet'")),
        ):
            print(
                f"Differing {label}: {connection.execute(DIFFERENCE_COUNT_QUERY.format(*tables)).fetchall()[0][0]}",
                flush=True,
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="+", choices=["1m", "10m"])
    parser.add_argument("--directory", type=Path, required=True, help="the directory for data and databases")
    options = parser.parse_args()
    options.directory.mkdir(parents=True, exist_ok=True)
    os.chdir(options.directory)
    for name in options.sets:
        compare_with_single_machine(name)


if __name__ == "__main__":
    main()
