"""The one path of every list: eligibility, boosts, the cut, the fill, diversity, the page."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from app.engine.arrays import Floats, Indexes, Mask
from app.engine.scores import NO_OPINION, Scores, SparseScores

#: Diversity reorders each run of this many places within itself, so that pages never overlap.
DIVERSITY_POOL = 100
BOOST_FLOOR_PLACE = 100

#: Given some indexes, it gives the likeness of the one at a place to each of them, from 0 to 1.
Likeness = Callable[[Indexes], Callable[[int], Floats]]
Tiers = Iterable[tuple[str, Scores]]


class Entry(NamedTuple):
    index: int  # type: ignore[assignment]
    score: float
    source: str


class Boosts(NamedTuple):
    """Distinct indexes, and the factor of each."""

    indexes: Indexes
    factors: Floats


def rank(
    tiers: Tiers,
    eligible: Mask,
    n: int,
    offset: int = 0,
    boosts: Boosts | None = None,
    diversity: tuple[float, Likeness] | None = None,
) -> list[Entry]:
    """One page. A tier, named by its source, is asked for only when those before it have run out.

    Later tiers score from 0 to 1, and are moved to lie below what precedes them.
    """
    first, end = offset, offset + n
    if diversity:
        first, end = first - first % DIVERSITY_POOL, end + -end % DIVERSITY_POOL
    entries: list[Entry] = []
    taken, lowest = 0, None
    for source, scores in tiers:
        indexes, values = (
            _boosted(scores, eligible, end - taken, boosts) if boosts else scores.best(eligible, end - taken)
        )
        if not len(indexes):
            continue
        values, shown = _below(lowest, values, values[0]), slice(max(0, first - taken), None)
        scored, source_of = (
            zip(indexes[shown].tolist(), values[shown].tolist(), strict=True),
            scores.other_sources,
        )
        entries += [Entry(index, score, source_of.get(index, source)) for index, score in scored]
        taken, lowest = taken + len(indexes), values[-1]
        if taken == end:
            break
        eligible = eligible.copy()
        eligible[indexes] = False
    if diversity:
        for start in range(0, len(entries), DIVERSITY_POOL):
            pool = slice(start, start + DIVERSITY_POOL)
            entries[pool] = _diversified(entries[pool], offset + n - first - start, *diversity)
    return entries[offset - first :][:n]


def locate(tiers: Tiers, eligible: Mask, index: int) -> tuple[int, Entry]:
    """The offset at which `rank` has an eligible index, and its entry there. Nothing is sorted."""
    left, taken, lowest = np.flatnonzero(eligible).astype(np.int32), 0, None
    for source, scores in tiers:
        values = scores.at(left)
        own, scored = values[np.searchsorted(left, index)], values > NO_OPINION
        if own > NO_OPINION:
            taken += int(np.count_nonzero((values > own) | ((values == own) & (left < index))))
            score = float(_below(lowest, own, values.max()))
            return taken, Entry(index, score, scores.other_sources.get(index, source))
        if scored.any():
            lowest = _below(lowest, values[scored].min(), values.max())
            left, taken = left[~scored], taken + int(np.count_nonzero(scored))
    raise LookupError("the last tier must score every index")


def _below(ceiling: Any, values: Any, highest: Any) -> Any:
    """A tier's values as they are shown, where the tiers before it end at `ceiling`."""
    if ceiling is None:
        return values
    values = values / max(1, highest)
    return values * ceiling if ceiling > 0 else values - 1 + ceiling


def _boosted(scores: Scores, eligible: Mask, count: int, boosts: Boosts) -> tuple[Indexes, Floats]:
    """A factor above 1 raises a score of either sign. An item with none, such as a new arrival, starts from
    the score at `BOOST_FLOOR_PLACE`, so that a boost can bring it into the list."""
    left = eligible[boosts.indexes]
    indexes, factors = boosts.indexes[left], boosts.factors[left]
    plain, others = scores.at(indexes), eligible.copy()
    values = np.where(plain > 0, plain * factors, plain / factors)
    unscored = (factors > 1) & ((plain == 0) | (plain == NO_OPINION))
    if unscored.any():
        _, best = scores.best(eligible, BOOST_FLOOR_PLACE)
        raised = best[best > 0][-1] * factors if (best > 0).any() else values + factors - 1
        values[unscored] = raised[unscored]
    others[indexes] = False
    rivals, rival_values = scores.best(others, count)
    return SparseScores(np.append(indexes, rivals), np.append(values, rival_values)).best(eligible, count)


def _diversified(pool: list[Entry], needed: int, weight: float, likeness: Likeness) -> list[Entry]:
    """Maximal marginal relevance (Carbonell and Goldstein, 1998), for the first `needed` places."""
    likeness_to = likeness(np.array([entry.index for entry in pool], np.int32))
    scores = np.array([entry.score for entry in pool])
    relevance = (1 - weight) * (scores - scores.min()) / (np.ptp(scores) or 1)
    nearest, chosen = np.zeros(len(pool)), list[Entry]()
    for _ in range(min(needed, len(pool))):
        place = int((relevance - weight * nearest).argmax())
        chosen.append(pool[place])
        relevance[place], nearest = -np.inf, np.maximum(nearest, likeness_to(place))
    return chosen
