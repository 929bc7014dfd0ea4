"""Products of a sparse matrix's rows with dense ones."""

import numpy as np

from app.engine.arrays import Floats, Indexes
from app.engine.kernels.jit import summing_kernel


@summing_kernel
def add_product(
    span: tuple[int, int], starts: Indexes, indexes: Indexes, values: Floats, dense: Floats, out: Floats
) -> None:
    """`out += csr @ dense`, for a span of rows."""
    for row in range(span[0], span[1]):
        total = out[row]
        for cell in range(starts[row], starts[row + 1]):
            value, other = values[cell], dense[indexes[cell]]
            for column in range(len(total)):
                total[column] += value * other[column]


@summing_kernel
def dots_at(
    span: tuple[int, int], starts: Indexes, indexes: Indexes, left: Floats, right: Floats, out: Floats
) -> None:
    """`left @ right.T` at the cells of a span of a CSR matrix's rows."""
    for row in range(span[0], span[1]):
        vector = left[row]
        for cell in range(starts[row], starts[row + 1]):
            other, total = right[indexes[cell]], np.float32(0)
            for column in range(len(vector)):
                total += vector[column] * other[column]
            out[cell] = total
