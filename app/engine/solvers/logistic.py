"""The maths of the logistic models: a block's gradient, and sampled negatives."""

import numpy as np
from scipy import sparse

from app.engine.arrays import Floats, Indexes
from app.engine.kernels.logistic import add_observed

#: Columns whose scores are held at once, so that a block stays in the cache.
_TILE = 1024
#: Beyond this score the sigmoid is 0 or 1 to the last digit, and `exp` still fits 32 bits.
_SATURATED = 60


def sigmoid(scores: Floats) -> Floats:
    chances: Floats = 1 / (1 + np.exp(-scores.clip(-_SATURATED, _SATURATED)))
    return chances


def block_gradient(
    rows: Floats, columns: Floats, confidence: sparse.csr_array, negatives: Indexes, weights: Floats
) -> tuple[Floats, float]:
    """The gradient by `rows` of `Σ c·s − (1 + c)·log(1 + exp(s))`, with `s = rows @ columns.T`, and that sum.

    Rows are users and columns items, or the other way round; `confidence` is rows × columns. The sum is
    `Σ c·log sigmoid(s)` over the stored cells, less `Σ log(1 + exp(s))` over every cell. The second part is
    taken over the columns `negatives`, each counted `weights` times: all of them, once, for the exact value.
    """
    gradient = np.zeros_like(rows)
    likelihood = add_observed(rows, columns, confidence.indptr, confidence.indices, confidence.data, gradient)
    for first in range(0, len(negatives), _TILE):
        tile, counts = columns[negatives[first : first + _TILE]], weights[first : first + _TILE]
        odds = rows @ tile.T
        if odds.max() > _SATURATED:
            likelihood -= float((odds - _SATURATED).clip(0).sum(axis=0) @ counts)
            odds = odds.clip(max=_SATURATED)
        totals = np.exp(odds, out=odds) + 1
        gradient -= np.divide(odds, totals, out=odds) @ (tile * counts[:, None])
        likelihood -= float((np.log(totals, out=totals) @ counts).sum())
    return gradient, likelihood


class Sampler:
    """Draws up to `size` distinct indexes, with weights that make a sum over them an unbiased sum over all.

    Busy indexes carry more of the sum, so an index's chance grows with the root of its count.
    """

    def __init__(self, counts: np.ndarray, size: int) -> None:
        roots = np.sqrt(counts)
        whole = size >= np.count_nonzero(counts)
        self._chances = np.sign(roots) if whole else np.minimum(1, roots * size / roots.sum())
        self._ends = np.cumsum(self._chances)

    def draw(self, offset: float) -> tuple[Indexes, Floats]:
        """Systematic sampling: all the randomness is `offset`, uniform in [0, 1)."""
        points = np.arange(offset, self._ends[-1])
        indexes = np.searchsorted(self._ends, points[points < self._ends[-1]], side="right")
        return indexes.astype(np.int32), (1 / self._chances[indexes]).astype(np.float32)
