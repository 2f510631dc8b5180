"""The figures and charts of the HTML report, against values that pandas computes from the ratings."""

import re
from xml.etree import ElementTree

import numpy as np
import pytest
from pytest import approx
from support import (
    CLUB_SPLIT_DATE,
    CLUB_SPLIT_TIMESTAMP,
    generate_club_movies,
    generate_club_ratings,
    run_process,
)

RATINGS = generate_club_ratings()
TRAIN = RATINGS[RATINGS.timestamp < CLUB_SPLIT_TIMESTAMP]
TEST = RATINGS[RATINGS.timestamp >= CLUB_SPLIT_TIMESTAMP]
RELEVANT = TEST[(TEST.rating >= 4) & TEST.user_id.isin(TRAIN.user_id)]
METHODS = ["learned", "user", "item", "popular", "trending"]

pytestmark = pytest.mark.xdist_group("report")


@pytest.fixture(scope="module")
def html(clubs_file, tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "page.html"
    process = run_process("report", "--db", clubs_file, "--user", "u1", "--date", CLUB_SPLIT_DATE, "-o", path)
    assert process.returncode == 0, process.stderr
    return path.read_text(encoding="utf-8")


@pytest.fixture(scope="module")
def page(html):
    return ElementTree.fromstring(re.search("<main>.*</main>", html, re.DOTALL)[0])


@pytest.fixture
def ranked_pairs(clubs_train):
    """The relevant held-out pairs, with each one's rank (or NaN) in a model of only the training ratings."""
    lists = clubs_train.recommend_all(method="learned")
    return RELEVANT.merge(lists[["user_id", "movie_id", "rank"]], how="left")


def read_bars(chart):
    """Each bar's (label, value). Also asserts that the heights are proportional to the values."""
    bars = [(*rect.findtext("title").split(": "), float(rect.get("height"))) for rect in chart.iter("rect")]
    labels, values, heights = zip(*bars, strict=True)
    values = [int(value.replace(",", "")) for value in values]
    assert np.array(heights) / max(heights) == approx(np.array(values) / max(values))
    return list(zip(labels, values, strict=True))


def read_table(table):
    """The text of each row's cells, without that of their child elements."""
    return [[cell.text or "" for cell in row] for row in table]


def test_report_is_self_contained(html, page):
    assert len(page.findall(".//svg")) == 6
    assert not any(text in html for text in ("src=", 'href="http', "@import"))


def test_counts_match_ratings(html):
    user_count, movie_count = RATINGS.user_id.nunique(), RATINGS.movie_id.nunique()
    assert f"{len(RATINGS):,} ratings by {user_count} users of {movie_count} movies." in html
    assert "Split in time" in html
    assert f"Trained on {len(TRAIN):,} ratings and tested on {len(TEST):,}." in html
    assert f"; {RELEVANT.user_id.nunique()} users have one." in html


@pytest.mark.parametrize(
    ("heading", "bins"),
    [
        ("Rating distribution", RATINGS.rating),
        ("Ratings per user", 2 ** np.log2(RATINGS.user_id.value_counts()).astype(int)),
        ("Ratings per movie", 2 ** np.log2(RATINGS.movie_id.value_counts()).astype(int)),
    ],
)
def test_histograms_match_ratings(page, heading, bins):
    expected = [(str(value), count) for value, count in bins.value_counts().sort_index().items()]
    assert read_bars(page.find(f".//section[h2='{heading}']/svg")) == expected


def test_metrics_match_pandas(page, ranked_pairs, clubs_train):
    users = ranked_pairs.assign(gain=1 / np.log2(ranked_pairs["rank"] + 1)).groupby("user_id")
    hit_counts, relevant_counts = users["rank"].count(), users.size()
    ndcg = users.gain.sum() / np.cumsum(1 / np.log2(np.arange(2, 12)))[relevant_counts.clip(upper=10) - 1]
    errors = clubs_train.predict_pairs(TEST).predicted_rating.to_numpy() - TEST.rating.to_numpy()
    expected = {
        "precision@10": hit_counts.mean() / 10,
        "recall@10": (hit_counts / relevant_counts).mean(),
        "hit rate@10": (hit_counts > 0).mean(),
        "RMSE": (errors**2).mean() ** 0.5,
        "MAE": abs(errors).mean(),
    }
    header, *rows = read_table(page.find(".//table[@class='metrics']"))
    assert header[1:] == METHODS
    assert {row[0]: float(row[1]) for row in rows if row[0] in expected} == approx(expected, abs=1e-4)
    margin = 1.96 * ndcg.sem()
    assert rows[0][0] == "nDCG@10"
    assert [float(row[1]) for row in rows[:3]] == approx(
        ndcg.mean() + np.array([0, -margin, margin]), abs=1e-4
    )


def test_interval_chart_plots_the_metrics_table(page):
    _, *rows = read_table(page.find(".//table[@class='metrics']"))
    expected = np.array([row[1:] for row in rows[:3]], float).T  # Each method's mean, lower and upper bound.
    chart = next(chart for chart in page.iter("svg") if chart.find("g/circle") is not None)
    groups = chart.findall("g")
    positions = [
        [group.find("circle").get("cx"), *map(group.find("line").get, ("x1", "x2"))] for group in groups
    ]
    offsets = np.array(positions, float) - float(chart.find("line[@class='zero']").get("x1"))
    assert [group.findtext("text/title") for group in groups] == METHODS
    assert offsets / offsets.max() == approx(expected / expected.max(), abs=1e-3)
    assert [float(group.findall("text")[-1].text) for group in groups] == approx(expected[:, 0], abs=1e-3)


@pytest.mark.parametrize(("chart_index", "column"), [(-2, "movie_id"), (-1, "user_id")])
def test_recall_by_band_matches_pandas(page, ranked_pairs, chart_index, column):
    rating_counts = ranked_pairs[column].map(TRAIN[column].value_counts())
    assert rating_counts.between(1, 49).all()
    bands = np.where(rating_counts < 10, "1 to 9", "10 to 49")
    recall = ranked_pairs["rank"].notna().groupby(bands).mean()
    expected = [(band, round(100 * value)) for band, value in recall.items()]
    assert read_bars(page.findall(".//svg")[chart_index]) == expected


def test_neighbors_match_pandas(page):
    matrix = RATINGS.pivot(index="movie_id", columns="user_id", values="rating")
    overlaps, correlations = matrix[matrix.u1.notna()].count(), matrix.corr().u1
    weights = (correlations * overlaps / (overlaps + 25)).drop("u1")
    expected = [
        [str(rank), user_id, str(overlaps[user_id]), f"{correlations[user_id]:.4f}"]
        for rank, user_id in enumerate(weights.nlargest(10).index, 1)
    ]
    assert read_table(page.find(".//section[h2='Neighbors']/table"))[1:] == expected


def test_recommendations_match_python_api(page, clubs):
    titles = generate_club_movies().set_index("movie_id").title
    expected = [
        [str(row.rank), titles[row.movie_id], f"{row.predicted_rating:.2f}"]
        for row in clubs.recommend("u1").itertuples()
    ]
    table = page.find(".//section[h2='Recommendations for user u1']/table")
    assert len(expected) == 10
    assert read_table(table)[1:] == expected
    assert any(reason.text.startswith("because of Film") for reason in table.iter("small"))
