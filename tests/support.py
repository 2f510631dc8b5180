"""Test data generators and shared helpers."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd

INPUTS = Path(__file__).parent / "inputs"
METHODS = ["learned", "user", "item", "textbook", "genre", "popular", "trending"]
GENRES = ["Comedy", "Drama", "Horror", "Western"]
CFDUCK = [sys.executable, "-m", "cfduck"]
CLUB_SPLIT_DATE, CLUB_SPLIT_TIMESTAMP = "2019-06-09", 1_560_038_400

ANONYMOUS_RATINGS = {"The Breakfast Club": 5, "Toy Story": 3.5, "Jumanji": 2, "Pulp Fiction": 5, "Akira": 4.5}
PHILLIPS_RATINGS = {
    "Lady in the Water": 2.5,
    "Snakes on a Plane": 3,
    "Superman Returns": 3.5,
    "The Night Listener": 4,
}


def run_process(*arguments, **options):
    return subprocess.run([*CFDUCK, *map(str, arguments)], capture_output=True, text=True, **options)


def map_columns(frame, key, value):
    return dict(zip(frame[key], frame[value], strict=True))


def fetch_ratings(db):
    """All stored ratings, as a set of (user_id, movie_id, rating)."""
    return set(db.database.execute("select user_id, movie_id, rating from ratings"))


def generate_random_ratings(seed, users=12, movies=10, density=0.6, values=(0, 1, 2.5, 3.7, 4.1, 5)):
    rng = np.random.default_rng(seed)
    rows = [
        (f"u{user}", f"m{movie}", float(rng.choice(values)))
        for user in range(users)
        for movie in range(movies)
        if rng.random() < density
    ]
    return pd.DataFrame(rows, columns=["user_id", "movie_id", "rating"])


def generate_club_ratings(seed=0, users=90, movies=60):
    """Three user clusters. User u mostly rates, and likes, the movies m where m % 3 == u % 3."""
    rng = np.random.default_rng(seed)
    rows = [
        (
            f"u{user}",
            f"m{movie}",
            rng.choice([4, 5] if is_club_movie else [1, 2, 3]),
            rng.integers(1.4e9, 1.6e9),
        )
        for user in range(users)
        for movie in range(movies)
        if rng.random() < (0.8 - movie / 120 if (is_club_movie := user % 3 == movie % 3) else 0.1)
    ]
    return pd.DataFrame(rows, columns=["user_id", "movie_id", "rating", "timestamp"])


def generate_club_movies(movies=62):
    """The movies of the club ratings, and two unrated movies."""
    rows = [(f"m{n}", f"Film {n} ({1950 + n})", f"{GENRES[n % 4]}|Club{n % 3}") for n in range(movies)]
    return pd.DataFrame(rows, columns=["movie_id", "title", "genres"])


def generate_order_lines(customers=120, seed=0):
    """Each order has a postage line and three products from the customer's category, of which there are six."""
    rng = np.random.default_rng(seed)
    rows = [
        (f"o{order}", f"c{order % customers}", sku, 1, 1_600_000_000 + order * 3600)
        for order in range(3 * customers)
        for sku in ["POST", *(f"p{order % customers % 6 + 6 * n}" for n in rng.choice(8, 3, replace=False))]
    ]
    return pd.DataFrame(rows, columns=["order_id", "customer_id", "sku", "quantity", "timestamp"])


def generate_products():
    rows = [
        (f"p{n}", f"Thing {n}", f"Range {n % 6}", f"Brand{n % 6}", f"£{n + 1}.00", n % 4, 1 + n % 3 / 2)
        for n in range(48)
    ]
    products = pd.DataFrame(rows, columns=["sku", "name", "category", "brand", "price", "stock", "margin"])
    return products.assign(link="https://example.com/" + products.sku)


def generate_stable_preferences(users=500, movies=200, seed=0):
    """Each user prefers one of 25 item clusters, with noise. The timestamps are random, so order has no signal."""
    rng = np.random.default_rng(seed)
    rows = [
        (user, movie)
        for user in range(users)
        for movie in range(movies)
        if rng.random() < (0.6 if movie % 25 == user % 25 else 0.05)
    ]
    frame = pd.DataFrame(rows, columns=["user_id", "movie_id"])
    return frame.assign(timestamp=1_500_000_000 + rng.permutation(len(frame)) * 60)
