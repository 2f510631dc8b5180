"""cfduck compared with Surprise, LensKit and implicit, as whole processes on the same files.

It prints the Markdown tables of docs/benchmarks.md, which says how to run it.
"""

import argparse
import os
import sys
from pathlib import Path

import pandas as pd
import synthetic
from measuring import PEERS, Command, Measurement, compute_output_ndcg, measure_commands

CFDUCK = Path(sys.executable).with_name("cfduck")
MEMORY_LIMITS = {"3m": "2GB", "30m": "2GB", "25m": "3GB", "purchases": "3GB", "100m": "4GB"}


class Benchmark:
    """One data set, in a directory with train.csv and test.csv."""

    def __init__(self, name: str, options: argparse.Namespace) -> None:
        self.name, self.directory, self.options = name, Path(name), options
        self.db = self.directory / "cfduck.duckdb"
        self.memory_flags = ["--memory", MEMORY_LIMITS[name]] if name in MEMORY_LIMITS else []
        if not self.directory.exists():
            synthetic.write_data_set(synthetic.SPECS[name], self.directory)

    def create_cfduck_command(self, *arguments: object) -> Command:
        return [CFDUCK, *arguments, "--db", self.db, *self.memory_flags]

    def create_load_commands(self) -> list[Command]:
        return [["rm", "-f", self.db], self.create_cfduck_command("load", self.directory / "train.csv")]

    def create_recommend_all_command(self, *options: object) -> Command:
        return self.create_cfduck_command(
            "recommend", "--all", "--output", self.directory / "out.csv", *options
        )

    def create_peer_command(self, name: str, job: str) -> Command:
        return [self.options.peers, PEERS, name, self.directory, job]

    def measure_and_print(
        self, label: str, *commands: Command, is_scored: bool = True, repeats: int = 1
    ) -> Measurement:
        run = measure_commands(*commands, repeats=repeats)
        accuracy = f"{compute_output_ndcg(self.directory):.4f}" if is_scored else ""
        print(
            f"| {self.name} | {label} | {run.seconds:.1f} | {run.megabytes:,.0f} | {accuracy} |", flush=True
        )
        return run

    def measure_lists(self) -> None:
        repeats = self.options.repeats if self.name.startswith("1m") else 1
        self.measure_and_print(
            "cfduck: load and build", *self.create_load_commands(), is_scored=False, repeats=repeats
        )
        if not self.memory_flags:
            self.measure_and_print(
                "cfduck: or a rebuild", self.create_cfduck_command("build"), is_scored=False, repeats=repeats
            )
        self.measure_and_print(
            "cfduck: then everyone's top 10", self.create_recommend_all_command(), repeats=repeats
        )
        self.measure_and_print(
            "cfduck: the same by `popular`", self.create_recommend_all_command("--method", "popular")
        )
        if not self.memory_flags:
            self.measure_and_print(
                "implicit ALS: all of it", self.create_peer_command("implicit:als", "all"), repeats=repeats
            )


def measure_single_queries(benchmark: Benchmark) -> None:
    def print_row(label: str, seconds: float, baseline_label: str, baseline_seconds: float) -> None:
        ratio = seconds / baseline_seconds
        print(
            f"| {label} | {seconds:.3f} | {baseline_label} | {baseline_seconds:.3f} | {ratio:.1f} |",
            flush=True,
        )

    print("\n| At a million | Seconds | Compared with | Seconds | Ratio |\n| --- | --- | --- | --- | --- |")
    import_seconds = measure_commands([sys.executable, "-c", "import duckdb, typer"], repeats=21).seconds
    print_row(
        "`cfduck recommend 5`",
        measure_commands(benchmark.create_cfduck_command("recommend", 5), repeats=21).seconds,
        "Importing duckdb and typer",
        import_seconds,
    )
    load_seconds = measure_commands(*benchmark.create_load_commands(), repeats=3).seconds
    for command in (["evaluate"], ["report", "--output", "report.html"]):
        print_row(
            f"`cfduck {command[0]}`",
            measure_commands(benchmark.create_cfduck_command(*command)).seconds,
            "One load and build",
            load_seconds,
        )


def measure_growth(benchmark: Benchmark) -> None:
    """Time recommend --all with the neighborhood methods, on 10% and 100% of the users."""
    print("\n| Method | Users | Million pairs | Seconds | nDCG@10 |\n| --- | --- | --- | --- | --- |")
    sample_directory = Path("tenth")
    sample_directory.mkdir(exist_ok=True)
    for name in ("train.csv", "test.csv"):
        pd.read_csv(benchmark.directory / name).query("user_id % 10 == 0").to_csv(
            sample_directory / name, index=False
        )
    sample = Benchmark(sample_directory.name, benchmark.options)
    measure_commands(*sample.create_load_commands())
    for method, join_column in (("user", "movie_id"), ("textbook", "movie_id"), ("item", "user_id")):
        for data_set in (sample, benchmark):
            train = pd.read_csv(data_set.directory / "train.csv")
            pair_count, run = (
                (train[join_column].value_counts() ** 2).sum(),
                measure_commands(data_set.create_recommend_all_command("--method", method)),
            )
            size = f"{train.user_id.nunique():,} | {pair_count / 1e6:,.0f}"
            print(
                f"| `{method}` | {size} | {run.seconds:.1f} | {compute_output_ndcg(data_set.directory):.4f} |",
                flush=True,
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="+", choices=synthetic.SPECS)
    parser.add_argument(
        "--peers", type=os.path.abspath, required=True, help="a Python interpreter with the peer libraries"
    )
    parser.add_argument("--directory", type=Path, required=True, help="the directory for data and databases")
    parser.add_argument("--repeats", type=int, default=3, help="for the sets of a million")
    parser.add_argument("--growth", action="store_true", help="also time the slow methods, on 1m")
    options = parser.parse_args()
    options.directory.mkdir(parents=True, exist_ok=True)
    os.chdir(options.directory)

    benchmarks = {name: Benchmark(name, options) for name in options.sets}
    print("| Data | Work | Seconds | Peak MB | nDCG@10 |\n| --- | --- | --- | --- | --- |")
    for benchmark in benchmarks.values():
        benchmark.measure_lists()
    if "1m" in benchmarks:
        measure_single_queries(benchmarks["1m"])
    if options.growth:
        measure_growth(Benchmark("1m", options))


if __name__ == "__main__":
    main()
