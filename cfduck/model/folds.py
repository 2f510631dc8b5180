"""Evaluation folds. Each is an in-memory database that contains only the training rows of a split."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from typing import Any

from cfduck.errors import CfduckError, Parameter
from cfduck.load.layouts import fields
from cfduck.load.parsing import open_parser
from cfduck.load.ratings import read_ratings
from cfduck.load.read_options import ReadOptions
from cfduck.load.readers.sources import Source
from cfduck.load.strategy import LoadStrategy
from cfduck.model import fit
from cfduck.query import blocks
from cfduck.query.plan import Plan, QueryType
from cfduck.query.planner import render_method_query, store_shared_steps
from cfduck.query.registry import PLACEMENT_QUERY_TYPES, RECOMMEND
from cfduck.storage import install
from cfduck.storage.database import Database
from cfduck.storage.scripts import read_as_temporary, read_script
from cfduck.storage.session import Record
from cfduck.storage.sql_text import identifier

NO_USER_LIMIT = 1 << 62
ORDER_BATCH_SIZE = 50
LISTS_QUERY = "select user_id, movie_id, rank from result inner join cf_test_users on list_key = user_index"
CUSTOM_METHODS_QUERY = (
    "select function_name, parameters, macro_definition from duckdb_functions() "
    "where database_name = current_database() and function_type = 'table_macro' and lower(function_name) ^@ 'my_'"
)


class NothingToScoreError(CfduckError):
    """The split has no user with a relevant test item."""

    code = "no_rows"


@dataclass(frozen=True)
class Split:
    kind: str
    """random, latest, date, or test for a file."""
    share: float
    folds: int
    seed: int
    date: str | None
    liked: float | None
    include_seen: bool
    k: int
    by_order: bool = False
    """Whether to predict one hidden line of each held-out order, instead of each user's held-out rows."""


def fetch_setting(db: Database, name: str) -> float:
    return float(db.fetch_scalar(f"select setting['{name}'] from cf_internal.config"))


def plan_split(
    db: Database, options: Mapping[str, Any], test: Source | None, read_options: ReadOptions
) -> Split:
    """Validate `options` and create cf_observations. Call this inside scope_temporary_tables."""
    db.execute("from cf_internal.ratings_guard")
    db.run_script("model/evaluate/observations")
    date, folds = options.get("date"), options.get("folds") or 1
    if test is not None and (date or options.get("split")):
        raise CfduckError(
            t"{Parameter('test')} cannot be combined with {Parameter('split')} or {Parameter('date')}.",
            code="conflicting_options",
            parameter="test",
        )
    if options.get("split") not in (None, "random", "latest", "date"):
        raise CfduckError(
            f'Unknown split "{options["split"]}". Choose from: random, latest, date.',
            code="invalid_choice",
            parameter="split",
            value=options["split"],
        )
    kind = "test" if test is not None else options.get("split") or ("date" if date else None)
    kind = kind or str(
        db.run_script("model/evaluate/choose_split", date_share=fetch_setting(db, "evaluate_date_share"))[0][
            0
        ]
    )
    if date and kind != "date":
        raise CfduckError(
            t'{Parameter("date")} requires {Parameter("split", "date")}; got the split "{kind}".',
            code="conflicting_options",
            parameter="date",
            value=date,
        )
    if kind in ("latest", "date") and not db.fetch_scalar("select count(event_time) from cf_observations"):
        raise CfduckError(
            t"{Parameter('split', kind)} requires timestamps, and these ratings have none. Use "
            t"{Parameter('split', 'random')}.",
            code="conflicting_options",
            parameter="split",
            value=kind,
        )
    if folds < 1:
        raise CfduckError(
            t"{Parameter('folds')} must be at least 1; got {folds}.",
            code="out_of_range",
            parameter="folds",
            value=folds,
        )
    if folds > 1 and (date or test is not None):
        raise CfduckError(
            t"{Parameter('folds', folds)} cannot be combined with {Parameter('date')} or "
            t"{Parameter('test')}.",
            code="conflicting_options",
            parameter="folds",
            value=folds,
        )
    share = options.get("test_share")
    if share is None:
        share = fetch_setting(db, "evaluate_date_share" if kind == "date" else "evaluate_test_share")
        share = share if folds == 1 else 1 / folds if kind == "random" else min(share, 0.5 / folds)
    if not 0 < share < 1 or share * folds > (1 if kind == "random" else 1 - 1e-9):
        raise CfduckError(
            t"{Parameter('test_share')} must be between 0 and 1, and so must its product with "
            t"{Parameter('folds')}; got {share:g} and {folds}.",
            code="out_of_range",
            parameter="test_share",
            value=share,
        )
    if test is not None:
        _read_test_file(db, test, read_options)
    seed = options.get("seed")
    k = db.fetch_scalar(
        t"select cf_internal.list_length({options.get('k')}, setting) from cf_internal.config"
    )
    return Split(
        kind,
        share,
        folds,
        int(fetch_setting(db, "evaluate_seed")) if seed is None else seed,
        None if date is None else str(date),
        options.get("liked"),
        bool(options.get("include_seen")),
        k,
    )


def _read_test_file(db: Database, test: Source, read_options: ReadOptions) -> None:
    db.execute(
        "create temp table cf_test (user_id varchar, movie_id varchar, rating double, is_logged boolean)"
    )
    db.execute("create temp table cf_split_rows as select *, '' as subset from cf_observations limit 0")
    with open_parser(db) as files:
        db.execute("alter table cf_kinds rename to cf_source_kinds")
        tables = files.open_tables(files.locate_files(test)["ratings"], fields.RATINGS, read_options)
        incoming = read_ratings(files, tables, read_options, LoadStrategy.KEEP_MOVIES, notes=[])
        db.run_script("model/evaluate/test_file", is_event_log=incoming.events is not None)
        db.execute("drop table if exists cf_kinds; alter table cf_source_kinds rename to cf_kinds")


@dataclass
class Fold:
    """One fold. Its database is this thread's current catalog while the fold is open."""

    db: Database
    split: Split
    metadata: Record
    _model_settings: Mapping[str, object] | None = field(default=None, init=False)

    def apply_settings(self, settings: Mapping[str, object], reuse_model: bool = False) -> None:
        """Apply `settings` over the source database's, and refit if needed, unless `reuse_model` is set."""
        self.db.execute("create or replace table main.settings as from cf_source_settings")
        for name, value in settings.items():
            self.db.change_setting(name, value)
        query_settings = [
            name
            for (name,) in self.db.execute("select name from cf_internal.defaults where read_by = 'query'")
        ]
        build_settings = {name: value for name, value in settings.items() if name not in query_settings}
        if self._model_settings is None or (build_settings != self._model_settings and not reuse_model):
            fit.build_model(self.db, fit.MODEL_STAGES)
            self._model_settings = build_settings

    def score_orders(self, run: int, query_name: str, max_orders: int) -> None:
        """Score the query type similar or basket on the first `max_orders` held-out orders."""
        self.db.set_variables(run=run, k=self.split.k, max_users=max_orders)
        self.db.run_script("model/evaluate/requests")
        plan = self._plan_lists(PLACEMENT_QUERY_TYPES[query_name], {}, "cf_order_requests")
        for first in self.db.track_progress(
            "Listing", range(1, min(max_orders, self.metadata["users"]) + 1, ORDER_BATCH_SIZE)
        ):
            self.db.set_variables(
                query_name=query_name, first_key=first, last_key=first + ORDER_BATCH_SIZE - 1
            )
            self.db.execute(f"insert into cf_lists {plan.render(LISTS_QUERY)}")
        self.db.run_script("model/evaluate/score_lists")
        self.score_variety()

    def score_variety(self) -> None:
        """Record coverage, popularity and variety for the lists that were scored last."""
        self.db.execute("insert into cf_list_scores from cf_run_list_scores")

    @contextmanager
    def score_users(self, run: int, options: Mapping[str, Any], max_users: int) -> Iterator[None]:
        """Compute and score cf_lists for the first `max_users` test users.

        The query's temporary tables remain available inside the block, for further metrics.
        """
        self.db.set_variables(run=run, k=self.split.k, max_users=max_users)
        self.db.run_script("model/evaluate/requests")
        plan = self._plan_lists(
            RECOMMEND, {"include_seen": self.split.include_seen, **options}, "cf_user_requests"
        )
        with blocks.precompute_item_weights(
            self.db, "main.ratings" if max_users == NO_USER_LIMIT else "cf_test_histories", plan
        ):
            with blocks.partition_users(self.db, "cf_test_histories", plan) as user_ranges:
                for first, last in self.db.track_progress("Listing", user_ranges):
                    self.db.set_variables(first_user=first, last_user=last)
                    self.db.execute(f"insert into cf_lists {plan.render(LISTS_QUERY)}")
            self.db.run_script("model/evaluate/score_lists")
            yield

    def _plan_lists(self, query_type: QueryType, options: Mapping[str, Any], input_view: str) -> Plan:
        """Plan lists of length k, without rules or predicted ratings, with `input_view` as the input step."""
        options = {"n": self.split.k, "use_rules": False, **options}
        method = self.db.fetch_scalar(render_method_query(query_type, options))
        plan = store_shared_steps(self.db, Plan(query_type, method, options, columns=()))
        return replace(plan, inputs={query_type.steps[0].name: f"from {input_view}"})


@contextmanager
def open_folds(db: Database, split: Split) -> Iterator[Iterator[Fold]]:
    """Yield an iterator over the folds. Their scores accumulate in the tables of metrics.sql."""

    def iterate_folds() -> Iterator[Fold]:
        for fold_index in range(split.folds):
            db.progress("Splitting", fold_index, split.folds)
            if split.kind != "test":  # _read_test_file has already created that split.
                db.run_script(
                    "model/evaluate/split",
                    split=split.kind,
                    share=split.share,
                    fold=fold_index,
                    seed=split.seed,
                    date=split.date,
                )
            for script in (
                "model/evaluate/training_rows",
                "load/pairs/returns",
                "load/pairs/logged_pairs",
                "model/evaluate/fill_fold",
                "load/store/drop_unrated_movies",
            ):
                db.run_script(script)
            db.set_variables(liked=split.liked, include_seen=split.include_seen, by_order=split.by_order)
            [metadata] = db.fetch_records(read_script("model/evaluate/relevant"))
            if not metadata["users"] and split.by_order:
                raise NothingToScoreError(
                    "No held-out order has two items, so there is no line item to hold out."
                )
            if not metadata["users"]:
                raise NothingToScoreError(
                    f"The split has {metadata['train_ratings']:,} training and {metadata['test_ratings']:,} test "
                    "ratings, and no user with both a training rating and a liked test rating. "
                    "There is nothing to score."
                )
            yield Fold(db, split, metadata)

    custom_methods, catalog = db.execute(CUSTOM_METHODS_QUERY), db.attach_memory()
    try:
        with db.use_catalog(catalog):
            with db.transaction():
                install.install_code_and_tables(db)
            for name, parameters, body in custom_methods:
                db.execute(
                    f"create macro {identifier(name)}({', '.join(map(identifier, parameters))}) as table {body}"
                )
            db.execute(read_as_temporary("base/default_event_kinds"))
            db.execute(read_as_temporary("events/lines"))
            db.run_script("model/evaluate/metrics")
            yield iterate_folds()
    finally:
        with suppress(CfduckError):
            db.execute(f"detach {catalog}")
