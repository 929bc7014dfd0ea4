"""Three ways to link an item to the items that go with it. Each gives items × items, a few entries a row."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from scipy import sparse

from app.engine.algorithms.auto.params import AutoParams
from app.engine.arrays import Floats, Indexes
from app.engine.fitting import Run
from app.engine.kernels.neighbours import nearby
from app.engine.kernels.threads import in_parallel
from app.engine.kernels.top import largest
from app.engine.solvers.baseline import with_values
from app.engine.solvers.neighbours import Space, SparseRows, square_of

#: The weight of two items that lie `sequence_steps` apart, beside 1 for none.
_FARTHEST_WEIGHT = 0.06


def sample(interest: sparse.csr_array, params: AutoParams) -> sparse.csr_array:
    """The users that links are counted over, with strengths whose mean is 1.

    Each stretch of a long history counts as a user, since the work grows with the square of a row's length.
    """
    matrix = (
        interest[:: -(-interest.nnz // params.link_pairs)] if interest.nnz > params.link_pairs else interest
    )
    matrix = matrix if matrix.nnz else interest
    ends, span = matrix.indptr, params.link_span
    cuts = [
        np.arange(ends[user] + span, ends[user + 1], span) for user in np.flatnonzero(np.diff(ends) > span)
    ]
    starts = np.sort(np.concatenate([ends, *cuts])).astype(ends.dtype)
    values = matrix.data / matrix.data.mean()
    return sparse.csr_array((values, matrix.indices, starts), (len(starts) - 1, matrix.shape[1]))


def regression(matrix: sparse.csr_array, params: AutoParams, run: Run) -> SparseRows:
    """EASE (Steck, 2019) among the most popular items: each is regressed on all the others."""
    from scipy.linalg import lapack

    counts = _counts(matrix)
    head = np.argsort(-counts, kind="stable")[: params.regression_items].astype(np.int32)
    head = np.sort(head[counts[head] > 1])
    if len(head) < 2:
        return no_links(len(counts))
    gram = _gram(_damped(matrix, 0.25)[:, head], run)
    squares = gram.diagonal().copy()
    # The second term outweighs rounding, which could otherwise leave the matrix without an inverse.
    penalties = params.regression_penalty * np.sqrt(squares / squares.mean()) + 1e-3 * squares
    np.fill_diagonal(gram, squares + penalties)
    root = lapack.spotrf(gram.T, overwrite_a=True)[0]
    half = lapack.spotri(root, overwrite_c=True)[0]
    scales = -1 / half.diagonal()

    def row(place: int) -> tuple[Indexes, Floats]:
        weights = (half[place] + half[:, place]) * scales
        weights[place] = 0
        kept = largest(np.abs(weights), params.neighbors)
        return head[kept], weights[kept]

    indexes, values = zip(*map(row, range(len(head))), strict=True)
    starts = np.zeros(len(counts) + 1, np.int64)
    starts[head + 1] = list(map(len, values))
    return SparseRows(starts.cumsum(), np.concatenate(indexes), np.concatenate(values), len(counts))


def audiences(matrix: sparse.csr_array, params: AutoParams, run: Run) -> SparseRows:
    """Items with users in common, weighted like a walk from item to user to item (Paudel et al., 2016)."""
    counts, users = _counts(matrix).clip(1), _damped(matrix, params.activity_damping / 2)
    space = Space(SparseRows.of(users), counts**params.popularity_damping, 0.0, False)
    table = space.nearest(users.T.tocsr(), params.neighbors, run)
    # `nearest` damps both ends of a link alike. Its start should count by the square root.
    gains = np.repeat(counts ** (params.popularity_damping - 0.5), np.diff(table.starts))
    return replace(table, values=table.values * gains)


def sequences(matrix: sparse.csr_array, params: AutoParams, run: Run) -> SparseRows:
    """Items that lie a few steps apart in histories, either way round. Nearer steps count more."""
    counts = _counts(matrix).clip(1)
    cells = with_values(matrix, np.arange(matrix.nnz, dtype=np.int32)).tocsc()
    places = cells.indptr.astype(np.int32), cells.indices.astype(np.int32), cells.data
    decay = np.geomspace(1, _FARTHEST_WEIGHT, params.sequence_steps + 1, dtype=np.float32)
    gains = counts**-params.sequence_damping
    work = partial(nearby, SparseRows.of(matrix).arrays, places, decay, gains, params.neighbors)
    table = square_of(work, cells.indptr, run)
    return replace(table, values=table.values / np.repeat(np.sqrt(counts), np.diff(table.starts)))


def no_links(n_items: int) -> SparseRows:
    return SparseRows.of(sparse.csr_array((n_items, n_items)))


def interleaved(tables: Sequence[SparseRows]) -> SparseRows:
    """Row `item × len(tables) + kind`, so that an item's links lie together in memory."""
    size = len(tables[0])
    stacked = sparse.vstack([sparse.csr_array(table.arrays[::-1], (size, size)) for table in tables], "csr")
    return SparseRows.of(stacked[np.arange(size * len(tables)).reshape(-1, size).T.ravel()])


def _counts(matrix: sparse.csr_array) -> Floats:
    return np.bincount(matrix.indices, minlength=matrix.shape[1]).astype(np.float32)


def _damped(matrix: sparse.csr_array, power: float) -> sparse.csr_array:
    """Each row over this power of its length, with the mean square about as it was."""
    sizes = np.diff(matrix.indptr)
    gains = sizes.clip(1) ** -float(power)
    gains /= np.sqrt(np.average(gains**2, weights=sizes))
    return with_values(matrix, matrix.data * np.repeat(gains.astype(np.float32), sizes))


def _gram(matrix: sparse.csr_array, run: Run) -> Floats:
    users, items = SparseRows.of(matrix), SparseRows.of(matrix.T.tocsr())
    gram = np.empty((len(items), len(items)), np.float32)

    def fill(item: int) -> None:
        own = slice(items.starts[item], items.starts[item + 1])
        gram[item] = users.combine(items.indexes[own], items.values[own])

    in_parallel(fill, range(len(items)), run.threads)
    return gram
