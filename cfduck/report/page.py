"""Collecting the report's data. report.html lays it out and escapes it."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from cfduck.load.read_options import ReadOptions
from cfduck.model.evaluate import evaluate_methods
from cfduck.model.folds import NothingToScoreError
from cfduck.recommender.api import Recommender
from cfduck.report.formatting import describe_split, format_method_label, format_metric_rows
from cfduck.report.templating import create_environment
from cfduck.storage.database import Database


def render_report(
    recommender: Recommender,
    user: str | None,
    methods: Sequence[str] | None,
    test: Path | None,
    options: Mapping[str, Any],
) -> str:
    # Run first, so that an unknown user fails before the slow evaluation.
    recommendations = recommender.lazy.recommend(user).records() if user is not None else []
    [info] = recommender.lazy.info().records()
    return (
        create_environment()
        .get_template("report.html")
        .render(
            name=recommender.database.path.name,
            info=info,
            histograms=_fetch_histograms(recommender.database, info["noun"]),
            user=user,
            recommendations=recommendations,
            neighbors=recommender.lazy.similar_users(user).records() if user is not None else [],
            **_compare_methods(recommender.database, methods, test, options, info["noun"]),
        )
    )


def _fetch_histograms(db: Database, noun: str) -> dict[str, tuple[list[tuple[str, int]], str, str]]:
    """Return, for each caption, the bars and the labels of the x and y axes."""
    rows = db.run_script("report/distributions")

    def get_bars(histogram: str, label_format: str) -> list[tuple[str, int]]:
        return [(format(value, label_format), count) for name, value, count in rows if name == histogram]

    return {
        "Rating distribution": (get_bars("rating", ".3g"), "rating", "ratings"),
        "Ratings per user": (get_bars("user", ".0f"), "ratings, from", "users"),
        f"Ratings per {noun}": (get_bars("movie", ".0f"), "ratings, from", f"{noun}s"),
    }


def _compare_methods(
    db: Database, methods: Sequence[str] | None, test: Path | None, options: Mapping[str, Any], noun: str
) -> dict[str, Any]:
    captions = {"popularity": f"users who have the {noun}", "history": f"{noun}s that the user has"}
    try:
        with db.acquire_connection():
            scores, bands = evaluate_methods(
                db, methods, {}, test, {}, options, ReadOptions(), by=list(captions)
            )
    except NothingToScoreError as error:
        return {"note": str(error), "methods": []}
    names = [format_method_label(score) for score in scores]
    intervals = [(format_method_label(row), row["ndcg_low"], row["ndcg"], row["ndcg_high"]) for row in scores]
    return {
        "note": describe_split(scores, noun),
        "methods": names,
        "intervals": intervals,
        "bands": {
            caption: [
                (row["band"], round(100 * row["recall"]))
                for row in bands
                if (row["by"], row["method"]) == (by, scores[0]["method"])
            ]
            for by, caption in captions.items()
        },
        "measure": f"nDCG@{scores[0]['k']}",
        "metrics": format_metric_rows(scores),
    }
