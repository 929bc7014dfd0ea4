"""Choosing the highest scores."""

import numpy as np

from app.engine.arrays import Floats, Indexes, Mask
from app.engine.kernels.jit import kernel

_BLOCK = 64


@kernel
def top(scores: Floats, eligible: Mask, count: int) -> tuple[Indexes, Floats]:
    """The `count` best eligible indexes with their scores, best first; ties go to the lower index.

    Minus infinity and NaN are never chosen. The two arrays may differ in length.
    """
    size = min(len(scores), len(eligible))
    count = min(count, size)
    room = 2 * count + _BLOCK
    kept, values = np.empty(room + _BLOCK, np.int32), np.empty(room + _BLOCK, np.float32)
    held, floor = 0, np.float32(-np.inf)
    for first in range(0, size if count else 0, _BLOCK):
        block, allowed = scores[first : min(size, first + _BLOCK)], eligible[first : first + _BLOCK]
        passing = 0
        for offset in range(len(block)):  # Branch-free, so it vectorises; few blocks pass.
            passing += (block[offset] > floor) & allowed[offset]
        if passing == 0:
            continue
        for offset in range(len(block)):
            kept[held], values[held] = first + offset, block[offset]
            held += (block[offset] > floor) & allowed[offset]
        if held >= room or (held >= count and floor == -np.inf):
            held = _keep_best(kept, values, held, count)
            floor = values[held - 1]
    held = _keep_best(kept, values, held, count)
    return kept[:held], values[:held]


@kernel
def _keep_best(kept: Indexes, values: Floats, held: int, count: int) -> int:
    """Moves the best `count` of the first `held` to the front, in order. Stable."""
    if count > 32:
        order = np.argsort(-values[:held], kind="mergesort")[:count]
        indexes, scores = kept[order], values[order]
        for place in range(len(order)):
            kept[place], values[place] = indexes[place], scores[place]
        return len(order)
    placed = 0
    for position in range(held):
        index, value = kept[position], values[position]
        if placed == count and value <= values[count - 1]:
            continue
        placed = min(placed + 1, count)
        place = placed - 1
        while place > 0 and values[place - 1] < value:
            kept[place], values[place] = kept[place - 1], values[place - 1]
            place -= 1
        kept[place], values[place] = index, value
    return placed
