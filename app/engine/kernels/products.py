"""Products of a sparse matrix's rows with dense ones."""

import numpy as np

from app.engine.arrays import Floats, Indexes
from app.engine.kernels.jit import kernel
from app.engine.kernels.vectors import Rows, dot, load, prefetch, store

#: Dense rows are fetched this many cells before they are needed.
_AHEAD = np.uint64(16)


@kernel
def add_product(starts: Indexes, indexes: Indexes, values: Floats, dense: Rows, out: Rows) -> None:
    """`out += csr @ dense`. `starts` may be a stretch of the matrix's."""
    last = np.uint64(len(indexes) - 1)
    for row in range(len(out)):
        total = load(out, row)
        for cell in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            prefetch(dense, indexes[np.minimum(cell + _AHEAD, last)])
            total += load(dense, indexes[cell]) * values[cell]
        store(out, row, total)


@kernel
def dots_at(starts: Indexes, indexes: Indexes, left: Rows, right: Rows, out: Floats) -> None:
    """`left @ right.T` at the cells of a CSR matrix. `starts` may be a stretch of the matrix's."""
    last = np.uint64(len(indexes) - 1)
    for row in range(len(left)):
        vector = load(left, row)
        for cell in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            prefetch(right, indexes[np.minimum(cell + _AHEAD, last)])
            out[cell] = dot(vector, load(right, indexes[cell]))
