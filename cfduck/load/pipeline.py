"""The entry point of a load. All input is read and validated before anything is stored.

sql/load/setup.sql lists the input and output tables of each stage.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Literal

from cfduck.errors import CfduckError, Parameter
from cfduck.load.cleaning import clean_rows
from cfduck.load.context import LoadContext
from cfduck.load.describing import describe_movies
from cfduck.load.metadata_files import METADATA_LAYOUTS
from cfduck.load.parsing import open_parser
from cfduck.load.ratings import build_pairs, parse_files
from cfduck.load.read_options import ReadOptions
from cfduck.load.readers.sources import Source
from cfduck.load.storing import store_results
from cfduck.load.strategy import choose_strategy, has_ratings
from cfduck.load.summary import LoadSummary
from cfduck.storage.database import Database

Mode = Literal["new", "append", "replace"]


def load(db: Database, sources: dict[str, Source], mode: Mode, options: ReadOptions) -> LoadSummary:
    """Load `sources`, whose keys are any of ratings, movies and links.

    If there are no rows of ratings, the first three stages return None, and only metadata files are stored.
    """
    with _open_context(db, sources, mode, options) as context:
        parsed = parse_files(context)
        cleaned = clean_rows(context, parsed)
        pairs = build_pairs(context, cleaned)
        description = describe_movies(context, cleaned)
        return store_results(context, pairs, description)


@contextmanager
def _open_context(
    db: Database, sources: dict[str, Source], mode: Mode, options: ReadOptions
) -> Iterator[LoadContext]:
    if mode == "new" and "ratings" in sources and has_ratings(db):
        raise CfduckError(
            t"{db.path} already has ratings. Add to them with {Parameter('append', True)}, or overwrite "
            t"them with {Parameter('replace', True)}.",
            code="already_exists",
        )
    strategy = choose_strategy(db, is_append=mode == "append")
    with open_parser(db) as parser:
        files = parser.locate_files(sources["ratings"]) if "ratings" in sources else {}
        for role in METADATA_LAYOUTS:
            if role in sources:
                files[role] = parser.locate_files(sources[role], role)[role]
        for url_type, template in options.url_templates.items():
            if template and "movies" not in files:
                raise CfduckError(
                    t"{Parameter(f'{url_type}_template')} applies to a catalog, so it requires {Parameter('movies')}.",
                    code="missing_argument",
                    parameter="movies",
                )
        if "ratings" not in files:
            options = replace(
                options,
                movie_columns=options.movie_columns or options.columns,
                movies_sheet=options.movies_sheet or options.sheet,
            )
        yield LoadContext(parser, options, strategy, files, is_replace=mode == "replace")
