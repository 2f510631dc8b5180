"""One system for queries.py: query_worker.py cfduck DATABASE SOURCE, or pandas or lenskit with RATINGS.parquet.

It prints the names of its calls. It then reads a name and an index from each line, and prints that call's seconds.
"""

import hashlib
import json
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import pandas as pd

type Calls = dict[str, Callable[[int], object]]

SAMPLE_SIZE = 42
LEARNED, TEXTBOOK, ITEM = (f"`recommend` by `{method}`" for method in ("learned", "textbook", "item"))


def sample_users(user_ids: pd.Series) -> list[str]:
    return sorted(set(user_ids), key=lambda user_id: hashlib.md5(user_id.encode()).digest())[:SAMPLE_SIZE]


def prepare_cfduck(path: str, source: str) -> Calls:
    import cfduck

    if not Path(path).exists():
        with cfduck.connect(path) as db:
            db.load(source)
    db = cfduck.connect(path, read_only=True)
    db.lazy.sql("select user_id, movie_id, rating from ratings").write(
        Path(path).with_suffix(".parquet"), "parquet"
    )
    users = sample_users(db.sql("select distinct user_id from ratings").user_id)
    # Items are drawn in proportion to their popularity.
    sample = db.sql(
        f"from ratings join movies using (movie_id) order by md5(user_id || movie_id) limit {SAMPLE_SIZE}"
    )
    items, texts = [f"id:{movie_id}" for movie_id in sample.movie_id], [title[:12] for title in sample.title]

    def run_cli(*arguments: str) -> None:
        subprocess.run(
            [sys.executable, "-m", "cfduck", *arguments, "--db", path], capture_output=True, check=True
        )

    return {
        **{
            f"`recommend` by `{method}`": lambda index, method=method: db.recommend(
                users[index], method=method
            )
            for method in ("learned", "textbook", "user", "item", "genre")
        },
        f"{LEARNED}, in SQL": lambda index: db.sql(f"from recommend('{users[index]}')"),
        f"{TEXTBOOK}, in SQL": lambda index: db.sql(
            f"from recommend('{users[index]}', method := 'textbook')"
        ),
        f"{LEARNED}, in the CLI": lambda index: run_cli("recommend", users[index]),
        f"{TEXTBOOK}, in the CLI": lambda index: run_cli("recommend", users[index], "--method", "textbook"),
        "`recommend` with filters": lambda index: db.recommend(users[index], deny=items[:3], min_ratings=5),
        "`recommend_for` a session": lambda index: db.recommend_for([*items[:2], items[index]]),
        "`recommend_group`": lambda index: db.recommend_group([users[index - 1], users[index]]),
        "`similar_movies`": lambda index: db.similar_movies(items[index]),
        "`similar_users`": lambda index: db.similar_users(users[index]),
        "`basket`": lambda index: db.basket(items[index]),
        "`why`": lambda index: db.why(users[index], items[index]),
        "`predict`": lambda index: db.predict(users[index], items[index]),
        "`find_movies`": lambda index: db.find_movies(texts[index]),
        "`audience`": lambda index: db.audience(items[index]),
        "`similar_all`": lambda index: db.similar_all(),
        "`recommend_all`": lambda index: db.recommend_all(),
    }


def prepare_pandas(ratings_file: str) -> Calls:
    """The textbook method with its default cut-offs, on a user-by-movie matrix that is built beforehand."""
    ratings = pd.read_parquet(ratings_file)
    if ratings.rating.isna().all():
        return {}
    users, matrix = (
        sample_users(ratings.user_id),
        ratings.pivot(index="movie_id", columns="user_id", values="rating"),
    )

    def recommend_movies(index: int) -> pd.Series:
        own_ratings = matrix[users[index]].dropna()
        shared = matrix.loc[own_ratings.index].drop(columns=users[index])
        similarities = shared[shared.count().nlargest(100).index].corrwith(own_ratings)
        weights = similarities[similarities > 0].nlargest(50)
        unseen = matrix[weights.index].drop(own_ratings.index)
        return ((unseen.fillna(0) @ weights) / (unseen.notna().astype(float) @ weights)).nlargest(10)

    return {TEXTBOOK: recommend_movies}


def prepare_lenskit(ratings_file: str) -> Calls:
    """Its item kNN, trained beforehand, stands beside both cfduck's default and cfduck's item-based method."""
    from lenskit import recommend, topn_pipeline
    from lenskit.data import from_interactions_df
    from lenskit.knn import ItemKNNScorer

    ratings = pd.read_parquet(ratings_file).rename(columns={"movie_id": "item_id"}).dropna(axis="columns")
    users, feedback = sample_users(ratings.user_id), "explicit" if "rating" in ratings else "implicit"
    pipeline = topn_pipeline(ItemKNNScorer(max_nbrs=20, feedback=feedback), n=10)
    pipeline.train(from_interactions_df(ratings.astype({"user_id": object, "item_id": object})))
    return dict.fromkeys((LEARNED, ITEM), lambda index: recommend(pipeline, users[index], n=10).to_df())


def main() -> None:
    system, *arguments = sys.argv[1:]
    calls = {"cfduck": prepare_cfduck, "pandas": prepare_pandas, "lenskit": prepare_lenskit}[system](
        *arguments
    )
    print(json.dumps(list(calls)), flush=True)
    for line in sys.stdin:
        name, index = json.loads(line)
        start = time.perf_counter()
        calls[name](index)
        print(time.perf_counter() - start, flush=True)


if __name__ == "__main__":
    main()
