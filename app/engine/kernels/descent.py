"""Stochastic gradient descent: on ratings, and on a liked item against a rival."""

import numpy as np

from app.engine.arrays import Floats, Indexes, Mask, Offsets
from app.engine.kernels.jit import kernel
from app.engine.kernels.vectors import Rows, dot, load, prefetch, store

CELL = np.dtype([("user", "i4"), ("item", "i4"), ("value", "f4")])
#: Rows of `CELL`.
Cells = np.ndarray[tuple[int, ...], np.dtype[np.void]]

#: The vectors of the step this many places on are fetched while the present one is worked on.
_AHEAD = 16


@kernel
def into_blocks(
    starts: Indexes, items: Indexes, values: Floats, held: Mask, user_groups: Indexes, item_groups: Indexes,
    groups: int,
) -> tuple[Cells, Offsets]:  # fmt: skip
    """A CSR matrix's cells by whether they are held out, then by user group, then by item group.

    Block `b` is `cells[bounds[b]:bounds[b + 1]]`.
    """
    blocks, bounds = np.empty(len(items), np.int32), np.zeros(2 * groups * groups + 1, np.int64)
    for user in range(len(user_groups)):
        for cell in range(starts[user], starts[user + 1]):
            blocks[cell] = (held[cell] * groups + user_groups[user]) * groups + item_groups[items[cell]]
            bounds[blocks[cell] + 1] += 1
    bounds = np.cumsum(bounds)
    cells, free = np.empty(len(items), CELL), bounds.copy()
    for user in range(len(user_groups)):
        for cell in range(starts[user], starts[user + 1]):
            target = cells[free[blocks[cell]]]
            target["user"], target["item"], target["value"] = user, items[cell], values[cell]
            free[blocks[cell]] += 1
    return cells, bounds


@kernel
def _draw(state: np.uint64, size: int) -> tuple[np.uint64, np.uint64]:
    """The next state of Knuth's 64-bit linear congruential generator, and a number below `size`."""
    state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return state, (state >> np.uint64(32)) * np.uint64(size) >> np.uint64(32)


@kernel
def shuffle(rows: Indexes, seed: int) -> None:
    """Fisher and Yates's, of rows of three numbers."""
    state = np.uint64(seed)
    for last in range(len(rows) - 1, 0, -1):
        state, other = _draw(state, last + 1)
        for column in range(3):
            rows[last, column], rows[other, column] = rows[other, column], rows[last, column]


@kernel
def descend(
    cells: Cells, users: Rows, items: Rows, user_biases: Floats, item_biases: Floats, rate: float,
    bias_rate: float, penalty: float,
) -> float:  # fmt: skip
    """One step for each cell in turn. Returns the sum of the squared errors, each from before its step.

    A row of biases is the bias, then its penalty in one step.
    """
    step, bias_step = np.float32(rate), np.float32(bias_rate)
    kept = np.float32(1 - rate * penalty)
    squares = 0.0
    for place in range(len(cells)):
        coming = cells[min(place + _AHEAD, len(cells) - 1)]
        prefetch(users, coming["user"])
        prefetch(items, coming["item"])
        user, item = np.uint32(cells[place]["user"]), np.uint32(cells[place]["item"])
        u, v = load(users, user), load(items, item)
        user_bias, item_bias = user_biases[user, 0], item_biases[item, 0]
        error = cells[place]["value"] - user_bias - item_bias - dot(u, v)
        store(users, user, u * kept + v * (step * error))
        store(items, item, v * kept + u * (step * error))
        user_biases[user, 0] += bias_step * (error - user_biases[user, 1] * user_bias)
        item_biases[item, 0] += bias_step * (error - item_biases[item, 1] * item_bias)
        squares += error * error
    return squares


@kernel
def draw_rivals(
    first: int, end: int, starts: Indexes, items: Indexes, item_groups: Indexes, pool: Indexes,
    pool_bounds: Offsets, seed: int, triples: Indexes,
) -> tuple[Offsets, Offsets]:  # fmt: skip
    """Gives each cell of the users `first` to `end` a rival: a random item of its own group's part of `pool`.

    Rows of user, item and rival take those cells' place in `triples`, by item group. A rival that the user
    likes too drops its row. Returns where each group's rows start and end.
    """
    firsts = np.zeros(len(pool_bounds), np.int64)
    for cell in range(starts[first], starts[end]):
        firsts[item_groups[np.uint32(items[cell])] + 1] += 1
    firsts = np.cumsum(firsts) + starts[first]
    ends, liked, state = firsts.copy(), np.zeros(len(item_groups), np.bool_), np.uint64(seed)
    for user in range(first, end):
        own = items[starts[user] : starts[user + 1]]
        for item in own:
            liked[np.uint32(item)] = True
        for item in own:
            group = np.uint32(item_groups[np.uint32(item)])
            low, high = pool_bounds[group], pool_bounds[group + 1]
            if high > low:
                state, place = _draw(state, high - low)
                rival, row = pool[np.uint64(low) + place], np.uint64(ends[group])
                triples[row, 0], triples[row, 1], triples[row, 2] = user, item, rival
                ends[group] += not liked[np.uint32(rival)]
        for item in own:
            liked[np.uint32(item)] = False
    return firsts[:-1], ends[:-1]


@kernel
def _rough_exp(x: np.float32) -> np.float32:
    """(1 + x/256)²⁵⁶, which puts a sigmoid within 0.001. A call to `exp` would empty the registers."""
    power = max(np.float32(1) + x * np.float32(1 / 256), np.float32(0.75))
    for _ in range(8):
        power *= power
    return power


@kernel
def prefer(triples: Indexes, users: Rows, items: Rows, biases: Floats, rate: float, penalty: float) -> int:
    """One step up `log sigmoid(item's score − rival's)` for each row. Returns how many were in the wrong order."""
    step, kept, wrong = np.float32(rate), np.float32(1 - rate * penalty), 0
    for row in range(len(triples)):
        coming = min(row + _AHEAD, len(triples) - 1)
        prefetch(users, triples[coming, 0])
        prefetch(items, triples[coming, 1])
        prefetch(items, triples[coming, 2])
        user, item, rival = np.uint32(triples[row, 0]), np.uint32(triples[row, 1]), np.uint32(triples[row, 2])
        u, v, w = load(users, user), load(items, item), load(items, rival)
        lead = dot(u, v - w) + biases[item] - biases[rival]
        pull = step / (np.float32(1) + _rough_exp(lead))
        store(users, user, u * kept + (v - w) * pull)
        store(items, item, v * kept + u * pull)
        store(items, rival, w * kept - u * pull)
        biases[item], biases[rival] = biases[item] * kept + pull, biases[rival] * kept - pull
        wrong += lead <= 0
    return wrong
