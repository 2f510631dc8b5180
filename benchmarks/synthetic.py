"""Seeded data with skewed popularity and latent preference clusters, written as train.csv and test.csv."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

CLUSTER_COUNT = 40
"""Each user belongs to two clusters, and each movie has an affinity to each cluster."""


@dataclass(frozen=True)
class DataSetSpec:
    users: int
    movies: int
    ratings: int
    """About this many rows are for training, and a quarter as many again for testing."""
    min_history: int = 20
    max_history: int = 2300
    skew: float = 1.5
    """The spread of the movies' log popularity."""
    is_rated: bool = True
    is_dated: bool = True


SPECS = {
    "1m": DataSetSpec(6040, 3706, 1_000_000),
    "1m-undated": DataSetSpec(6040, 3706, 1_000_000, is_dated=False),
    "wide": DataSetSpec(
        100_000, 100_000, 1_000_000, min_history=2, max_history=500, skew=1.2, is_rated=False
    ),
    "3m": DataSetSpec(18_000, 17_770, 3_000_000, max_history=10_000, skew=2.2),
    "30m": DataSetSpec(180_000, 17_770, 30_000_000, max_history=10_000, skew=2.2),
    "10m": DataSetSpec(60_400, 3706, 10_000_000),
    "25m": DataSetSpec(162_000, 59_000, 25_000_000, max_history=15_000, skew=3.0),
    "100m": DataSetSpec(480_000, 17_770, 100_000_000, max_history=10_000, skew=2.2),
    "purchases": DataSetSpec(
        600_000, 500_000, 5_000_000, min_history=1, max_history=125_000, skew=1.2, is_rated=False
    ),
}


def write_data_set(spec: DataSetSpec, directory: Path, seed: int = 0) -> None:
    rng = np.random.default_rng(seed)
    log_popularity = rng.normal(0, spec.skew, spec.movies)
    # Cap the popularity, so that no movie is rated by every user.
    log_popularity = np.minimum(log_popularity, np.quantile(log_popularity, 1 - 60 / spec.movies))
    movie_factors = rng.normal(0, 1, (spec.movies, 8))
    affinity = (movie_factors @ rng.normal(0, 1, (8, CLUSTER_COUNT)) / 8**0.5).T
    quality = rng.normal(0, 0.4, spec.movies) + 0.15 * log_popularity / spec.skew
    cumulative_weights = np.exp(log_popularity + 1.3 * affinity).cumsum(axis=1)

    length_factors = rng.lognormal(0, 1.05, spec.users)
    lengths = (
        spec.min_history
        + length_factors * (1.25 * spec.ratings / spec.users - spec.min_history) / length_factors.mean()
    )
    lengths = np.minimum(lengths.round().astype(int), spec.max_history)
    lengths[: 1 if not spec.is_rated else 3] = spec.max_history

    directory.mkdir(parents=True, exist_ok=True)
    for start in range(0, spec.users, 5000):
        histories = []
        for length in lengths[start : start + 5000]:
            clusters = rng.integers(CLUSTER_COUNT, size=2)
            movies = _sample_movies(
                rng, cumulative_weights[clusters[0]], cumulative_weights[clusters[1]], length
            )
            latent_ratings = (
                quality[movies]
                + 0.6 * affinity[clusters[:, None], movies].mean(axis=0)
                + rng.normal(2.9, 0.4)
            )
            histories.append((movies, latent_ratings))
        rows = pd.DataFrame(
            {
                "user_id": np.repeat(np.arange(len(histories)) + start + 1, [len(m) for m, _ in histories]),
                "movie_id": np.concatenate([movies for movies, _ in histories]) + 1,
            }
        )
        if spec.is_rated:
            latent_ratings = np.concatenate([latent_ratings for _, latent_ratings in histories]) + rng.normal(
                0, 0.8, len(rows)
            )
            rows["rating"] = latent_ratings.round().clip(1, 5)
        rows["timestamp"] = 1_000_000_000 + rng.integers(10**8, size=len(rows))
        # Each user's latest fifth is held out. The times are random, so that is a random fifth too.
        is_test = rows.groupby("user_id").timestamp.rank(pct=True) > 0.8
        rows = rows if spec.is_dated else rows.drop(columns="timestamp")
        for name, part in (("train.csv", rows[~is_test]), ("test.csv", rows[is_test])):
            part.to_csv(directory / name, index=False, header=start == 0, mode="a" if start else "w")


def _sample_movies(
    rng: np.random.Generator, first_weights: np.ndarray, second_weights: np.ndarray, length: int
) -> np.ndarray:
    """`length` distinct movies, drawn alternately from two clusters' cumulative weights."""
    draw_count = length
    while True:
        drawn = [
            np.searchsorted(weights, rng.random(draw_count) * weights[-1])
            for weights in (first_weights, second_weights)
        ]
        movies = pd.unique(np.column_stack(drawn).ravel())
        if len(movies) >= length:
            return movies[:length]
        draw_count *= 3
