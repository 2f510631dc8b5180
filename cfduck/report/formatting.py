"""Formatting result rows as text, for the CLI, the report and the web UI."""

import re
from collections.abc import Mapping, Sequence

from cfduck.storage.session import Record

METRIC_LABELS = {
    "ndcg": "nDCG@{k}",
    "ndcg_low": "  95% from",
    "ndcg_high": "  95% to",
    "gain": "over {baseline}",
    "gain_low": "  95% from",
    "gain_high": "  95% to",
    "precision": "precision@{k}",
    "recall": "recall@{k}",
    "map": "MAP@{k}",
    "hit_rate": "hit rate@{k}",
    "coverage": "coverage",
    "popularity": "mean raters",
    "variety": "variety",
    "rmse": "RMSE",
    "mae": "MAE",
}
SPLIT_DESCRIPTIONS = {
    "random": "Split at random",
    "latest": "Split in time, holding out each user's latest",
    "date": "Split in time, holding out everything from {held_from:%Y-%m-%d %H:%M}",
    "test": "Split by the test file",
}


def format_title(record: Record, noun: str) -> str:
    """Return a movie's title without trailing alternative titles in parentheses. An id used as a title is unchanged."""
    title: str = record["title"]
    is_verbatim = noun != "movie" or record["movie_id"].startswith(title)
    return title if is_verbatim else re.sub(r"(?<=.)( \([^()]*\))+$", "", title)


def format_reason(record: Record) -> str:
    method, because = record["method"], record["because"]
    if method == "pinned":
        return "pinned by a rule"
    if method in ("popular", "trending"):
        users = f"{record['support']:,} user{'s' * (record['support'] != 1)}"
        return (
            f"liked by {users}{' lately' * (method == 'trending')}"
            if record["support"]
            else f"{method} with everyone"
        )
    if not because:
        return "listed for being popular"
    if "predicted_ratings" in record:
        return "for " + "; for ".join(because)
    # Repeat-purchase reasons are listed separately from those that name movies or neighbors.
    repeat_reasons = [text for text in because if re.match(r"(bought|chosen) (once|\d+ times)($|,)", text)]
    other_reasons = ", ".join(text for text in because if text not in repeat_reasons)
    prefix = "neighbors: " if method in ("user", "textbook") else "because of "
    return "; ".join([*repeat_reasons, *([prefix + other_reasons] if other_reasons else [])])


def _format_bound(number: float) -> str:
    """A date is stored as a number such as 20270101."""
    date_match = re.fullmatch(r"(20\d\d)(0[1-9]|1[0-2])([0-2]\d|3[01])\.(\d\d)(\d\d)\d\d", f"{number:.6f}")
    if not date_match:
        return f"{number:g}"
    return "-".join(date_match.groups()[:3]) + f" {date_match[4]}:{date_match[5]}" * (
        date_match[4] + date_match[5] not in ("0000", "2400")
    )


def describe_rule(rule: Record) -> str:
    amount = rule["factor_attribute"] or (rule["factor"] and f"{rule['factor']:g}")
    conditions = [rule["title"] or rule["movie_id"]] if rule["movie_id"] else []
    conditions += [f"{name} = {value}" for name, value in (rule["attribute"] or {}).items()]
    conditions += [f"{name} ≥ {_format_bound(bound)}" for name, bound in (rule["at_least"] or {}).items()]
    conditions += [f"{name} ≤ {_format_bound(bound)}" for name, bound in (rule["at_most"] or {}).items()]
    parts = [
        rule["action"],
        " and ".join(conditions),
        amount and f"by {amount}",
        rule["placement"] and f"in {rule['placement']}",
        rule["place"] and f"at {rule['place']}",
        rule["starts_at"] and f"from {rule['starts_at']:%Y-%m-%d %H:%M}",
        rule["ends_at"] and f"until {rule['ends_at']:%Y-%m-%d %H:%M}",
    ]
    return " ".join(filter(None, parts))


def format_duration(seconds: float) -> str:
    for size, unit in ((86400, "days"), (3600, "hours"), (60, "minutes")):
        if seconds >= 2 * size:
            return f"{seconds / size:.0f} {unit}"
    return "a minute"


def format_method_label(record: Record) -> str:
    return " ".join(
        filter(None, [record["method"], record["novelty"] and f"{record['novelty']:g}", record["changes"]])
    )


def format_metric_rows(records: Sequence[Record]) -> list[list[str]]:
    """Return one row per metric and one column per method."""

    def format_metric(name: str, value: float | None) -> str:
        format_spec = ".1f" if name == "popularity" else "+.4f" if name.startswith("gain") else ".4f"
        return "" if value is None else format(value, format_spec)

    return [
        [label.format(**records[0]), *(format_metric(name, record[name]) for record in records)]
        for name, label in METRIC_LABELS.items()
        if any(record[name] is not None for record in records)
    ]


def describe_split(records: Sequence[Record], noun: str) -> str:
    first = records[0]
    liked = f"rated {first['liked']:g} or more" if first["liked"] is not None else "had"
    sentences = [
        SPLIT_DESCRIPTIONS[first["split"]].format(**first)
        + (", so recency and trend are off" if first["timeless"] else "")
        + (f", in {first['folds']} folds of which this is the first." if first["folds"] > 1 else "."),
        f"Trained on {first['train_ratings']:,} ratings and tested on {first['test_ratings']:,}.",
        f"A hit is a held-out {noun} that the user {liked}"
        + (", even if they had it before" if first["include_seen"] else " and did not have before")
        + f"; {first['users']:,} users have one.",
        f"{first['cold_users']:,} cold users, with no training rating, "
        + ("count only toward RMSE and MAE." if first["liked"] is not None else "are left out."),
    ]
    if first["by_order"]:
        sentences[2:] = [
            f"One line is hidden in each of {first['scored_users']:,} held-out orders, and is to be found from the "
            "others, or by similar from one of them."
        ]
    if first["untuned"]:
        sentences.append(
            f"tune saw the held-out rows, so what it stored is not used here: {first['untuned']}."
        )
    if sampled := [record for record in records if record["scored_users"] < records[-1]["scored_users"]]:
        methods = " and ".join(dict.fromkeys(record["method"] for record in sampled))
        sentences.append(f"Being slow, {methods} had a sample of {sampled[0]['scored_users']:,} users.")
    if any(record["novelty"] for record in records):
        sentences.append("A number after a method is its novelty.")
    return " ".join(sentences)


def describe_calibration(fitted: Mapping[str, float], is_dated: bool, noun: str) -> list[str]:
    """Describe the parameters that a build calibrated."""
    if "ndcg" not in fitted:
        return [
            "nothing: recency and trend are the defaults, since calibration was skipped or had too little data"
        ]
    baseline = "trending" if is_dated else "popular"
    scores = f"nDCG@10 {fitted['ndcg']:.3f}, {baseline} {fitted['trending_ndcg']:.3f}"
    phrases = [f"on {fitted['cases']:,.0f} validation points: {scores}"]
    if is_dated:
        days = fitted.get("heat_days", 0)
        trend_window = (
            f"{days:.0f} days" if days >= 1.5 else f"{24 * days:.0f} hours" if days >= 1 / 16 else "hour"
        )
        has_trend = fitted["rise_power"] > 0.3 or fitted["heat_weight"] > 0.3
        phrases += [
            f"recency: a user's tenth latest {noun} counts {10 ** -fitted['recency']:.0%} of their latest",
            f"trend: the last {trend_window} count most"
            if has_trend
            else "trend: what is liked lately counts for little",
        ]
    if is_dated and fitted.get("is_ordered") == 0:
        phrases.append("weights: from whole histories, and not from what came next")
    if "again_cases" in fitted:
        phrases.append(f"buying again: a purchase fades by half in {fitted['again_half_life']:,.0f} days")
    return phrases
