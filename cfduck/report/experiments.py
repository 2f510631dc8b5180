"""Text summaries of experiment results, for the CLI and the web UI."""

from collections.abc import Sequence
from typing import NamedTuple

from cfduck.storage.database import Database
from cfduck.storage.session import Record

INTERIM_ANALYSIS_COUNT = 10
METRIC_LABELS = {
    "revenue": "revenue per user",
    "purchases": "the share who bought",
    "clicks": "activity per user",
}
NO_RESULTS = "No list has been recorded for any user. A refresh stores those that the server has given."
SAMPLE_RATIO_WARNING = (
    "Warning: the variants' numbers of users do not fit their shares. Lists may be missing from the record, "
    "so do not trust these differences."
)
MIXED_EXPERIMENTS = "There is no verdict, since these lists are of several tests that cannot be told apart."


class ExperimentSummary(NamedTuple):
    heading: str
    sentences: list[str]
    rows: list[Record]
    """Its rows of `results`."""
    lift_history: dict[str, list[Record]]
    """For each variant of the latest experiment, its lift interval at each interim analysis that has one."""

    def tabulate_variants(self) -> tuple[list[str], list[list[str]]]:
        """Return the header and a row of formatted totals for each variant. Both are empty outside an experiment."""
        variants = list({row["variant"]: row for row in self.rows if row["entrants"]}.values())
        if not variants:
            return [], []
        amount_columns = {}
        if variants[0]["revenue_per_user"] is not None:
            amount_columns["revenue per user"] = "revenue_per_user"
        if variants[0]["judged_by"] == "revenue":
            amount_columns["capped and adjusted"] = "per_user"
        return ["variant", "users", "buyers", *amount_columns], [
            [
                row["variant"],
                f"{row['entrants']:,}",
                f"{row['buyers']:,}",
                *(format_amount(row[column], row["currency"]) for column in amount_columns.values()),
            ]
            for row in variants
        ]


def format_amount(amount: float | None, currency: str | None) -> str:
    return "" if amount is None else f"{amount:,.2f} {currency or ''}".rstrip()


def summarize_experiments(db: Database, results: Sequence[Record]) -> list[ExperimentSummary]:
    """Latest first. A running experiment with no lists is included, so that an earlier one is not mistaken for it."""
    periods = {
        period["experiment"]: period
        for period in db.fetch_records(db.resolve_name_conflicts("from main.experiments"))
    }
    numbers = list(dict.fromkeys(row["experiment"] for row in results))
    summaries = [
        ExperimentSummary(
            f"Experiment {number} is running.", ["None of its lists has been recorded yet."], [], {}
        )
        for number, period in periods.items()
        if period["ended_at"] is None and number not in numbers
    ]
    for number in numbers:
        rows = [row for row in results if row["experiment"] == number]
        if number is None:
            summaries.append(ExperimentSummary("Lists outside any experiment.", [], rows, {}))
            continue
        variants = list({row["variant"]: row for row in rows}.values())
        sentences = [_describe_verdict(row) for row in variants if row["verdict"] not in (None, "control")]
        if not sentences:
            sentences = [
                f"Only one variant has had lists in experiment {number}."
                if rows[0]["verdict"]
                else MIXED_EXPERIMENTS
            ]
        sentences += [SAMPLE_RATIO_WARNING] * rows[0]["shares_are_off"]
        name = f"Experiment {number}" if number else "Lists from outside the recorded experiments"
        ended_suffix = ", which has ended" if periods.get(number, {}).get("ended_at") else ""
        lift_history = _fetch_lift_history(db, number) if number == numbers[0] else {}
        summaries.append(
            ExperimentSummary(
                f"{name}{ended_suffix}, up to {rows[0]['as_of']:%Y-%m-%d %H:%M} UTC.",
                sentences,
                rows,
                lift_history,
            )
        )
    return summaries


def _fetch_lift_history(db: Database, number: int) -> dict[str, list[Record]]:
    analyses = db.fetch_records(
        f"from cf_internal.significance_tests({INTERIM_ANALYSIS_COUNT}, {number}) "
        "where lift_low is not null order by variant, look"
    )
    return {
        name: [analysis for analysis in analyses if analysis["variant"] == name]
        for name in dict.fromkeys(analysis["variant"] for analysis in analyses)
    }


def _describe_verdict(row: Record) -> str:
    metric = METRIC_LABELS[row["judged_by"]]
    if row["lift_low"] is None and row["verdict"] == "too early to tell":
        return (
            f"It is too early to tell about {row['variant']}: too few users have responded to show any gain."
        )
    if row["lift"] is None:
        return f"{row['variant']} is {row['verdict']} than the control in {metric}, which is 0 there."
    if row["lift_low"] is None:
        return f"{row['variant']} is {row['verdict']} than the control: {metric} is {row['lift']:+.1%}."
    change = f"{metric} is {row['lift']:+.1%} ({row['lift_low']:+.1%} to {row['lift_high']:+.1%})"
    if row["verdict"] == "too early to tell":
        return (
            f"It is too early to tell about {row['variant']}: {change}. "
            f"So far, only a gain of {row['detectable_lift']:.1%} or more could have been seen."
        )
    return f"{row['variant']} is {row['verdict']} than the control: {change}."
