"""The commands that edit variants and show the results of experiments."""

from typing import Annotated

from cfduck.cli.connection import open_recommender
from cfduck.cli.groups import Connection, Output, QueryOutput
from cfduck.cli.output import run_query, validate_output, write_result
from cfduck.cli.parsing import StoredOptions
from cfduck.cli.signature import Argument, Flag
from cfduck.errors import CfduckError
lazy from cfduck.cli.experiment_views import format_experiments


def run_variant(
    *,
    action: Annotated[str, Argument("add, list or drop.")],
    name: Annotated[str | None, Argument("The variant's name. The others are compared with control.")] = None,
    share: Annotated[float | None, Flag("Its share of the users, such as 0.5.")] = None,
    options: Annotated[
        StoredOptions | None, Flag("A list's option, as trend=0. May be repeated.", flags=("--set",))
    ] = None,
    placement: Annotated[str | None, Flag("The only placement that it changes.")] = None,
    output: Output,
    connection: Connection,
) -> None:
    """Try other options on a share of the users.

    \b
    Examples:
      cfduck variant add steady --share 0.5 --set trend=0
      cfduck variant add control --share 0.1 --set method=popular
    """
    if action == "list" and name is None:
        run_query(lambda recommender: recommender.lazy.variants(), output, connection)
        return
    if name is None or action not in ("add", "drop"):
        command = " ".join(filter(None, (action, name)))
        raise CfduckError(
            f'Expected one of: add NAME --share 0.5, list, drop NAME; got "{command}".',
            parameter="action",
            value=action,
        )
    if action == "add" and share is None:
        raise CfduckError(f'"add {name}" requires --share, such as 0.5.', parameter="share")
    if action == "drop" and share is not None:
        raise CfduckError(f'"drop {name}" takes no --share; got {share:g}.', parameter="share", value=share)
    with open_recommender(connection, configure=True) as recommender:
        if share is None:
            recommender.drop_variant(name)
        else:
            scope: StoredOptions = {"placement": placement} if placement else {}
            recommender.add_variant(name, share, **(options or {}) | scope)
        write_result(recommender, recommender.lazy.variants(), Output())


def run_results(*, output: QueryOutput, connection: Connection) -> None:
    """Show each experiment's significance test, and the outcomes of its lists.

    \b
    Example:
      cfduck results
    """
    validate_output(output, connection)
    with open_recommender(connection) as recommender:
        write_result(
            recommender,
            recommender.lazy.results(),
            output,
            lambda rows, _: format_experiments(recommender.database, rows),
        )
