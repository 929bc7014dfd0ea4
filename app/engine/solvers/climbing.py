"""One side's gradient in logistic factorisation, wherever the cells are held: here on threads, or on Spark."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import sparse

from app.engine.arrays import Floats
from app.engine.kernels.threads import in_parallel
from app.engine.solvers.logistic import Sampler, block_gradient

#: Rows that share one draw of negatives.
BAND = 256


class HalfRound(NamedTuple):
    #: `USERS` or `ITEMS`: whose vectors are the `rows`. The others' are the `columns`, and stay as they are.
    side: int
    rows: Floats
    columns: Floats
    #: Of the columns, and where it starts for each band of rows.
    sampler: Sampler
    offsets: np.ndarray


#: Takes the gradient of the rows from some index on.
Step = Callable[[int, Floats], None]
#: Passes each row's gradient to the step, once, and returns the log-likelihood from before.
Climb = Callable[[HalfRound, Step], float]


def bands(matrix: sparse.csr_array) -> list[sparse.csr_array]:
    return [matrix[first : first + BAND] for first in range(0, matrix.shape[0], BAND)]


def on_threads(confidence: sparse.csr_array, threads: int) -> Climb:
    sides = bands(confidence), bands(confidence.T.tocsr())

    def climb(half: HalfRound, step: Step) -> float:
        def one(band: int) -> float:
            first, negatives = band * BAND, half.sampler.draw(half.offsets[band])
            rows = half.rows[first : first + BAND]
            gradient, likelihood = block_gradient(rows, half.columns, sides[half.side][band], *negatives)
            step(first, gradient)
            return likelihood

        return sum(in_parallel(one, range(len(half.offsets)), threads))

    return climb
