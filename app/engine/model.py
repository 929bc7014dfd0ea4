"""What every algorithm produces. Models only score; the ranker filters, cuts and breaks ties.

A model is a frozen dataclass whose fields are arrays, JSON scalars, tuples, dictionaries with text keys, or
more such dataclasses. That is all it takes to be saved and mapped. Never write to its arrays.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import NamedTuple

from app.engine.arrays import Floats, Indexes, Mask, Offsets
from app.engine.scores import Scores
from app.engine.strengths import History, Pairs, Scale
from app.engine.trending import Trending


class Histories(NamedTuple):
    """Several users' pairs, and those of them whose item must stay off that user's list."""

    starts: Offsets
    pairs: Pairs
    struck: Mask

    def of(self, row: int) -> History:
        return self.pairs.select(slice(self.starts[row], self.starts[row + 1]))


class RankingModel(ABC):
    """What will this user want next? Each method gives `NO_SCORES` where it has nothing to go on."""

    @abstractmethod
    def score(self, history: History, trending: Trending) -> Scores:
        """Items for a history, whether or not the model was trained on it. Seen items are scored too."""

    @abstractmethod
    def similar_items(self, item: int) -> Scores:
        """Items by likeness to `item`, at most 1. `item` may be newer than the model."""

    @abstractmethod
    def similar_users(self, history: History) -> Scores:
        """The users trained on, by likeness to a history, at most 1."""

    def best_for_each(
        self, histories: Histories, trending: Trending, eligible: Mask, indexes: Indexes, scores: Floats
    ) -> None:
        """Fills each history's row of `indexes` and `scores` with its best personal scores, if any."""
        for row in range(len(indexes)):
            history, allowed = histories.of(row), eligible.copy()
            own = history.items[histories.struck[histories.starts[row] : histories.starts[row + 1]]]
            allowed[own[own < len(allowed)]] = False
            if (opinion := self.score(history, trending)).personal:
                kept, values = opinion.best(allowed, indexes.shape[1])
                indexes[row, : len(kept)], scores[row, : len(kept)] = kept, values

    def signals(self, history: History, trending: Trending, items: Indexes) -> dict[str, Floats]:
        """Named parts that add up to the scores of `items`."""
        return {"taste": self.score(history, trending).at(items)}

    def probabilities(self, scores: Floats) -> Floats | None:
        """The chance of interest that each score stands for, where the model defines one."""
        return None


class RatingModel(ABC):
    """How would this user rate these items?"""

    @abstractmethod
    def predict(self, history: History, items: Indexes) -> Floats:
        """Finite and unclipped, from a baseline where the user or an item is unknown.

        The history's ratings lie within the scale, or are NaN.
        """


@dataclass(frozen=True)
class Model:
    """One trained version."""

    ranking: RankingModel
    #: None where there were no ratings.
    rating: RatingModel | None
    scale: Scale | None
    #: The number of users with events on each item, at training.
    support: Indexes

    def knows(self, items: Indexes) -> Mask:
        """Whether each had events at training."""
        return (items < len(self.support)) & (self.support.take(items, mode="clip") > 0)
