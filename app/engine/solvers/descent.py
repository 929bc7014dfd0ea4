"""Factorising ratings by stochastic gradient descent, on many threads and without races.

Users and items are each cut into groups. The blocks on one diagonal of that grid share no user and no item,
so they run at once (Gemulla et al., 2011). The grid follows the data alone, so threads never change a result.
"""

import math

import numpy as np
from scipy import sparse

from app.engine.arrays import Indexes, Mask
from app.engine.kernels import descent as kernels
from app.engine.kernels.threads import in_parallel
from app.engine.kernels.vectors import aligned_zeros, as_rows
from app.engine.solvers.baseline import SHRINKAGE

#: Smaller blocks would cost more to hand to a thread than to work through.
_RATINGS_A_BLOCK = 10_000
_MAX_GROUPS = 64
#: The length of a starting vector.
_START = 0.15


def _group_of_each(counts: np.ndarray, groups: int) -> Indexes:
    """Runs of indexes with about as many ratings each."""
    return np.asarray(np.cumsum(counts) * groups // (counts.sum() + 1), np.int32)


class Descent:
    """`value ≈ user's bias + item's bias + u·v`, in the making. Rows without ratings stay zero."""

    def __init__(self, values: sparse.csr_array, held: Mask, factors: int, seed: int, threads: int) -> None:
        self._random, self._threads = np.random.default_rng(seed), threads
        self._groups = min(_MAX_GROUPS, 2 ** int(math.log(max(1, values.nnz / _RATINGS_A_BLOCK), 4)))
        counts = np.diff(values.indptr), np.bincount(values.indices, minlength=values.shape[1])
        user_groups, item_groups = (_group_of_each(count, self._groups) for count in counts)
        cells, bounds = kernels.into_blocks(
            values.indptr, values.indices, values.data, held, user_groups, item_groups, self._groups
        )
        self._blocks = np.split(cells, bounds[1:-1])
        self.users, self.items = (aligned_zeros(size, factors) for size in values.shape)
        # A bias bears the baseline's penalty once an epoch in all, so one rating can't set it.
        self._biases = [np.column_stack([0 * n, SHRINKAGE / n.clip(1)]).astype(np.float32) for n in counts]
        self.item_biases = self._biases[1][:, 0]
        for vectors, count in zip((self.users, self.items), counts, strict=True):
            spread = np.float32(_START * math.sqrt(12 / factors)) * (count > 0)[:, None]
            vectors[:, :factors] = (self._random.random((len(count), factors), np.float32) - 0.5) * spread

    def sweep(self, held: bool, rate: float = 0.0, bias_rate: float = 0.0, penalty: float = 0.0) -> float:
        """One pass in a new order over the held-out ratings, or over the others: the sum of squared errors.

        With no rates it only measures.
        """
        tables = as_rows(self.users), as_rows(self.items), self._biases[0], self._biases[1]
        groups, seeds = self._groups, self._random.integers(2**62, size=len(self._blocks))

        def work(block: int) -> float:
            kernels.shuffle(self._blocks[block], seeds[block])
            return kernels.descend(self._blocks[block], *tables, rate, bias_rate, penalty)

        squares = 0.0
        for shift in self._random.permutation(groups).tolist():
            diagonal = [(held * groups + row) * groups + (row + shift) % groups for row in range(groups)]
            squares += sum(in_parallel(work, diagonal, self._threads if groups > 1 else 1))
        return squares
