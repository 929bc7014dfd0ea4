"""The highest dot products with a query, exactly, without working most of them out.

The vectors are visited longest first, in blocks of `LANES`, as int8 codes. A code bounds its score from
above, and only a vector whose bound reaches the list so far gets its exact score. The visit ends where the
remaining vectors are too short to matter.
"""

import numpy as np
from numpy.typing import NDArray

from app.engine.arrays import Floats, Indexes, Mask, Offsets
from app.engine.kernels.jit import kernel, summing_kernel
from app.engine.kernels.top import empty_heap, in_order, sink
from app.engine.kernels.vectors import LANES, code_dots, dot, load, lowest_bit, reaching, splat

#: (blocks, pairs of components, LANES, 2)
Codes = NDArray[np.int8]

#: With no more eligible vectors than this × the root of the total, it is quicker to score them all.
_FEW = 4
_RUN = 64
#: Added to every bound, against underflow.
_TINY = np.float32(1e-30)


@summing_kernel
def encode(vectors: Floats, order: Indexes, codes: Codes, steps: Floats) -> None:
    """Fills `codes` and `steps`, so that each vector of `order` is its code × its step, to half a step."""
    code = np.zeros(2 * codes.shape[1], np.int8)
    pairs, tiles = code.view(np.int16), codes.reshape(-1).view(np.int16)
    for position, index in enumerate(order):
        vector = vectors[index]
        bits, largest = vector.view(np.int32), np.int32(0)
        for component in range(len(bits)):  # Magnitudes compare as integers, which vectorises.
            largest = max(largest, np.int32(bits[component] & 0x7FFFFFFF))
        steps[position] = step = max(np.int32(largest).view(np.float32) / np.float32(127), _TINY)
        for component in range(len(vector)):
            code[component] = np.int32(np.rint(vector[component] / step))
        first = position // LANES * LANES * len(pairs) + position % LANES
        for pair in range(len(pairs)):
            tiles[first + pair * LANES] = pairs[pair]


@kernel
def _score(vectors: Floats, biases: Floats, query: Floats, offset: np.float32, index: int) -> np.float32:
    width = len(query)
    whole, sums = width - width % LANES, splat(0)
    for first in range(0, whole, LANES):
        sums += load(vectors, index * width + first) * load(query, first)
    total: np.float32 = dot(sums, splat(1))
    for component in range(whole, width):
        total += vectors[index, component] * query[component]
    return total + np.float32(biases[index]) + offset


@kernel
def scores_at(vectors: Floats, biases: Floats, query: Floats, offset: float, indexes: Indexes) -> Floats:
    """Minus infinity for an index past the end."""
    scores = np.full(len(indexes), -np.inf, np.float32)
    for place, index in enumerate(indexes):
        if 0 <= index < len(biases):
            scores[place] = _score(vectors, biases, query, np.float32(offset), index)
    return scores


@kernel
def _few_eligible(eligible: Mask, found: Indexes, limit: int) -> int:
    """Lists the eligible indexes and counts them, but gives up past `limit`."""
    held = 0
    for first in range(0, len(eligible), _RUN):
        run, some = eligible[first : first + _RUN].view(np.uint8), np.uint8(0)
        for place in range(len(run)):
            some = np.uint8(some | run[place])
        for place in range(len(run) if some else 0):
            found[held] = first + place
            held += run[place] != 0
        if held > limit:
            break
    return held


@kernel
def best(
    vectors: Floats, biases: Floats, order: Indexes, codes: Codes, scales: Floats, limits: Floats,
    query: Floats, offset: float, eligible: Mask, count: int,
) -> tuple[Indexes, Floats]:  # fmt: skip
    """What `top` gives on all of `scores_at`.

    `scales` is (blocks, 2, LANES): the steps and the biases. `limits` is (blocks, 2): the greatest length and
    the greatest bias from each block on.
    """
    eligible, shift, width = eligible[: len(biases)], np.float32(offset), 2 * codes.shape[1]
    count = min(count, len(eligible), len(order))
    kept, values = empty_heap(count)
    limit = int(_FEW * np.sqrt(len(eligible)))
    few = np.empty(limit + _RUN + 1, np.int32)
    n_few = _few_eligible(eligible, few, limit) if count else 0
    if n_few <= limit:
        for index in few[:n_few]:
            value = _score(vectors, biases, query, shift, index)
            if value > values[0]:
                sink(kept, values, count, int(index), value)
        return in_order(kept, values)
    code, step, slack, length = _encode_query(query, width)
    for block in range(len(limits)):
        if not length * limits[block, 0] + _TINY + limits[block, 1] + shift >= values[0]:
            break
        sums = splat(0)
        for first in range(0, width, LANES):
            sums += code_dots(codes, (block * width + first) * LANES, code, first)
        bounds = (sums * step + slack) * load(scales, 2 * block * LANES) + _TINY
        lanes = reaching(bounds + load(scales, (2 * block + 1) * LANES) + shift, values[0])
        while lanes:
            position, lanes = block * LANES + lowest_bit(lanes), lanes & (lanes - 1)
            index = order[min(position, len(order) - 1)]
            if position < len(order) and index < len(eligible) and eligible[index]:
                value = _score(vectors, biases, query, shift, index)
                if value > values[0] or (value == values[0] and index < kept[0]):
                    sink(kept, values, count, int(index), value)
    return in_order(kept, values)


@kernel
def _encode_query(query: Floats, width: int) -> tuple[NDArray[np.int16], np.float32, np.float32, np.float32]:
    """Its code and step, the most that rounding takes from a score in a vector's steps, and its length."""
    largest, total, squares = 0.0, 0.0, 0.0
    for component in query:
        size = abs(np.float64(component))
        largest, total, squares = max(largest, size), total + size, squares + size * size
    code, step = np.zeros(width, np.int16), max(np.float32(largest / 32767), _TINY)
    for place in range(len(query)):
        code[place] = np.int32(np.rint(query[place] / step))
    # Half a step in each component of the vector, half in each of the query, and room for float32's errors.
    slack = 0.5 * total + 64 * width * step + 2e-5 * width * total
    return code, step, np.float32(slack), np.float32(1.001 * np.sqrt(squares))


@kernel
def best_for_each(
    vectors: Floats, biases: Floats, order: Indexes, codes: Codes, scales: Floats, limits: Floats,
    queries: Floats, offsets: Floats, eligible: Mask, starts: Offsets, items: Indexes, struck: Mask,
    indexes: Indexes, scores: Floats,
) -> None:  # fmt: skip
    """Writes each query's `best` into its row of `indexes` and `scores`, leaving out its `struck` items."""
    allowed = eligible.copy()
    for row, query in enumerate(queries):
        if offsets[row] == -np.inf:
            continue
        for cell in range(starts[row], starts[row + 1]):
            if struck[cell] and items[cell] < len(allowed):
                allowed[items[cell]] = False
        kept, values = best(
            vectors, biases, order, codes, scales, limits, query, np.float64(offsets[row]), allowed,
            indexes.shape[1],
        )  # fmt: skip
        for place in range(len(kept)):
            indexes[row, place], scores[row, place] = kept[place], values[place]
        for item in items[starts[row] : starts[row + 1]]:
            if item < len(allowed):
                allowed[item] = eligible[item]
