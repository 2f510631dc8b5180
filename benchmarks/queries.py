"""The time of each query through Python, SQL and the CLI, beside another checkout of cfduck, pandas and LensKit.

It prints the tables of docs/benchmarks.md, which says how to run it.
"""

import argparse
import json
import os
import re
import statistics
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

import synthetic

WORKER = Path(__file__).absolute().with_name("query_worker.py")
WARM_UP_CALLS = 2


class Worker:
    """A process that times one call at a time, so that the systems alternate and share the machine's noise."""

    def __init__(self, process: subprocess.Popen[str]) -> None:
        self._process = process
        self.call_names: list[str] = json.loads(process.stdout.readline())

    def time_call(self, name: str, index: int) -> float:
        print(json.dumps([name, index]), file=self._process.stdin, flush=True)
        return float(self._process.stdout.readline())


@contextmanager
def start_worker(python: str, checkout: Path, *arguments: object) -> Iterator[Worker]:
    with subprocess.Popen(
        [python, WORKER, *map(str, arguments)],
        env=os.environ | {"PYTHONPATH": str(checkout)},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as process:
        yield Worker(process)


def print_row(data_name: str, call_name: str, workers: Sequence[Worker | None], call_count: int) -> None:
    """Each system's median milliseconds. After the first, each also has its time as a multiple of the first's."""
    active = [worker for worker in workers if worker and call_name in worker.call_names]
    rounds = [
        {worker: worker.time_call(call_name, index) for worker in active}
        for index in range(WARM_UP_CALLS + call_count)
    ][WARM_UP_CALLS:]
    cells = []
    for worker in workers:
        if worker not in active:
            cells.append("")
            continue
        milliseconds = 1000 * statistics.median(seconds[worker] for seconds in rounds)
        ratio = statistics.median(seconds[worker] / seconds[active[0]] for seconds in rounds)
        cells.append(f"{milliseconds:,.0f}" + ("" if worker is active[0] else f" ({ratio:.2f})"))
    print(f"| {data_name} | {call_name} | {' | '.join(cells)} |", flush=True)


def get_source(data_name: str, data_directory: str) -> Path:
    public_paths = {"ml-latest-small": "ml-latest-small", "retail": "online-retail/lines.parquet"}
    if data_name in public_paths:
        return Path(data_directory, public_paths[data_name])
    if not Path(data_name).exists():
        synthetic.write_data_set(synthetic.SPECS[data_name], Path(data_name))
    return Path(data_name, "train.csv")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="+", choices=["ml-latest-small", "retail", *synthetic.SPECS])
    parser.add_argument("--data", type=os.path.abspath, help="the directory of public data")
    parser.add_argument("--beside", type=os.path.abspath, help="another checkout of cfduck")
    parser.add_argument("--peers", type=os.path.abspath, help="the Python that has LensKit")
    parser.add_argument("--directory", type=Path, required=True, help="where to keep data and databases")
    parser.add_argument("--calls", type=int, default=11, help="timed calls for each row, up to 40")
    parser.add_argument("--only", default="", help="time only the calls whose name matches this pattern")
    options = parser.parse_args()
    options.directory.mkdir(parents=True, exist_ok=True)
    os.chdir(options.directory)
    print("| Data | Call | cfduck | Other checkout | pandas | LensKit |\n" + "| --- " * 6 + "|")
    for name in options.sets:
        source, ratings_file = get_source(name, options.data), f"{name}-0.parquet"
        commands = [
            (sys.executable, WORKER.parents[1], "cfduck", f"{name}-0.duckdb", source),
            options.beside and (sys.executable, options.beside, "cfduck", f"{name}-1.duckdb", source),
            (sys.executable, Path(), "pandas", ratings_file),
            options.peers and (options.peers, Path(), "lenskit", ratings_file),
        ]
        with ExitStack() as stack:
            workers = [command and stack.enter_context(start_worker(*command)) for command in commands]
            for call_name in workers[0].call_names:
                if re.search(options.only, call_name):
                    is_slow = "CLI" in call_name or "_all" in call_name or "audience" in call_name
                    print_row(name, call_name, workers, 3 if is_slow else options.calls)


if __name__ == "__main__":
    main()
