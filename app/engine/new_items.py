"""Similar items, where the catalog speaks for those that the model does not know."""

from collections.abc import Iterator

import numpy as np

from app.engine.arrays import Floats, Indexes, Mask
from app.engine.catalog import Catalog
from app.engine.recommender import Recommender
from app.engine.scores import NO_OPINION, DenseScores, Scores

#: Among a known item's similar items, new ones take at most every fourth place, and this many in all.
_SPACING, _MAX_GUESTS = 3, 10
#: Popularity only orders items that are about equally alike.
_POPULARITY = 0.15


def alike(
    recommender: Recommender, catalog: Catalog, item: int, eligible: Mask
) -> Iterator[tuple[str, Scores]]:
    """The ranker's tiers for the items like `item`."""
    by_events = recommender.similar_items(item)
    if recommender.model and len(catalog):
        new = eligible & catalog.listed(len(eligible))
        support = recommender.model.support[: len(new)]
        new[: len(support)] &= support == 0
        if new.any():
            by_events = _with_guests(
                by_events, _by_content(recommender, catalog, item, len(new)), eligible, new
            )
    yield "similar", by_events
    yield "content", _by_content(recommender, catalog, item, len(eligible))


def _by_content(recommender: Recommender, catalog: Catalog, item: int, size: int) -> Scores:
    likeness = catalog.likeness(item, size)
    popularity = np.sqrt(recommender.activity.trending.scores()[:size])
    likeness[: len(popularity)] *= 1 - _POPULARITY + _POPULARITY * popularity
    return DenseScores(np.where(likeness > 0, likeness, NO_OPINION))


def _with_guests(hosts: Scores, content: Scores, eligible: Mask, new: Mask) -> Scores:
    """A new item borrows the best host's score, scaled by its likeness."""
    guests, likeness = content.best(new, _MAX_GUESTS)
    _, scores = hosts.best(eligible, _SPACING * _MAX_GUESTS)
    ceilings = scores[_SPACING - 1 :: _SPACING][: len(guests)]
    if not len(ceilings) or scores[0] <= 0:
        return hosts
    borrowed = np.minimum(likeness[: len(ceilings)] * scores[0], np.nextafter(ceilings, NO_OPINION))
    return _Joined(hosts, guests[: len(ceilings)], borrowed)


class _Joined(Scores):
    def __init__(self, hosts: Scores, guests: Indexes, scores: Floats) -> None:
        self._hosts, self._guests, self._scores = hosts, guests, scores
        self.other_sources = dict.fromkeys(guests.tolist(), "content")

    def at(self, indexes: Indexes) -> Floats:
        values = self._hosts.at(indexes)
        for guest, score in zip(self._guests, self._scores, strict=True):
            values[indexes == guest] = score
        return values

    def best(self, eligible: Mask, count: int) -> tuple[Indexes, Floats]:
        indexes = np.union1d(self._hosts.best(eligible, count)[0], self._guests[eligible[self._guests]])
        places, values = DenseScores(self.at(indexes)).best(np.ones(len(indexes), np.bool_), count)
        return indexes[places], values
