import numpy as np
import pytest
from scipy import sparse
from scipy.optimize import approx_fprime, minimize

from app.engine.kernels.logistic import regress
from app.engine.solvers.logistic import Sampler, block_gradient


def block(n_columns, spread=0.5):
    random = np.random.default_rng(0)
    rows, columns = (np.float32(random.normal(0, spread, (size, 4))) for size in (3, n_columns))
    confidence = np.float32(random.integers(1, 40, (3, n_columns)) * (random.random((3, n_columns)) < 0.2))
    return rows, columns, sparse.csr_array(confidence)


def exact(rows, columns, confidence):
    everything = np.arange(len(columns), dtype=np.int32)
    return block_gradient(rows, columns, confidence, everything, np.ones(len(columns), np.float32))


@pytest.mark.parametrize(("n_columns", "spread"), [(20, 0.5), (2500, 0.5), (20, 30)])
def test_the_gradient_matches_finite_differences(n_columns, spread):
    rows, columns, confidence = block(n_columns, spread)

    def objective(flat):
        s, c = flat.reshape(rows.shape) @ columns.T, confidence.toarray()
        return np.sum(c * s - (1 + c) * np.logaddexp(0, s))

    gradient, likelihood = exact(rows, columns, confidence)
    point = rows.ravel().astype(np.float64)
    assert likelihood == pytest.approx(objective(point), rel=1e-5)
    assert gradient.ravel() == pytest.approx(approx_fprime(point, objective, 1e-6), rel=1e-3, abs=1e-2)


def test_the_gradient_is_a_sum_over_blocks():
    rows, columns, confidence = block(20)
    parts = [exact(rows, columns[part], confidence[:, part]) for part in (slice(7), slice(7, 20))]
    gradient, likelihood = exact(rows, columns, confidence)
    np.testing.assert_allclose(parts[0][0] + parts[1][0], gradient, atol=1e-4)
    assert parts[0][1] + parts[1][1] == pytest.approx(likelihood)


def test_sampled_negatives_give_the_exact_gradient_on_average():
    arrays, sampler = block(200), Sampler(np.append(np.arange(1, 200), 10**6), 20)
    draws = [sampler.draw(offset) for offset in (np.arange(4000) + 0.5) / 4000]
    assert all(len(set(indexes)) == len(indexes) <= 20 for indexes, _ in draws)
    mean = np.mean([block_gradient(*arrays, *draw)[0] for draw in draws], axis=0)
    np.testing.assert_allclose(mean, exact(*arrays)[0], atol=0.5)


@pytest.mark.parametrize("offset", [0, 0.5, 0.999])
def test_a_sample_with_room_for_all_holds_each_used_index_once(offset):
    indexes, weights = Sampler(np.array([0, 900, 1, 0, 4]), 3).draw(offset)
    assert (list(indexes), list(weights)) == ([1, 2, 4], [1, 1, 1])


@pytest.mark.parametrize("seed", range(5))
def test_the_regression_reaches_the_minimum(seed):
    random = np.random.default_rng(seed)
    design, offsets = random.normal(size=(200, 6)), random.normal(-2 * seed, 2, 200)
    hits, misses = 30 * (np.arange(200) <= 5 * seed), random.uniform(1, 10, 200)
    penalties = np.array([5, 5, 5, 5, 5, 0])

    def loss(x):
        s = design @ x + offsets
        return hits @ np.logaddexp(0, -s) + misses @ np.logaddexp(0, s) + penalties @ x**2 / 2

    found = regress(*map(np.float32, (design, offsets, hits, misses, penalties)))
    assert loss(found) == pytest.approx(minimize(loss, np.zeros(6)).fun, rel=1e-4)
