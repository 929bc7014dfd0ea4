"""Weighted ridge regressions, one for each row of a sparse matrix, by conjugate gradient."""

import numpy as np

from app.engine.arrays import Floats, Indexes, Offsets
from app.engine.kernels.jit import kernel
from app.engine.kernels.vectors import Rows, dot, load, prefetch, store

#: The rows of `shape`: the diagonal that all regressions share, 1 for each component that takes the
#: penalty, and the mean square of each component of the fixed vectors.
SHARED, PENALISED, SPREAD = range(3)
#: The places in `terms`. A cell with value v weighs 1 + ALPHA·v, and its target is v if RATED, else 1.
#: COUNTED is the weight that the shared diagonal has given it already. A row's penalty is
#: REGULARIZATION × (ABSENT + the sum of its weights beyond UNOBSERVED) ^ SCALING. If BY_COUNT, the number of
#: its cells stands for that bracket.
ALPHA, RATED, COUNTED, UNOBSERVED, ABSENT, REGULARIZATION, SCALING, BY_COUNT = range(8)

#: Keeps a regression with no penalty and too few cells solvable.
_LEAST_PENALTY = 1e-6
#: Vectors are fetched this many cells before they are needed.
_AHEAD = np.uint64(64)
#: The vectors of a longer row have left the near caches by its next pass.
_LONG_ROW = 500


@kernel
def improve(
    solutions: Rows, starts: Offsets, columns: Indexes, values: Floats, fixed: Rows, shape: Rows,
    terms: Floats, steps: int, tolerance: float,
) -> tuple[float, float]:  # fmt: skip
    """Moves each solution towards its best, for `steps` or until its residual has shrunk by `tolerance`.

    The fixed vectors lie along the axes of their own Gram matrix. So all unobserved cells together cost a
    diagonal, which also preconditions. Returns the loss of these rows, and the penalties' part of it.
    """
    alpha, rated, counted, one = terms[ALPHA], terms[RATED] > 0, terms[COUNTED], np.float32(1)
    last, loss, penalties = np.uint64(len(columns) - 1), 0.0, 0.0
    for row in range(len(solutions)):
        first, end = np.uint64(starts[row]), np.uint64(starts[row + 1])  # Unsigned indexes need no wrapping.
        if first == end:
            continue
        x = load(solutions, row)
        residual, errors, weights = x * 0, np.float32(0), np.float32(0)
        for cell in range(first, end):
            prefetch(fixed, columns[np.minimum(cell + _AHEAD, last)])
            y = load(fixed, columns[cell])
            weight, guess = one + alpha * values[cell], dot(x, y)
            error = (values[cell] if rated else one) - guess
            residual += y * (weight * error + counted * guess)
            errors += weight * error * error - counted * guess * guess
            weights += weight - terms[UNOBSERVED]
        frequency = np.float32(end - first) if terms[BY_COUNT] else terms[ABSENT] + weights
        penalty = terms[REGULARIZATION] * frequency ** terms[SCALING] + _LEAST_PENALTY
        diagonal = load(shape, SHARED) + load(shape, PENALISED) * penalty
        residual -= diagonal * x
        loss += errors + dot(diagonal * x, x)
        inverse = 1 / (diagonal + load(shape, SPREAD) * weights)
        direction = inverse * residual
        size = dot(residual, direction)
        enough = max(size * tolerance**2, 1e-30)
        for step in range(steps):
            if size <= enough:
                break
            product = diagonal * direction
            curvature, final = dot(direction, product), step == steps - 1
            for cell in range(first, end):
                if end - first > _LONG_ROW:
                    prefetch(fixed, columns[np.minimum(cell + _AHEAD, last)])
                y = load(fixed, columns[cell])
                along = dot(direction, y)
                pull = along * (one - counted + alpha * values[cell])
                curvature += pull * along
                if not final:  # The last step needs no next residual.
                    product += y * pull
            if curvature <= 0:  # Only rounding is left.
                break
            length = size / curvature
            x += direction * length
            residual -= product * length
            loss -= length * size
            size, before = dot(inverse * residual, residual), size
            direction = inverse * residual + direction * (size / before)
        store(solutions, row, x)
        penalties += penalty * dot(load(shape, PENALISED) * x, x)
    return loss, penalties


@kernel
def known_interest(
    starts: Offsets, items: Indexes, strengths: Floats, biases: Floats
) -> tuple[Offsets, Indexes, Floats]:
    """The same sparse rows, with only the positive strengths on items that have a finite bias."""
    ends, kept, values = np.zeros_like(starts), np.empty_like(items), np.empty_like(strengths)
    held = 0
    for row in range(len(starts) - 1):
        for cell in range(starts[row], starts[row + 1]):
            kept[held], values[held] = items[cell], strengths[cell]
            held += strengths[cell] > 0 and items[cell] < len(biases) and biases[items[cell]] > -np.inf
        ends[row + 1] = held
    return ends, kept[:held], values[:held]
