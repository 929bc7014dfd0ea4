"""A model and the live activity, joined to answer questions by index."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from app.engine.activity import Activity
from app.engine.arrays import Floats, Indexes, Mask
from app.engine.model import Model
from app.engine.ranker import Entry, rank
from app.engine.scores import NO_SCORES, DenseScores, Scores
from app.engine.strengths import History


@dataclass(frozen=True)
class Recommender:
    activity: Activity
    #: None before the first training: trending answers.
    model: Model | None

    def score(self, history: History) -> Scores:
        return self.model.ranking.score(history, self.activity.trending) if self.model else NO_SCORES

    def similar_items(self, item: int) -> Scores:
        return self.model.ranking.similar_items(item) if self.model else NO_SCORES

    def tiers(self, history: History) -> Iterator[tuple[str, Scores]]:
        """What the ranker draws on for a personal list."""
        scores = self.score(history)
        yield "personal" if scores.personal else "trending", scores
        yield self.trending()

    def trending(self) -> tuple[str, Scores]:
        return "trending", DenseScores(self.activity.trending.scores())

    def top(self, user: int, n: int, exclude_seen: bool = True) -> list[Entry]:
        """A user's list under no catalog rules, as offline evaluation needs it."""
        history = self.activity.history(user)
        eligible = self.activity.trending.has_events()
        exclude_own(eligible, history, exclude_seen)
        return rank(self.tiers(history), eligible, n)

    def ratings(self, history: History, items: Indexes) -> Floats | None:
        """Within the scale; None where no ratings are stored."""
        scale = self.activity.meaning.scale
        if scale is None or not self.activity.has_ratings:
            return None
        history = history._replace(ratings=history.ratings.clip(*scale))
        if self.model and self.model.rating:
            return self.model.rating.predict(history, items).clip(*scale)
        own = history.ratings[~np.isnan(history.ratings)]
        return np.full(len(items), (own.sum() + sum(scale) / 2) / (len(own) + 1), np.float32)


def struck(history: History, exclude_seen: bool) -> Mask:
    """The pairs whose item stays off the user's list: what they disliked, and what they have seen."""
    return history.seen | history.disliked if exclude_seen else history.disliked


def exclude_own(eligible: Mask, history: History, exclude_seen: bool) -> None:
    items = history.items[struck(history, exclude_seen)]
    eligible[items[items < len(eligible)]] = False
