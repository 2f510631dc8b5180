"""cfduck's accuracy on public data, scored independently of cfduck.

It prints the Markdown tables of docs/accuracy.md, which says how to run it.
"""

import argparse
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from measuring import PEERS, compute_ndcg
from splits import KEY, RATING_SPLITS, SPLITS, Split

import cfduck

TITLE_FILES = {f"{name}-date": f"{name}/titles.parquet" for name in ("clothing", "steam")}
AUDIENCE_PRODUCT_COUNT, AUDIENCE_SIZE = 40, 100


def score_cfduck(db: cfduck.Recommender, split: Split, **options: object) -> float:
    hits = split.hits
    return compute_ndcg(
        db.recommend_all(users=hits.user_id.unique(), n=split.depth, **options), hits, split.depth
    )


def run_peer(python: Path, name: str, job: str, split: Split, directory: Path) -> pd.DataFrame:
    split.train.to_csv(directory / "train.csv", index=False)
    split.test.to_csv(directory / "test.csv", index=False)
    subprocess.run([python, PEERS, name, directory, job, str(split.depth)], check=True, capture_output=True)
    return pd.read_csv(directory / "out.csv", dtype=dict.fromkeys(KEY, str))


def score_lists(name: str, arguments: argparse.Namespace, directory: Path) -> list[float | None]:
    split, list_options = (
        SPLITS[name](arguments.data),
        {"include_seen": True} if name.endswith("again") else {},
    )
    with cfduck.connect(directory / f"{name}.duckdb") as db:
        db.load(split.train, movies=arguments.data / TITLE_FILES[name] if name in TITLE_FILES else None)
        row = [
            score_cfduck(db, split, **list_options),
            score_cfduck(db, split, method="popular", **list_options),
        ]
        row.append(
            score_cfduck(db, split, method="trending", **list_options) if "timestamp" in split.train else None
        )
        if name == "retail-date":
            print(describe_audience_accuracy(db, split), flush=True)
        if name == "beauty-next":
            db.load(movies=arguments.data / "beauty/products.csv")
            print(f"beauty-next with products.csv: {score_cfduck(db, split):.4f}", flush=True)
    if arguments.peers and not list_options:
        return [
            *row,
            compute_ndcg(
                run_peer(arguments.peers, "implicit:als", "all", split, directory), split.hits, split.depth
            ),
        ]
    return [*row, None]


def describe_audience_accuracy(db: cfduck.Recommender, split: Split) -> str:
    """The mean number of later buyers in an audience, over a sample of products with at least 20 new buyers."""
    buyers, prior_buyers = (rows.groupby("movie_id").user_id.agg(set) for rows in (split.hits, split.train))
    sampled_buyers = buyers[(buyers.map(len) >= 20) & buyers.index.isin(prior_buyers.index)].sample(
        AUDIENCE_PRODUCT_COUNT, random_state=0
    )
    users_by_activity = split.train.drop_duplicates(KEY).user_id.value_counts().index
    audiences = {
        "audience": {
            movie: set(db.audience(f"id:{movie}", n=AUDIENCE_SIZE).user_id) for movie in sampled_buyers.index
        },
        "the most active": {
            movie: set(users_by_activity[~users_by_activity.isin(prior_buyers[movie])][:AUDIENCE_SIZE])
            for movie in sampled_buyers.index
        },
    }
    return "; ".join(
        f"{label}: {np.mean([len(users & sampled_buyers[movie]) for movie, users in lists.items()]):.1f} buyers, "
        f"{len(set().union(*lists.values())):,} different users"
        for label, lists in audiences.items()
    )


def score_ratings(name: str, arguments: argparse.Namespace, directory: Path) -> list[float | None]:
    split = RATING_SPLITS[name](arguments.data)
    with cfduck.connect(directory / f"{name}.duckdb") as db:
        db.load(split.train)
        predictions = [db.predict_pairs(split.test[KEY])]
    if arguments.peers:
        predictions += [
            run_peer(arguments.peers, f"surprise:{model}", "predict", split, directory)
            for model in ("item-knn", "svd")
        ]
    actual = split.test.rating.to_numpy(float)
    return [float(np.sqrt(np.mean((rows.predicted_rating.to_numpy() - actual) ** 2))) for rows in predictions]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the directory of public data")
    parser.add_argument(
        "--splits", nargs="*", default=[*SPLITS, *RATING_SPLITS], choices=[*SPLITS, *RATING_SPLITS]
    )
    parser.add_argument("--peers", type=Path, help="a Python interpreter with the peer libraries")
    arguments = parser.parse_args()
    tables = [
        ("nDCG | cfduck | popular | trending | implicit ALS", SPLITS, score_lists),
        ("RMSE | cfduck | Surprise item kNN | Surprise SVD", RATING_SPLITS, score_ratings),
    ]
    with TemporaryDirectory() as directory:
        for heading, splits, score_split in tables:
            print(f"\n| {heading} |")
            for name in [name for name in arguments.splits if name in splits]:
                cells = [
                    "" if value is None else f"{value:.4f}"
                    for value in score_split(name, arguments, Path(directory))
                ]
                print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
