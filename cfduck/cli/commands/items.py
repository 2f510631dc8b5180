"""The commands that start from a movie or another item. They open the database read-only."""

from typing import Annotated

from cfduck.cli import views
from cfduck.cli.groups import MOVIE_HELP, Connection, ListFiles, QueryOutput, UserListFiles
from cfduck.cli.input_files import add_list_files
from cfduck.cli.output import run_query
from cfduck.cli.signature import Argument, Flag
from cfduck.errors import CfduckError, Parameter
from cfduck.options import AudienceOptions, BasketOptions, SimilarAllOptions, SimilarOptions, Topic
from cfduck.query.result import QueryResult
from cfduck.recommender.api import Recommender

ExcludedUser = Annotated[str | None, Flag("Exclude the items that this user has.", Topic.FILTERS)]


def run_similar(
    *,
    movie: Annotated[str | None, Argument(MOVIE_HELP)] = None,
    all_movies: Annotated[bool, Flag("List for every movie.", flags=("--all",))] = False,
    user: ExcludedUser = None,
    options: SimilarOptions,
    files: ListFiles,
    output: QueryOutput,
    connection: Connection,
) -> None:
    """List the movies most similar to one movie, or to every movie.

    \b
    Examples:
      cfduck similar 'Toy Story'
      cfduck similar 'the matrix' --measure pearson --min-year 2000
      cfduck similar --all --output related.parquet
    """
    if movie is None and not all_movies:
        raise CfduckError("Give a movie, or else --all.", parameter="movie")
    single_movie_options = {
        name: value for name, value in options.items() if name not in SimilarAllOptions.__annotations__
    }
    for name, value in ({"movie": movie, "user": user} | single_movie_options).items():
        if all_movies and value is not None:
            raise CfduckError(
                t"--all cannot be combined with {Parameter(name, value)}.",
                code="conflicting_options",
                parameter=name,
                value=value,
            )

    def create_query(recommender: Recommender) -> QueryResult:
        merged_options = add_list_files(recommender, options, files)
        return (
            recommender.lazy.similar_all(**merged_options)  # type: ignore[misc]
            if movie is None
            else recommender.lazy.similar_movies(movie, user=user, **merged_options)
        )

    run_query(create_query, output, connection, views.format_similar_movies, files.paths)


def run_basket(
    *,
    movies: Annotated[list[str], Argument(MOVIE_HELP, metavar="ITEM...")],
    user: ExcludedUser = None,
    options: BasketOptions,
    files: ListFiles,
    output: QueryOutput,
    connection: Connection,
) -> None:
    """List the items most often ordered together with the given items.

    \b
    Example:
      cfduck basket jam tea --min-support 5
    """

    def create_query(recommender: Recommender) -> QueryResult:
        return recommender.lazy.basket(movies, user=user, **add_list_files(recommender, options, files))

    run_query(create_query, output, connection, views.format_basket, files.paths)


def run_audience(
    *,
    movie: Annotated[str, Argument(MOVIE_HELP, metavar="ITEM")],
    options: AudienceOptions,
    files: UserListFiles,
    output: QueryOutput,
    connection: Connection,
) -> None:
    """List the users most likely to want one item. Here --allow and --deny name users.

    \b
    Example:
      cfduck audience Akira -n 100 --deny-file opted-out.csv
    """

    def create_query(recommender: Recommender) -> QueryResult:
        return recommender.lazy.audience(movie, **add_list_files(recommender, options, files))

    run_query(create_query, output, connection, views.format_audience, files.paths)
