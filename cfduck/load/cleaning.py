"""The stage `clean`: from cf_parsed to cf_cleaned, with ids resolved and the rows that are not events removed."""

from dataclasses import replace

from cfduck.load.context import LoadContext
from cfduck.load.layouts import fields
from cfduck.load.parsing import Parsed, reject_bad_rows
from cfduck.load.scripts import run_scoped
from cfduck.load.strategy import LoadStrategy
from cfduck.options import Weights
from cfduck.storage.database import Database
from cfduck.storage.scripts import read_as_temporary

MAX_STATUSES_SHOWN = 10


def clean_rows(context: LoadContext, parsed: Parsed | None) -> Parsed | None:
    """Run the stage. Return `parsed` with updated counts, or None if there are no rows of ratings."""
    if "movies" in context.metadata:
        run_scoped(context.db, "load/clean/catalog_skus")
    if parsed:
        _add_stored_product_ids(context)
        with context.allow_empty_append():
            return clean_ratings(context, parsed, group_sizes=not _has_catalog(context))
    return None


def clean_ratings(context: LoadContext, parsed: Parsed, group_sizes: bool) -> Parsed:
    """Create cf_cleaned. Raise an error for bad rows, unless the option skip_bad_rows is set."""
    db, is_append = context.db, context.strategy is LoadStrategy.APPEND
    db.execute("alter table cf_parsed rename to cf_cleaned")
    run_scoped(db, "load/clean/stored_views" if is_append else "load/clean/empty_stored_views")
    _resolve_ids(context, parsed)
    parsed = _drop_non_event_rows(context, parsed)
    if group_sizes and parsed.export and parsed.export.has_size_suffix and "title" in parsed.columns:
        _group_sizes(context)
    if parsed.is_log:
        run_scoped(db, "load/clean/file_digests", file_names=parsed.file_names)
    parsed = _drop_forgotten_users(context, parsed)
    has_only_logins = not parsed.row_count and is_append and "visitor" in parsed.columns
    if not has_only_logins:
        reject_bad_rows(db, "cf_cleaned", parsed, fields.RATINGS, context.options)
    _resolve_titles(context, parsed)
    if parsed.is_log:
        _complete_event_lines(context, parsed)
    return parsed


def resolve_event_weights(db: Database, weights: Weights, default_kind: str) -> None:
    """Create cf_kinds for the event kinds in cf_cleaned."""
    db.execute(read_as_temporary("base/errors") + read_as_temporary("base/default_event_kinds"))
    query = "select name[8:], value::double from main.settings where name ^@ 'weight_' and value is not null"
    stored_weights: Weights = dict(db.execute(query)) if db.is_installed else {}
    run_scoped(
        db, "load/clean/kinds", weights=weights, stored_weights=stored_weights, default_kind=default_kind
    )


def has_moved_ids(db: Database) -> bool:
    """Whether a stored id has been found to mean another user or product."""
    return bool(db.fetch_scalar("select exists (from cf_moved_users) or exists (from cf_moved_movies)"))


def _has_catalog(context: LoadContext) -> bool:
    query = "select exists (from main.movies anti join cf_internal.unlisted_movies using (movie_id))"
    return "movies" in context.tables or (
        context.strategy is not LoadStrategy.INITIAL and bool(context.db.fetch_scalar(query))
    )


def _add_stored_product_ids(context: LoadContext) -> None:
    """Add the stored catalog's SKUs to cf_product_ids, unless that catalog is being replaced."""
    db, strategy = context.db, context.strategy
    if strategy.keeps_movies or (strategy is LoadStrategy.REPLACE and "movies" not in context.tables):
        db.execute(
            "insert into cf_product_ids from cf_internal.product_ids anti join cf_product_ids using (other_id)"
        )
    if strategy is LoadStrategy.APPEND:
        run_scoped(db, "load/clean/moved_movies")


def _resolve_ids(context: LoadContext, parsed: Parsed) -> None:
    db = context.db
    if "visitor" in parsed.columns and (visitor_count := run_scoped(db, "load/clean/visitors")[0][0]):
        context.notes.append(f"Joined {visitor_count:,} visitors to the users who they logged in as.")
    if context.strategy is LoadStrategy.APPEND:
        run_scoped(db, "load/clean/stored_ids")
    if db.fetch_scalar("select exists (from cf_product_ids)"):
        run_scoped(db, "load/clean/skus")
    if "title" in parsed.columns and " or " in parsed.columns["movie"]:
        run_scoped(db, "load/clean/missing_ids")


def _drop_non_event_rows(context: LoadContext, parsed: Parsed) -> Parsed:
    """Expand each whole-order refund into returns, then delete rows of totals and rows with no item."""
    db = context.db
    refund_count = 0
    if parsed.bad_count and parsed.columns.keys() >= {"kind", "order"}:
        db.execute(read_as_temporary("base/default_event_kinds"))
        [(refund_count,)] = run_scoped(db, "load/clean/order_refunds")
    [(totals_count, itemless_count)] = run_scoped(
        db,
        "load/clean/drop_non_events",
        has_bad_rows=bool(parsed.bad_count),
        is_known_export=bool(parsed.export and parsed.export.columns),
    )
    if totals_count:
        context.notes.append("Skipped the final row of totals.")
    if itemless_count:
        context.notes.append(f"Skipped {itemless_count:,} rows that have no item.")
    if not totals_count + itemless_count + refund_count:
        return parsed
    [(row_count, bad_count)] = db.execute("select count(*), count(problem) from cf_cleaned")
    empty_count = parsed.empty_count + totals_count + itemless_count
    return replace(parsed, row_count=row_count, empty_count=empty_count, bad_count=bad_count)


def _group_sizes(context: LoadContext) -> None:
    [(sku_count, product_count)] = run_scoped(context.db, "load/clean/group_sizes")
    if sku_count:
        context.notes.append(
            f"Joined {sku_count:,} sizes and colours into {product_count:,} products, by their names. "
            "A catalogue corrects that."
        )


def _drop_forgotten_users(context: LoadContext, parsed: Parsed) -> Parsed:
    db = context.db
    statement = "delete from cf_cleaned where user_id in (from cf_internal.forgotten_users_in('cf_cleaned'))"
    if not (db.is_installed and (forgotten_count := db.fetch_scalar(statement))):
        return parsed
    context.notes.append(
        f"Left out {forgotten_count:,} rows of forgotten users. To lift that: cfduck forget USER --undo"
    )
    bad_count = db.fetch_scalar("select count(problem) from cf_cleaned")
    return replace(parsed, forgotten_count=forgotten_count, bad_count=bad_count)


def _resolve_titles(context: LoadContext, parsed: Parsed) -> None:
    """If titles are used as ids, match them to the stored movies, and give remakes distinct ids."""
    column_name = parsed.columns["movie"]
    is_title = fields.PROFILE.is_field_name(column_name, "title")
    if is_title or fields.PROFILE.is_field_name(column_name, "movie"):
        if context.strategy.keeps_movies:
            run_scoped(context.db, "load/clean/match_titles", is_title=is_title)
        if "year" in parsed.columns:
            run_scoped(context.db, "load/clean/remakes")


def _complete_event_lines(context: LoadContext, parsed: Parsed) -> None:
    """Derive what an event log omits: each kind's weight, which users are guests, and which lines were canceled."""
    db = context.db
    default_kind = (
        "count" if parsed.has_counts_for_ratings else "use" if "count" in parsed.columns else "purchase"
    )
    resolve_event_weights(db, context.options.weights, default_kind)
    run_scoped(db, "load/clean/lines")
    if context.strategy is LoadStrategy.APPEND and has_moved_ids(db):
        db.execute("create or replace temp view cf_stored_events as from cf_moved_events()")
    if "rating" not in parsed.columns:
        _clear_guest_ids(context, has_orders="order" in parsed.columns)
    if "order" in parsed.columns:
        run_scoped(db, "load/clean/orders")
    if "status" in parsed.columns and (unknown_statuses := run_scoped(db, "load/clean/statuses")):
        names = ", ".join(name for (name,) in unknown_statuses[:MAX_STATUSES_SHOWN])
        context.notes.append(f"These statuses are not known, and their lines count as they stand: {names}.")


def _clear_guest_ids(context: LoadContext, has_orders: bool) -> None:
    guest = context.options.guest
    guests = [guest] if isinstance(guest, str | int) else guest
    guest_ids = None if guests is None else list(map(str, guests))
    cleared_ids = run_scoped(context.db, "load/clean/guests", guest_ids=guest_ids, has_orders=has_orders)
    if cleared_ids and guest_ids is None:
        names = " and ".join(f'"{user_id}"' for (user_id,) in cleared_ids)
        context.notes.append(
            f"Lines of the user {names} were taken as guests'. If that is one person, add: --guest ''"
        )
