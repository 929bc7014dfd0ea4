"""The logistic models' loops: the sparse part of a gradient, and the regression that folds a history in."""

import numpy as np

from app.engine.arrays import Floats, Indexes
from app.engine.kernels.jit import summing_kernel

_NEWTON_STEPS, _HALVINGS = 20, 20
#: Newton's method ends at a step that promises less than this share of the loss.
_LEAST_GAIN = 1e-3
#: Conjugate gradient ends once the residual's square has fallen to this share.
_RESIDUAL = 0.01


@summing_kernel
def add_observed(
    rows: Floats, columns: Floats, starts: Indexes, indexes: Indexes, confidences: Floats, gradient: Floats
) -> float:
    """Adds the gradient of `Σ c·log sigmoid(row·column)` over a CSR matrix's cells, and returns that sum."""
    likelihood = 0.0
    for row in range(len(rows)):
        vector, slope = rows[row], gradient[row]
        for cell in range(starts[row], starts[row + 1]):
            column, score = columns[indexes[cell]], np.float32(0)
            for factor in range(len(vector)):
                score += vector[factor] * column[factor]
            odds = np.exp(-abs(score))
            total = np.float32(1) + odds
            pull = confidences[cell] * (odds if score > 0 else np.float32(1)) / total
            likelihood += confidences[cell] * (min(score, np.float32(0)) - np.log(total))
            for factor in range(len(vector)):
                slope[factor] += pull * column[factor]
    return likelihood


@summing_kernel
def regress(design: Floats, offsets: Floats, hits: Floats, misses: Floats, penalties: Floats) -> Floats:
    """Logistic regression by damped Newton steps, from zero. With `s = design @ x + offsets`, minimises

    `Σ hits·log(1 + exp(−s)) + misses·log(1 + exp(s))` plus `Σ penalties·x² / 2`.
    """
    count, width = design.shape
    x, step, scores = np.zeros(width, np.float32), np.zeros(width, np.float32), offsets.copy()
    moves, slopes, bends = (
        np.zeros(count, np.float32),
        np.empty(count, np.float32),
        np.empty(count, np.float32),
    )
    loss = _loss(x, step, scores, moves, np.float32(0), hits, misses, penalties, slopes, bends)
    for _ in range(_NEWTON_STEPS):
        gain, share = _newton_step(design, x, slopes, bends, penalties, step, moves), np.float32(1)
        is_last = gain < _LEAST_GAIN * loss
        for _ in range(0 if is_last else _HALVINGS):
            trial = _loss(x, step, scores, moves, share, hits, misses, penalties, slopes, bends)
            if trial < loss:
                loss = trial
                break
            share *= np.float32(0.5)
        for column in range(width):
            x[column] -= share * step[column]
        for row in range(count):
            scores[row] -= share * moves[row]
        if is_last:
            break
    return x


@summing_kernel
def _loss(
    x: Floats, step: Floats, scores: Floats, moves: Floats, share: np.float32, hits: Floats, misses: Floats,
    penalties: Floats, slopes: Floats, bends: Floats,
) -> float:  # fmt: skip
    """At `x − share × step`. It leaves each row's first and second derivative in `slopes` and `bends`."""
    loss, one, zero = 0.0, np.float32(1), np.float32(0)
    for row in range(len(scores)):
        score, total = scores[row] - share * moves[row], hits[row] + misses[row]
        odds = np.exp(-abs(score))
        larger = one / (one + odds)
        loss += total * (max(score, zero) - np.log(larger)) - hits[row] * score
        slopes[row] = total * (larger if score > 0 else odds * larger) - hits[row]
        bends[row] = total * odds * larger * larger
    for column in range(len(x)):
        loss += penalties[column] * (x[column] - share * step[column]) ** 2 / 2
    return loss


@summing_kernel
def _newton_step(
    design: Floats, x: Floats, slopes: Floats, bends: Floats, penalties: Floats, step: Floats, moves: Floats
) -> np.float32:
    """Solves for `step` by conjugate gradient, scaled by the Hessian's diagonal; the Hessian is never built.

    `moves` becomes `design @ step`. Returns gradient · step.
    """
    count, width = design.shape
    residual, diagonal = np.empty(width, np.float32), np.empty(width, np.float32)
    direction, product = np.zeros(width, np.float32), np.empty(width, np.float32)
    for column in range(width):
        residual[column], step[column] = penalties[column] * x[column], 0
        diagonal[column] = penalties[column] + np.float32(1e-9)
    for row in range(count):
        slope, bend, moves[row] = slopes[row], bends[row], 0
        for column in range(width):
            residual[column] += slope * design[row, column]
            diagonal[column] += bend * design[row, column] * design[row, column]
    along, first, before, gain = np.empty(count, np.float32), np.float32(0), np.float32(np.inf), np.float32(0)
    for _ in range(width):
        size = curvature = np.float32(0)
        for column in range(width):
            size += residual[column] * residual[column] / diagonal[column]
        first = first or size
        if not size > _RESIDUAL * first:
            break
        for column in range(width):
            direction[column] = residual[column] / diagonal[column] + size / before * direction[column]
            # The second term keeps it solvable with no penalty and few rows.
            product[column] = (penalties[column] + np.float32(1e-5) * diagonal[column]) * direction[column]
        for row in range(count):
            move = np.float32(0)
            for column in range(width):
                move += design[row, column] * direction[column]
            along[row], pull = move, move * bends[row]
            for column in range(width):
                product[column] += pull * design[row, column]
        for column in range(width):
            curvature += direction[column] * product[column]
        length, before = size / curvature, size
        for column in range(width):
            step[column] += length * direction[column]
            residual[column] -= length * product[column]
        for row in range(count):
            moves[row] += length * along[row]
        gain += length * size
    return gain
