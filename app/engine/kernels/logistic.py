"""The sparse parts of the logistic models' gradients."""

import numpy as np

from app.engine.arrays import Floats, Indexes
from app.engine.kernels.jit import summing_kernel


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
