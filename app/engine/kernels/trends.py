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
def shares(
    decayed: np.ndarray, n_items: int, factors: np.ndarray, one_user: np.ndarray, prior: int
) -> Floats:
    """Each count × its factor. A decayed one loses `one_user`, down to 0, and gains `prior` users' worth of the
    next row."""
    rows, last = np.empty((len(factors), n_items), np.float32), len(factors) - 1
    for item in range(n_items):
        rows[last, item] = decayed[last, item] * factors[last]
    for scale in range(last - 1, -1, -1):
        counts, row, longer = decayed[scale], rows[scale], rows[scale + 1]
        factor, cut, lent = factors[scale], one_user[scale], np.float32(prior * one_user[scale])
        for item in range(n_items):
            row[item] = np.float32(max(counts[item] * factor - cut, 0.0)) + lent * longer[item]
    return rows


@kernel
def summed(decayed: np.ndarray, n_items: int, factors: np.ndarray, one_user: np.ndarray) -> Floats:
    """The sum of the rows of `shares` with no prior."""
    total = np.zeros(n_items, np.float32)
    for scale in range(len(factors)):
        counts, factor, cut = decayed[scale], factors[scale], one_user[scale] * (scale < len(factors) - 1)
        for item in range(n_items):
            total[item] += np.float32(max(counts[item] * factor - cut, 0.0))
    return total
