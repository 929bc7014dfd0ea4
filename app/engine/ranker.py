"""The one path of every list: eligibility, boosts, the cut, the fill, diversity, the page."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from app.engine.arrays import Floats, Indexes, Mask
from app.engine.scores import NO_OPINION, DenseScores, Scores

#: Diversity reorders each run of this many places within itself, so that pages never overlap.
DIVERSITY_POOL = 100
BOOST_FLOOR_PLACE = 100

#: The likeness of one index to each of some others, from 0 to 1.
Likeness = Callable[[int, Indexes], Floats]


class Entry(NamedTuple):
    index: int  # type: ignore[assignment]
    score: float
    source: str


def rank(
    tiers: Iterable[tuple[str, Scores]],
    eligible: Mask,
    n: int,
    offset: int = 0,
    boosts: Floats | None = None,
    diversity: tuple[float, Likeness] | None = None,
) -> list[Entry]:
    """One page. A tier, named by its source, is asked for only when those before it have run out.

    Later tiers score from 0 to 1, and are moved to lie below what precedes them. `boosts` has a factor for
    each index.
    """
    wanted = offset + n
    if diversity:
        wanted += -wanted % DIVERSITY_POOL
    entries: list[Entry] = []
    for source, scores in tiers:
        source_of = scores.other_sources.get
        if boosts is not None:
            scores = _boosted(scores, eligible, boosts)
        indexes, values = scores.best(eligible, wanted - len(entries))
        if entries and len(values):
            values = _below(entries[-1].score, values / max(1, values[0]))
        scored = zip(indexes.tolist(), values.tolist(), strict=True)
        entries += [Entry(index, score, source_of(index, source)) for index, score in scored]
        if len(entries) == wanted:
            break
        eligible = eligible.copy()
        eligible[indexes] = False
    if diversity:
        skipped = offset - offset % DIVERSITY_POOL
        for first in range(skipped, len(entries), DIVERSITY_POOL):
            pool = slice(first, first + DIVERSITY_POOL)
            entries[pool] = _diversified(entries[pool], offset + n - first, *diversity)
    return entries[offset : offset + n]


def _below(ceiling: float, values: Floats) -> Floats:
    return values * ceiling if ceiling > 0 else values - 1 + ceiling


def _boosted(scores: Scores, eligible: Mask, boosts: Floats) -> Scores:
    """A factor above 1 raises a score of either sign. An item with none, such as a new arrival, starts from
    the score at `BOOST_FLOOR_PLACE`, so that a boost can bring it into the list."""
    indexes = np.flatnonzero(eligible).astype(np.int32)
    plain, factors = scores.at(indexes), boosts[indexes]
    values = np.full(len(eligible), NO_OPINION)
    values[indexes] = np.where(plain > 0, plain * factors, plain / factors)
    unscored = (factors > 1) & ((plain == 0) | (plain == NO_OPINION))
    _, best = scores.best(eligible, BOOST_FLOOR_PLACE if unscored.any() else 0)
    if (best > 0).any():
        values[indexes[unscored]] = best[best > 0][-1] * factors[unscored]
    else:
        values[indexes[unscored]] += factors[unscored] - 1
    return DenseScores(values)


def _diversified(pool: list[Entry], needed: int, weight: float, likeness: Likeness) -> list[Entry]:
    """Maximal marginal relevance (Carbonell and Goldstein, 1998), for the first `needed` places."""
    indexes = np.array([entry.index for entry in pool], np.int32)
    scores = np.array([entry.score for entry in pool])
    relevance = (scores - scores.min()) / (np.ptp(scores) or 1)
    nearest = np.zeros(len(pool))
    chosen: list[int] = []
    for _ in range(min(needed, len(pool))):
        merit = (1 - weight) * relevance - weight * nearest
        merit[chosen] = -np.inf
        chosen.append(int(merit.argmax()))
        nearest = np.maximum(nearest, likeness(int(indexes[chosen[-1]]), indexes))
    return [pool[place] for place in chosen]
