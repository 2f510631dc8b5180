"""Run one peer library, from CSV input to CSV output, in the peers' virtual environment.

    peers.py LIBRARY:MODEL DIRECTORY JOB [DEPTH]

JOB is all (everyone's top 10, by implicit), predict (test.csv, by Surprise) or call (which prints the
time of one list, by LensKit). The result goes to DIRECTORY/out.csv.
"""

import statistics
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd

DEPTH = int(sys.argv[4]) if len(sys.argv) > 4 else 10
# Timed runs, which give no depth, let pandas read the ids as numbers: that is quickest for the peers.
ID_TYPES = {"user_id": str, "movie_id": str} if len(sys.argv) > 4 else None


def read_interactions(path: Path) -> pd.DataFrame:
    return pd.read_csv(path, dtype=ID_TYPES).rename(columns={"movie_id": "item_id"})


def run_surprise(name: str, directory: Path, job: str) -> pd.DataFrame:
    import surprise

    train = read_interactions(directory / "train.csv")
    reader = surprise.Reader(rating_scale=(train.rating.min(), train.rating.max()))
    data = surprise.Dataset.load_from_df(
        train[["user_id", "item_id", "rating"]], reader
    ).build_full_trainset()
    model = {
        "item-knn": surprise.KNNBaseline(
            sim_options={"name": "pearson_baseline", "user_based": False}, verbose=False
        ),
        "svd": surprise.SVD(random_state=0),
    }[name].fit(data)
    pairs = read_interactions(directory / "test.csv")[["user_id", "item_id", "rating"]].itertuples(
        index=False
    )
    predictions = [prediction[:2] + prediction[3:4] for prediction in model.test(pairs)]
    return pd.DataFrame(predictions, columns=["user_id", "movie_id", "predicted_rating"])


def run_lenskit(name: str, directory: Path, job: str) -> pd.DataFrame:
    from lenskit import recommend, topn_pipeline
    from lenskit.data import from_interactions_df
    from lenskit.knn import ItemKNNScorer

    pipeline = topn_pipeline(ItemKNNScorer(max_nbrs=20), n=10)
    pipeline.train(from_interactions_df(read_interactions(directory / "train.csv")))
    rows, times = recommend(pipeline, 1, n=10).to_df(), []
    for user in range(2, 52):
        start = time.perf_counter()
        recommend(pipeline, user, n=10)
        times.append(time.perf_counter() - start)
    print(statistics.median(times))
    return rows


def run_implicit(name: str, directory: Path, job: str) -> pd.DataFrame:
    from implicit.als import AlternatingLeastSquares
    from scipy.sparse import csr_matrix
    from threadpoolctl import threadpool_limits

    threadpool_limits(1, "blas")  # As implicit recommends, because it runs its own threads.
    train = read_interactions(directory / "train.csv")
    (rows, users), (columns, items) = pd.factorize(train.user_id), pd.factorize(train.item_id)
    stars = (
        train.rating.to_numpy("f4") * 5 / train.rating.max() if "rating" in train else np.full(len(train), 5)
    )
    confidence = (stars - 2).clip(0.01).astype("f4")
    seen = csr_matrix((confidence, (rows, columns)))
    model = AlternatingLeastSquares(regularization=20, alpha=2, random_state=0)
    model.fit(seen, show_progress=False)
    top, _ = model.recommend(np.arange(len(users)), seen, N=DEPTH)
    ranks = np.tile(np.arange(1, DEPTH + 1), len(users))
    return pd.DataFrame({"user_id": users.repeat(DEPTH), "movie_id": items[top.ravel()], "rank": ranks})


if __name__ == "__main__":
    (library, model_name), data_directory = sys.argv[1].split(":"), Path(sys.argv[2])
    run_peer = {"surprise": run_surprise, "lenskit": run_lenskit, "implicit": run_implicit}[library]
    run_peer(model_name, data_directory, sys.argv[3]).to_csv(data_directory / "out.csv", index=False)
