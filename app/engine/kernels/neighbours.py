"""Sparse similarities, one row at a time, so that no square matrix is ever held."""

import numpy as np

from app.engine.arrays import Floats, Indexes, Offsets
from app.engine.kernels.jit import kernel
from app.engine.kernels.vectors import LANES, load, lowest_bit, prefetch, reaching

#: A matrix by rows: starts, indexes, values.
Csr = tuple[Offsets, Indexes, Floats]

#: A key holds a positive float32 above an inverted index, so the larger value wins, then the lower index.
_INDEX_BITS = 0xFFFFFFFF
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
    counts = np.zeros(end - first, np.int32)
    indexes, bits = np.empty((end - first) * k, np.int32), np.empty((end - first) * k, np.int32)
    kept = 0
    for row in range(first, end):
        own = slice(starts[row], starts[row + 1])
        met = add_rows(columns, features[own], weights[own], sums, shared)
        sums[width * row] = 0
        if 16 * met < size:  # Walking the entries again is cheaper than a pass over every column.
            count = _take_touched(columns, features[own], sums, width, roots, touched, few_sums, few_roots)
            finish(few_sums[: width * count], roots[row], few_roots[:count], shrinkage, shared, found)
            counts[row - first] = _strongest(found[:count], touched, k, keys)
        else:
            finish(sums, roots[row], roots, shrinkage, shared, found)
            counts[row - first] = _strongest(found, touched[:0], k, keys)
        for key in keys[: counts[row - first]]:
            indexes[kept], bits[kept] = ~key & _INDEX_BITS, key >> 32
            kept += 1
    return counts, indexes[:kept].copy(), bits[:kept].copy().view(np.float32)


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
def largest(values: Floats, k: int) -> Indexes:
    """The places of the `k` largest positive values, unordered."""
    keys = np.empty(len(values), np.int64)
    count = _strongest(values, np.empty(0, np.int32), k, keys)
    return (~keys[:count] & _INDEX_BITS).astype(np.int32)


@kernel
def _strongest(values: Floats, names: Indexes, k: int, keys: Offsets) -> int:
    """Puts the keys of the `k` largest positive values in front, and returns their number.

    A key holds the value's name, or its place if `names` is empty.
    """
    size, groups, floor, bits = len(values), 4 * k + 64, np.float32(1e-30), values.view(np.int32)
    if size > 2 * groups:  # The kth largest of some groups' maxima is a floor that few values reach.
        maxima = np.zeros(groups, np.int32)
        for first in range(0, size - groups + 1, groups):
            run = bits[first : first + groups]
            for group in range(groups):
                maxima[group] = max(maxima[group], run[group])
        for group in range(groups):
            keys[group] = _key(maxima[group], group)
        _select(keys, groups, k)
        floor = max(floor, maxima.view(np.float32)[~keys[k - 1] & _INDEX_BITS])
    count = 0
    for first in range(0, size, LANES):
        passing = reaching(load(values, first), floor) if first + LANES <= size else (1 << size - first) - 1
        while passing:
            place = first + lowest_bit(passing)
            keys[count] = _key(bits[place], names[place] if len(names) else place)
            count, passing = count + (values[place] >= floor), passing & (passing - 1)
    return _select(keys, count, k)


@kernel
def _key(bits: int, index: int) -> np.int64:
    return np.int64(bits) << 32 | ~np.int64(index) & _INDEX_BITS


@kernel
def _select(keys: Offsets, count: int, k: int) -> int:
    """Quickselect: the `k` largest of `count` distinct keys go first, the kth last among them."""
    low, high = 0, count if count > k else 0
    while high - low > 1:
        middle = low + (high - low) * 618 // 1000
        pivot, keys[middle] = keys[middle], keys[high - 1]
        split = low
        for place in range(low, high - 1):
            key = keys[np.uint64(place)]
            keys[np.uint64(place)], keys[np.uint64(split)] = keys[np.uint64(split)], key
            split += key > pivot
        keys[high - 1], keys[split] = keys[split], pivot
        if split == k - 1:
            break
        low, high = (split + 1, high) if split < k else (low, split)
    return min(count, k)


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
            keys[entry] = _key(bits[entry], entry)
        for key in keys[: _select(keys, count, k)]:
            entry = ~key & _INDEX_BITS
            sums[place] += weights[entry] * values[entry]
            totals[place] += weights[entry]
    return sums, totals
