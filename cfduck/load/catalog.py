"""Storing a movies file, either as the full catalog or as a set of changes."""

import re

from cfduck.load.card_urls import URL_ATTRIBUTE_PATTERNS
from cfduck.load.layouts.attributes import get_attribute_columns
from cfduck.load.parsing import Parsed
from cfduck.load.scripts import fetch_record, run_scoped
from cfduck.storage.database import Database

SHOP_ATTRIBUTE_PATTERN = re.compile("price|stock|inventory|availab|published|status|visib")
LISTED_MOVIES_QUERY = (
    "(select movie_id from main.movies "
    "except select movie_id from main.movie_attributes where name = 'unlisted')"
)
LINK_COUNTS_QUERY = f"""
    select count(distinct movie_id), count(distinct attributes.movie_id)
    from cf_movies
    left join (
        select movie_id from main.movie_attributes
        where regexp_full_match(name, '{URL_ATTRIBUTE_PATTERNS["link"].pattern}') and regexp_matches(value, '(?i)^(/|https?://)')
    ) as attributes using (movie_id)
    where problem is null
"""
# In a file of changes with no titles, such as a stock update, a SKU means its product, whose stock is their sum.
RESOLVE_SKUS = (
    "update cf_movies set movie_id = known.movie_id, other_ids = '{}' "
    "from cf_internal.product_ids as known where cf_movies.movie_id = known.other_id"
)


def store_catalog(db: Database, parsed: Parsed, catalog_mode: str | None) -> list[str]:
    """Store cf_movies, and return notes for the summary. `catalog_mode` is full, changes, or None to detect it."""
    attribute_names = list(get_attribute_columns(parsed.header, parsed.export))
    are_films = db.fetch_scalar("from cf_internal.item_noun") == "movie"
    if (
        db.fetch_scalar("select exists (from cf_internal.joined_skus)")
        and run_scoped(db, "load/catalog/regroup_sizes")[0][0]
    ):
        run_scoped(db, "load/store/sum_events")
    if not parsed.export and "title" not in parsed.columns:
        db.execute(RESOLVE_SKUS)
    coverage = fetch_record(db, "load/catalog/coverage", source="cf_movies", attribute_names=attribute_names)
    is_full = (
        catalog_mode == "full"
        if catalog_mode
        else _is_full_catalog(parsed, attribute_names, coverage, are_films)
    )
    movie_fields = [f":{name}" for name in ("year", "genres") if name in parsed.columns]
    derived_fields = ["availability"] * any(
        re.search("stock|inventory|availab", name) for name in attribute_names
    )
    cleared_fields = [*movie_fields, *attribute_names, *derived_fields] if is_full else []
    has_no_ids = bool(parsed.export and parsed.export.has_no_ids)
    run_scoped(db, "load/catalog/movies", cleared_fields=cleared_fields, has_no_ids=has_no_ids)
    run_scoped(db, "load/catalog/offers")
    run_scoped(db, "load/catalog/attributes")
    [(product_count, withdrawn_count, hidden_count, sold_out_count)] = run_scoped(
        db, "load/catalog/listing", is_full=is_full, cleared_fields=cleared_fields
    )
    if (
        are_films
        and not catalog_mode
        and not hidden_count + sold_out_count
        and (coverage["item_share"] or 1) == 1
    ):
        return []
    counts = {
        "in it": product_count,
        "not published": hidden_count,
        "out of stock": sold_out_count,
        "withdrawn, since it lacks them": withdrawn_count,
    }
    counts_text = ", ".join(f"{count:,} {label}" for label, count in counts.items() if count)
    alternative = "only some changes" if is_full else "the full catalogue"
    hint = (
        ""
        if catalog_mode
        else f" If it is {alternative}, add: --catalogue {'changes' if is_full else 'full'}"
    )
    return [
        f"{parsed.name} was taken as {'the full catalogue' if is_full else 'some changes'}: {counts_text}.{hint}"
    ]


def check_links(db: Database, parsed: Parsed, link_template: str | None) -> list[str]:
    """Return a note if products in cf_movies have no stored link. Only a shop's catalog is checked."""
    is_shop_catalog = parsed.export or (
        "title" in parsed.columns and "price" in map(str.lower, parsed.header)
    )
    if link_template == "" or not (link_template or is_shop_catalog):
        return []
    [(product_count, linked_count)] = db.execute(db.resolve_name_conflicts(LINK_COUNTS_QUERY))
    if linked_count == product_count:
        return []
    if link_template:
        advice = "A column of --link-template is blank in their rows."
    elif parsed.export and parsed.export.has_no_ids:
        advice = "A link needs the listing id, which only a product's orders have."
    else:
        advice = "To build links from a column, add: --link-template '/products/{COLUMN}'"
    return [f"{product_count - linked_count:,} of {product_count:,} products have no link. {advice}"]


def check_sales_coverage(db: Database, may_unmark_full: bool) -> list[str]:
    """Return a note on the share of recent sales that a full catalog lacks.

    With `may_unmark_full`, a catalog that lacks over half of them is no longer treated as full.
    """
    if not db.fetch_scalar("select exists (from cf_internal.unlisted_attribute)"):
        return []
    db.execute(db.resolve_name_conflicts(f"create or replace temp view cf_listed as {LISTED_MOVIES_QUERY}"))
    share = fetch_record(db, "load/catalog/coverage", source="cf_listed", attribute_names=[])["sold_share"]
    if share is None or share == 1:
        return []
    note = f"{max(1 - share, 0.001):.1%} of what sold in the last 90 days is not in the catalogue"
    if not may_unmark_full or share >= 0.5:
        return [f"{note}. It counts as evidence, and is not listed."]
    db.execute(
        db.resolve_name_conflicts(
            "delete from main.movie_attributes "
            "where (name, value) in (select (name, value) from cf_internal.unlisted_attribute); "
            "update cf_internal.loaded_fields set is_full = false"
        )
    )
    return [f"{note}, so that is no longer taken as full. If it is, load it again with: --catalogue full"]


def _is_full_catalog(
    parsed: Parsed, attribute_names: list[str], coverage: dict[str, float], are_films: bool
) -> bool:
    """The test is conservative: a file that is truncated, or has only some columns, must not withdraw products."""
    if are_films or parsed.bad_count or "title" not in parsed.columns:
        return False
    if catalog_size := coverage["catalog_size"]:
        max_missing = max(catalog_size / 4, min(2, (catalog_size - 1) / 2))
        has_attributes = bool(parsed.export) or coverage["attribute_share"] >= 2 / 3
        return coverage["missing_count"] <= max_missing and has_attributes
    if parsed.export or any(map(SHOP_ATTRIBUTE_PATTERN.search, attribute_names)):
        return not coverage["recent_pair_count"] or coverage["sold_share"] >= (0.5 if parsed.export else 0.75)
    return bool(coverage["recent_pair_count"]) and coverage["item_share"] >= 0.95
