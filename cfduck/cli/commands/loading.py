"""The commands that load ratings into a database."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, cast

from cfduck.cli import views
from cfduck.cli.connection import open_recommender, show_progress
from cfduck.cli.groups import AnonymousUser, Connection, Output, Sources
from cfduck.cli.input_files import read_histories
from cfduck.cli.load_summary import describe_load
from cfduck.cli.output import write_result
from cfduck.cli.signature import Argument, Flag
from cfduck.cli.terminal import escape_control_characters, print_message, wrap_text
from cfduck.errors import CfduckError
from cfduck.options import Loading, Reading
from cfduck.recommender.api import Recommender
from cfduck.storage.scripts import CRITICS
lazy from cfduck.load import download
lazy from cfduck.load.profiles import Profile
lazy from cfduck.load.summary import LoadSummary

Append = Annotated[bool, Flag("Add to the stored ratings. Of two ratings of a pair, the later is stored.")]
Replace = Annotated[bool, Flag("Discard the stored ratings, except those posted to a server.")]
NoBuild = Annotated[bool, Flag("Do not fit the learned model.")]

NEXT_STEPS = """\
Next, with real ratings:
  cfduck fetch ml-latest-small      (or: cfduck load your-ratings.csv)
  cfduck recommend --rate 'Toy Story=3.5' --rate 'Akira=4.5'
  cfduck similar 'the matrix'
  duckdb cfduck.duckdb -c "from recommend(1)"
Or keep the critics to play with: cfduck demo --db critics.duckdb"""


def run_demo(
    *, db: Annotated[Path | None, Flag("Save the demo's database as this new file.")] = None
) -> None:
    """Show the textbook's example, in a temporary database.

    \b
    Example:
      cfduck demo
    """
    if db and db.exists():
        raise CfduckError(
            f"{db} already exists, and the demo never touches another database. Give --db a new file.",
            parameter="db",
            value=str(db),
        )
    with (
        TemporaryDirectory(prefix="cfduck-") as directory,
        open_recommender(Connection(db or Path(directory, "demo.duckdb")), create=True) as recommender,
    ):
        recommender.load(CRITICS)
        print("Six critics rated six movies (Segaran, Programming Collective Intelligence).")
        print("\nToby's neighbors, by Pearson correlation:\n")
        write_result(recommender, recommender.lazy.similar_users("Toby"), Output(), views.format_neighbors)
        print("\nWhat Toby should see, and the ratings he would give:\n")
        write_result(recommender, recommender.lazy.recommend("Toby"), Output(), views.format_recommendations)
    print(f"\nNext: cfduck why Toby 'Just My Luck' --db {db}" if db else f"\n{NEXT_STEPS}")


def run_load(
    *,
    ratings: Annotated[
        list[Path] | None,
        Argument(
            "Ratings or a log: files, patterns, a directory of parts, or a MovieLens zip.",
            metavar="[FILE]...",
        ),
    ] = None,
    sources: Sources,
    links: Annotated[Path | None, Flag("A file of ids and IMDb ids.")] = None,
    append: Append = False,
    replace: Replace = False,
    keep_movies: Annotated[
        bool, Flag("With --replace, keep the stored movies even if they seem unrelated.")
    ] = False,
    drop_posted: Annotated[
        bool, Flag("With --replace, also discard the events and ratings that were posted to a server.")
    ] = False,
    no_build: NoBuild = False,
    options: Loading,
    connection: Connection,
) -> None:
    """Load ratings or a log of events, and fit the model to them.

    \b
    Examples:
      cfduck load ratings.csv --movies movies.csv
      cfduck load --table orders --from warehouse.duckdb
      cfduck load 'clicks/*.csv' --append --weights view=1,cart=3
    """
    with open_recommender(connection, create=True) as recommender:
        with show_progress(recommender):
            summary = recommender.load(
                ratings or None,
                links=links,
                append=append,
                replace=replace,
                keep_movies=keep_movies,
                drop_posted=drop_posted,
                build=False,
                **sources,
                **options,
            )
        _finish_load(recommender, summary, no_build)


def run_fetch(
    *,
    name: Annotated[str, Argument("ml-latest-small, ml-100k, ml-1m or ml-32m.")],
    replace: Replace = False,
    no_build: NoBuild = False,
    cache: Annotated[
        Path | None,
        Flag("The directory for downloads.  [default: your cache directory]", envvar="CFDUCK_CACHE"),
    ] = None,
    mirror: Annotated[
        str | None, Flag("An address that serves NAME.zip.  [default: GroupLens]", envvar="CFDUCK_MIRROR")
    ] = None,
    connection: Connection,
) -> None:
    """Download a MovieLens data set from GroupLens, and load it.

    \b
    Example:
      cfduck fetch ml-latest-small
    """
    with open_recommender(connection, create=True) as recommender:
        if not replace and recommender.has_ratings():
            raise CfduckError(
                f"{connection.db} already has ratings. Add --replace, or choose another file with --db.",
                parameter="db",
                value=str(connection.db),
            )
        with show_progress(recommender):
            progress = recommender.database.progress
            archive = download.download_dataset(
                name,
                cache or download.get_default_cache_directory(),
                mirror or download.GROUPLENS_URL,
                progress,
            )
        print_message(f"{wrap_text(download.TERMS)}\nThe zip is cached at {archive}\n")
        with show_progress(recommender):
            summary = recommender.load(archive, replace=replace, build=False)
        _finish_load(recommender, summary, no_build)


def run_rate(
    *,
    user: Annotated[str, Argument("A user's id, known or new.")],
    reading: Reading,
    anonymous_user: AnonymousUser,
    connection: Connection,
) -> None:
    """Store a user's ratings. They apply immediately, with no rebuild.

    \b
    Example:
      cfduck rate me --rate 'Akira=4.5' --rate 'Jumanji (1995)=2'
    """
    if anonymous_user.clicked:
        raise CfduckError(
            f'--clicked cannot be stored; got "{anonymous_user.clicked[0]}". Use --rate or --profile.',
            parameter="clicked",
            value=anonymous_user.clicked,
        )
    if bool(anonymous_user.rate) + len(anonymous_user.profile or []) != 1:
        raise CfduckError(
            f"Give either --rate or --profile, for one user; got {len(anonymous_user.rate or [])} --rate and "
            f"{len(anonymous_user.profile or [])} --profile.",
            parameter="profile" if anonymous_user.profile else "rate",
            value=anonymous_user.profile or anonymous_user.rate,
        )
    with open_recommender(connection, write=True) as recommender:
        [ratings] = read_histories(recommender, anonymous_user, reading).values()
        row_count, rerated_count = recommender.rate(user, cast("Profile", ratings))
    print(
        escape_control_characters(
            f"Stored for {user}: {row_count - rerated_count:,} new, {rerated_count:,} rated before (the latest stays)."
        )
    )


def _finish_load(recommender: Recommender, summary: LoadSummary, no_build: bool) -> None:
    print(describe_load(summary, recommender.noun()), flush=True)
    if not no_build and recommender.needs_build(summary):
        try:
            with show_progress(recommender):
                recommender.build()
        except CfduckError, KeyboardInterrupt:
            print_message("The ratings are stored, but the model was not built. To finish, run: cfduck build")
            raise
    write_result(recommender, recommender.lazy.info(), Output(), views.format_info)
