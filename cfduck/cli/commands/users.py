"""The commands that recommend, explain and predict. They open the database read-only."""

import shlex
from pathlib import Path
from typing import Annotated

from cfduck.cli import views
from cfduck.cli.connection import open_recommender, show_progress
from cfduck.cli.groups import MOVIE_HELP, AnonymousUser, Connection, ListFiles, QueryOutput, User
from cfduck.cli.input_files import add_list_files, read_histories
from cfduck.cli.output import run_query
from cfduck.cli.signature import Argument, Flag
from cfduck.cli.terminal import print_message
from cfduck.errors import CfduckError
from cfduck.options import ColumnOptions, ListOptions, NeighborOptions, Reading, WhyOptions
from cfduck.query.result import QueryResult
from cfduck.recommender.api import Recommender


def run_recommend(
    *,
    user_ids: Annotated[
        list[str] | None, Argument("A user's id. Several make a group.", metavar="[USER]...")
    ] = None,
    all_users: Annotated[bool, Flag("List for every user.", flags=("--all",))] = False,
    table: Annotated[str | None, Flag("Store the rows as this table in the database, for BI tools.")] = None,
    users: Annotated[
        Path | None, Flag("With --all, only the users in this file.", flags=("--users", "--users-file"))
    ] = None,
    reading: Reading,
    options: ListOptions,
    anonymous_user: AnonymousUser,
    files: ListFiles,
    output: QueryOutput,
    connection: Connection,
) -> None:
    """Recommend movies to a user, an anonymous user, a group or everyone.

    \b
    Examples:
      cfduck recommend 1 --genre Western -n 5
      cfduck recommend --rate 'Toy Story=3.5' --rate 'Akira=4.5'
      cfduck recommend 1 7 --diversity 0.5
      cfduck recommend --all --output top.parquet
    """
    has_user = bool(user_ids or anonymous_user.rate or anonymous_user.profile or anonymous_user.clicked)
    if not (has_user or all_users):
        raise CfduckError("Give a USER, --rate, --profile, --clicked or --all.", parameter="user")
    if has_user and all_users:
        raise CfduckError(
            "--all cannot be combined with a USER, --rate, --profile or --clicked.",
            code="conflicting_options",
            parameter="all",
            value=True,
        )
    if users and not all_users:
        raise CfduckError(
            f"--users {users} requires --all.",
            code="conflicting_options",
            parameter="users",
            value=str(users),
        )

    def create_query(recommender: Recommender) -> QueryResult:
        merged_options = add_list_files(recommender, options, files)
        histories = read_histories(recommender, anonymous_user, reading)
        if all_users:
            return recommender.lazy.recommend_all(
                users=recommender.read_users(users) if users else None, **merged_options
            )
        if len(user_ids or []) == 1 and histories.keys() == {"--clicked"}:
            histories = {}
        if len(user_ids or []) + len(histories) > 1:
            return recommender.lazy.recommend_group(user_ids or [], histories, **merged_options)  # type: ignore[misc]
        if user_ids:
            return recommender.lazy.recommend(user_ids[0], clicked=anonymous_user.clicked, **merged_options)
        return recommender.lazy.recommend_for(*histories.values(), **merged_options)

    if table and not output.show_sql:
        with open_recommender(connection, write=True) as recommender, show_progress(recommender):
            create_query(recommender).store(table)
        print_message(f"Stored the table {table}.")
        return
    inputs = (*(anonymous_user.profile or []), *files.paths, users)
    run_query(create_query, output, connection, views.format_recommendations, inputs)


def run_why(
    *,
    names: Annotated[
        list[str], Argument("With --rate or --profile, the movie alone.", metavar="[USER] MOVIE")
    ],
    reading: Reading,
    options: WhyOptions,
    anonymous_user: AnonymousUser,
    output: QueryOutput,
    connection: Connection,
) -> None:
    """List every term in a movie's score.

    \b
    Examples:
      cfduck why 1 'The Shawshank Redemption'
      cfduck why 'Ghost in the Shell (1995)' --rate 'Akira=4.5'
    """

    def create_query(recommender: Recommender) -> QueryResult:
        histories = list(read_histories(recommender, anonymous_user, reading).values())
        if len(names) == 2 and anonymous_user.clicked and len(histories) == 1:
            histories = []
        if len(names) + len(histories) != 2:
            raise CfduckError(
                f"Give a user and a movie, or a movie with --rate or one --profile; got {shlex.join(names)}. "
                "Quote a title with spaces.",
                parameter="movie",
                value=names,
            )
        if histories:
            return recommender.lazy.why_for(histories[0], names[0], **options)
        return recommender.lazy.why(names[0], names[1], clicked=anonymous_user.clicked, **options)

    run_query(create_query, output, connection, views.format_explanation, tuple(anonymous_user.profile or ()))


def run_neighbors(
    *, user: User, options: NeighborOptions, output: QueryOutput, connection: Connection
) -> None:
    """List the users most similar to one user.

    \b
    Example:
      cfduck neighbors 1 --measure cosine
    """
    run_query(lambda recommender: recommender.lazy.similar_users(user, **options), output, connection)


def run_predict(
    *,
    user: Annotated[str | None, Argument("A user's id.")] = None,
    movie: Annotated[str | None, Argument(MOVIE_HELP)] = None,
    pairs: Annotated[Path | None, Flag("A file with the columns user_id and movie_id.")] = None,
    reading: ColumnOptions,
    output: QueryOutput,
    connection: Connection,
) -> None:
    """Predict the rating that a user would give a movie.

    \b
    Example:
      cfduck predict 1 'Amelie'
    """
    if pairs is None and user is not None and movie is not None:
        run_query(
            lambda recommender: recommender.lazy.predict(user, movie),
            output,
            connection,
            views.format_prediction,
        )
    elif pairs is not None and user is None:
        run_query(
            lambda recommender: recommender.lazy.predict_pairs(pairs, **reading),
            output,
            connection,
            inputs=(pairs,),
        )
    elif pairs is not None:
        raise CfduckError(
            f'--pairs cannot be combined with a USER; got "{user}".',
            code="conflicting_options",
            parameter="user",
            value=user,
        )
    else:
        received = "neither" if user is None else f'only "{user}"'
        raise CfduckError(
            f"Give a user and a movie, or --pairs FILE; got {received}.",
            parameter="user" if user is None else "movie",
        )
