"""Against scikit-learn and plain definitions."""

import numpy as np
import pytest
from sklearn import metrics as reference

from app.engine.evaluation.metrics import LIST_METRICS, Tally, list_metrics


@pytest.mark.parametrize("seed", range(40))
def test_list_metrics_match_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    scores, n = rng.random(30), int(rng.integers(1, 31))
    wanted = rng.permutation(30)[: rng.integers(1, 15)]
    ranked = np.argsort(-scores)
    truth, shown = np.isin(np.arange(30), wanted), np.isin(np.arange(30), ranked[:n])
    hits = (truth & shown).sum()
    over_hits = reference.average_precision_score(truth[shown], scores[shown]) if hits else 0
    found = dict(zip(LIST_METRICS, list_metrics(ranked.tolist(), set(wanted.tolist()), n), strict=True))
    assert found == pytest.approx(
        {
            "precision": reference.precision_score(truth, shown),
            "recall": reference.recall_score(truth, shown),
            "capped_recall": hits / min(n, len(wanted)),
            "ndcg": reference.ndcg_score([truth], [scores], k=n),
            "hit_rate": min(hits, 1),
            "map": over_hits * hits / min(n, len(wanted)),
        }
    )


def test_a_short_list_is_not_more_precise():
    assert list_metrics([4], {4}, 10)[0] == 0.1


def test_rating_errors_match_scikit_learn():
    predicted, actual = np.random.default_rng(0).random((2, 9))
    tally = Tally(10)
    tally.add_ratings(0, predicted[:2], actual[:2])
    tally.add_ratings(1, predicted[2:], actual[2:])
    assert tally.summary() == pytest.approx(
        {
            "rmse": reference.root_mean_squared_error(actual, predicted),
            "mae": reference.mean_absolute_error(actual, predicted),
        }
    )


def test_the_percentile_rank_of_one_item_is_one_less_its_auc():
    scores = np.random.default_rng(0).random(50)
    tally = Tally(10)
    tally.add_whole_ranking(0, np.argsort(-scores).tolist(), {7})
    auc = reference.roc_auc_score(np.arange(50) == 7, scores)
    assert tally.summary()["mean_percentile_rank"] == pytest.approx(1 - auc)


def test_each_user_has_one_mean():
    tally = Tally(1)
    for user, item in [(5, 1), (2, 1), (5, 0), (5, 0), (5, 0)]:
        tally.add_list(user, [item], {1})
    assert tally.by_user("ndcg").tolist() == [1, 0.25]
    assert tally.by_user("mae").tolist() == []
