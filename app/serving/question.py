"""One request for a list, turned from ids into what the ranker needs."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from app.domain.errors import InvalidError
from app.domain.lists import ListRequest
from app.engine.arrays import Floats, Indexes
from app.engine.new_items import alike
from app.engine.ranker import Entry, rank
from app.engine.scores import NO_OPINION, NO_SCORES, DenseScores, Scores
from app.engine.strengths import History
from app.serving import rules
from app.serving.site import Site


class Question:
    def __init__(self, site: Site, request: ListRequest) -> None:
        self.site, self.request, self._recommender = site, request, site.recommender
        if request.rank_by == "rating" and not site.activity.has_ratings:
            raise InvalidError("rank_by: no ratings are stored, so only 'relevance' is possible")
        user = None if request.user_id is None else site.users.find(request.user_id)
        self.history = site.activity.history(user, site.items.find_known(request.history), request.seen_types)
        self.anchor = None if request.similar_to is None else site.known_item(request.similar_to)
        self.eligible = rules.eligible_items(site, request, self.history)
        if self.anchor is not None:
            self.eligible[self.anchor] = False

    def ranked(self, n: int, offset: int = 0) -> list[Entry]:
        boosts = rules.boost_factors(self.site, self.request, len(self.eligible))
        diversity = (
            (self.request.diversity, partial(_likeness, self.site)) if self.request.diversity else None
        )
        return rank(self._tiers(), self.eligible, n, offset, boosts, diversity)

    def score(self, history: History) -> Scores:
        if self.request.rank_by == "relevance":
            return self._recommender.score(history)
        model = self._recommender.model
        if not (model and model.rating and len(history.items)):
            return NO_SCORES
        return _Ratings(self.site, history, model.support > 0)

    def _tiers(self) -> Iterator[tuple[str, Scores]]:
        site, request = self.site, self.request
        if self.anchor is not None:
            yield from alike(self._recommender, site.catalog, self.anchor, self.eligible)
        elif request.user_id is not None or request.history:
            scores = self.score(self.history)
            yield "personal" if scores.personal else "trending", scores
        yield self._recommender.trending()


class _Ratings(Scores):
    def __init__(self, site: Site, history: History, known: np.ndarray) -> None:
        self._predict, self._known = partial(site.recommender.ratings, history), known

    def at(self, indexes: Indexes) -> Floats:
        ratings = self._predict(indexes)
        known = np.append(self._known, False)[np.minimum(indexes, len(self._known))]
        return np.where(known, NO_OPINION if ratings is None else ratings, NO_OPINION)

    def best(self, eligible: np.ndarray, count: int) -> tuple[Indexes, Floats]:
        return DenseScores(self.at(np.arange(len(self._known), dtype=np.int32))).best(eligible, count)


def _likeness(site: Site, item: int, others: Indexes) -> Floats:
    """By events or by categories, whichever finds two items more alike."""
    return np.maximum(
        site.recommender.similar_items(item).at(others), site.catalog.category_overlap(item, others)
    )
