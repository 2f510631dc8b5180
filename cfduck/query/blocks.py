"""Lists for every user or every movie, computed in blocks so that memory stays bounded."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace

from cfduck.options import Id
from cfduck.query.plan import Plan
from cfduck.query.planner import store_shared_steps
from cfduck.query.request import QueryRequest
from cfduck.storage.database import Database
from cfduck.storage.session import ENABLE_PERFECT_HASH_AGGREGATE, Row

MAX_BLOCK_COST = 250_000
MIN_BLOCK_COST = 125_000
"""The model's sums are fastest with two such blocks in one statement, unless each must read a large catalog."""
MOVIES_PER_BLOCK = 20_000
COMPARISONS_PER_BLOCK = 20_000_000
"""A block's movies times the catalog's, for the methods that compare each movie with all."""
JOIN_OPTIMIZERS = "join_order,build_side_probe_side"
"""DuckDB estimates an unnested list as one row, and would hash the terms. The joins are written in the best order."""
USER_BASED_METHODS = ("user", "textbook")
ITEM_BASED_METHODS = ("item", "genre")


def compute_lists(db: Database, plan: Plan, request: QueryRequest) -> str:
    """Fill the temporary table cf_lists in one transaction, and return the query that reads it."""
    with db.transaction():
        plan = store_shared_steps(db, plan)
        if plan.query_type.question == "similar":
            _compute_movie_lists(db, plan)
        else:
            _compute_user_lists(db, plan, request)
    return "from cf_lists"


@contextmanager
def precompute_item_weights(db: Database, source: str, plan: Plan) -> Iterator[None]:
    """For an item-based method, find the neighbors of the movies in the table `source` once for all blocks."""
    if plan.method not in ITEM_BASED_METHODS:
        yield
        return
    db.execute(
        "create or replace temp table cf_precomputed_weights "
        "(source_id varchar, item varchar, item_weight double, rating double, similarity double)"
    )
    with _partition_compared_movies(db) as blocks:
        for first, last in db.track_progress("Comparing movies", blocks):
            db.run_script(
                "query/cache_item_weights",
                source=source,
                method=plan.method,
                first_movie=first,
                last_movie=last,
            )
    with db.override_variables(cf_precomputed_weights="cf_precomputed_weights"):
        yield


@contextmanager
def partition_users(
    db: Database, source: str, plan: Plan, first_user: Id | None = None, last_user: Id | None = None
) -> Iterator[list[Row]]:
    """The first and last user of each block of the table `source`, with DuckDB configured for such blocks."""
    is_user_based, block_cost = plan.method in USER_BASED_METHODS, _get_block_cost(plan)
    # Comparing a user with all others costs far more than summing over their own movies.
    user_cost = 2 * _get_ranking_depth(plan) + (500 if is_user_based else 0)
    with (
        _use_array_sums(db, "ratings_by_user") if is_user_based else nullcontext() as max_users,
        db.override_settings(disabled_optimizers=JOIN_OPTIMIZERS)
        if plan.method == "learned"
        else nullcontext(),
    ):
        yield db.run_script(
            "query/user_blocks",
            source=source,
            first_user=first_user,
            last_user=last_user,
            user_cost=max(user_cost, block_cost // (max_users or block_cost) + 1),
            block_cost=block_cost,
        )


def _compute_user_lists(db: Database, plan: Plan, request: QueryRequest) -> None:
    source, user_range = "main.ratings", (request.first_user, request.last_user)
    if request.users is not None:
        source = "cf_requested_rows"
        db.execute(
            t"create or replace temp table {source:identifier} as "
            t"from cf_internal.requested_user_rows({request.users}, {plan.arguments.get('lenient')})"
        )
    with (
        partition_users(db, source, plan, *user_range) as blocks,
        precompute_item_weights(db, source, plan) if len(blocks) > 1 else nullcontext(),
    ):
        queries = [
            _render_block(plan, first_user=first, last_user=last, users=request.users)
            for first, last in blocks or [user_range]
        ]
        _insert_lists(db, queries, MAX_BLOCK_COST // _get_block_cost(plan))


def _compute_movie_lists(db: Database, plan: Plan) -> None:
    with (
        nullcontext(_partition_movies(db, MOVIES_PER_BLOCK * 10 // _get_ranking_depth(plan)))
        if plan.method == "learned"
        else _partition_compared_movies(db) as blocks
    ):
        ranges = blocks or [(None, None)]
        _insert_lists(db, [_render_block(plan, first_movie=first, last_movie=last) for first, last in ranges])


def _render_block(plan: Plan, **arguments: object) -> str:
    return replace(plan, arguments={**plan.arguments, **arguments}).render()


def _count_movies(plan: Plan) -> int:
    return int(plan.tables["catalog"].fetch_row("count(*)")[0])


def _get_block_cost(plan: Plan) -> int:
    if plan.method != "learned":
        return MAX_BLOCK_COST
    return min(max(8 * _count_movies(plan), MIN_BLOCK_COST), MAX_BLOCK_COST)


def _partition_movies(db: Database, block_size: int) -> list[Row]:
    return db.execute(t"from cf_internal.movie_block_ranges('cf_catalog', {max(block_size, 1)})")


@contextmanager
def _partition_compared_movies(db: Database) -> Iterator[list[Row]]:
    """Blocks in which each movie can be compared with all."""
    with _use_array_sums(db, "ratings_by_movie") as max_movies:
        movie_count = db.fetch_scalar("select greatest(count(*), 1) from cf_catalog")
        yield _partition_movies(db, max_movies or COMPARISONS_PER_BLOCK // movie_count)


@contextmanager
def _use_array_sums(db: Database, subjects: str) -> Iterator[int | None]:
    """In dense data, have DuckDB sum overlaps into arrays. Yields the maximum number of subjects per block."""
    [(pool_size, max_subjects)] = db.run_script("query/array_block", subjects=subjects) or [(None, None)]
    db.execute(ENABLE_PERFECT_HASH_AGGREGATE)
    with db.override_variables(cf_pool_size=pool_size, cf_max_subjects=max_subjects):
        yield max_subjects


def _get_ranking_depth(plan: Plan) -> int:
    """The number of rows that are ranked for each list, and at least 10."""
    return max(int(plan.tables["options"].fetch_row("n")[0]), 10)


def _insert_lists(db: Database, queries: Sequence[str], blocks_per_statement: int = 1) -> None:
    """A small block uses little more than one thread, so one statement may compute several."""
    statement = "create or replace temp table cf_lists as"
    for start in db.track_progress("Listing", range(0, len(queries), blocks_per_statement)):
        union = " union all ".join(f"({query})" for query in queries[start : start + blocks_per_statement])
        db.execute(f"{statement} {union}")
        statement = "insert into cf_lists"
