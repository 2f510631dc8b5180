"""Fit the learned model by running the scripts of sql/model in order, block by block."""

import re
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from typing import NamedTuple

from cfduck.errors import CfduckError
from cfduck.storage.database import Database
from cfduck.storage.scripts import read_script
from cfduck.storage.session import ENABLE_PERFECT_HASH_AGGREGATE, Row

JOIN_SIDE_OPTIMIZER = "build_side_probe_side"
"""The optimizer that chooses a hash join's build side. It misestimates the cardinality of unnested lists."""
EMPTY_BLOCKS = [(0, -1)]
"""One empty key range, so that a stage with no blocks still creates its tables."""
BYTES_PER_ROW = 200
"""The memory that pairing needs per row of cf_segments."""
BIAS_ROUNDS = 3
SEARCH_ROUNDS = 5


class Stage(NamedTuple):
    """A group of SQL scripts that the fit runs together."""

    label: str
    """The progress label."""
    scripts: tuple[str, ...]
    block_script: str | None = None
    """A script whose first statement defines the macro cf_block_ranges. `scripts` run once per key range."""
    fix_join_sides: bool = False
    """Whether to disable JOIN_SIDE_OPTIMIZER."""
    condition_variable: str | None = None
    """A SQL variable. The stage is skipped unless it is true, since its scripts would find no rows."""


EVENTS = Stage(
    "Preparing",
    (
        "model/fit/sync_events",
        "load/pairs/returns",
        "load/store/events",
        "load/store/pairs",
        "load/store/sum_events",
        "model/fit/impression_cutoff",
        "model/fit/impression_counts",
    ),
)
SETUP = Stage("Preparing", ("model/fit/constants", "model/fit/solver"))
USERS = Stage(
    "Preparing", ("model/fit/source", "model/fit/users", "model/fit/partial_counts", "model/fit/totals")
)
SAMPLE = Stage("Calibrating", ("model/calibration/plan", "model/calibration/sample"))
PREFERENCES = Stage(
    "Ordering histories", ("model/fit/trend_sums", "model/fit/movies", "model/fit/preferences")
)
BIASES = Stage(
    "Finding biases",
    ("model/fit/user_biases", *("model/fit/movie_biases", "model/fit/user_biases") * BIAS_ROUNDS),
)
SEGMENTS = Stage("Segmenting histories", ("model/fit/segments", "model/fit/diagonals"))
PAIRS = Stage(
    "Pairing movies", ("model/fit/pair_sums", "model/fit/pairs"), "model/fit/pair_sums", fix_join_sides=True
)
NEIGHBORS = Stage("Choosing neighbors", ("model/fit/neighbors",), "model/fit/neighbors")
MATRICES = Stage("Solving for weights", ("model/fit/matrices",), "model/fit/matrices", fix_join_sides=True)
SOLVE = Stage("Solving for weights", ("model/fit/solve",), "model/fit/solve", fix_join_sides=True)
DROP_SYSTEMS = Stage("Solving for weights", ("model/fit/drop_systems",))
WEIGHT_STAGES = (SEGMENTS, PAIRS, NEIGHBORS, MATRICES, SOLVE, DROP_SYSTEMS)
CALIBRATION_STAGES = [
    stage._replace(label=SAMPLE.label, condition_variable="needs_calibration")
    for stage in (
        Stage("", ("model/calibration/rows", "model/fit/users", "model/fit/preferences")),
        *WEIGHT_STAGES,
        Stage("", ("model/calibration/cases",)),
        Stage("", ("model/calibration/candidates",), "model/calibration/candidates"),
        Stage("", ("model/calibration/search", *["model/calibration/round"] * SEARCH_ROUNDS)),
        Stage("", ("model/calibration/selection", "model/calibration/repurchase")),
    )
]
# Calibration overwrites cf_source and cf_users with its sample.
RESTORE_USERS = USERS._replace(label=PREFERENCES.label, condition_variable="needs_calibration")
STORE_MODEL = Stage(
    "Storing the model",
    (
        "model/fit/weights",
        "model/fit/drop_model",
        "model/fit/store",
        "model/fit/lookups",
        "model/fit/materialize",
    ),
)
IMPORT_MODEL = Stage(
    STORE_MODEL.label, ("model/fit/import_model", "model/fit/lookups", "model/fit/materialize")
)
"""Store a model that was fitted in another database."""
MODEL_STAGES = (
    SETUP,
    USERS,
    SAMPLE,
    *CALIBRATION_STAGES,
    Stage(SAMPLE.label, ("model/calibration/fitted",)),
    RESTORE_USERS,
    PREFERENCES,
    BIASES,
    *WEIGHT_STAGES,
    Stage("Comparing descriptions", ("model/fit/features",)),
    Stage("Comparing descriptions", ("model/fit/content_similarity",), "model/fit/content_similarity"),
    STORE_MODEL,
)
"""The order of the fit, both on one machine and on Spark."""
BUILD_STAGES = (EVENTS, *MODEL_STAGES)


def build_model(db: Database, stages: Sequence[Stage] = BUILD_STAGES) -> None:
    """Fit in temporary tables and replace the stored model, in one transaction."""
    _reject_spark_model(db)
    with db.scope_temporary_tables(), db.transaction():
        db.execute(ENABLE_PERFECT_HASH_AGGREGATE)
        run_stages(db, *stages)


def render_build_script(db: Database) -> str:
    """Return the build as one SQL script, with all movies in a single block."""
    _reject_spark_model(db)
    sections = ["begin transaction;", f"{ENABLE_PERFECT_HASH_AGGREGATE};"]
    for stage in BUILD_STAGES:
        stage_sql = [f"-- sql/{name}.sql\n{read_script(name).strip()}" for name in stage.scripts]
        if stage.block_script:
            stage_sql.insert(0, "set variable first_key = 0;\nset variable last_key = 2000000000;")
        if stage.fix_join_sides:
            stage_sql = [
                f"set disabled_optimizers = '{JOIN_SIDE_OPTIMIZER}';",
                *stage_sql,
                "reset disabled_optimizers;",
            ]
        sections += stage_sql
    temporary_objects = re.findall(r"temp (table|view) (?:if not exists )?(cf_\w+)", "\n".join(sections))
    drops = "\n".join(
        f"drop {kind} if exists temp.{name};" for kind, name in dict.fromkeys(temporary_objects)
    )
    return db.resolve_name_conflicts("\n\n".join([*sections, drops, "commit;"]))


def is_fitted_on_spark(db: Database) -> bool:
    """Return whether the model was fitted on Spark, on ratings that are not in this database."""
    return bool(db.fetch_scalar("select exists (from cf_internal.spark_rating_stats)"))


def run_stages(db: Database, *stages: Stage, after_block: Callable[[], object] = lambda: None) -> None:
    for stage in stages:
        if stage.condition_variable and not db.fetch_scalar(
            t"select getvariable({stage.condition_variable})"
        ):
            continue
        if stage.scripts == PAIRS.scripts and _pair_in_chunks(db):
            continue
        with (
            db.override_settings(disabled_optimizers=JOIN_SIDE_OPTIMIZER)
            if stage.fix_join_sides
            else nullcontext()
        ):
            blocks = _fetch_block_ranges(db, stage.block_script) if stage.block_script else None
            for first_key, last_key in db.track_progress(stage.label, blocks or EMPTY_BLOCKS):
                db.set_variables(first_key=first_key, last_key=last_key)
                for name in stage.scripts:
                    db.run_script(name)
                after_block()


def _fetch_block_ranges(db: Database, script_name: str) -> list[Row]:
    macro_definition = read_script(script_name).partition(";\n")[0]
    return db.execute(f"{macro_definition}; from cf_block_ranges()")


def _pair_in_chunks(db: Database) -> bool:
    """Sum pairs per chunk of users and merge the sums. Return False, doing nothing, if the rows fit in memory."""
    chunk_rows = (
        db.fetch_scalar("select parse_formatted_bytes(current_setting('memory_limit'))") // BYTES_PER_ROW
    )
    if db.fetch_scalar("select count(*) from cf_segments") <= chunk_rows:
        return False
    chunks = db.run_script("model/fit/chunks", chunk_rows=chunk_rows)
    db.set_variables(chunk_count=len(chunks))
    for number, (first_span, last_span) in enumerate(chunks, 1):
        db.execute(
            t"create or replace temp table cf_segments as "
            t"from cf_all_segments where span_key between {first_span} and {last_span}"
        )
        run_stages(
            db,
            PAIRS._replace(
                label=f"{PAIRS.label}, part {number} of {len(chunks)}", scripts=("model/fit/pair_sums",)
            ),
            after_block=lambda: db.execute("insert into cf_partial_sums from cf_pair_sums"),
        )
    db.execute("create or replace temp view cf_pair_sums as from cf_merged_pair_sums")
    run_stages(db, PAIRS._replace(label="Merging pair sums", scripts=("model/fit/pairs",)))
    db.execute("drop table cf_all_segments; drop table cf_partial_sums; set variable chunk_count = 1")
    return True


def _reject_spark_model(db: Database) -> None:
    if is_fitted_on_spark(db):
        raise CfduckError(
            "The model was fitted on Spark, and its ratings are not in this file.",
            code="no_ratings",
            hint="To fit it again, run: cfduck spark",
        )
