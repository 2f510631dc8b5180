"""The default's accuracy on real data. benchmarks/accuracy.py runs every split."""

import pytest
import splits
from measuring import compute_ndcg


@pytest.mark.parametrize(("name", "min_ndcg"), [("small-next", 0.106), ("tweets-date", 0.116)])
def test_default_method_reaches_minimum_ndcg(load_database, data, name, min_ndcg):
    split = splits.SPLITS[name](data)
    hits = split.hits
    lists = load_database(split.train, build=True).recommend_all(users=hits.user_id.unique())
    assert compute_ndcg(lists, hits) >= min_ndcg


def test_predicted_ratings_stay_below_maximum_rmse(load_database, data):
    split = splits.RATING_SPLITS["movietweetings"](data)
    predicted = load_database(split.train, build=True).predict_pairs(split.test).predicted_rating.to_numpy()
    assert ((predicted - split.test.rating.to_numpy()) ** 2).mean() ** 0.5 <= 1.52
