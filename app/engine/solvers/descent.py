"""Factorising by stochastic gradient descent, on many threads and without races.

Users and items are each cut into groups. The blocks on one diagonal of that grid share no user and no item,
so they run at once (Gemulla et al., 2011). The grid follows the data alone, so threads never change a result.
"""

import math
from collections.abc import Callable

import numpy as np
from scipy import sparse

from app.engine.arrays import Floats, Indexes, Mask, Offsets
from app.engine.kernels import descent as kernels
from app.engine.kernels.threads import in_parallel
from app.engine.kernels.vectors import aligned_zeros, as_rows
from app.engine.solvers.baseline import SHRINKAGE
from app.engine.solvers.margins import ITEMS, USERS, cell_counts

#: Smaller blocks would cost more to hand to a thread than to work through.
_CELLS_A_BLOCK = 10_000
_MAX_GROUPS = 64
#: A group must hold enough items to stand for the catalog, where rivals are drawn from it.
_ITEMS_A_GROUP = 64
#: Rivals are drawn from a sample of this many cells, which stays in the cache.
_POOL = 2**17
#: The length of a starting vector: for ratings, and for pairs.
_RATING_START, _PAIR_START = 0.15, 0.036


class _Grid:
    """The vectors in the making, and the order in which threads visit them. Rows without cells stay zero."""

    def __init__(
        self, counts: tuple[np.ndarray, np.ndarray], factors: int, length: float, most_groups: int, seed: int,
        threads: int,
    ) -> None:  # fmt: skip
        self._random, self.counts = np.random.default_rng(seed), counts
        self._groups = min(most_groups, 2 ** int(math.log(max(1, counts[USERS].sum() / _CELLS_A_BLOCK), 4)))
        self._threads = min(threads, self._groups)
        self.users, self.items = (self._start(side, factors, length) for side in counts)

    def _start(self, counts: np.ndarray, factors: int, length: float) -> Floats:
        vectors = aligned_zeros(len(counts), factors)
        self._random.random(dtype=np.float32, out=vectors)
        vectors -= 0.5
        vectors *= np.float32(length * math.sqrt(12 / factors))
        vectors[:, factors:] = vectors[counts == 0] = 0
        return vectors

    def _group_of_each(self, counts: np.ndarray) -> Indexes:
        """Runs of indexes with about as many cells each."""
        return np.asarray(np.cumsum(counts) * self._groups // (counts.sum() + 1), np.int32)

    def _visit(self, blocks: list[np.ndarray], work: Callable[[np.ndarray], float]) -> float:
        """The sum of `work` over the shuffled blocks, which run by user group and then by item group."""
        groups, seeds = self._groups, self._random.integers(2**62, size=len(blocks))

        def shuffled(block: int) -> float:
            kernels.shuffle(blocks[block].view(np.int32).reshape(-1, 3), seeds[block])
            return work(blocks[block])

        total = 0.0
        for shift in self._random.permutation(groups).tolist():
            diagonal = [row * groups + (row + shift) % groups for row in range(groups)]
            total += sum(in_parallel(shuffled, diagonal, self._threads))
        return total


class RatingDescent(_Grid):
    """`value ≈ user's bias + item's bias + u·v`"""

    def __init__(self, values: sparse.csr_array, held: Mask, factors: int, seed: int, threads: int) -> None:
        super().__init__(cell_counts(values), factors, _RATING_START, _MAX_GROUPS, seed, threads)
        user_groups, item_groups = map(self._group_of_each, self.counts)
        cells, bounds = kernels.into_blocks(
            values.indptr, values.indices, values.data, held, user_groups, item_groups, self._groups
        )
        blocks = np.split(cells, bounds[1:-1])
        self._blocks = blocks[: self._groups**2], blocks[self._groups**2 :]
        # A bias bears the baseline's penalty once an epoch in all, so one rating can't set it.
        self._biases = [
            np.column_stack([0 * n, SHRINKAGE / n.clip(1)]).astype(np.float32) for n in self.counts
        ]
        self.item_biases = self._biases[ITEMS][:, 0]

    def sweep(self, held: bool, rate: float = 0.0, bias_rate: float = 0.0, penalty: float = 0.0) -> float:
        """One pass in a new order over the held-out ratings, or over the others: the sum of squared errors.

        With no rates it only measures.
        """
        tables = as_rows(self.users), as_rows(self.items), self._biases[USERS], self._biases[ITEMS]
        return self._visit(
            self._blocks[held], lambda cells: kernels.descend(cells, *tables, rate, bias_rate, penalty)
        )


class PairDescent(_Grid):
    """`item's bias + u·v` is to be higher for a liked item than for a rival that is drawn by popularity.

    A rival comes from the item's own group, so each pass deals the items into new groups.
    """

    def __init__(self, liked: sparse.csr_array, factors: int, seed: int, threads: int) -> None:
        counts = cell_counts(liked)
        most_groups = np.clip(np.count_nonzero(counts[ITEMS]) // _ITEMS_A_GROUP, 1, _MAX_GROUPS)
        super().__init__(counts, factors, _PAIR_START, int(most_groups), seed, threads)
        self._liked, self._triples = liked, np.empty((liked.nnz, 3), np.int32)
        self._edges = np.searchsorted(self._group_of_each(self.counts[USERS]), np.arange(self._groups + 1))
        self.item_biases = np.zeros(liked.shape[1], np.float32)

    def sweep(self, rate: float, penalty: float) -> float:
        """One step for each liked pair. Returns the share that was in the wrong order."""
        dealt, seeds = self._deal(), self._random.integers(2**62, size=self._groups)

        def blocks_of(group: int) -> list[Indexes]:
            bounds = kernels.draw_rivals(
                self._edges[group], self._edges[group + 1], self._liked.indptr, self._liked.indices, *dealt,
                seeds[group], self._triples,
            )  # fmt: skip
            return [self._triples[first:end] for first, end in zip(*bounds, strict=True)]

        blocks = [
            block for row in in_parallel(blocks_of, range(self._groups), self._threads) for block in row
        ]
        tables = as_rows(self.users), as_rows(self.items), self.item_biases
        wrong = self._visit(blocks, lambda triples: kernels.prefer(triples, *tables, rate, penalty))
        return wrong / max(1, sum(map(len, blocks)))

    def _deal(self) -> tuple[Indexes, Indexes, Offsets]:
        """Each item's group, then the items of a systematic sample of the cells, and each group's part of it."""
        order = self._random.permutation(len(self.item_biases)).astype(np.int32)
        counts, item_groups = self.counts[ITEMS][order], np.empty_like(order)
        item_groups[order] = rising = self._group_of_each(counts)
        share = min(1, _POOL / self._liked.nnz)
        ends = (np.append(0, np.cumsum(counts)) * share + self._random.random()).astype(np.int64)
        bounds = ends[np.searchsorted(rising, np.arange(self._groups + 1))]
        return item_groups, np.repeat(order, np.diff(ends)), bounds
