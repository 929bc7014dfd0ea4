"""Choosing the highest values: in order with a heap, or unordered and faster with keys."""

import numpy as np

from app.engine.arrays import Floats, Indexes, Mask, Offsets
from app.engine.kernels.jit import kernel
from app.engine.kernels.vectors import LANES, load, lowest_bit, reaching

#: A key holds a positive float32 above an inverted index, so the larger value wins, then the lower index.
INDEX_BITS = 0xFFFFFFFF
_LOWEST = np.finfo(np.float32).min
_BLOCK = 64


@kernel
def top(scores: Floats, eligible: Mask, count: int) -> tuple[Indexes, Floats]:
    """The `count` best eligible indexes with their scores, best first; ties go to the lower index.

    Minus infinity and NaN are never chosen. The two arrays may differ in length.
    """
    size = min(len(scores), len(eligible))
    kept, values = empty_heap(min(count, size))
    for first in range(0, size if count else 0, _BLOCK):
        block, allowed = scores[first : min(size, first + _BLOCK)], eligible[first : first + _BLOCK]
        passing, floor = 0, values[0]
        for offset in range(len(block)):  # Branch-free, so it vectorises; few blocks pass.
            passing += (block[offset] > floor) & allowed[offset]
        for offset in range(len(block) if passing else 0):
            if (block[offset] > values[0]) & allowed[offset]:
                sink(kept, values, len(kept), first + offset, block[offset])
    return in_order(kept, values)


@kernel
def empty_heap(size: int) -> tuple[Indexes, Floats]:
    return np.full(size, -1, np.int32), np.full(size, _LOWEST, np.float32)


@kernel
def sink(kept: Indexes, values: Floats, size: int, index: int, value: np.float32) -> None:
    """Replaces the root of a heap that has its worst entry there. Of equals, the higher index is worse."""
    place = 0
    while 2 * place + 1 < size:
        child = 2 * place + 1
        if child + 1 < size:
            left, right = values[child], values[child + 1]
            child += (right < left) | ((right == left) & (kept[child + 1] > kept[child]))
        if value < values[child] or (value == values[child] and index > kept[child]):
            break
        kept[place], values[place], place = kept[child], values[child], child
    kept[place], values[place] = index, value


@kernel
def in_order(kept: Indexes, values: Floats) -> tuple[Indexes, Floats]:
    """Sorts a heap, best first, and drops the places that were never filled."""
    for size in range(len(kept) - 1, 0, -1):
        index, value = int(kept[size]), values[size]
        kept[size], values[size] = kept[0], values[0]
        sink(kept, values, size, index, value)
    filled = len(kept)
    while filled and kept[filled - 1] < 0:
        filled -= 1
    return kept[:filled], values[:filled]


@kernel
def largest(values: Floats, k: int) -> Indexes:
    """The places of the `k` largest positive values, unordered."""
    keys = np.empty(len(values), np.int64)
    count = strongest(values, np.empty(0, np.int32), k, keys)
    return (~keys[:count] & INDEX_BITS).astype(np.int32)


@kernel
def strongest(values: Floats, names: Indexes, k: int, keys: Offsets) -> int:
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
            keys[group] = key_of(maxima[group], group)
        select(keys, groups, k)
        floor = max(floor, maxima.view(np.float32)[~keys[k - 1] & INDEX_BITS])
    count = 0
    for first in range(0, size, LANES):
        passing = reaching(load(values, first), floor) if first + LANES <= size else (1 << size - first) - 1
        while passing:
            place = first + lowest_bit(passing)
            keys[count] = key_of(bits[place], names[place] if len(names) else place)
            count, passing = count + (values[place] >= floor), passing & (passing - 1)
    return select(keys, count, k)


@kernel
def key_of(bits: int, index: int) -> np.int64:
    return np.int64(bits) << 32 | ~np.int64(index) & INDEX_BITS


@kernel
def select(keys: Offsets, count: int, k: int) -> int:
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
