"""The counts of `Trending`. `decayed` has a row for each half-life, then one without decay."""

import numpy as np

from app.engine.arrays import NO_TIME, Floats, Indexes, Mask, Times
from app.engine.kernels.jit import kernel


@kernel
def tally(
    items: Indexes, strengths: Floats, times: Times, sign: int, origin: int, half_lives: Times,
    decayed: np.ndarray, totals: np.ndarray, known_to: Indexes, known: Mask,
) -> None:  # fmt: skip
    """Adds pairs to the counts and to each row's total, or takes them out. `half_lives` rise."""
    for pair in range(len(items)):
        item = items[pair]
        known_to[item] += sign
        known[item] = known_to[item] > 0
        if strengths[pair] <= 0:
            continue
        decayed[-1, item] += sign
        totals[-1] += sign
        for scale in range(len(half_lives) - 1, -1, -1):
            exponent = (times[pair] - origin) / half_lives[scale]
            if decayed[-1, item] == 0:  # Leave no rounding residue behind the last user.
                count = 0.0
            elif times[pair] == NO_TIME or exponent < -60:
                break
            else:
                count = max(0.0, decayed[scale, item] + sign * np.exp2(exponent))
            totals[scale] += count - decayed[scale, item]
            decayed[scale, item] = count


@kernel
def add_shares(decayed: np.ndarray, factors: np.ndarray, less: np.ndarray, rows: Floats) -> None:
    """Adds each count × its factor, less `less` but never below 0, to its own row, or to the only one."""
    for scale in range(len(factors)):
        counts, row, factor, cut = decayed[scale], rows[scale % len(rows)], factors[scale], less[scale]
        for item in range(len(row)):
            row[item] += np.float32(max(counts[item] * factor - cut, 0.0))
