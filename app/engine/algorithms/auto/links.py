"""Three ways to link an item to the items that go with it. Each gives items × items, a few entries a row."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from scipy import sparse

from app.engine.algorithms.auto.params import AutoParams
from app.engine.arrays import Floats, Indexes
from app.engine.fitting import Run
from app.engine.kernels.blend import count_nearby
from app.engine.kernels.neighbours import largest
from app.engine.kernels.threads import in_parallel
from app.engine.solvers.baseline import with_values
from app.engine.solvers.neighbours import Space, SparseRows

#: The weight of two items that lie `sequence_steps` apart, beside 1 for none.
_FARTHEST_WEIGHT = 0.06
_ROWS_A_TASK = 256

_Row = tuple[Indexes, Floats]


def sample(interest: sparse.csr_array, params: AutoParams) -> sparse.csr_array:
    """The users that links are counted over, with strengths whose mean is 1."""
    matrix = (
        interest[:: -(-interest.nnz // params.link_pairs)] if interest.nnz > params.link_pairs else interest
    )
    matrix = matrix if matrix.nnz else interest
    return with_values(matrix, matrix.data / matrix.data.mean())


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

    def row(place: int) -> _Row:
        weights = (half[place] + half[:, place]) * scales
        weights[place] = 0
        kept = largest(np.abs(weights), params.neighbors)
        return head[kept], weights[kept]

    return _table(head, lambda places: [row(place) for place in places], len(counts), run)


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
    counts, users = _counts(matrix).clip(1), SparseRows.of(matrix)
    cells = with_values(matrix, np.arange(matrix.nnz, dtype=np.int32)).tocsc()
    decay = np.geomspace(1, _FARTHEST_WEIGHT, params.sequence_steps + 1, dtype=np.float32)
    gains = counts**-params.sequence_damping

    def rows(items: range) -> list[_Row]:
        sums, found = np.zeros(len(counts), np.float32), []
        for item in items:
            own = slice(cells.indptr[item], cells.indptr[item + 1])
            near, values = count_nearby(users.arrays, cells.indices[own], cells.data[own], decay, gains, sums)
            kept = largest(values, params.neighbors)
            found.append((near[kept], values[kept] / np.sqrt(counts[item])))
        return found

    return _table(np.arange(len(counts), dtype=np.int32), rows, len(counts), run)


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


def _table(items: Indexes, rows: Callable[[range], list[_Row]], size: int, run: Run) -> SparseRows:
    """`rows` gives the links of some places in `items`, which rise."""
    tasks = [range(len(items))[first : first + _ROWS_A_TASK] for first in range(0, len(items), _ROWS_A_TASK)]
    found = [row for part in in_parallel(rows, tasks, run.threads) for row in part]
    starts = np.zeros(size + 1, np.int64)
    starts[items + 1] = [len(values) for _, values in found]
    indexes, values = map(np.concatenate, zip(*found, strict=True))
    return SparseRows(starts.cumsum(), indexes, values, size)
