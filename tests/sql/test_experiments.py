"""Significance tests of experiments: against formulas, in simulations, and on real orders."""

import math

import numpy as np
import pandas as pd
import pytest
from pytest import approx

START, DAYS = pd.Timestamp("2026-03-01"), 14


def insert_frame(db, table, frame, extra_columns=""):
    db.database.connection.register("input_rows", frame)
    db.sql(f"insert into {table} by name select * {extra_columns} from input_rows")


def insert_experiments(db, experiment_users, purchases, experiment_count=1):
    """The experiments start 30 days apart."""
    starts = START - pd.to_timedelta(np.arange(experiment_count) * 30, "D")
    periods = {
        "experiment": np.arange(experiment_count) + 1,
        "started_at": starts,
        "ended_at": starts + pd.Timedelta(days=DAYS),
    }
    insert_frame(db, "experiments", pd.DataFrame(periods))
    insert_frame(
        db,
        "served",
        experiment_users[["user_id", "variant", "served_at"]],
        ", uuid() as list_id, 'recommend' as question, [] as movie_ids",
    )
    insert_frame(db, "events", purchases, ", 'p1' as movie_id")


def simulate_experiments(db, shares, experiment_count=40, users=3000, rate=0.05, gain=0.0, has_values=True):
    """Purchase rates vary by user, sales rise over time, and amounts are log-normal."""
    rng, size = np.random.default_rng(1), experiment_count * users
    start = START - pd.to_timedelta(np.arange(size) // users * 30, "D")
    entry = rng.random(size) * DAYS
    experiment_users = pd.DataFrame(
        {"user_id": np.arange(size).astype(str), "served_at": start + pd.to_timedelta(entry, "D")}
    )
    experiment_users["variant"] = rng.choice(list(shares), size, p=list(shares.values()))
    buyer = np.repeat(np.arange(size), rng.poisson(rng.gamma(1, rate * DAYS * 2, size)))
    day = np.sqrt(rng.random(len(buyer))) * 2 * DAYS - DAYS
    is_treated = (experiment_users.variant.to_numpy()[buyer] == "new") & (day > entry[buyer])
    purchases = pd.DataFrame(
        {"user_id": buyer.astype(str), "happened_at": start[buyer] + pd.to_timedelta(day, "D")}
    )
    if has_values:
        purchases["value"] = rng.lognormal(3, 1, len(buyer)) * (1 + gain * is_treated)
    insert_experiments(db, experiment_users, purchases, experiment_count)
    return db.sql(f"from cf_internal.significance_tests({DAYS}) where variant <> 'control'")


@pytest.mark.parametrize(
    ("shares", "options"),
    [
        ({"new": 0.5, "control": 0.5}, {}),
        ({"new": 0.05, "control": 0.95}, {"rate": 0.015, "users": 4000, "has_values": False}),
        ({"a": 0.25, "b": 0.25, "c": 0.25, "control": 0.25}, {}),
    ],
)
def test_false_positive_rate_of_daily_analyses_is_at_most_5_percent(store, shares, options):
    analyses = simulate_experiments(store, shares, **options)
    assert analyses.lift_low.notna().any()
    assert analyses.verdict.isin(["better", "worse"]).groupby(analyses.experiment).any().mean() <= 0.05


def test_simulated_gain_is_significant_and_inside_its_interval(store, cli):
    last = simulate_experiments(
        store, {"new": 0.5, "control": 0.5}, experiment_count=10, users=12_000, gain=0.4
    ).query(f"look == {DAYS}")
    assert ((last.lift_low < 0.4) & (last.lift_high > 0.4)).mean() >= 0.9
    assert set(last.verdict) == {"better"}
    store.copy("cfduck.duckdb")
    output = cli("results").out
    assert output.startswith("new is better than the control: revenue per user is +")
    assert "●" in output


def test_lift_interval_matches_formula(store):
    """Of 200 users each, 80 and 40 spend 10. One more spent that and returned it, and one spent dollars."""
    experiment_users = pd.DataFrame(
        {"user_id": np.arange(400).astype(str), "variant": ["new", "control"] * 200, "served_at": START}
    )
    buyers = [*experiment_users.user_id[:160:2], *experiment_users.user_id[1:80:2], "399", "397"]
    purchases = pd.DataFrame(
        {"user_id": buyers, "happened_at": START, "value": 10.0, "returned": 0, "currency": "EUR"}
    )
    purchases.loc[120, "returned"], purchases.loc[121, "currency"] = 1, "USD"
    insert_experiments(store, experiment_users, purchases)
    control, new = store.lazy.results().records()
    rho = (-2 * math.log(0.05) + math.log(1 - 2 * math.log(0.05))) / 5000
    width = math.sqrt(2 * (400 * rho + 1) / (400 * rho) * math.log(math.sqrt(400 * rho + 1) / 0.05))
    margin = width * math.sqrt(100 * 0.3 * 0.7 * 2 / 200) / 2
    assert (control["per_user"], new["per_user"], new["judged_by"], new["currency"]) == (
        2,
        4,
        "revenue",
        "EUR",
    )
    # Katz's standard error for the logarithm of a ratio of proportions.
    error_factor = math.exp(width * math.sqrt(1 / 80 - 1 / 200 + 1 / 40 - 1 / 200))
    assert (new["lift_low"], new["lift_high"], new["detectable_lift"]) == approx(
        (2 / error_factor - 1, 2 * error_factor - 1, margin)
    )

    # With the same spending before the experiment, the covariate adjustment removes all of the lift.
    insert_frame(
        store, "events", purchases.assign(happened_at=START - pd.Timedelta(days=9)), ", 'p1' as movie_id"
    )
    assert store.results().lift[1] == approx(0, abs=1e-6)


def test_each_variant_change_starts_a_new_experiment(store, cli):
    assignment_query = "select list(variant_of(n) order by n) from range(300) as users (n)"
    serve_statement = (
        "insert into served select uuid(), cf_internal.utc_now(), n, '', variant_of(n), [], '', null "
        "from range(300) t (n)"
    )
    assignments = []
    for _ in range(2):
        store.add_variant("new", 0.5, deny="Thing 7")
        store.sql(serve_statement)
        assignments.append(store.database.fetch_scalar(assignment_query))
        store.drop_variant("new")
    store.add_variant("new", 0.5, deny="Thing 7")
    assert assignments[0] != assignments[1]
    assert store.results().groupby("experiment").users.sum().to_dict() == {1: 300, 2: 300}
    assert store.variants().options[0] == '{"deny": ["p7"]}'
    store.copy("cfduck.duckdb")
    assert cli("results").out.startswith("Experiment 3 is running. None of its lists")
    cli("variant", "add", "odd", "--share", "0.1", "--set", "deny=No Such Title", fails="No Such Title")


def test_unrecorded_experiment_with_changed_share_has_no_verdict(store):
    store.sql(
        "insert into served select n, timestamp '2026-03-01' + to_minutes(n), n, 'recommend', "
        "if(n % 10 < if(n < 2000, 1, 5), 'new', 'control'), [], null, null from range(4000) as users (n)"
    )
    assert list(store.results().verdict.isna()) == [True, True]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("customer,sku,quantity,unit_price\na,x,2,£1.50\na,y,1,£4\n", [(3, "GBP"), (4, "GBP")]),
        (
            "customer;sku;qty;price;line total;currency\na;x;2;9;3,00;eur\na;y;1;9;4,00;eur\n",
            [(3, "EUR"), (4, "EUR")],
        ),
        ("order,customer,sku,total\n" + "".join(f"1,a,{sku},7\n" for sku in "wxyz"), [(None, None)] * 4),
    ],
)
def test_line_value_and_currency_are_parsed(load_database, write_file, text, expected):
    assert (
        load_database(write_file(text)).database.execute(
            "select value, currency from events order by movie_id"
        )
        == expected
    )


def test_random_assignment_of_real_orders_is_rarely_significant(load_database, data):
    db = load_database(
        pd.read_parquet(data / "online-retail/lines.parquet").query(
            "'2011-09-15' < InvoiceDate < '2011-12-01'"
        )
    )
    is_significant = []
    for seed in range(20):
        db.sql(
            "delete from served; insert into served select user_id, '2011-11-01', user_id, 'recommend', "
            f"if(md5(user_id || '/{seed}') < '8', 'again', 'control'), list(distinct movie_id), null, null from events "
            "where happened_at < '2011-11-01' and user_id is not null group by user_id"
        )
        analyses = db.sql("from cf_internal.significance_tests(30) where variant = 'again'")
        is_significant.append(analyses.verdict.isin(["better", "worse"]).any())
    assert (set(analyses.judged_by), sum(is_significant) <= 1) == ({"revenue"}, True)
