"""Custom methods, scores by band, and lists for a subset of users."""

import pandas as pd
import pytest
from support import generate_club_ratings

import cfduck
from cfduck import CfduckError

COOCCURRENCE_MACRO = """
    create macro my_together(source_items) as table
    select list_key, source.movie_id as source_id, other.movie_id, count(*) as contribution
    from query_table(source_items) as source
    inner join ratings as shared using (movie_id)
    inner join ratings as other on shared.user_id = other.user_id
    group by all
"""


def test_custom_method_works_in_every_query_and_survives_refresh(clubs):
    clubs.sql(COOCCURRENCE_MACRO)
    interactions = pd.crosstab(generate_club_ratings().user_id, generate_club_ratings().movie_id)
    expected = (interactions.loc["u1"] @ interactions.T @ interactions)[interactions.loc["u1"] == 0]
    rows = clubs.recommend("u1", method="my_together", n=5)
    assert list(rows.score) == list(expected.nlargest(5)) == list(expected[rows.movie_id])
    assert list(clubs.sql("from recommend('u1', method := 'my_together', n := 5)").score) == list(rows.score)
    assert clubs.why("u1", rows.movie_id[0], method="my_together").contribution.sum() == rows.score[0]
    assert clubs.recommend("u1", method="my_together", deny=rows.movie_id[0]).movie_id[0] == rows.movie_id[1]
    assert list(clubs.recommend_all(method="my_together", n=5).query("user_id == 'u1'").score) == list(
        rows.score
    )
    scores = clubs.evaluate(["my_together"]).set_index("method").ndcg
    assert scores["my_together"] > scores["popular"]
    clubs.add_variant("mine", 0.5, method="my_together")
    with pytest.raises(CfduckError, match="my_other"):
        clubs.recommend("u1", method="my_other")
    clubs.close()
    cfduck.refresh("clubs.duckdb")
    with cfduck.connect("clubs.duckdb") as db:
        assert db.recommend("u1", method="my_together").score[0] == rows.score[0]


def test_band_totals_match_hits_file(clubs):
    bands = clubs.evaluate(["auto"], by=["popularity", "history", "genre"], hits="hits.csv").query(
        "method == 'popular'"
    )
    hits = pd.read_csv("hits.csv").query("method == 'popular'")
    for by, size in (("popularity", hits.raters), ("history", hits.history)):
        band, rows = bands.query(f"by == '{by}' and band == '10 to 49'").iloc[0], hits[size.between(10, 49)]
        assert (band.held_out, band.found, band.users) == (
            len(rows),
            rows["rank"].count(),
            rows.user_id.nunique(),
        )
    assert 0 < bands.query("by == 'history'").found.sum() == hits["rank"].count()
    with pytest.raises(CfduckError, match="Unknown attribute"):
        clubs.evaluate(by="colour")


def test_recommend_all_is_limited_to_users_file(cli, clubs_file, write_file):
    result = cli(
        "recommend",
        "--all",
        "--users",
        write_file("user_id\nu1\nu7\n"),
        "--format",
        "csv",
        "--db",
        clubs_file,
    )
    assert set(result.frame.user_id) == {"u1", "u7"}
