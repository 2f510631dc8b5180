"""tune stores settings only if their gain is statistically significant."""

import pytest
from support import generate_stable_preferences


def fetch_settings(db):
    return dict(db.database.execute("select name, value from settings"))


@pytest.fixture
def narrow_window_db(load_database):
    """A window of 2 is far too short for data in random order."""
    db = load_database(generate_stable_preferences(users=300))
    db.sql(
        "update settings set value = if(name = 'model_window', 2, 0) where name in ('model_window', 'model_trial_rows')"
    )
    db.build()
    return db


def test_significant_gain_is_stored_without_leaking_into_evaluate(narrow_window_db):
    untuned_ndcg = narrow_window_db.evaluate("auto").ndcg[0]
    winner = narrow_window_db.tune().query("stored").iloc[0]
    assert winner.gain_low > 0
    assert float(fetch_settings(narrow_window_db)["model_window"]) == winner.model_window > 2
    assert not narrow_window_db.info().settings_changed[0]
    reevaluated = narrow_window_db.evaluate("auto").iloc[0]
    assert (reevaluated.ndcg, "model_window" in reevaluated.untuned) == (untuned_ndcg, True)
    later = generate_stable_preferences(users=300, seed=1)[::4].eval("timestamp = timestamp + 1000000")
    narrow_window_db.load(later, append=True, build=False)
    assert narrow_window_db.evaluate("auto").untuned[0] == ""


def test_insignificant_gain_is_not_stored(clubs):
    before = fetch_settings(clubs)
    candidates = clubs.tune(split="random")
    assert (len(candidates) > 2, candidates.stored.any(), fetch_settings(clubs)) == (True, False, before)
