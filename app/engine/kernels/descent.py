"""Stochastic gradient descent on ratings."""

import numpy as np

from app.engine.arrays import Floats, Indexes, Mask, Offsets
from app.engine.kernels.jit import kernel
from app.engine.kernels.vectors import Rows, dot, load, prefetch, store

CELL = np.dtype([("user", "i4"), ("item", "i4"), ("value", "f4")])
#: Rows of `CELL`.
Cells = np.ndarray[tuple[int, ...], np.dtype[np.void]]

#: The vectors of the rating this many places on are fetched while the present one is worked on.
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
def shuffle(cells: Cells, seed: int) -> None:
    """Fisher and Yates's, on Knuth's 64-bit linear congruential generator."""
    state = np.uint64(seed)
    for last in range(len(cells) - 1, 0, -1):
        state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
        one, other = cells[last], cells[(state >> np.uint64(32)) * np.uint64(last + 1) >> np.uint64(32)]
        one["user"], other["user"] = other["user"], one["user"]
        one["item"], other["item"] = other["item"], one["item"]
        one["value"], other["value"] = other["value"], one["value"]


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
