"""The tables and charts for the results of experiments."""

from cfduck.cli.terminal import FormattedNumber, escape_control_characters, format_table, wrap_text
from cfduck.cli.views import Records
from cfduck.report.experiments import NO_RESULTS, format_amount, summarize_experiments
from cfduck.storage.database import Database

CHART_WIDTH = 40


def format_experiments(db: Database, records: Records) -> str:
    parts = []
    for experiment in summarize_experiments(db, records):
        parts.append(
            "\n".join(
                wrap_text(escape_control_characters(text))
                for text in (*experiment.sentences, experiment.heading)
            )
            if experiment.rows
            else wrap_text(" ".join([experiment.heading, *experiment.sentences]))
        )
        header, variant_rows = experiment.tabulate_variants()
        if variant_rows:
            cells = [[name, *map(FormattedNumber, totals)] for name, *totals in variant_rows]
            parts.append(format_table(header, cells))
        parts += [_format_chart(name, points) for name, points in experiment.lift_history.items()]
        parts += [_format_outcomes(experiment.rows)] if experiment.rows else []
    return "\n\n".join(parts) or wrap_text(NO_RESULTS)


def _format_chart(name: str, points: Records) -> str:
    """A line for each interim analysis: its interval, with a dot at the lift and a bar at 0."""
    low, high = (
        min(0, *(point["lift_low"] for point in points)),
        max(0, *(point["lift_high"] for point in points)),
    )

    def get_column(lift: float) -> int:
        return round((CHART_WIDTH - 1) * (lift - low) / (high - low))

    lines = [escape_control_characters(f"The lift of {name} over time, where │ is none:")]
    for point in points:
        cells = [
            "─" if get_column(point["lift_low"]) <= column <= get_column(point["lift_high"]) else " "
            for column in range(CHART_WIDTH)
        ]
        cells[get_column(0)] = "│"
        cells[get_column(point["lift"])] = "●"
        lines.append(f"{point['as_of']:%Y-%m-%d %H:%M}  {''.join(cells)}  {point['lift']:+.1%}")
    return "\n".join(lines)


def _format_outcomes(rows: Records) -> str:
    cells = [
        [
            f"{row['placement']} shelf" if row["placement"] else row["question"],
            *(row["variant"] or "(none)", row["users"], row["lists"]),
            *(FormattedNumber(f"{row[rate]:.2%}") for rate in ("click_rate", "purchase_rate")),
            FormattedNumber(format_amount(row["credited_revenue"], row["currency"])),
        ]
        for row in rows
    ]
    return format_table(
        ["question", "variant", "users", "lists", "clicked", "bought", "credited revenue"], cells
    )
