"""Comparing methods and settings on held-out ratings."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from cfduck.errors import CfduckError, Parameter
from cfduck.load.layouts import fields
from cfduck.load.parsing import open_parser
from cfduck.load.read_options import ReadOptions
from cfduck.load.readers.sources import Source
from cfduck.model.folds import NO_USER_LIMIT, Fold, Split, fetch_setting, open_folds, plan_split
from cfduck.options import Cutoffs, validate_options
from cfduck.query import blocks
from cfduck.query.planner import render_method_query
from cfduck.query.registry import RECOMMEND
from cfduck.storage.database import Database
from cfduck.storage.export import export_query, write_atomically
from cfduck.storage.scripts import read_script
from cfduck.storage.session import Record
from cfduck.storage.sql_text import literal, render_call

DEFAULT_METHODS = ("auto", "user", "item")
# Above this rating count, memory-based methods are evaluated only on request, and on a sample of users.
LARGE_RATING_COUNT = 200_000
MEMORY_BASED_METHODS = blocks.USER_BASED_METHODS + blocks.ITEM_BASED_METHODS
# These query types are evaluated by hiding one line of each held-out order.
ORDER_QUERY_TYPES = ("similar", "basket")
# Query options that --set may vary, in addition to the settings.
QUERY_OPTIONS = (*Cutoffs.__annotations__, "diversity")
BANDS = ["genre", "history", "popularity"]
REVERT_LEAKED_SETTINGS = (
    "update cf_source_settings set value = previous_value from cf_leaked_settings('cf_split_rows') "
    "where name = setting_name returning name"
)
USER_SCORES_QUERY = "select * replace (ltrim(user_id, chr(31)) as user_id) from cf_user_means order by run, 2"

Choices = Mapping[str, Sequence[object] | object]


@dataclass(frozen=True)
class Run:
    method: str
    changes: dict[str, object] = field(default_factory=dict)
    is_baseline: bool = False
    lists_index: int | None = None
    """The index of another system's lists, in which case `method` is their name."""

    @property
    def options(self) -> dict[str, object]:
        return {name: value for name, value in self.changes.items() if name in QUERY_OPTIONS}

    @property
    def settings(self) -> dict[str, object]:
        return {name: value for name, value in self.changes.items() if name not in QUERY_OPTIONS}


class EvaluationResult(NamedTuple):
    means: list[Record]
    """One record for each method and choice of settings, and one for each baseline."""
    breakdown: list[Record]
    """Scores per user or per band, if `per_user` or `by` was passed."""


def evaluate_methods(
    db: Database,
    methods: Sequence[str] | None,
    choices: Choices,
    test: Source | None,
    lists: Mapping[str, Source],
    options: Mapping[str, Any],
    read_options: ReadOptions,
    per_user: bool = False,
    write_split: Path | None = None,
    by: Sequence[str] = (),
    hits: Path | None = None,
) -> EvaluationResult:
    if per_user and by:
        raise CfduckError(
            t"{Parameter('per_user')} and {Parameter('by')} are mutually exclusive. Choose one.",
            code="conflicting_options",
            parameter="by",
            value=by,
        )
    by = [name.lower() for name in by]
    if by:
        db.execute(render_call("cf_internal.attribute_values", dict.fromkeys(by, ""), extra_names=BANDS))
    with db.scope_temporary_tables():
        split = plan_split(db, options, test, read_options)
        split = replace(split, by_order=any(name.lower() in ORDER_QUERY_TYPES for name in methods or []))
        if split.by_order and (lists or test is not None):
            raise CfduckError(
                t"The methods similar and basket are scored on held-out orders, so they cannot be combined "
                t"with {Parameter('lists')} or {Parameter('test')}.",
                code="conflicting_options",
                parameter="methods",
                value=methods,
            )
        is_dated = db.run_script("model/evaluate/choose_split", date_share=0.1)[0][0] != "random"
        # In a random split the test rows are spread over time, so recency and trend carry no information.
        fixed_settings = {"recency": 0, "trend": 0} if split.kind == "random" and is_dated else {}
        is_small = db.fetch_scalar("select count(*) from main.ratings") <= LARGE_RATING_COUNT
        runs = _build_runs(
            db,
            methods or (DEFAULT_METHODS if is_small and not choices and not lists else ["auto"]),
            choices,
        )
        baselines = ["popular", "trending"] if is_dated and not fixed_settings else ["popular"]
        runs = [run for run in runs if run.method not in baselines or run.changes]
        runs += [Run(name, lists_index=index) for index, name in enumerate(lists)]
        runs += [Run(method, {"novelty": 0}, is_baseline=True) for method in baselines]
        for index, source in enumerate(lists.values()):
            _read_lists(db, source, index)
        metadata: list[Record] = []
        reverted_settings: list[str] = []
        with open_folds(db, split) as folds:
            for fold in folds:
                if write_split:
                    _write_split(db, write_split, f"-{len(metadata) + 1}" * (split.folds > 1))
                reverted_settings += [name for (name,) in db.execute(REVERT_LEAKED_SETTINGS)]
                metadata.append(
                    fold.metadata
                    | {"held_from": db.fetch_scalar("select getvariable('test_start')::timestamp")}
                )
                for index, run in enumerate(runs):
                    _score_run(fold, index, run, fixed_settings)
                    if by or hits:
                        db.execute("insert into cf_hits from cf_run_hits")
            if hits:
                _write_hits(db, hits, runs)
            breakdown = [
                row
                for name in by
                for row in _fetch_labeled_records(db, read_script("model/evaluate/bands"), runs, by=name)
            ]
            breakdown += _fetch_labeled_records(db, USER_SCORES_QUERY, runs) if per_user else []
            fold.apply_settings({}, reuse_model=True)
            default_novelty = fetch_setting(db, "novelty")
            db.set_variables(baselines=[index for index, run in enumerate(runs) if run.is_baseline])
            scores = db.fetch_records(read_script("model/evaluate/scores"))
    split_columns = _describe_split(split, metadata) | {
        "timeless": bool(fixed_settings),
        "untuned": ", ".join(sorted(reverted_settings)),
    }
    means = [
        {
            "method": run.method,
            "novelty": float(str(run.changes.get("novelty", default_novelty))),
            "k": split.k,
        }
        | {name: value for name, value in score.items() if name not in ("run", "baseline_run")}
        | {"baseline": runs[score["baseline_run"]].method, "changes": _format_changes(run)}
        | split_columns
        for run, score in zip(runs, scores, strict=True)
    ]
    return EvaluationResult(means, breakdown)


def _fetch_labeled_records(
    db: Database, query: str, runs: Sequence[Run], **variables: object
) -> list[Record]:
    """Return the rows of `query`, with the column `run` replaced by that run's method and changes."""
    db.set_variables(**variables)
    return [
        {"method": (run := runs[row.pop("run")]).method, "changes": _format_changes(run, with_novelty=True)}
        | row
        for row in db.fetch_records(query)
    ]


def _write_hits(db: Database, path: Path, runs: Sequence[Run]) -> None:
    methods, changes = [run.method for run in runs], [_format_changes(run, with_novelty=True) for run in runs]
    query = (
        f"select {literal(methods)}[run + 1] as method, {literal(changes)}[run + 1] as changes, * exclude (run) "
        "replace (ltrim(user_id, chr(31)) as user_id) from cf_hits order by run, user_id, movie_id"
    )
    with write_atomically(path) as temporary_path:
        export_query(
            db,
            query,
            {".parquet": "parquet", ".json": "json"}.get(path.suffix.lower(), "csv"),
            temporary_path,
        )


def _build_runs(db: Database, methods: Sequence[str], choices: Choices) -> list[Run]:
    """Return the product of `methods` and `choices`, with "auto" resolved in the source database."""
    known_names = [
        *QUERY_OPTIONS,
        *(
            name
            for (name,) in db.execute(
                "select name from main.settings union select name from cf_internal.defaults"
            )
        ),
    ]
    validate_options(choices, known_names, kind="setting")
    values = [list(choice) if isinstance(choice, list | tuple) else [choice] for choice in choices.values()]
    runs: list[Run] = []
    for combination in itertools.product(*values):
        for name in map(str.lower, methods):
            changes = dict(zip(choices, combination, strict=True))
            method_options = {"method": name} | (changes if name == "auto" else {})
            method = (
                name
                if name in ORDER_QUERY_TYPES
                else db.fetch_scalar(render_method_query(RECOMMEND, method_options))
            )
            if method not in MEMORY_BASED_METHODS:
                changes = {key: value for key, value in changes.items() if key not in Cutoffs.__annotations__}
            runs += [run for run in [Run(method, changes)] if run not in runs]
    # If the choices require refitting, keep the runs of one model together. Otherwise group runs by method.
    has_refits = any(name.startswith(("model_", "weight_")) for name in choices)
    method_order = [run.method for run in runs]
    return runs if has_refits else sorted(runs, key=lambda run: method_order.index(run.method))


def _score_run(fold: Fold, index: int, run: Run, fixed_settings: Mapping[str, object]) -> None:
    db = fold.db
    fold.apply_settings({**fixed_settings, **run.settings}, reuse_model=run.is_baseline)
    if run.lists_index is not None:
        db.execute(
            f"create or replace temp table cf_lists as from cf_lists_{run.lists_index} "
            "semi join cf_test_users using (user_id)"
        )
        db.set_variables(run=index, k=fold.split.k, max_users=NO_USER_LIMIT)
        db.run_script("model/evaluate/score_lists")
        fold.score_variety()
        return
    is_sampled = fold.split.by_order or (
        fold.metadata["train_ratings"] > LARGE_RATING_COUNT and run.method in MEMORY_BASED_METHODS
    )
    max_users = int(fetch_setting(db, "evaluate_slow_users")) if is_sampled else NO_USER_LIMIT
    if run.method in ORDER_QUERY_TYPES:
        fold.score_orders(index, "similar" if run.method == "similar" else "basket", max_users)
        return
    with fold.score_users(index, {"method": run.method, **run.options}, max_users):
        fold.score_variety()
        if fold.metadata["liked"] is not None:
            db.run_script("model/evaluate/score_ratings", method=run.method, is_sampled=is_sampled)


def _read_lists(db: Database, lists: Source, index: int) -> None:
    db.execute("create temp table cf_external_lists (user_id varchar, movie_id varchar, rank bigint)")
    with open_parser(db) as files:
        files.parse_source(lists, fields.RANKED, ReadOptions())
        db.run_script("model/evaluate/external_lists")
    db.execute(f"alter table cf_external_lists rename to cf_lists_{index}")


def _write_split(db: Database, directory: Path, suffix: str) -> None:
    directory.mkdir(parents=True, exist_ok=True)
    for subset in ("train", "test"):
        path = directory / f"{subset}{suffix}.csv"
        if path.exists():
            raise CfduckError(
                t"{path} already exists. Choose a new directory for {Parameter('write_split')}.",
                code="already_exists",
                parameter="write_split",
                value=str(directory),
            )
        query = (
            'select user_id, movie_id, rating, event_time as "timestamp", kind, quantity, order_id '
            f"from cf_split_rows where subset = {literal(subset)} order by all"
        )
        with write_atomically(path) as temporary_path:
            export_query(db, query, "csv", temporary_path)


def _format_changes(run: Run, with_novelty: bool = False) -> str:
    changes = {
        name: value for name, value in run.changes.items() if name != "novelty" or (with_novelty and value)
    }
    return " ".join(f"{name}={value}" for name, value in changes.items())


def _describe_split(split: Split, metadata: Sequence[Record]) -> dict[str, Any]:
    """Return the result columns that describe the split. Counts are those of the first fold."""
    held_from = metadata[0]["held_from"] if split.kind == "date" else None
    return metadata[0] | {
        "held_from": held_from,
        "split": split.kind,
        "folds": split.folds,
        "include_seen": split.include_seen,
        "by_order": split.by_order,
    }
