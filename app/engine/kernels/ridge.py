"""Weighted ridge regressions by preconditioned conjugate gradient."""

import numpy as np

from app.engine.arrays import Floats, Indexes
from app.engine.kernels.jit import summing_kernel


@summing_kernel
def improve(
    x: Floats, fixed: Floats, columns: Indexes, weights: Floats, targets: Floats, counted: float,
    diagonal: Floats, steps: int, tolerance: float,
) -> float:  # fmt: skip
    """Moves `x` towards the minimum of Σ w·(t − x·y)² − counted·Σ (x·y)² + Σ diagonal·x², and returns it."""
    residual, scale = -diagonal * x, diagonal.copy()
    loss = float((diagonal * x * x).sum())
    for entry in range(len(columns)):
        y, dot = fixed[columns[entry]], np.float32(0)
        for j in range(len(x)):
            dot += x[j] * y[j]
        error = targets[entry] - dot
        loss += weights[entry] * error * error - counted * dot * dot
        pull = np.float32(weights[entry] * error + counted * dot)
        for j in range(len(x)):
            residual[j] += pull * y[j]
            scale[j] += np.float32(weights[entry] - counted) * y[j] * y[j]
    direction = residual / scale
    size = first = (residual * direction).sum()
    for _ in range(steps):
        if not size > tolerance * tolerance * first + 1e-30:
            break
        product = diagonal * direction
        for entry in range(len(columns)):
            y, dot = fixed[columns[entry]], np.float32(0)
            for j in range(len(x)):
                dot += direction[j] * y[j]
            dot *= np.float32(weights[entry] - counted)
            for j in range(len(x)):
                product[j] += dot * y[j]
        length = size / (direction * product).sum()
        x += length * direction
        residual -= length * product
        loss -= length * size
        size, before = (residual * residual / scale).sum(), size
        direction = residual / scale + size / before * direction
    return loss


@summing_kernel
def improve_rows(
    rows: Floats, first: int, end: int, fixed: Floats, starts: Indexes, columns: Indexes, weights: Floats,
    targets: Floats, counted: float, diagonal: Floats, penalised: Floats, penalties: Floats, steps: int,
) -> float:  # fmt: skip
    loss = 0.0
    for row in range(first, end):
        a, b = starts[row], starts[row + 1]
        if b > a:
            own = diagonal + penalties[row] * penalised
            loss += improve(
                rows[row], fixed, columns[a:b], weights[a:b], targets[a:b], counted, own, steps, 0.0
            )
    return loss
