"""NumPy reference implementations of the documented methods, on dense matrices. They share no code with the SQL."""

import numpy as np
import pandas as pd


def generate_ratings(seed, users=45, movies=28):
    """Ratings of 1 to 5 with times, skewed toward the first movies, with a few rows that only mean seen."""
    rng = np.random.default_rng(seed)
    user_factors, movie_factors = rng.normal(size=(users, 2)), rng.normal(size=(movies, 2))
    rows = [
        (
            f"u{user:02}",
            f"m{movie:02}",
            np.clip(round(3.2 + user_factors[user] @ movie_factors[movie] + rng.normal() / 2), 1, 5),
        )
        for user in range(users)
        for movie in range(movies)
        if rng.random() < 0.85 - 0.6 * movie / movies
    ]
    frame = pd.DataFrame(rows, columns=["user_id", "movie_id", "rating"]).astype({"rating": float})
    frame.loc[rng.random(len(frame)) < 0.05, "rating"] = np.nan
    return frame.assign(timestamp=1_500_000_000 + 3600 * rng.permutation(len(frame)))


def generate_movies(seed, movies=30):
    rng = np.random.default_rng(seed)
    words, genres = (
        ["red", "blue", "night", "ferry", "salt", "iron", "moss"],
        ["Comedy", "Drama", "Horror", "War"],
    )
    rows = [
        (
            f"m{n:02}",
            " ".join(rng.choice(words, 2, replace=False)),
            "|".join(rng.choice(genres, rng.integers(1, 3), replace=False)),
        )
        for n in range(movies)
    ]
    return pd.DataFrame(rows, columns=["movie_id", "title", "genres"])


def find_top_indexes(values, count):
    """The indexes of the `count` greatest finite values. Ties go to the lower index, which is the smaller id."""
    order = np.argsort(-np.round(values, 12), kind="stable")[:count]
    return order[np.isfinite(values[order])]


class RatingMatrices:
    def __init__(self, ratings, movies):
        self.movies = movies
        self.users, self.ids = sorted(set(ratings.user_id)), list(movies.movie_id)

        def pivot_values(values):
            table = ratings.assign(value=values).pivot(index="user_id", columns="movie_id", values="value")
            return table.reindex(index=self.users, columns=self.ids).to_numpy(float)

        self.rating, self.is_seen = pivot_values(ratings.rating), pivot_values(1) == 1
        self.time = pivot_values(ratings.timestamp) if "timestamp" in ratings else None
        self.rated, self.rater_counts = ~np.isnan(self.rating), self.is_seen.sum(axis=0)
        self.likes = self.rating >= 4
        scaled_rating = (self.rating - 1) / 4
        curve = np.where(
            scaled_rating >= 0.35,
            (np.maximum(scaled_rating - 0.35, 0) / 0.65) ** 0.7,
            -0.25 * (0.35 - scaled_rating) / 0.35,
        )
        self.preference = np.round(64 * np.where(self.rated, curve, 0.5 * self.is_seen)) / 64
        is_below_user_mean = scaled_rating < np.nanmean(scaled_rating, axis=1, keepdims=True) - 0.2 - 1e-9
        self.source_weight = np.where(is_below_user_mean, np.minimum(self.preference, 0), self.preference)

    def iter_histories(self):
        for user, is_seen in enumerate(self.is_seen):
            movie_indexes = np.flatnonzero(is_seen)
            yield (
                user,
                movie_indexes
                if self.time is None
                else movie_indexes[np.argsort(self.time[user, movie_indexes])],
            )


def compute_neighbor_weights(ratings, row_index, measure, candidates, neighbor_count, min_overlap, shrinkage):
    """The weight of each row of `ratings` as a neighbor of the row `row_index`."""
    rated = ~np.isnan(ratings)
    overlap = (rated & rated[row_index]).sum(axis=1).astype(float)
    is_other = np.arange(len(ratings)) != row_index
    similarity = np.zeros(len(ratings))
    for other in find_top_indexes(
        np.where(is_other & (overlap >= min_overlap), overlap, -np.inf), candidates
    ):
        x, y = ratings[[row_index, other]][:, rated[row_index] & rated[other]]
        if measure == "jaccard":
            similarity[other] = len(x) / (rated[row_index] | rated[other]).sum()
        elif np.ptp(x) and np.ptp(y):
            similarity[other] = np.round(np.corrcoef(x, y)[0, 1], 13)
    shrunk = np.where(similarity > 0, similarity * overlap / np.maximum(overlap + shrinkage, 1), -np.inf)
    weights = np.zeros(len(ratings))
    weights[find_top_indexes(shrunk, neighbor_count)] = shrunk[find_top_indexes(shrunk, neighbor_count)]
    return weights


def score_textbook(data, user, candidates, neighbor_count):
    weights = compute_neighbor_weights(data.rating, user, "pearson", candidates, neighbor_count, 1, 0)
    with np.errstate(invalid="ignore"):
        return weights @ np.nan_to_num(data.rating) / (weights @ data.rated)


def score_user_based(data, user, candidates, neighbor_count):
    weights = compute_neighbor_weights(data.rating, user, "pearson", candidates, neighbor_count, 2, 25)
    return weights @ (data.preference * data.rated / data.rated.sum(axis=1, keepdims=True))


def score_item_based(data, user, candidates, neighbor_count):
    weights = [
        compute_neighbor_weights(data.rating.T, movie, "jaccard", candidates, neighbor_count, 2, 50)
        for movie in range(len(data.ids))
    ]
    return data.source_weight[user] @ np.array(weights)


def compute_genre_cosines(data):
    genres = data.movies.genres.str.get_dummies().to_numpy()
    vectors = np.column_stack([genres, np.log1p(data.rater_counts) / np.log1p(data.rater_counts.max())])
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    return vectors @ vectors.T * (genres @ genres.T > 0) * (1 - np.eye(len(vectors)))


def score_genre_based(data, user, neighbor_count):
    cosines = compute_genre_cosines(data)
    for row in cosines:
        row[np.setdiff1d(np.arange(len(row)), find_top_indexes(row, neighbor_count))] = 0
    return data.source_weight[user] @ cosines


def compute_trend(data):
    """Each movie's recent popularity and trend ratio."""
    times = data.time[data.is_seen]
    later_fraction = (times > data.time[..., None]).sum(axis=-1) / len(times)
    short_decay, long_decay = (np.exp(-later_fraction / span) * data.is_seen for span in (0.03, 0.05))
    recent_popularity = (short_decay * data.likes).sum(axis=0)
    return recent_popularity / recent_popularity.sum(), (long_decay.sum(axis=0) + 10) / (
        data.rater_counts * long_decay.sum() / len(times) + 10
    )


def compute_biases(data):
    mean, user_biases = np.nanmean(data.rating), np.zeros(len(data.users))
    for _ in range(3):
        movie_biases = np.nansum(data.rating - mean - user_biases[:, None], axis=0) / (
            data.rated.sum(axis=0) + 2.5
        )
        user_biases = np.nansum(data.rating - mean - movie_biases, axis=1) / (data.rated.sum(axis=1) + 2.5)
    return mean, user_biases, movie_biases


def split_history(history, max_segment_length):
    count = -(-len(history) // max_segment_length)
    return [history[np.arange(len(history)) * count // len(history) == segment] for segment in range(count)]


def solve_weights(data, window, max_segment_length, effort):
    """The weight matrix, indexed by [source movie, target movie]."""
    size, is_dated = len(data.ids), data.time is not None
    forward, squares = np.zeros((size, size)), np.zeros(size)
    for user, history in data.iter_histories():
        user_weight = (
            min(len(history), window) ** -0.15 if is_dated else min(len(history), max_segment_length) ** -0.3
        )
        strength = np.round(1024 * data.preference[user] * user_weight**0.5) / 1024
        squares += strength**2
        for segment in split_history(history, max_segment_length):
            for position, earlier in enumerate(segment):
                for gap, later in enumerate(segment[position + 1 :][: window if is_dated else None], 1):
                    forward[earlier, later] += (
                        strength[earlier]
                        * strength[later]
                        * (round(256 * gap**-0.25) / 256 if is_dated else 1)
                    )
    gram = (forward + forward.T) / (2 if is_dated else 1)
    targets = forward + 0.5 * forward.T if is_dated else gram.copy()
    mean_square = squares.sum() / data.is_seen.sum()
    diagonal = 1.4 * squares + 60 * mean_square
    scaled = gram / np.sqrt(np.outer(diagonal, diagonal))
    gram[np.abs(scaled) < 0.001], targets[scaled < 0.001] = 0, 0
    budget = np.sqrt(
        effort * data.is_seen.sum() ** 0.5 * data.rater_counts**1.5 / (data.rater_counts**1.5).sum()
    )
    sizes = np.maximum(np.round(budget), 16 if is_dated else np.clip(6 * data.rater_counts, 16, 60)).astype(
        int
    )
    weights = np.zeros((size, size))
    for movie, target in enumerate(targets.T):
        nearest = find_top_indexes(
            np.where(target > 0, target / (squares + 10 * mean_square) ** 0.6, -np.inf), 100
        )
        near, far = nearest[: sizes[movie]], nearest[sizes[movie] :]
        weights[near, movie] = np.linalg.solve(
            gram[np.ix_(near, near)] + np.diag(diagonal[near]), target[near]
        )
        if is_dated and len(far):
            half, root = near[len(near) // 2 :], np.sqrt(diagonal)
            share = (weights[half, movie] * root[half]).sum() / (target[half] / root[half]).sum()
            weights[far, movie] = share * target[far] / diagonal[far]
    return np.maximum(weights, 0)


def compute_feature_cosines(data):
    has_feature = pd.concat(
        [data.movies.title.str.get_dummies(" "), data.movies.genres.str.get_dummies()], axis=1
    ).to_numpy()
    vectors = has_feature * np.log((len(has_feature) + 1) / has_feature.sum(axis=0))
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    return vectors @ vectors.T * (1 - np.eye(len(has_feature)))


def compute_learned_weights(data, window, max_segment_length, effort):
    """Valid only for a catalog so small that every content-similar movie is a neighbor and no weight is pruned."""
    solved, cosines = solve_weights(data, window, max_segment_length, effort), compute_feature_cosines(data)
    agreement = solved[cosines > 0].sum() / solved.sum()
    shares = cosines**2 / ((cosines**2).sum(axis=1, keepdims=True) + 2)
    content_weights = 1.5 * agreement**0.5 * shares / (1 + data.rater_counts[:, None] / 20) ** 0.25
    return (solved + content_weights) * (data.rater_counts + 1.0) ** -0.1


def score_learned(data, user, weights, recency, power):
    if data.time is None:
        return data.source_weight[user] @ weights
    ages = 1 + (data.time[user] > data.time[user][:, None]).sum(axis=1)
    recent_popularity, trend_ratio = compute_trend(data)
    return (
        data.source_weight[user] * ages**-recency
    ) @ weights * trend_ratio**power + power * recent_popularity


def score_similar(data, movie, weights):
    min_rater_count = np.minimum(data.rater_counts, data.rater_counts[movie])
    return (
        (weights[movie] + weights[:, movie])
        / 2
        * (min_rater_count / (min_rater_count + 30) + 4 * compute_genre_cosines(data)[movie] ** 2)
    )


def predict_ratings(data, max_segment_length, short_history_length):
    mean, user_biases, movie_biases = compute_biases(data)
    baseline = mean + user_biases[:, None] + movie_biases
    errors = np.nan_to_num(data.rating - baseline)
    residual = np.round(64 * errors) / 64  # In quarters of a scale that is 4 wide.
    squares = (residual**2).sum(axis=0) * (1 if data.time is None else 2)
    if data.time is not None:
        is_small_residual = np.abs(residual) <= 0.35 * np.sqrt((residual**2).sum() / data.rated.sum())
        residual[is_small_residual & (data.is_seen.sum(axis=1, keepdims=True) > short_history_length)] = 0
    sums = np.zeros((len(data.ids), len(data.ids)))
    for user, history in data.iter_histories():
        for segment in split_history(history, max_segment_length):
            gaps = np.abs(np.subtract.outer(np.arange(len(segment)), np.arange(len(segment))))
            sums[np.ix_(segment, segment)] += np.outer(residual[user, segment], residual[user, segment]) * (
                1 + (gaps <= 8) * (data.time is not None)
            )
    mean_square = squares.sum() / data.rated.sum()
    norms = (squares + 20 * mean_square) ** 0.375 * (70 * mean_square) ** 0.125
    similarity = (sums - np.diag(np.diag(sums))) / np.outer(norms, norms)
    weights = np.where(similarity >= 0.008, np.abs(similarity) ** 1.25, 0)
    return np.clip(baseline + errors @ weights / (data.rated @ weights + 0.12), 1, 5)
