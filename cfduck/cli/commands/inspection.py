"""The commands that inspect the database."""

from typing import Annotated

from cfduck.cli import views
from cfduck.cli.connection import open_recommender
from cfduck.cli.groups import Connection, Output, QueryOutput
from cfduck.cli.output import run_query, validate_output, write_result
from cfduck.cli.signature import Argument, Flag
from cfduck.cli.terminal import print_message
from cfduck.errors import ReadOnlyError
from cfduck.options import Length


def run_search(
    *,
    text: Annotated[list[str], Argument("Words from a title.", metavar="TEXT...")],
    options: Length,
    output: QueryOutput,
    connection: Connection,
) -> None:
    """Find movies by title.

    \b
    Example:
      cfduck search matrix
    """
    words = " ".join(text)
    run_query(
        lambda recommender: recommender.lazy.find_movies(words, **options),
        output,
        connection,
        views.format_search_results,
    )


def run_info(*, output: QueryOutput, connection: Connection) -> None:
    """Show what the database holds, and whether its model is up to date.

    \b
    Example:
      cfduck info
    """
    run_query(lambda recommender: recommender.lazy.info(), output, connection, views.format_info)


def run_sql(
    *,
    query: Annotated[str, Argument("One or more statements. The last one's rows are shown.")],
    write: Annotated[bool, Flag("Allow changes. They run in one transaction.")] = False,
    output: Output,
    connection: Connection,
) -> None:
    """Run SQL, read-only unless --write is given.

    \b
    Example:
      cfduck sql "from user_similarity where user_id = '1' limit 5"
    """
    validate_output(output, connection)
    with open_recommender(connection, write=write) as recommender:
        try:
            rows = recommender.script(query, output.output)
        except ReadOnlyError as error:
            if write:
                raise
            raise ReadOnlyError(
                "The query would change the database. Add --write to allow it.",
                parameter="write",
                value=write,
            ) from error
        if rows:
            write_result(recommender, rows, output)
        else:
            print_message("Done.")
