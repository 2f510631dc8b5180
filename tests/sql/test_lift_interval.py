"""The delta-method interval for the lift, and each variant's totals."""

import math
import re

import numpy as np
import pandas as pd
from pytest import approx
from starlette.testclient import TestClient
from test_experiments import DAYS, START, insert_experiments

from cfduck.serve import create_app


def insert_purchases(db, variants, values, previous_values=0.0):
    """Give each user one purchase in the experiment and one before it, except where the value is 0."""
    users = pd.DataFrame(
        {"user_id": np.arange(len(variants)).astype(str), "variant": variants, "served_at": START}
    )
    purchases = pd.concat(
        users[["user_id"]].assign(happened_at=START + pd.Timedelta(days=days), value=value, currency="EUR")
        for days, value in ((1, values), (-1, previous_values))
    )
    insert_experiments(db, users, purchases.query("value > 0"))


def test_adjusted_interval_matches_jackknife(store):
    """The jackknife estimates the same variance with no derivatives. No value is above the cap."""
    rng, user_count = np.random.default_rng(0), 1200
    is_treated = np.arange(user_count) < 400
    x = 10.0 * rng.integers(0, 4, user_count)
    y = np.minimum(x + 10 * rng.integers(0, 2, user_count), 30) * (1 + is_treated)
    insert_purchases(store, np.where(is_treated, "new", "control"), y, x)
    theta = np.polyfit(x, y, 1)[0]

    def compute_log_ratio(mask):
        adjusted = y - theta * (x - x[mask].mean())
        return math.log(adjusted[mask & is_treated].mean() / adjusted[mask & ~is_treated].mean())

    log_ratio = compute_log_ratio(np.full(user_count, True))
    variance = (user_count - 1) * np.var(
        [compute_log_ratio(mask) for mask in ~np.eye(user_count, dtype=bool)]
    )
    width = store.database.fetch_scalar(f"select cf_internal.sequence_width({user_count}, 0.05)")
    _, new = store.lazy.results().records()
    half_widths = log_ratio - math.log1p(new["lift_low"]), math.log1p(new["lift_high"]) - log_ratio
    assert half_widths == approx([width * math.sqrt(variance)] * 2, rel=0.005)


def test_interval_covers_a_true_lift_of_100_percent(store):
    """10% of the control buy, and 20% of the variant, whose share is 80%. Values are log-normal."""
    rng, experiment_count, user_count = np.random.default_rng(0), 200, 1500
    size = experiment_count * user_count
    start = START - pd.to_timedelta(np.arange(size) // user_count * 30, "D")
    is_treated = rng.random(size) < 0.8
    users = pd.DataFrame(
        {
            "user_id": np.arange(size).astype(str),
            "variant": np.where(is_treated, "new", "control"),
            "served_at": start + pd.to_timedelta(rng.random(size) * DAYS, "D"),
        }
    )
    purchases = users[["user_id"]].assign(happened_at=users.served_at, value=rng.lognormal(3, 0.5, size))
    insert_experiments(store, users, purchases[rng.random(size) < 0.1 * (1 + is_treated)], experiment_count)
    analyses = store.sql("from cf_internal.significance_tests(5) where lift_low is not null")
    assert analyses.experiment.nunique() == experiment_count
    is_miss = (analyses.lift_low > 1) | (analyses.lift_high < 1)
    assert is_miss.groupby(analyses.experiment).any().mean() <= 0.05
    assert ((analyses.verdict == "better") == (analyses.lift_low > 0)).all()


def test_variant_with_no_buyers_is_worse_and_has_no_interval(store, cli):
    insert_purchases(store, ["control"] * 200 + ["new"] * 200, [10.0] * 80 + [0.0] * 320)
    store.copy("cfduck.duckdb")
    output = cli("results").out
    assert output.startswith("new is worse than the control: revenue per user is -100.0%.")
    assert re.search(r"new +200 +0 +0\.00 EUR", output)


def test_variant_totals_are_in_sql_cli_and_page(store, cli):
    """Of 200 users each, 40 and 80 spend 10, except for one who spends 210, which is capped at 10."""
    values = [10.0] * 40 + [0.0] * 160 + [210.0] + [10.0] * 79 + [0.0] * 120
    insert_purchases(store, ["control"] * 200 + ["new"] * 200, values)
    assert store.database.execute(
        "select variant, entrants, buyers, revenue_per_user, per_user, currency from results"
    ) == [("control", 200, 40, 2, 2, "EUR"), ("new", 200, 80, 5, 4, "EUR")]
    store.copy("cfduck.duckdb")
    with TestClient(create_app(no_auth=True), "http://localhost") as client:
        page_text = re.sub("<[^>]+>", " ", client.get("/model").text)
    for text in (cli("results").out, page_text):
        words = " ".join(text.split())
        assert "variant users buyers revenue per user capped and adjusted" in words
        assert "control 200 40 2.00 EUR 2.00 EUR new 200 80 5.00 EUR 4.00 EUR" in words
