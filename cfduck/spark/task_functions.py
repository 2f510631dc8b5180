"""The functions that tasks run. Each runs the fit's SQL on one partition's rows, and sends the results."""

from collections.abc import Mapping
from typing import Any

from cfduck.model import fit
from cfduck.query.blocks import compute_lists
from cfduck.query.plan import Plan
from cfduck.query.registry import RECOMMEND_ALL
from cfduck.query.request import QueryRequest
from cfduck.spark.task import Task
from cfduck.storage.scripts import read_as_temporary

PAIR_KEY = "movie_key, other_key"
OUTPUT_CHUNK_ROWS = 250_000
# The tables that are additive over users, with their grouping keys.
SUM_KEYS = {
    "cf_popularity": "movie_id",
    "cf_repeat_counts": "movie_id",
    "cf_trend_sums": "movie_id",
    "cf_movie_errors": "movie_key",
    "cf_squares": "movie_key",
}
# The inputs of load/pairs/logged_pairs.sql, which aggregates a task's events into pairs as a load does.
CREATE_PAIR_INPUTS = (
    "create temp view cf_new_events as from main.events; "
    "create temp view cf_kinds as select kind, event_weight as weight from cf_internal.event_kinds; "
    "create temp view cf_rating_rows as select *, 0 as line from main.ratings where false"
)


def validate_rows(task: Task) -> None:
    _store_rows(task)
    task.db.run_script("spark/validate")
    task.send_to_driver("cf_time_boundaries", "cf_rating_counts", "cf_days")


def count_rows(task: Task) -> None:
    _store_rows(task)
    _run_scripts(task, "model/fit/source", "model/fit/users", "model/fit/partial_counts")
    task.db.run_script("spark/counts")
    _shuffle_sums(task, "cf_popularity", "cf_repeat_counts")
    task.send_rows("cf_time_requests", "partition_index")
    task.send_to_driver("cf_user_totals")


def reduce_sums(task: Task) -> None:
    """Reduce in the tasks, because the driver would otherwise receive every movie from every partition."""
    for name in sorted(task.received_tables.intersection(SUM_KEYS)):
        task.sum_by_key(name, SUM_KEYS[name])
        task.send_to_driver(name)
    if "cf_time_requests" in task.received_tables:
        task.db.run_script("spark/requests")
        task.send_rows("cf_time_ranks", "partition_index", "from cf_requested_time_ranks('cf_time_requests')")


def sample_users(task: Task) -> None:
    _store_rows(task)
    _run_scripts(
        task,
        "model/fit/source",
        "model/fit/users",
        "model/fit/totals",
        "model/calibration/plan",
        "model/calibration/sample",
    )
    task.send_to_driver("cf_sample")


def order_histories(task: Task) -> None:
    _store_rows(task)
    _run_scripts(
        task,
        "model/fit/source",
        "model/fit/users",
        "model/fit/totals",
        "model/fit/preferences",
        "model/fit/user_biases",
        "model/fit/trend_sums",
    )
    task.send_by_hash("cf_trend_sums", "movie_id")
    _shuffle_sums(task, "cf_movie_errors")
    task.send_to_self("cf_preferences")


def sum_movie_errors(task: Task) -> None:
    _run_scripts(task, "model/fit/user_biases")
    _shuffle_sums(task, "cf_movie_errors")


def segment_histories(task: Task) -> None:
    """Pairing an unordered segment is quadratic in its length, so those are rebalanced over all partitions."""
    _run_scripts(task, "model/fit/totals", "model/fit/user_biases", "model/fit/segments")
    _shuffle_sums(task, "cf_squares")
    task.send_rows(
        "cf_shuffled_segments",
        f"if(getvariable('is_ordered'), {task.partition_index}, hash(segment_key) % {task.partition_count})",
        "from cf_segments",
    )


def sum_pairs(task: Task) -> None:
    _run_scripts(task, "model/fit/totals", "model/fit/diagonals")
    task.db.run_script("spark/segments")
    fit.run_stages(
        task.db,
        fit.PAIRS._replace(scripts=("model/fit/pair_sums",)),
        after_block=lambda: task.send_by_hash("cf_pair_sums", PAIR_KEY),
    )


def normalize_pairs(task: Task) -> None:
    """Keep each pair in this partition for lookups, and also send it to the partitions of both its movies."""
    _run_scripts(task, "model/fit/totals", "model/fit/diagonals")
    task.sum_by_key("cf_pair_sums", PAIR_KEY)
    _run_scripts(task, "model/fit/pairs")
    task.send_rows(
        "cf_matrix_entries",
        task.partition_index,
        f"select {PAIR_KEY}, product from cf_pairs where product <> 0",
    )
    task.send_rows("cf_pairs", f"movie_key % {task.partition_count}")
    task.send_rows(
        "cf_pairs",
        f"other_key % {task.partition_count}",
        f"from cf_pairs where (movie_key - other_key) % {task.partition_count} <> 0",
    )


def choose_neighbors(task: Task) -> None:
    _run_scripts(task, "model/fit/totals", "model/fit/diagonals")
    fit.run_stages(task.db, fit.NEIGHBORS)
    task.db.run_script("spark/requests")
    task.send_by_hash("cf_entry_requests", PAIR_KEY, "from cf_required_entries('cf_neighborhoods')")
    task.send_to_self("cf_neighborhoods")
    task.send_rows("cf_reported_residuals", task.partition_count, "from cf_residual_weights")


def look_up_entries(task: Task) -> None:
    task.send_rows(
        "cf_entry_responses",
        "requester",
        f"from cf_entry_requests inner join cf_matrix_entries using ({PAIR_KEY})",
    )


def solve_systems(task: Task) -> None:
    _run_scripts(task, "model/fit/totals", "model/fit/diagonals")
    task.db.execute("create temp table cf_pairs as from cf_entry_responses")
    fit.run_stages(task.db, fit.MATRICES, fit.SOLVE)
    task.send_rows("cf_reported_weights", task.partition_count, "from cf_solved_weights")


def compute_user_lists(options: Mapping[str, Any], task: Task) -> None:
    _store_rows(task)
    if task.db.fetch_scalar("select exists (from main.ratings)"):
        task.db.run_script("model/fit/impression_counts")
        compute_lists(task.db, Plan(RECOMMEND_ALL, "learned", options), QueryRequest())
        task.send_rows("cf_lists", f"(row_number() over ()) // {OUTPUT_CHUNK_ROWS}")


def _store_rows(task: Task) -> None:
    """Store the received ratings and events in the task's database, without forgotten users."""
    db = task.db
    for table in ("ratings", "events"):
        rows = (
            f"cf_sent_{table}" if f"cf_sent_{table}" in task.received_tables else f"main.{table} where false"
        )
        db.execute(
            db.resolve_name_conflicts(f"create or replace table main.{table} as from {rows} order by user_id")
        )
        forgotten = f"from cf_internal.forgotten_users_in('main.{table}')"
        db.execute(db.resolve_name_conflicts(f"delete from main.{table} where user_id in ({forgotten})"))
    if not db.fetch_scalar("select getvariable('has_ratings')"):
        db.execute(read_as_temporary("events/lines"))
        db.execute(db.resolve_name_conflicts(CREATE_PAIR_INPUTS))
        db.run_script("load/pairs/logged_pairs")
        db.execute("insert into main.ratings from cf_incoming order by user_id")
    db.run_script("load/store/sum_events")


def _run_scripts(task: Task, *scripts: str) -> None:
    fit.run_stages(task.db, fit.Stage("Fitting", scripts))


def _shuffle_sums(task: Task, *names: str) -> None:
    for name in names:
        task.send_by_hash(name, SUM_KEYS[name])
