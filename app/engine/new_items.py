"""Similar items, where the catalog speaks for those that the model does not know."""

from collections.abc import Iterator

import numpy as np

from app.engine.arrays import Floats, Indexes, Mask
from app.engine.catalog.entries import Catalog
from app.engine.recommender import Recommender
from app.engine.scores import NO_OPINION, DenseScores, Scores, SparseScores

#: Among a known item's similar items, a new one may follow every third, up to this many in all.
_SPACING, _MAX_GUESTS = 3, 10
_LEAST_LIKENESS = 0.4
#: Popularity only orders items that are about equally alike.
_POPULARITY = 0.1


def alike(
    recommender: Recommender, catalog: Catalog, item: int, eligible: Mask
) -> Iterator[tuple[str, Scores]]:
    """The ranker's tiers for the items like `item`."""
    by_events, size = recommender.similar_items(item), len(eligible)
    if recommender.model and len(catalog):
        new = eligible & catalog.listed(size)
        support = recommender.model.support[:size]
        new[: len(support)] &= support == 0
        if new.any():
            by_events = _with_guests(by_events, catalog.likeness(item, size), eligible, new)
    yield "similar", by_events

    likeness = catalog.likeness(item, size)
    likeness *= 1 - _POPULARITY + _POPULARITY * np.sqrt(recommender.activity.trending.scores()[:size])
    yield "content", DenseScores(np.where(likeness > 0, likeness, NO_OPINION))


def _with_guests(by_events: Scores, likeness: Floats, eligible: Mask, new: Mask) -> Scores:
    """A new item gets a place if its entry is as alike as those of the best quarter of the similar items."""
    hosts, scores = by_events.best(eligible, _SPACING * _MAX_GUESTS)
    if len(hosts) < _SPACING:
        return by_events
    bar = max(_LEAST_LIKENESS, np.sort(likeness[hosts])[len(hosts) * 3 // 4])
    places = np.nextafter(scores[_SPACING - 1 :: _SPACING], NO_OPINION)
    guests, _ = DenseScores(likeness).best(new & (likeness >= bar), len(places))
    return _Joined(by_events, guests, places[: len(guests)]) if len(guests) else by_events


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
        return SparseScores(indexes, self.at(indexes)).best(eligible, count)
