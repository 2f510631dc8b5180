"""The table for each type of result. CSV, JSON and Parquet get every column instead."""

from collections.abc import Callable
from typing import Any

from cfduck.cli.terminal import FormattedNumber, format_cell, format_table, wrap_text
from cfduck.report.formatting import describe_calibration, describe_rule, format_reason, format_title

Records = list[dict[str, Any]]
View = Callable[[Records, str], str]
"""Called with the rows, and with the noun for their items: "movie" or "item"."""


def format_records(records: Records, noun: str = "movie") -> str:
    return (
        format_table(list(records[0]), [list(record.values()) for record in records])
        if records
        else "No rows."
    )


def format_neighbors(records: Records, noun: str) -> str:
    return format_records(
        [{name: value for name, value in record.items() if name != "weight"} for record in records]
    )


def _format_movie_table(
    records: Records, noun: str, columns: list[str], footnotes: list[str] | None = None
) -> str:
    """A table of `columns`, without those that are empty or only repeat the title."""
    headings = {
        "rank": "#",
        "movie_id": "id",
        "user_id": "user",
        "predicted_rating": "predicted",
        "similar_to": "like",
    }
    headings |= {"title": "title" if noun == "movie" else noun, "movie": noun}

    def get_cell(record: dict[str, Any], column: str) -> object:
        value = record[column]
        if value is not None and column in ("predicted_rating", "baseline", "rating", "confidence", "lift"):
            return FormattedNumber(f"{value:.2f}")
        return format_title(record, noun) if column == "title" else value

    if all(record.get("title") == record.get("movie_id") for record in records):
        columns = [column for column in columns if column != "movie_id"]
    columns = [
        column for column in columns if any(record.get(column) not in (None, []) for record in records)
    ]
    rows = [[get_cell(record, column) for column in columns] for record in records]
    return format_table([headings.get(column, column) for column in columns], rows, footnotes or ())


def _format_methods(records: Records) -> str:
    methods = list(dict.fromkeys(record["method"] for record in records))
    first, *fallbacks = sorted(methods, key=lambda method: method in ("popular", "trending", "pinned"))
    return f"Method: {first}" + (f", with {' and '.join(fallbacks)}" if fallbacks else "")


def format_recommendations(records: Records, noun: str) -> str:
    if not records:
        return f"No {noun} qualifies."
    columns = ["user_id", "rank", "title", "year", "predicted_rating", "score", "support", "movie_id"]
    footnotes = [format_reason(record) + _format_predictions(record) for record in records]
    return f"{_format_movie_table(records, noun, columns, footnotes)}\n\n{_format_methods(records)}"


def _format_predictions(record: dict[str, Any]) -> str:
    """The predicted rating of each member of a group."""
    ratings = record.get("predicted_ratings") or {}
    predictions = [f"{member}: {rating:.2f}" for member, rating in ratings.items() if rating is not None]
    return f" (predicted for {', for '.join(predictions)})" if predictions else ""


def format_similar_movies(records: Records, noun: str) -> str:
    if not records:
        return f"No {noun} qualifies."
    is_all = "source_id" in records[0]
    columns = ["similar_to"] * is_all + ["rank", "title", "year", "score"]
    columns += ["similarity", "overlap"] if records[0]["method"] == "item" else ["genres"] * (not is_all)
    columns += ["method"] if len({record["method"] for record in records}) > 1 else []
    heading = "" if is_all else wrap_text(format_cell(f"Like {records[0]['similar_to']}:")) + "\n\n"
    return (
        f"{heading}{_format_movie_table(records, noun, [*columns, 'movie_id'])}\n\n{_format_methods(records)}"
    )


def format_basket(records: Records, noun: str) -> str:
    if not records:
        return "No qualifying item occurs together with these items."
    columns = ["rank", "title", "year", "score", "support", "confidence", "lift", "movie_id"]
    has_several = len({source for record in records for source in record["because"]}) > 1
    footnotes = [
        format_reason(record)
        if record["method"] == "pinned"
        else f"with {', '.join(record['because'])}" * has_several
        for record in records
    ]
    counted = [f"Counted in {record['counted_in']}." for record in records if record["counted_in"]]
    return "\n\n".join([_format_movie_table(records, noun, columns, footnotes), *counted[:1]])


def format_audience(records: Records, noun: str) -> str:
    if not records:
        return f"No user has a positive score for this {noun}."
    columns = ["rank", "user_id", "predicted_rating", "score", "support"]
    table = _format_movie_table(records, noun, columns, [format_reason(record) for record in records])
    return f"{table}\n\n{_format_methods(records)}"


def format_rules(records: Records, noun: str) -> str:
    rows = [
        [row["rule_id"], describe_rule(row), row["state"], row["matches"] or "nothing"] for row in records
    ]
    return format_table(["#", "rule", "state", "matches"], rows) if rows else "No rules."


def format_search_results(records: Records, noun: str) -> str:
    columns = [column for column in ("year", "genres") if any(record[column] for record in records)]
    rows = [[record[column] for column in ("movie_id", "title", *columns, "raters")] for record in records]
    return format_table(["id", "title", *columns, "raters"], rows) if records else "No title matches."


def format_prediction(records: Records, noun: str) -> str:
    columns = ["user_id", "title", "year", "predicted_rating", "baseline", "support", "movie_id"]
    return _format_movie_table(records, noun, columns)


def format_explanation(records: Records, noun: str) -> str:
    first = records[0]
    heading = "user" if any(record["kind"] == "user" for record in records) else "movie"
    terms = [record | {heading: record["source"]} for record in records]
    factors = ["rating", "weight"] if first["method"] == "textbook" else ["rating", "preference", "weight"]
    table = _format_movie_table(terms, noun, [heading, *factors, "contribution"])
    return f"{table}\n\nScore: {format_cell(first['score']) or 'none'}, by the method {first['method']}"


def format_info(records: Records, noun: str) -> str:
    [info] = records
    has_ratings = info["seen_only"] < info["ratings"]
    usage_label = "rated" if has_ratings else "with users"
    unrated = f" ({info['seen_only']:,} seen only)" if info["seen_only"] else ""
    lines = [
        f"Ratings  {info['ratings']:,}{unrated}"
        if has_ratings
        else f"Pairs    {info['ratings']:,} of a user and {noun}"
    ]
    lines += [f"Events   {info['events']:,}"] if info["events"] else []
    lines += [
        f"Users    {info['users']:,}",
        f"{noun.title() + 's':9}{info['movies']:,} ({info['rated_movies']:,} {usage_label})",
    ]
    has_scale = info["scale_min"] is not None and info["scale_max"] is not None
    lines.append(
        f"Scale    {info['scale_min']:g} to {info['scale_max']:g}"
        if has_scale
        else "Scale    none (interactions)"
    )
    if info["on_spark"]:
        lines.append(
            f"Model    fitted on Spark {info['built_at']:%Y-%m-%d %H:%M} UTC, to ratings that stay there"
        )
    elif info["built_at"] is None:
        lines.append("Model    not built (run: cfduck build)")
    else:
        changes = " and ".join(name for name in ("ratings", "settings") if info[f"{name}_changed"])
        state = f"; {changes} have changed since" if changes else "" if info["waiting"] else "; up to date"
        lines.append(f"Model    built {info['built_at']:%Y-%m-%d %H:%M} UTC{state}")
    if info["waiting"]:
        lines.append(f"Posted   {info['waiting']:,} not yet stored or learned from (run: cfduck refresh)")
    return "\n".join([*lines, f"Method   auto means {info['auto_method']}", *_format_fitted_lines(info)])


def _format_fitted_lines(info: dict[str, Any]) -> list[str]:
    if not info["fitted"] or info["auto_method"] != "learned":
        return []
    first, *rest = describe_calibration(info["fitted"], info["is_dated"], info["noun"])
    return [f"Fitted   {first}", *(wrap_text(phrase, " " * 9) for phrase in rest)]
