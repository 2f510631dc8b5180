"""The text of a load's summary."""

from cfduck.cli.terminal import escape_control_characters, wrap_text
lazy from cfduck.load.summary import EventCounts, LoadSummary


def describe_load(summary: LoadSummary, noun: str) -> str:
    lines = [_describe_rows(summary)] if summary.file else []
    lines += [f"Layout: {summary.layout}"] if summary.layout else []
    if summary.columns:
        lines.append(
            "Columns: " + ", ".join(f"{field} = {column}" for field, column in summary.columns.items())
        )
    if summary.events:
        lines += _describe_events(summary.events)
    lines += [f"Read {rows:,} rows of {file}." for file, rows in summary.metadata_files.items()]
    if summary.unlisted:
        lines.append(f"{summary.unlisted:,} {noun}s in the ratings are not in the --movies file.")
    lines += summary.notes
    if summary.rejected:
        lines.append(f"To see the {summary.rejected:,} bad rows: cfduck sql 'from rejected_rows'")
    return "\n".join(wrap_text(escape_control_characters(line)) for line in lines) + "\n"


def _describe_rows(summary: LoadSummary) -> str:
    skipped = summary.skipped_bad + summary.skipped_empty + summary.skipped_forgotten
    return (
        f"Read {summary.rows:,} rows of {summary.file}: {summary.loaded:,} loaded, "
        f"{summary.replaced:,} {'already stored' if summary.events else 'replaced'}, {skipped:,} skipped"
        + (
            f" ({summary.skipped_bad:,} bad, {summary.skipped_empty:,} empty)."
            if skipped > summary.skipped_forgotten
            else "."
        )
    )


def _describe_events(events: EventCounts) -> list[str]:
    counts = [
        f"{events.by_users:,} by users",
        f"{events.returns:,} returns",
        f"{events.by_guests:,} guest lines",
    ]
    counts += [f"{events.zero_weight:,} with zero weight"] if events.zero_weight else []
    weights = ", ".join(f"{kind} = {weight:g}" for kind, weight in events.weights.items())
    return [f"Events: {', '.join(counts)}.", *([f"Weights: {weights}"] if len(events.weights) > 1 else [])]
