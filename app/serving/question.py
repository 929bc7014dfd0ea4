"""One request for a list, turned from ids into what the ranker needs."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from app.domain.errors import InvalidError
from app.domain.lists import ListRequest
from app.engine.arrays import Floats, Indexes, Mask
from app.engine.model import Model
from app.engine.new_items import alike
from app.engine.ranker import DIVERSITY_POOL, Entry, locate, rank
from app.engine.recommender import Recommender
from app.engine.scores import NO_OPINION, NO_SCORES, Scores, SparseScores
from app.engine.strengths import History
from app.serving import rules
from app.serving.site import Site


class Question:
    def __init__(self, site: Site, request: ListRequest) -> None:
        self.site, self.request, self._recommender = site, request, site.recommender
        if request.rank_by == "rating" and not site.activity.has_ratings:
            raise InvalidError("rank_by: no ratings are stored, so only 'relevance' is possible")
        meaning = site.activity.meaning
        for name in request.seen_types or ():
            if name not in meaning.weights and name not in meaning.type_names:
                raise InvalidError(f"seen_types: no event has had the type {name!r}, and it has no weight")
        user = None if request.user_id is None else site.users.find(request.user_id)
        self.history = site.activity.history(user, site.items.find_known(request.history), request.seen_types)
        self.anchor = None if request.similar_to is None else site.known_item(request.similar_to)
        self.eligible = rules.eligible_items(site, request, self.history)
        if self.anchor is not None:
            self.eligible[self.anchor] = False

    def ranked(self, n: int, offset: int = 0) -> list[Entry]:
        boosts = rules.boosts(self.site, self.request, self.eligible)
        diversity = (
            (self.request.diversity, partial(_likeness, self.site)) if self.request.diversity else None
        )
        return rank(self._tiers(), self.eligible, n, offset, boosts, diversity)

    def locate(self, item: int) -> tuple[int, Entry]:
        """The offset of an eligible item in a list without boosts, and its entry."""
        place, entry = locate(self._tiers(), self.eligible, item)
        if self.request.diversity:
            first = place - place % DIVERSITY_POOL
            place = first + [other.index for other in self.ranked(DIVERSITY_POOL, first)].index(item)
        return place, entry

    def score(self, history: History) -> Scores:
        if self.request.rank_by == "relevance":
            return self._recommender.score(history)
        model = self._recommender.model
        if not (model and model.rating and len(history.items)):
            return NO_SCORES
        return _Ratings(self._recommender, model, history)

    def _tiers(self) -> Iterator[tuple[str, Scores]]:
        site, request = self.site, self.request
        if self.anchor is not None:
            yield from alike(self._recommender, site.catalog, self.anchor, self.eligible)
        elif request.user_id is not None or request.history:
            scores = self.score(self.history)
            yield "personal" if scores.personal else "trending", scores
        yield self._recommender.trending()


class _Ratings(Scores):
    def __init__(self, recommender: Recommender, model: Model, history: History) -> None:
        self._predict, self._model = partial(recommender.ratings, history), model

    def at(self, indexes: Indexes) -> Floats:
        ratings = self._predict(indexes)
        return np.where(self._model.knows(indexes), NO_OPINION if ratings is None else ratings, NO_OPINION)

    def best(self, eligible: Mask, count: int) -> tuple[Indexes, Floats]:
        indexes = np.flatnonzero(eligible).astype(np.int32)
        return SparseScores(indexes, self.at(indexes)).best(eligible, count)


def _likeness(site: Site, items: Indexes) -> Callable[[int], Floats]:
    """By events or by categories, whichever finds two items more alike."""
    overlap = site.catalog.category_overlap(items)
    return lambda place: np.maximum(
        site.recommender.similar_items(int(items[place])).at(items), overlap[place]
    )
