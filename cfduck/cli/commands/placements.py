"""The command that edits the placements."""

from typing import Annotated

from cfduck.cli.connection import open_recommender
from cfduck.cli.groups import Connection, Output
from cfduck.cli.output import run_query, write_result
from cfduck.cli.parsing import StoredOptions
from cfduck.cli.signature import Argument, Flag
from cfduck.errors import CfduckError


def run_placement(
    *,
    action: Annotated[str, Argument("add, list or drop.")],
    name: Annotated[
        str | None, Argument("The placement's name. Adding an existing name replaces it.")
    ] = None,
    question: Annotated[str, Flag("recommend, similar or basket.")] = "recommend",
    options: Annotated[
        StoredOptions | None, Flag("A list's option, as n=8. May be repeated.", flags=("--set",))
    ] = None,
    fields: Annotated[
        list[str] | None,
        Flag("An extra attribute to send to browsers. May be repeated.", flags=("--field",)),
    ] = None,
    output: Output,
    connection: Connection,
) -> None:
    """Store a query with its options, for a shelf on a site.

    \b
    Example:
      cfduck placement add gifts --question recommend --set n=4 --set at_most=price=20
    """
    if action == "list" and name is None:
        run_query(lambda recommender: recommender.lazy.placements(), output, connection)
        return
    if name is None or action not in ("add", "drop"):
        command = " ".join(filter(None, (action, name)))
        raise CfduckError(
            f'Expected one of: add NAME --question recommend, list, drop NAME; got "{command}".',
            parameter="action",
            value=action,
        )
    with open_recommender(connection, configure=True) as recommender:
        if action == "drop":
            recommender.drop_placement(name)
        else:
            recommender.add_placement(name, question, fields=fields or (), **(options or {}))
        write_result(recommender, recommender.lazy.placements(), Output())
