"""The stages `parse` and `pairs` for a file of ratings or events."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from cfduck.load import movie_ids
from cfduck.load.cleaning import clean_ratings
from cfduck.load.context import LoadContext
from cfduck.load.events import find_new_events
from cfduck.load.layouts import fields
from cfduck.load.layouts.exports import detect_export
from cfduck.load.metadata_files import get_metadata_options, open_metadata_files, parse_metadata_file
from cfduck.load.parsing import FileParser, Parsed
from cfduck.load.read_options import ReadOptions
from cfduck.load.scripts import run_scoped
from cfduck.load.strategy import LoadStrategy
from cfduck.load.summary import EventCounts
from cfduck.load.table import TextTable
from cfduck.options import Scale


@dataclass(frozen=True)
class IncomingPairs:
    """The result of the stage `pairs`, whose rows are in the view cf_incoming."""

    duplicate_count: int
    """Rows superseded by another for the same pair; in an event log, lines that are already stored."""
    events: EventCounts | None
    scale: Scale | None
    """The scale to store: the option `scale`, or 0 to 1 for binary labels."""


def parse_files(context: LoadContext) -> Parsed | None:
    """The stage `parse`: open every file, and parse the ratings into cf_parsed.

    A shop's catalog export is parsed here too, since the stage `clean` needs its SKUs. Other metadata files are parsed
    in the stage `describe`, since their id column is chosen by comparing it with the cleaned ratings.
    """
    open_metadata_files(context)
    if "movies" in context.tables and detect_export(context.tables["movies"][0].header, "movies"):
        parse_metadata_file(context, "movies", get_metadata_options(context.options, "movies"))
    if "ratings" in context.files:
        with context.allow_empty_append():
            tables = context.parser.open_tables(context.files["ratings"], fields.RATINGS, context.options)
            context.tables["ratings"] = tables
            return _parse_ratings(context, tables, _select_shared_id_column(context, tables[0]))
    return None


def build_pairs(context: LoadContext, cleaned: Parsed | None) -> IncomingPairs | None:
    """The stage `pairs`: reduce cf_cleaned to cf_incoming, which has one row per user and movie."""
    return _reduce_to_pairs(context, cleaned) if cleaned else None


def read_ratings(
    parser: FileParser,
    tables: Sequence[TextTable],
    options: ReadOptions,
    strategy: LoadStrategy,
    notes: list[str],
) -> IncomingPairs:
    """Create cf_incoming from `tables` by the first three stages, without storing it or grouping sizes."""
    context = LoadContext(parser, options, strategy, notes=notes)
    parsed = _parse_ratings(context, tables, options)
    return _reduce_to_pairs(context, clean_ratings(context, parsed, group_sizes=False))


def _reduce_to_pairs(context: LoadContext, cleaned: Parsed) -> IncomingPairs:
    is_binary = cleaned.has_binary_labels and context.strategy is not LoadStrategy.APPEND
    scale = context.options.scale or ((0.0, 1.0) if is_binary else None)
    if not cleaned.is_log:
        [(duplicate_count,)] = run_scoped(context.db, "load/pairs/latest_ratings")
        return IncomingPairs(duplicate_count, None, scale)
    events = find_new_events(context, cleaned)
    new_count = context.db.fetch_scalar("select count(*) from cf_new_events")
    return IncomingPairs(cleaned.valid_count - new_count, events, scale)


def _select_shared_id_column(context: LoadContext, ratings: TextTable) -> ReadOptions:
    """If `ratings` has several id columns, return options that select the one that the movies file has too."""
    options = context.options
    if "movies" not in context.tables or context.metadata or detect_export(ratings.header, "ratings"):
        return options
    name = movie_ids.find_shared_id_column(ratings, context.tables["movies"][0])
    return replace(options, columns={"movie": name, **options.columns}) if name else options


def _parse_ratings(context: LoadContext, tables: Sequence[TextTable], options: ReadOptions) -> Parsed:
    db, parser = context.db, context.parser
    parsed = parser.parse_tables(tables, fields.RATINGS, options)
    if not _has_counts_for_ratings(context, parsed):
        return parser.mark_outliers(parsed, options.scale or _fetch_fixed_scale(context), options)
    context.notes.append(
        f"The numbers in {parsed.columns['rating']} were taken as counts, not ratings. "
        "If they are ratings, state their scale with --scale."
    )
    db.execute(  # A count has no upper limit.
        "update cf_parsed set quantity = rating, rating = null, "
        "problem = if(problem like 'the rating % is beyond the limit%', null, problem)"
    )
    columns = {"count" if field == "rating" else field: label for field, label in parsed.columns.items()}
    bad_count = db.fetch_scalar("select count(problem) from cf_parsed")
    return replace(parsed, columns=columns, bad_count=bad_count, has_counts_for_ratings=True)


def _has_counts_for_ratings(context: LoadContext, parsed: Parsed) -> bool:
    db = context.db
    if (
        "rating" not in parsed.columns
        or context.options.scale
        or parsed.columns.keys() & {"quantity", "count"}
    ):
        return False
    if context.strategy is LoadStrategy.APPEND:
        if db.fetch_scalar("select is_settled from cf_internal.scale"):
            return False
        # One day may have too few rows for detection, so follow the earlier loads.
        if db.fetch_scalar(
            db.resolve_name_conflicts("select exists (from main.events where kind = 'count')")
        ):
            return True
    return bool(run_scoped(db, "load/parse/detect_counts")[0][0])


def _fetch_fixed_scale(context: LoadContext) -> Scale | None:
    """Return the stored scale, if new ratings must be within it."""
    query = "select low, high from cf_internal.scale where is_settled and low < high"
    scales = context.db.execute(query) if context.strategy is LoadStrategy.APPEND else []
    return (scales[0][0], scales[0][1]) if scales else None
