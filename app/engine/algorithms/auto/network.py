"""The second stage: a small network that orders the shortlist, trained by softmax over whole lists."""

from dataclasses import dataclass

import numpy as np

from app.engine.arrays import Floats, Mask
from app.engine.kernels.threads import serial_blas

_LISTS_A_STEP = 32
_PASSES, _FEWEST_STEPS, _MOST_STEPS = 6, 150, 800
_LEARNING_RATE = 0.01
#: Weight decay, times the number of lists: few lists make a cautious network.
_DECAY = 400.0


@dataclass(frozen=True)
class Network:
    """logit = x · direct + relu(x @ hidden + biases) · output"""

    #: Features are clipped to the range that was learned from, so that nothing is extrapolated.
    lowest: Floats
    highest: Floats
    #: The features of an ordinary shortlisted item.
    usual: Floats
    hidden: Floats
    biases: Floats
    output: Floats
    direct: Floats

    def logits(self, features: Floats) -> Floats:
        features = np.minimum(np.maximum(features, self.lowest), self.highest)
        logits: Floats = np.maximum(features @ self.hidden + self.biases, 0) @ self.output
        return logits + features @ self.direct

    def lifts(self, features: Floats, groups: Mask) -> Floats:
        """(items, groups): how far each group of features lifts an item above what ordinary values would."""
        without = [self.logits(np.where(group, self.usual, features)) for group in groups.T]
        lifts: Floats = (self.logits(features) - np.array(without)).clip(0).T
        return lifts


def learn(lists: Floats, present: Mask, credits: Floats, used: Mask, units: int, seed: int) -> Network:
    """From (lists, places, features), which is overwritten. An item's credit is 0 unless it was chosen.

    Features that are not `used`, or never vary, get no weight.
    """
    rows = lists[:: max(1, len(lists) // 2000)][present[:: max(1, len(lists) // 2000)]]
    lowest, highest, usual = rows.min(axis=0), rows.max(axis=0), rows.mean(axis=0, dtype=np.float64)
    gains = (used & (highest - lowest > 1e-4)) / rows.std(axis=0, dtype=np.float64).clip(1e-4)
    usual, gains = usual.astype(np.float32), gains.astype(np.float32)
    lists -= usual
    lists *= gains
    credits = credits / credits.sum(axis=1).mean()
    with serial_blas():  # The products are too small to share.
        hidden, biases, output, direct = _descend(lists, present, credits, units, seed)
    hidden *= gains[:, None]
    return Network(lowest, highest, usual, hidden, biases - usual @ hidden, output, direct * gains)


def gradients(layers: list[Floats], lists: Floats, present: Mask, credits: Floats) -> list[Floats]:
    """Of the mean over lists of −Σ credit × log softmax(logits), for hidden, biases, output and direct."""
    hidden, biases, output, direct = layers
    rows = lists.reshape(-1, lists.shape[2])
    units = np.maximum(rows @ hidden + biases, 0)
    logits = np.where(present, (units @ output + rows @ direct).reshape(present.shape), -np.inf)
    chances = np.exp(logits - logits.max(axis=1, keepdims=True))
    chances *= (credits.sum(axis=1) / chances.sum(axis=1))[:, None]
    errors = (chances - credits).ravel() / len(lists)
    passed = (units > 0) * errors[:, None]
    return [rows.T @ passed * output, passed.sum(axis=0) * output, errors @ units, errors @ rows]


def _descend(lists: Floats, present: Mask, credits: Floats, units: int, seed: int) -> list[Floats]:
    """AdamW (Loshchilov and Hutter, 2019), slowing to a halt over the second half."""
    random, width = np.random.default_rng(seed), lists.shape[2]
    layers = [random.standard_normal((width, units), np.float32) / np.float32(width**0.5)]
    layers += [np.zeros(size, np.float32) for size in (units, units, width)]
    means, squares = ([np.zeros_like(layer) for layer in layers] for _ in range(2))
    steps = min(max(_PASSES * len(lists) // _LISTS_A_STEP, _FEWEST_STEPS), _MOST_STEPS)
    for step in range(1, steps + 1):
        batch = random.integers(len(lists), size=_LISTS_A_STEP)
        slopes = gradients(layers, lists[batch], present[batch], credits[batch])
        rate = _LEARNING_RATE * min(1, 2.01 - 2 * step / steps)
        for layer, mean, square, slope in zip(layers, means, squares, slopes, strict=True):
            mean += 0.1 * (slope - mean)
            square += 0.01 * (slope * slope - square)
            direction = mean / (1 - 0.9**step) / (np.sqrt(square / (1 - 0.99**step)) + 1e-8)
            layer -= rate * (direction + _DECAY / len(lists) * layer)
    return layers
