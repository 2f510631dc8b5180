"""A query reflects the current data and settings, or raises an error."""

import pytest
from support import generate_club_ratings

from cfduck import CfduckError


@pytest.mark.parametrize("change", ["rating * 2", "rating + 1", "(rating - 3.6) * 3 + 3.6"])
def test_rescaled_ratings_require_a_build(clubs, change):
    clubs.sql("update settings set value = 5 where name = 'scale_max'")
    clubs.sql(f"update ratings set rating = {change}")
    for query in ("predict('u0', 'm1')", "recommend('u0')"):
        with pytest.raises(CfduckError, match=r"no longer on the scale.*cfduck build"):
            clubs.sql(f"from {query}")
    assert clubs.recommend("u0", method="user").predicted_rating.max() > 5
    clubs.build()
    assert clubs.recommend("u0").predicted_rating.max() > 5


def test_filters_apply_to_movie_added_after_build(clubs):
    clubs.sql("insert into movies (movie_id) values ('late')")
    clubs.sql(
        "insert into ratings select distinct user_id, 'late', 5, null from ratings where user_id <> 'u0'"
    )
    assert list(clubs.recommend("u0", min_ratings=80).movie_id) == ["late"]


def test_status_reports_changed_build_settings(clubs):
    def change_setting_and_check_status(name):
        clubs.sql(f"update settings set value = 0.5 where name = '{name}'")
        return clubs.info().settings_changed[0]

    assert not change_setting_and_check_status("recency")
    before = clubs.predict("u0", "m1").predicted_rating[0]
    assert change_setting_and_check_status("model_residual_shrinkage")
    assert clubs.predict("u0", "m1").predicted_rating[0] == before
    clubs.build()
    assert not clubs.info().settings_changed[0]
    assert clubs.predict("u0", "m1").predicted_rating[0] != before
    assert change_setting_and_check_status("neutral_point")


@pytest.mark.parametrize("statement", ["delete from settings", "update settings set value = null"])
def test_missing_setting_uses_default(clubs, statement):
    expected = clubs.recommend("u0").to_json()
    clubs.sql(statement)
    clubs.build()
    assert clubs.recommend("u0").to_json() == expected


@pytest.mark.parametrize(
    ("name", "value"), [("n", "0"), ("novelty", "'nan'"), ("neutral_point", "1"), ("model_ridge", "-1")]
)
def test_out_of_range_setting_error_names_the_setting(clubs, name, value):
    clubs.sql(f"update settings set value = {value} where name = '{name}'")
    with pytest.raises(CfduckError, match=f"The setting {name} is .* but must be from"):
        clubs.build()


def test_undated_rating_in_dated_history_has_full_weight(clubs):
    unseen = sorted(
        set(generate_club_ratings().movie_id) - set(generate_club_ratings().query("user_id == 'u0'").movie_id)
    )
    clubs.sql(
        "insert into ratings (user_id, movie_id, rating) values ('u0', 'm1', 5) "
        "on conflict do update set rating = 5, rated_at = null"
    )
    terms = clubs.why("u0", next(movie for movie in unseen if int(movie[1:]) % 3 == 1 and movie != "m1"))
    assert terms.set_index("source_id").preference["m1"] == 1
