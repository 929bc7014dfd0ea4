"""The first stage: a weighted sum of the signals, cheap enough to work out for every item."""

import numpy as np

from app.engine.algorithms.auto.signals import NEED_ORDER
from app.engine.arrays import Floats
from app.engine.kernels.blend import SCALES, SIGNALS, TRENDING

#: Where learning starts, and what a site with few events stays near. By column of `evidence`.
_PRIOR = np.array([8, 4, 2, 16, 8, 4, 2, 8, 8, 2, 1, 1, 1, 1, 1, 1, 1], np.float32) / 64
_EVEN_SHARE = np.full(SIGNALS, 1 / SCALES, np.float32)
#: The prior counts as this many events.
_PRIOR_EVENTS = 20
_ROUNDS = 60


def priors(ordered: bool) -> tuple[Floats, Floats]:
    """The weights for a history that the model can read, and for one that it can't."""
    usable = ~NEED_ORDER[:SIGNALS] | ordered
    return np.where(usable, _PRIOR, 0), np.where(np.arange(SIGNALS) >= TRENDING, _EVEN_SHARE, 0)


def learn(prior: Floats, evidence: Floats, credits: Floats, exposure: Floats) -> Floats:
    """The most likely weights, by expectation maximisation, if events fall on items in step with the sum.

    `evidence` has a row for the item of each event, which counts `credits` times. `exposure` is, for each
    signal, its total over all the items on offer, summed over the events. A zero in `prior` stays zero.
    """
    weights, evidence = prior.astype(np.float64), evidence.clip(0)
    for _ in range(_ROUNDS):
        explained = weights * ((credits / (evidence @ weights + 1e-12)) @ evidence)
        weights = (explained + _PRIOR_EVENTS * prior) / (exposure.clip(0) + _PRIOR_EVENTS)
    return weights.astype(np.float32)
