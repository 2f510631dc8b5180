"""The driver's part of each fit stage. cfduck/model/fit.py defines their order."""

from collections.abc import Callable, Mapping
from functools import reduce
from itertools import groupby

from pyspark import RDD
from pyspark.sql import DataFrame

from cfduck.errors import CfduckError
from cfduck.model import fit
from cfduck.spark import inputs, task_functions
from cfduck.spark.exchange import Exchange, MessageRDD


def partition_and_count(exchange: Exchange, frames: Mapping[str, DataFrame]) -> tuple[MessageRDD, MessageRDD]:
    """Store the rating scale and the catalog on the driver. Return the users' rows and their time ranks."""
    db, run_tasks = exchange.driver.db, exchange.run_tasks
    with exchange.measure_stage("Splitting by user"):
        config = exchange.broadcast_config()
        users = exchange.shuffle_messages(
            reduce(RDD.union, [inputs.partition_by_user(rows, name, config) for name, rows in frames.items()])
        )
    with exchange.measure_stage("Checking, counting"):
        run_tasks(task_functions.validate_rows, users)
        db.run_script("spark/summary")
        exchange.broadcast_table("cf_spark_fit", "from cf_internal.spark_rating_stats")
        exchange.broadcast_table("cf_time_ranges")
        time_ranks = run_tasks(task_functions.reduce_sums, run_tasks(task_functions.count_rows, users))
        if not db.fetch_scalar("select exists (from cf_popularity)"):
            raise CfduckError("There are no rows to fit.", code="no_rows")
        with db.scope_temporary_tables():
            db.run_script("load/cells")
            db.run_script("spark/catalog")
            db.run_script("load/store/movie_metadata")
            db.run_script("load/store/add_missing_movies")
    return users, time_ranks


def fit_model(exchange: Exchange, users: MessageRDD, time_ranks: MessageRDD) -> None:
    """Fit and store the model on the driver. Stages that read no user rows run there unchanged."""
    db, distributed = exchange.driver.db, _DistributedStages(exchange, users, time_ranks)
    handlers: dict[fit.Stage, Callable[[], object]] = {
        fit.USERS: distributed.sum_user_totals,
        fit.SAMPLE: distributed.sample_users,
        fit.RESTORE_USERS: lambda: db.run_script("model/fit/totals"),
        fit.PREFERENCES: distributed.order_histories,
        fit.BIASES: distributed.fit_biases,
        fit.SEGMENTS: distributed.segment_histories,
        fit.PAIRS: distributed.sum_pairs,
        fit.NEIGHBORS: distributed.choose_neighbors,
        fit.MATRICES: distributed.look_up_entries,
        fit.SOLVE: distributed.solve_systems,
        fit.DROP_SYSTEMS: lambda: None,  # Each task's tables were deleted with the task.
    }
    for label, stages in groupby(fit.MODEL_STAGES, key=lambda stage: stage.label):
        with exchange.measure_stage(label):
            for stage in stages:
                if stage in handlers:
                    handlers[stage]()
                else:
                    fit.run_stages(db, stage)


class _DistributedStages:
    """The stages that run in every partition. Each leaves on the driver the tables that later stages read."""

    def __init__(self, exchange: Exchange, users: MessageRDD, time_ranks: MessageRDD) -> None:
        self.exchange, self.run_tasks, self.db = exchange, exchange.run_tasks, exchange.driver.db
        self.users, self.time_ranks = users, time_ranks

    def sum_user_totals(self) -> None:
        self.db.execute(
            "create temp table cf_summed_totals as select sum(columns(*))::bigint from cf_user_totals; "
            "create or replace temp view cf_user_totals as from cf_summed_totals"
        )
        self.db.run_script("model/fit/totals")
        self.exchange.broadcast_table("cf_user_totals")

    def sample_users(self) -> None:
        self.db.run_script("model/calibration/plan")
        if self.db.fetch_scalar("select getvariable('needs_calibration')"):
            self.run_tasks(task_functions.sample_users, self.users)

    def order_histories(self) -> None:
        self.exchange.set_variables(fitted=self.db.fetch_scalar("select getvariable('fitted')"))
        self.db.run_script("model/fit/movies")
        self.exchange.broadcast_table("cf_movies")
        self.preferences = self.run_tasks(task_functions.order_histories, self.users, self.time_ranks)

    def fit_biases(self) -> None:
        has_ratings = self.db.fetch_scalar("select getvariable('scale')['has_ratings']")
        for round_index in range(fit.BIAS_ROUNDS if has_ratings else 1):
            self.run_tasks(
                task_functions.reduce_sums,
                self.run_tasks(task_functions.sum_movie_errors, self.preferences)
                if round_index
                else self.preferences,
            )
            self.db.run_script("model/fit/movie_biases")
            self.exchange.broadcast_table("cf_movie_biases")

    def segment_histories(self) -> None:
        self.segments = self.run_tasks(task_functions.segment_histories, self.preferences)
        self.run_tasks(task_functions.reduce_sums, self.segments)
        self.exchange.broadcast_table("cf_squares")

    def sum_pairs(self) -> None:
        self.pairs = self.run_tasks(
            task_functions.normalize_pairs, self.run_tasks(task_functions.sum_pairs, self.segments)
        )

    def choose_neighbors(self) -> None:
        self.neighbors = self.run_tasks(task_functions.choose_neighbors, self.pairs)

    def look_up_entries(self) -> None:
        self.entries = self.run_tasks(task_functions.look_up_entries, self.pairs, self.neighbors)

    def solve_systems(self) -> None:
        self.run_tasks(task_functions.solve_systems, self.neighbors, self.entries)
        self.db.execute(
            "create temp table cf_solved_weights as from cf_reported_weights; "
            "create temp table cf_residual_weights as from cf_reported_residuals"
        )
