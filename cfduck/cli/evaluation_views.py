"""The tables for the results of evaluate and tune."""

from cfduck.cli.terminal import FormattedNumber, format_table, wrap_text
from cfduck.cli.views import Records
from cfduck.report.formatting import describe_split, format_method_label, format_metric_rows


def format_evaluation(records: Records, noun: str) -> str:
    rows = [[label, *map(FormattedNumber, figures)] for label, *figures in format_metric_rows(records)]
    labels = [format_method_label(record) for record in records]
    if not any(record["changes"] for record in records):
        return f"{format_table(['', *labels], rows)}\n\n{wrap_text(describe_split(records, noun))}"
    # Labels with settings are too long to head a column.
    table = format_table(["", *(f"#{number}" for number in range(1, len(labels) + 1))], rows)
    key = "\n".join(wrap_text(f"#{number}  {label}") for number, label in enumerate(labels, 1))
    return f"{table}\n\n{key}\n\n{wrap_text(describe_split(records, noun))}"


def format_tuning(records: Records, noun: str) -> str:
    first = records[0]
    names = list(first)[: list(first).index("ndcg")]
    gains = ("gain", "gain_low", "gain_high")
    rows = [
        [
            *(FormattedNumber(f"{record[name]:g}") for name in names),
            record["ndcg"],
            *(None if record[name] is None else FormattedNumber(f"{record[name]:+.4f}") for name in gains),
        ]
        for record in records
    ]
    table = format_table([*names, f"nDCG@{first['k']}", "gain", "95% from", "to"], rows)
    outcome = "No gain is significant, so the settings are unchanged."
    for winner in [record for record in records if record["wins"]]:
        changes = ", ".join(f"{name} = {winner[name]:g}" for name in names if winner[name] != first[name])
        outcome = (
            f"Stored {changes}." if winner["stored"] else f"Without --dry-run, this would store {changes}."
        )
    description = f"Each was scored on {first['users']:,} users of a {first['split']} split."
    return f"{table}\n\n{wrap_text(f'The first row is the current settings. {description} {outcome}')}"
