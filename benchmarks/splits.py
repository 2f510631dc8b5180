"""The public data sets, and how each is split. docs/accuracy.md describes them."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

KEY = ["user_id", "movie_id"]


@dataclass(frozen=True)
class Split:
    train: pd.DataFrame
    test: pd.DataFrame
    liked: float | None = None
    depth: int = 10

    @property
    def hits(self) -> pd.DataFrame:
        """The relevant held-out pairs."""
        rows = self.test if self.liked is None else self.test[self.test.rating >= self.liked]
        return rows[rows.user_id.isin(self.train.user_id)].drop_duplicates(KEY)


def read_movielens(data: Path) -> pd.DataFrame:
    names = [*KEY, "rating", "timestamp"]
    return pd.read_csv(
        data / "ml-latest-small/ratings.csv", header=0, names=names, dtype=dict.fromkeys(KEY, str)
    )


def read_movietweetings(data: Path) -> pd.DataFrame:
    lines = (data / "movietweetings-100k/ratings.dat").read_text().split()
    rows = pd.DataFrame([line.split("::") for line in lines], columns=[*KEY, "rating", "timestamp"])
    return rows.astype({"rating": int, "timestamp": int})


def read_online_retail(data: Path) -> pd.DataFrame:
    """The customers' purchases, with no returns, guests or quantities."""
    lines = pd.read_parquet(data / "online-retail/lines.parquet")
    lines = lines[(lines.Quantity > 0) & lines.CustomerID.notna()]
    seconds = lines.InvoiceDate.astype("datetime64[s]").astype(int)
    return pd.DataFrame(
        {
            "user_id": lines.CustomerID.astype(int).astype(str),
            "movie_id": lines.StockCode,
            "timestamp": seconds,
        }
    )


def read_beauty(data: Path) -> pd.DataFrame:
    """The purchases have positions but no times. Their timestamps are a day apart, from a per-user start."""
    rows = pd.read_parquet(data / "beauty/purchases.parquet").astype(int)
    return (
        rows[KEY]
        .astype(str)
        .assign(timestamp=1_300_000_000 + 86_400 * (rows.position + rows.user_id * 7919 % 1000))
    )


def read_events(path: Path) -> pd.DataFrame:
    return pd.read_parquet(path, columns=[*KEY, "timestamp"]).astype(dict.fromkeys(KEY, str))


def hash_pairs(rows: pd.DataFrame) -> pd.Series:
    pairs = zip(rows.user_id, rows.movie_id, strict=True)
    return pd.Series(
        [int(hashlib.md5(f"{user}:{movie}".encode()).hexdigest()[:8], 16) for user, movie in pairs],
        rows.index,
    )


def split_by_hash(rows: pd.DataFrame, liked: float | None = None) -> Split:
    is_test = hash_pairs(rows) % 5 == 0
    return Split(rows[~is_test], rows[is_test], liked)


def split_latest_per_user(rows: pd.DataFrame, count: int, liked: float | None = None) -> Split:
    newest_first = rows.assign(tie=hash_pairs(rows)).sort_values(["timestamp", "tie"], ascending=False)
    position = newest_first.groupby("user_id").cumcount().reindex(rows.index) + 1
    is_test = (position <= count) & (2 * position <= rows.user_id.map(rows.user_id.value_counts()))
    return Split(rows[~is_test], rows[is_test], liked)


def split_at_time(
    rows: pd.DataFrame, start: float, liked: float | None = None, include_repeats: bool = False
) -> Split:
    train, later = rows[rows.timestamp < start], rows[rows.timestamp >= start]
    marked = later.merge(train[KEY].drop_duplicates(), how="left", indicator="origin")
    return Split(train, later if include_repeats else later[(marked.origin == "left_only").to_numpy()], liked)


def split_latest_share(
    rows: pd.DataFrame, share: float, liked: float | None = None, include_repeats: bool = False
) -> Split:
    return split_at_time(rows, rows.timestamp.quantile(1 - share), liked, include_repeats)


def split_last_clicks(rows: pd.DataFrame, share: float) -> Split:
    """Hold out the last new item of each session that starts in the latest `share` of the clicks."""
    start, last_click_indexes = rows.timestamp.quantile(1 - share), {}
    first_clicks = rows.sort_values("timestamp", kind="stable").drop_duplicates(KEY)
    for session, clicks in first_clicks.groupby("user_id"):
        if start <= clicks.timestamp.iloc[0] < clicks.timestamp.iloc[-1]:
            last_click_indexes[session] = clicks.index[-1]
    test = rows.loc[list(last_click_indexes.values())]
    ends = rows.user_id.map(dict(zip(test.user_id, test.timestamp, strict=True)))
    return Split(rows[ends.isna() | (rows.timestamp < ends)], test)


def read_gowalla_split(data: Path) -> Split:
    train, test = (
        pd.read_parquet(data / f"gowalla/{part}.parquet").astype(str) for part in ("train", "test")
    )
    return Split(train, test, depth=20)


CHECKINS_FILE = "foursquare-nyc/checkins.parquet"
NOVEMBER = pd.Timestamp("2011-11-01").timestamp()
SPLITS: dict[str, Callable[[Path], Split]] = {
    "small-next": lambda data: split_latest_per_user(read_movielens(data), 5, liked=4),
    "tweets-date": lambda data: split_latest_share(read_movietweetings(data), 0.1, liked=8),
    "retail-date": lambda data: split_at_time(read_online_retail(data), NOVEMBER),
    "retail-again": lambda data: split_at_time(read_online_retail(data), NOVEMBER, include_repeats=True),
    "beauty-next": lambda data: split_latest_per_user(read_beauty(data), 1),
    "clicks-next": lambda data: split_last_clicks(read_events(data / "yoochoose/clicks.parquet"), 0.15),
    "places-date": lambda data: split_latest_share(read_events(data / CHECKINS_FILE), 0.15),
    "places-again": lambda data: split_latest_share(
        read_events(data / CHECKINS_FILE), 0.05, include_repeats=True
    ),
    "articles-date": lambda data: split_latest_share(read_events(data / "deskdrop/events.parquet"), 0.03),
    "clothing-date": lambda data: split_latest_share(read_events(data / "clothing/reviews.parquet"), 0.1),
    "steam-date": lambda data: split_latest_share(read_events(data / "steam/reviews.parquet"), 0.1),
    "small-undated": lambda data: split_by_hash(read_movielens(data).drop(columns="timestamp"), liked=4),
    "tweets-undated": lambda data: split_by_hash(
        read_movietweetings(data).drop(columns="timestamp"), liked=8
    ),
    "gowalla": read_gowalla_split,
}
RATING_SPLITS: dict[str, Callable[[Path], Split]] = {
    "ml-latest-small": lambda data: split_by_hash(read_movielens(data), liked=4),
    "movietweetings": lambda data: split_by_hash(read_movietweetings(data), liked=8),
}
