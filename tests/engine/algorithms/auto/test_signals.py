"""The links and the kernels, against plain dense arithmetic."""

import numpy as np
import pytest
from scipy import sparse

from app.engine.activity import Activity
from app.engine.algorithms.auto import links
from app.engine.algorithms.auto.params import AutoParams
from app.engine.algorithms.auto.signals import FRESH, GROUPS, OWN, Reading, Signals
from app.engine.arrays import HOUR, events_from
from app.engine.dataset import Dataset
from app.engine.fitting import Run
from app.engine.kernels import blend

N_ITEMS = 300
EVERY_LINK = AutoParams(neighbors=N_ITEMS, regression_penalty=5)


@pytest.fixture(scope="module")
def data():
    random = np.random.default_rng(0)
    columns = [random.integers(limit, size=6000) for limit in (60, N_ITEMS, 100 * HOUR)]
    return Dataset.of(events_from(*columns))


@pytest.fixture(scope="module")
def matrix(data):
    return links.sample(data.interest, EVERY_LINK)


@pytest.fixture(scope="module")
def signals(data):
    return Signals.fit(data, AutoParams(neighbors=20), True, Run())


@pytest.fixture
def reading(data, signals):
    """Of a user whose last item is newer than the model."""
    activity = Activity(data.log, data.meaning)
    activity.add(events_from(0, [N_ITEMS + 2], 101 * HOUR))
    return Reading(signals, activity.history(0), activity.trending)


def dense(table):
    return sparse.csr_array(table.arrays[::-1], (len(table), table.width)).toarray()


def damped(matrix, power):
    sizes = np.diff(matrix.indptr)
    gains = sizes**-power
    return matrix.toarray() * (gains / np.sqrt(np.average(gains**2, weights=sizes)))[:, None]


def test_each_column_of_the_regression_is_a_ridge_fit_on_the_other_items(matrix):
    found, rows = dense(links.regression(matrix, EVERY_LINK, Run(threads=2))), damped(matrix, 0.25)
    squares = np.square(rows).sum(axis=0)
    penalties = 5 * np.sqrt(squares / squares.mean()) + 1e-3 * squares
    for item in (0, 17, N_ITEMS - 1):
        others = np.delete(rows, item, axis=1)
        ridge = others.T @ others + np.diag(np.delete(penalties, item))
        expected = np.insert(np.linalg.solve(ridge, others.T @ rows[:, item]), item, 0)
        assert found[:, item] == pytest.approx(expected, abs=1e-4)


def test_the_regression_keeps_to_the_most_popular_items(matrix):
    found = dense(links.regression(matrix, AutoParams(regression_items=10, neighbors=4), Run()))
    counts, linked = np.bincount(matrix.indices), found.any(axis=0) | found.any(axis=1)
    assert np.count_nonzero(found) == 40
    assert counts[linked].min() >= counts[~linked].max()


def test_audiences_are_damped_counts_of_shared_users(matrix):
    rows, counts = damped(matrix, 0.75 / 2), np.bincount(matrix.indices)
    expected = rows.T @ rows / np.outer(counts**0.5, counts**0.3)
    np.fill_diagonal(expected, 0)
    np.testing.assert_allclose(dense(links.audiences(matrix, EVERY_LINK, Run())), expected, atol=1e-5)


def test_sequences_count_near_steps_within_one_history():
    data = Dataset.of(events_from([0, 0, 0, 0, 1], [3, 1, 0, 2, 4], np.arange(5)))
    found = dense(links.sequences(data.interest, AutoParams(sequence_steps=2), Run()))
    one, two = 0.06**0.5, 0.06
    assert found[3] == pytest.approx([two, one, 0, 0, 0])
    assert found[0] == pytest.approx([0, one, one, two, 0])
    assert not found[4].any()


def test_a_sample_of_users_keeps_to_the_pairs_allowed(data):
    assert 500 < links.sample(data.interest, AutoParams(link_pairs=1000)).nnz < 1200


def test_a_long_history_is_linked_in_stretches():
    data = Dataset.of(events_from([0] * 7 + [1] * 3, [6, 5, 4, 3, 2, 1, 0, 0, 1, 2], np.arange(10)))
    rows = links.sample(data.interest, AutoParams(link_span=3))
    assert [row.tolist() for row in np.split(rows.indices, rows.indptr[1:-1])] == [
        [6, 5, 4],
        [3, 2, 1],
        [0],
        [0, 1, 2],
    ]


def test_spans_fade_by_steps_of_interest_and_need_an_order():
    strengths = np.array([2, 0, 1], np.float32)
    expected = np.array([[2 * decay, 0, 1] for decay in blend.DECAYS]).T
    assert blend.weigh(strengths, True) == pytest.approx(expected / expected.sum(axis=0))
    assert not blend.weigh(strengths, False)[:, 1:].any()
    assert np.count_nonzero(blend.weigh(np.ones(5000, np.float32), True)[:, 0]) == blend.LONGEST_HISTORY


def test_evidence_is_the_links_summed_over_the_history(signals, reading):
    everything, items = np.arange(N_ITEMS + 3, dtype=np.int32), reading.history.items
    tables = dense(signals.links).reshape(N_ITEMS, blend.KINDS, N_ITEMS)
    expected = np.zeros((len(everything), blend.SIGNALS))
    linked = np.einsum("pki,ps->iks", tables[items[:-1]], reading.weights[:-1])
    expected[:N_ITEMS, : blend.OWN] = linked.reshape(N_ITEMS, -1)
    expected[items, blend.OWN : blend.TRENDING] = reading.weights
    expected[:, blend.TRENDING :] = reading.shares.T
    np.testing.assert_allclose(reading.evidence(everything), expected, atol=1e-6)
    np.testing.assert_allclose(reading.evidence(everything[::-7].copy()), expected[::-7], atol=1e-6)


def test_the_shortlist_holds_the_mixtures_best_new_items_and_best_own(reading):
    mixture = np.random.default_rng(0).random(blend.SIGNALS, np.float32)
    sums = reading.evidence(np.arange(N_ITEMS + 3, dtype=np.int32)) @ mixture
    order, shortlist = np.argsort(-sums), reading.shortlist(mixture)
    own = np.isin(order, reading.history.items)
    assert set(shortlist.items[: shortlist.fresh]) == set(order[~own][:FRESH])
    assert set(shortlist.items[shortlist.fresh :]) == set(order[own][:OWN])


def test_features_hold_the_als_score_and_the_users_own_visits(signals, reading):
    history, items = reading.history, np.arange(N_ITEMS + 3, dtype=np.int32)
    features = reading.features(items)
    assert features.shape[1] == len(GROUPS)
    assert np.isfinite(features).all()
    taste = signals.taste.score(history, None).at(items[:N_ITEMS])
    assert features[:, blend.TASTE] == pytest.approx([*taste, 0, 0, 0], abs=1e-5)
    assert features[history.items, blend.OWN_VISITS] == pytest.approx(np.log2(1 + history.visits))
    assert np.count_nonzero(features[:, blend.OWN_VISITS]) == len(history.items)
