"""Timing processes, and scoring their results independently of cfduck."""

import os
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

KEY = ["user_id", "movie_id"]
MIN_LIKED_RATING = 4
PEERS = Path(__file__).absolute().with_name("peers.py")

Command = list[object]


@dataclass(frozen=True)
class Measurement:
    seconds: float
    megabytes: float
    """The maximum of the processes' peak resident memory."""
    stdout: str


def measure_commands(*commands: Command, repeats: int = 1) -> Measurement:
    """Run the commands in sequence, `repeats` times, and return the measurement with the median time."""
    measurements = []
    for _ in range(repeats):
        start, peak, stdout = time.perf_counter(), 0, ""
        for command in commands:
            # GNU time measures peak memory, because a direct child's figure would include this process's.
            time_report = Path(f"peak{os.getpid()}.txt")
            timed_command = ["time", "-f", "%M", "-o", str(time_report), *map(str, command)]
            process = subprocess.run(timed_command, capture_output=True, text=True)
            if process.returncode:
                raise SystemExit(f"{command} failed:\n{process.stderr}")
            peak, stdout = max(peak, int(time_report.read_text())), process.stdout
            time_report.unlink()
        measurements.append(Measurement(time.perf_counter() - start, peak * 1024 / 1e6, stdout))
    return sorted(measurements, key=lambda run: run.seconds)[repeats // 2]


def compute_ndcg(lists: pd.DataFrame, hits: pd.DataFrame, depth: int = 10) -> float:
    """The mean nDCG over the users in `hits`. A user without a list scores 0."""
    gains = 1 / np.log2(np.arange(2, depth + 2))
    hit_counts = hits.user_id.value_counts()
    listed_hits = lists[[*KEY, "rank"]].merge(hits[KEY], on=KEY)
    dcg = (
        pd.Series(gains[listed_hits["rank"] - 1])
        .groupby(listed_hits.user_id)
        .sum()
        .reindex(hit_counts.index, fill_value=0)
    )
    return float((dcg / gains.cumsum()[hit_counts.clip(upper=depth) - 1]).mean())


def compute_output_ndcg(directory: Path) -> float:
    """nDCG@10 of out.csv, over the users with a liked rating in test.csv."""
    test = pd.read_csv(directory / "test.csv")
    return compute_ndcg(
        pd.read_csv(directory / "out.csv", usecols=[*KEY, "rank"]),
        test[test.rating >= MIN_LIKED_RATING] if "rating" in test else test,
    )
