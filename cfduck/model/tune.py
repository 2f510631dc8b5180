"""Tune the settings that require refitting on a validation split, and store a significant improvement."""

from collections.abc import Mapping
from typing import Any

from cfduck.load.metadata_files import count_stored_titles
from cfduck.load.read_options import ReadOptions
from cfduck.model import fit
from cfduck.model.folds import Fold, open_folds, plan_split
from cfduck.storage.database import Database
from cfduck.storage.scripts import read_script
from cfduck.storage.session import Record

Settings = dict[str, float]

# The factor by which each setting is multiplied or divided. The search continues in one direction while nDCG
# improves.
SEARCH_FACTORS = {"model_lending": 2, "model_ridge": 3, "model_window": 2}
MAX_EXPONENT = 2
# Each candidate is scored on at most MAX_USERS users, who have about MAX_RATINGS ratings at most.
MAX_USERS = 3000
MAX_RATINGS = 250_000
# The best gain must exceed this multiple of its 95% margin of error, to allow for multiple comparisons.
SIGNIFICANCE_FACTOR = 1.2


class _CoordinateSearch:
    def __init__(self, fold: Fold, initial: Settings) -> None:
        self.fold, self.best = fold, initial
        self.candidates: list[Settings] = []
        self.scores: list[Record] = []
        mean_history_length = fold.db.fetch_scalar(
            "select count(*) / count(distinct user_id) from main.ratings"
        )
        self.max_users = min(MAX_USERS, max(int(MAX_RATINGS / mean_history_length), 500))
        self.evaluate_changes({})

    def evaluate_changes(self, changes: Mapping[str, float]) -> bool:
        """Score `changes` on top of the best settings. If nDCG improves, adopt them and return True."""
        settings = self.best | dict(changes)
        if settings in self.candidates:
            return False
        self.fold.apply_settings(settings)
        with self.fold.score_users(len(self.candidates), {"method": "learned"}, self.max_users):
            self.candidates.append(settings)
        self.fold.db.set_variables(baselines=[0])
        self.scores = self.fold.db.fetch_records(read_script("model/evaluate/scores"))
        is_better = bool(self.scores[-1]["ndcg"] > self.scores[self.candidates.index(self.best)]["ndcg"])
        self.best = settings if is_better else self.best
        return is_better

    def search_setting(self, name: str, base_factor: float) -> None:
        initial = self.best[name]
        for factor in (base_factor, 1 / base_factor):
            for exponent in range(1, MAX_EXPONENT + 1):
                if not self.evaluate_changes(
                    {name: round(initial * factor**exponent, 0 if name == "model_window" else 3) or initial}
                ):
                    break
            if self.best[name] != initial:
                return


def tune_settings(db: Database, options: Mapping[str, Any], dry_run: bool) -> list[Record]:
    """Return one record per candidate, starting with the current settings. `stored` marks the saved one."""
    with db.scope_temporary_tables():
        split = plan_split(db, options, None, ReadOptions())
        has_no_effect = {
            "model_lending": not count_stored_titles(db),
            "model_window": split.kind == "random"
            or db.fetch_scalar("select fitted['is_ordered'] = 0 from cf_internal.fitted"),
        }
        factors = {
            name: base_factor for name, base_factor in SEARCH_FACTORS.items() if not has_no_effect.get(name)
        }
        stored_settings: dict[str, str] = dict(
            db.execute("select name, value from cf_internal.validated_settings")
        )
        initial = {name: float(stored_settings[name]) for name in factors}
        with open_folds(db, split) as folds:
            search = _CoordinateSearch(next(folds), initial)
            with db.override_variables(cf_reuse_calibration="yes"):
                for name, base_factor in factors.items():
                    search.search_setting(name, base_factor)
    best = search.scores[search.candidates.index(search.best)]
    is_significant = best["gain_low"] is not None and best["gain"] > SIGNIFICANCE_FACTOR * (
        best["gain"] - best["gain_low"]
    )
    if is_significant and not dry_run:
        _store_settings(db, {name: value for name, value in search.best.items() if value != initial[name]})
    split_columns = {"split": split.kind, "k": split.k, "users": best["scored_users"]}
    return [
        settings
        | {name: score[name] for name in ("ndcg", "gain", "gain_low", "gain_high")}
        | {
            "wins": is_significant and score is best,
            "stored": is_significant and score is best and not dry_run,
        }
        | split_columns
        for settings, score in zip(search.candidates, search.scores, strict=True)
    ]


def _store_settings(db: Database, changes: Settings) -> None:
    with db.acquire_write_lock(), db.scope_temporary_tables(), db.transaction():
        for name, value in changes.items():
            db.run_script("model/evaluate/record_tuned", name=name, value=f"{value:g}")
            db.change_setting(name, f"{value:g}")
        fit.build_model(db)
