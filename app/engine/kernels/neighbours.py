"""Sparse similarities, one row at a time, so that no square matrix is ever held."""

import numpy as np

from app.engine.arrays import Floats, Indexes, Offsets
from app.engine.kernels.jit import kernel
from app.engine.kernels.top import INDEX_BITS, key_of, select, strongest
from app.engine.kernels.vectors import LANES, prefetch

#: A matrix by rows: starts, indexes, values.
Csr = tuple[Offsets, Indexes, Floats]

#: Rows lie all over memory: fetching the start of one this far ahead more than doubles the speed.
_ROWS_AHEAD, _ENTRIES_AHEAD = 3, 256


@kernel
def add_rows(matrix: Csr, rows: Indexes, weights: Floats, sums: Floats, shared: bool) -> int:
    """Adds `weights @ matrix[rows]` to `sums`, and returns the number of entries met.

    With `shared`, a column has four sums over the entries met: of x·y, x², y² and 1.
    """
    starts, indexes, values = matrix
    met = 0
    for place in range(len(rows)):
        coming = rows[min(place + _ROWS_AHEAD, len(rows) - 1)]
        for entry in range(starts[coming], min(starts[coming + 1], starts[coming] + _ENTRIES_AHEAD), LANES):
            prefetch(indexes, entry)
            prefetch(values, entry)
        first, end, x = starts[rows[place]], starts[rows[place] + 1], weights[place]
        met += end - first
        # Unsigned indexes spare the check for negative ones.
        if shared:
            for at in range(np.uint64(first), np.uint64(end)):
                cell, y = 4 * np.int64(np.uint32(indexes[at])), values[at]
                sums[cell] += x * y
                sums[cell + 1] += x * x
                sums[cell + 2] += y * y
                sums[cell + 3] += np.float32(1)
        else:
            for at in range(np.uint64(first), np.uint64(end)):
                sums[np.uint32(indexes[at])] += x * values[at]
    return met


@kernel
def _cosine(xy: float, xx: float, yy: float, count: float, shrinkage: np.float32) -> np.float32:
    below = np.sqrt(xx) * np.sqrt(yy) * (count + shrinkage)
    return np.float32(xy * count / below) if below > 0 else np.float32(0)


@kernel
def finish(sums: Floats, root: float, roots: Floats, shrinkage: float, shared: bool, found: Floats) -> None:
    """Turns the sums of `add_rows` into the similarities of `nearest`, and clears them."""
    own, shrink = np.float32(root), np.float32(shrinkage)
    if shared:
        for column in range(len(roots)):
            cell = 4 * column
            found[column] = _cosine(sums[cell], sums[cell + 1], sums[cell + 2], sums[cell + 3], shrink)
    else:
        for column in range(len(roots)):
            found[column] = sums[column] / (own * roots[column] + shrink)
    sums[:] = 0


@kernel
def nearest(
    rows: Csr, columns: Csr, roots: Floats, shrinkage: float, shared: bool, k: int, first: int, end: int
) -> tuple[Indexes, Indexes, Floats]:
    """For rows `first` to `end`: the number of neighbours, then their indexes and similarities, unordered.

    `columns` is `rows` transposed. A similarity is `x·y / (roots[x] * roots[y] + shrinkage)`; with `shared`
    it is the cosine over the n shared entries, times `n / (n + shrinkage)`. Only positive ones are kept.
    """
    starts, features, weights = rows
    size, width = len(roots), 4 if shared else 1
    sums, found = np.zeros(width * size, np.float32), np.empty(size, np.float32)
    few_sums, few_roots = np.zeros(width * size, np.float32), np.empty(size, np.float32)
    touched, keys = np.empty(size, np.int32), np.empty(size, np.int64)
    counts, chosen, kept = np.zeros(end - first, np.int32), np.empty((end - first) * k, np.int64), 0
    for row in range(first, end):
        own = slice(starts[row], starts[row + 1])
        met = add_rows(columns, features[own], weights[own], sums, shared)
        sums[width * row] = 0
        if 16 * met < size:  # Walking the entries again is cheaper than a pass over every column.
            count = _take_touched(columns, features[own], sums, width, roots, touched, few_sums, few_roots)
            finish(few_sums[: width * count], roots[row], few_roots[:count], shrinkage, shared, found)
            counts[row - first] = strongest(found[:count], touched, k, keys)
        else:
            finish(sums, roots[row], roots, shrinkage, shared, found)
            counts[row - first] = strongest(found, touched[:0], k, keys)
        for key in keys[: counts[row - first]]:
            chosen[kept], kept = key, kept + 1
    indexes, values = _unpacked(chosen[:kept])
    return counts, indexes, values


@kernel
def _take_touched(
    matrix: Csr, rows: Indexes, sums: Floats, width: int, roots: Floats,
    touched: Indexes, few_sums: Floats, few_roots: Floats,
) -> int:  # fmt: skip
    """Moves the sums of the columns that `rows` reach to the front of `few_sums`."""
    starts, indexes, _ = matrix
    count = 0
    for row in rows:
        for entry in range(starts[row], starts[row + 1]):
            column = indexes[entry]
            positive = sums[width * column] > 0
            touched[count], few_roots[count] = column, roots[column]
            for part in range(width):
                few_sums[width * count + part] = sums[width * column + part]
                sums[width * column + part] = 0
            count += positive
    return count


@kernel
def nearby(
    histories: Csr,
    places: tuple[Indexes, Indexes, Indexes],
    decay: Floats,
    gains: Floats,
    k: int,
    first: int,
    end: int,
) -> tuple[Indexes, Indexes, Floats]:
    """As `nearest`, for items by how close they lie in histories: a gain × Σ strength × decay[steps apart].

    `places` is `histories` transposed, but holds the position of each cell in place of its value.
    """
    (starts, items, strengths), (item_starts, users, cells) = histories, places
    size, reach = len(gains), len(decay) - 1
    sums, found = np.zeros(size, np.float32), np.empty(size, np.float32)
    touched, keys = np.empty(size + 1, np.int32), np.empty(size, np.int64)
    counts, chosen, kept = np.zeros(end - first, np.int32), np.empty((end - first) * k, np.int64), 0
    for row in range(first, end):
        count = 0
        for place in range(item_starts[row], item_starts[row + 1]):
            cell, user, coming = cells[place], users[place], cells[min(place + 8, len(cells) - 1)]
            for ahead in range(coming - LANES, coming + 2 * LANES, LANES):
                prefetch(items, ahead)
                prefetch(strengths, ahead)
            for other in range(max(starts[user], cell - reach), min(starts[user + 1], cell + reach + 1)):
                if other != cell:
                    item = np.uint32(items[other])
                    touched[count] = item
                    count += sums[item] == 0
                    sums[item] += max(decay[abs(other - cell)] * strengths[other], np.float32(1e-30))
        for place in range(count):
            found[place], sums[touched[place]] = sums[touched[place]] * gains[touched[place]], 0
        counts[row - first] = strongest(found[:count], touched, k, keys)
        for key in keys[: counts[row - first]]:
            chosen[kept], kept = key, kept + 1
    indexes, values = _unpacked(chosen[:kept])
    return counts, indexes, values


@kernel
def _unpacked(keys: Offsets) -> tuple[Indexes, Floats]:
    indexes, bits = np.empty(len(keys), np.int32), np.empty(len(keys), np.int32)
    for place, key in enumerate(keys):
        indexes[place], bits[place] = ~key & INDEX_BITS, key >> 32
    return indexes, bits.view(np.float32)


@kernel
def weighted_sums(
    matrix: Csr, rows: Indexes, dense: Floats, k: int, weights_are_dense: bool
) -> tuple[Floats, Floats]:
    """For each row, Σ weight·value and Σ weight over its `k` entries of most weight that have a value.

    An entry pairs the matrix's number with that of `dense` in its column. One is the weight, which must be
    positive; the other is the value, where NaN means none. A row past the matrix's end has no entries.
    """
    starts, indexes, stored = matrix
    sums, totals = np.zeros(len(rows), np.float32), np.zeros(len(rows), np.float32)
    keys, weights = np.empty(len(dense) + 1, np.int64), np.empty(len(dense) + 1, np.float32)
    values, bits = np.empty(len(dense) + 1, np.float32), weights.view(np.int32)
    for place, row in enumerate(rows):
        if row + 1 >= len(starts):
            continue
        count = 0
        for at in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            pair = stored[at], dense[np.uint32(indexes[at])]
            weight, value = (pair[1], pair[0]) if weights_are_dense else pair
            weights[np.uint64(count)], values[np.uint64(count)] = weight, value
            count += (weight > 0) & (value == value)
        for entry in range(count):
            keys[entry] = key_of(bits[entry], entry)
        for key in keys[: select(keys, count, k)]:
            entry = ~key & INDEX_BITS
            sums[place] += weights[entry] * values[entry]
            totals[place] += weights[entry]
    return sums, totals
