"""The command that edits the rules."""

import shlex
import warnings
from typing import Annotated, cast

from cfduck.cli import views
from cfduck.cli.connection import open_recommender
from cfduck.cli.groups import Connection, Output
from cfduck.cli.output import run_query
from cfduck.cli.signature import Argument
from cfduck.cli.terminal import escape_control_characters, wrap_text
from cfduck.errors import CfduckError
from cfduck.options import Action, RuleOptions
from cfduck.report.formatting import describe_rule

USAGE = "Expected one of: hide ITEM, ignore ITEM, boost FACTOR ITEM, pin PLACE ITEM, list, drop NUMBER"


def run_rule(
    *,
    words: Annotated[
        list[str],
        Argument(
            "hide ITEM, ignore ITEM, boost FACTOR ITEM, pin PLACE ITEM, list, or drop NUMBER. A filter may stand "
            "for the ITEM, and an attribute's name for the FACTOR.",
            metavar="ACTION...",
        ),
    ],
    options: RuleOptions,
    output: Output,
    connection: Connection,
) -> None:
    """Hide, ignore, boost or pin items in every list.

    \b
    Examples:
      cfduck rule hide --at-most stock=0
      cfduck rule ignore POSTAGE
      cfduck rule boost 1.5 --attribute brand=Acme --ends 2030-01-01
      cfduck rule pin 2 'Green Tea'
    """
    action, *operands = words
    amount = operands.pop(0) if action in ("boost", "pin", "drop") and operands else None
    if len(operands) > (action not in ("list", "drop")) or (
        action in ("pin", "drop") and not (amount or "").isdecimal()
    ):
        raise CfduckError(
            f"{USAGE}; got {shlex.join(words)}. Quote a title with spaces.", parameter="action", value=words
        )
    if action == "list":
        run_query(lambda recommender: recommender.lazy.rules(), output, connection, views.format_rules)
        return
    with (
        open_recommender(connection, configure=True) as recommender,
        warnings.catch_warnings(record=True, action="always") as caught_warnings,
    ):
        if action == "drop":
            recommender.drop_rule(int(str(amount)))
            print(f"Dropped rule {amount}.")
            return
        rule_id = recommender.add_rule(
            cast(Action, action),
            operands[0] if operands else None,
            factor=amount if action == "boost" else None,
            place=int(amount) if amount and action == "pin" else None,
            **options,
        )
        [rule] = [row for row in recommender.lazy.rules().records() if row["rule_id"] == rule_id]
        matches = f"{rule['matches']:,} {recommender.noun()}{'s' * (rule['matches'] > 1)}"
    print(
        wrap_text(
            escape_control_characters(
                f"Rule {rule_id}: {describe_rule(rule)}. It matches {matches if rule['matches'] else 'nothing'}."
            )
        )
    )
    for warning in caught_warnings if rule["matches"] else []:
        print(wrap_text(str(warning.message)))
