import numpy as np
import pytest
from scipy import sparse

from app.engine.fitting import Run
from app.engine.kernels.top import largest
from app.engine.solvers.neighbours import Space


@pytest.mark.parametrize("shared", [False, True])
@pytest.mark.parametrize("seed", range(12))
def test_the_nearest_are_the_top_of_all_similarities_with_ties_to_the_lower_index(seed, shared):
    """Sizes and densities reach both the sparse and the dense pass, and small whole numbers make ties."""
    rng = np.random.default_rng(seed)
    size, k = int(rng.choice([1, 17, 300, 700])), int(rng.choice([1, 5, 40, 1000]))
    present = rng.random((size, 60)) < rng.choice([0.01, 0.03, 0.3])
    rows = sparse.csr_array(present * rng.choice([-1, 1, 2], present.shape), dtype=np.float32)
    space = Space.of(rows, 2, shared)
    found = space.nearest(rows, k, Run(threads=2))
    assert len(found) == size
    for row in range(size):
        own, kept = slice(*rows.indptr[row : row + 2]), slice(*found.starts[row : row + 2])
        every = space.similarities(rows.indices[own], rows.data[own])
        every[row] = 0
        best = np.argsort(-every, kind="stable")[: min(k, (every > 0).sum())]
        assert sorted(found.indexes[kept]) == sorted(best)
        np.testing.assert_array_equal(found.values[kept], every[found.indexes[kept]])


@pytest.mark.parametrize("size", [0, 1, 15, 16, 17, 200, 5003])
@pytest.mark.parametrize("k", [1, 7, 300])
def test_the_largest_are_the_top_positive_values(size, k):
    values = np.random.default_rng(size).integers(-50, 50, size).astype(np.float32)
    values[::9] = -np.inf
    best = np.argsort(-values, kind="stable")[: min(k, (values > 0).sum())]
    assert sorted(largest(values, k)) == sorted(best)
