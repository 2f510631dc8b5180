"""The stage `store`: writing the other stages' tables to the database in one transaction."""

from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace

from cfduck.load.catalog import check_links, check_sales_coverage, store_catalog
from cfduck.load.cleaning import has_moved_ids
from cfduck.load.context import LoadContext
from cfduck.load.describing import MovieDescription
from cfduck.load.parsing import Parsed
from cfduck.load.posted_rows import preserve_posted_rows
from cfduck.load.ratings import IncomingPairs
from cfduck.load.replacement import preserve_movie_columns, replace_ratings
from cfduck.load.scripts import reset_new_variables, run_scoped
from cfduck.load.strategy import LoadStrategy
from cfduck.load.summary import LoadSummary
from cfduck.storage import install
from cfduck.storage.database import Database
lazy from cfduck.storage.pending import EVENT_WEIGHTS_QUERY


def store_results(
    context: LoadContext, pairs: IncomingPairs | None, description: MovieDescription | None
) -> LoadSummary:
    if pairs and description and description.ratings:
        return _store_ratings_and_metadata(context, description.ratings, pairs, description)
    summary = _store_metadata_only(context, description) if description else LoadSummary()
    empty_files = context.files.get("ratings")
    return replace(summary, file=empty_files[0].name) if empty_files else summary


def store_events(db: Database, strategy: LoadStrategy) -> None:
    """Store cf_new_events. Only an append stores their pairs here, since other loads store all pairs at once."""
    old_weights = db.execute(EVENT_WEIGHTS_QUERY)
    run_scoped(db, "load/store/kinds")
    run_scoped(db, "load/store/events")
    if strategy is LoadStrategy.APPEND:
        run_scoped(db, "load/store/pairs")
    if strategy is not LoadStrategy.APPEND or old_weights != db.execute(EVENT_WEIGHTS_QUERY):
        run_scoped(db, "load/store/sum_events")


def _store_ratings_and_metadata(
    context: LoadContext, parsed: Parsed, pairs: IncomingPairs, description: MovieDescription
) -> LoadSummary:
    db, strategy, notes = context.db, context.strategy, context.notes
    is_append, has_movies_file = strategy is LoadStrategy.APPEND, "movies" in context.metadata
    posted_rows = _preserve_posted_rows(context)
    with db.transaction() if is_append else replace_ratings(db), posted_rows:
        replaced_count = pairs.duplicate_count + _store_ratings(db, pairs, strategy)
        with preserve_movie_columns(db, notes) if strategy is LoadStrategy.REPLACE else nullcontext():
            if strategy is LoadStrategy.REPLACE:
                run_scoped(db, "load/store/drop_movies", drops_all=description.drops_movies)
                run_scoped(db, "load/store/drop_unrated_movies")
            _store_movies(context, description)
            [(unlisted_count,)] = run_scoped(db, "load/store/add_missing_movies")
            _store_links(context)
        notes += check_sales_coverage(db, may_unmark_full=not is_append and not has_movies_file)
        if not is_append:
            db.execute("create or replace table cf_internal.load_checksum as from cf_internal.checksum")
        notes += _describe_late_rows(db, parsed)
        db.execute("delete from main.rejected_rows")
        summary = _store_rejected_rows(context, {"cleaned": parsed, **context.metadata})
    return replace(
        summary,
        file=parsed.name,
        layout=parsed.export.name if parsed.export else "",
        columns=parsed.columns,
        rows=parsed.row_count + parsed.empty_count,
        loaded=parsed.valid_count - replaced_count,
        skipped_forgotten=parsed.forgotten_count,
        replaced=replaced_count,
        skipped_bad=parsed.bad_count,
        skipped_empty=parsed.empty_count,
        unlisted=unlisted_count if has_movies_file else 0,
        events=pairs.events,
    )


def _store_metadata_only(context: LoadContext, description: MovieDescription) -> LoadSummary:
    db, notes = context.db, context.notes
    is_installed = db.is_installed  # In a new file, this check would abort the transaction.
    posted_rows = _preserve_posted_rows(context)
    with db.transaction(), posted_rows:
        if not is_installed:
            with reset_new_variables(db):
                install.install(db)
        _apply_moved_ids(db)
        with preserve_movie_columns(db, notes) if description.drops_movies else nullcontext():
            if description.drops_movies:
                run_scoped(db, "load/store/drop_movies", drops_all=True)
            _store_movies(context, description)
            _store_links(context)
        notes += check_sales_coverage(db, may_unmark_full=False)
        file_names = [parsed.name for parsed in context.metadata.values()]
        db.execute(t"delete from main.rejected_rows where file in {file_names}::varchar[]")
        summary = _store_rejected_rows(context, context.metadata)
    unlisted_query = "select count(*) from cf_rated_movies anti join cf_movies using (movie_id)"
    return replace(summary, unlisted=db.fetch_scalar(unlisted_query) if "movies" in context.metadata else 0)


def _preserve_posted_rows(context: LoadContext) -> AbstractContextManager[None]:
    db = context.db
    if context.is_replace and not context.options.drop_posted and db.is_installed:
        return preserve_posted_rows(db, db, context.notes)
    return nullcontext()


def _store_ratings(db: Database, pairs: IncomingPairs, strategy: LoadStrategy) -> int:
    """Return the number of incoming pairs that were already stored."""
    is_append = strategy is LoadStrategy.APPEND
    _apply_moved_ids(db)
    conflict_count = 0
    if not is_append:
        run_scoped(db, "load/store/reset_events", deletes_events=True)
    elif not pairs.events:
        [(conflict_count,)] = run_scoped(db, "load/store/merge_ratings")
    db.execute(
        "insert into cf_internal.visitors (from cf_visitors except from cf_internal.visitors); "
        "insert into cf_internal.joined_skus from cf_joined_skus"
    )
    if pairs.events:
        store_events(db, strategy)
        db.execute(
            "insert into cf_internal.loaded_files select name, lines, digest, cf_internal.utc_now() from cf_files"
        )
    if not is_append:
        run_scoped(db, "model/fit/impression_cutoff")
    run_scoped(db, "model/fit/impression_counts")
    if pairs.scale or not is_append:
        low, high = pairs.scale or (None, None)
        run_scoped(db, "load/store/scale", low=low, high=high)
    return conflict_count


def _apply_moved_ids(db: Database) -> None:
    """Update the stored rows of visitors who were found to be users, and of items that were found to be SKUs."""
    if has_moved_ids(db):
        run_scoped(db, "load/store/move_rows")
        run_scoped(db, "load/store/sum_events")


def _store_movies(context: LoadContext, description: MovieDescription) -> None:
    db = context.db
    if description.are_films is not None:
        db.execute(t"update main.settings set value = {int(description.are_films)} where name = 'films'")
    run_scoped(db, "load/store/movie_metadata")
    if "movies" in context.metadata:
        context.notes.extend(store_catalog(db, context.metadata["movies"], context.options.catalogue))
        context.notes.extend(check_links(db, context.metadata["movies"], context.options.link_template))


def _store_links(context: LoadContext) -> None:
    if "links" in context.metadata:
        context.db.execute(
            "update main.movies set imdb_id = linked_id from cf_imdb_ids('cf_links') as links "
            "where movies.movie_id = links.movie_id"
        )


def _describe_late_rows(db: Database, parsed: Parsed) -> list[str]:
    return [
        f"Dated long after the rest, and left out of what is recent: {parsed.format_location(line)} ({day})"
        + (f" and {row_count - 1:,} more." if row_count > 1 else ".")
        for row_count, line, day in (
            db.execute("from cf_internal.late_row_summary('cf_cleaned')") if "time" in parsed.columns else []
        )
    ]


def _store_rejected_rows(context: LoadContext, tables: Mapping[str, Parsed]) -> LoadSummary:
    """Store the bad rows of cf_NAME for each NAME in `tables`, and return the summary fields common to all loads."""
    for name, parsed in tables.items():
        if parsed.bad_count:
            run_scoped(
                context.db, "load/store/rejected_rows", source=f"cf_{name}", file_names=parsed.file_names
            )
    return LoadSummary(
        metadata_files={parsed.name: parsed.valid_count for parsed in context.metadata.values()},
        rejected=sum(parsed.bad_count for parsed in tables.values()),
        notes=context.notes,
    )
