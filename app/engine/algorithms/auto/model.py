"""The ranking model: a mixture scores every item, and a network reorders the best of them."""

from dataclasses import dataclass

import numpy as np

from app.engine.algorithms.auto.network import Network
from app.engine.algorithms.auto.signals import GROUPS, NAMES, Reading, Shortlist, Signals
from app.engine.arrays import Floats, Indexes
from app.engine.kernels import blend
from app.engine.model import RankingModel
from app.engine.scores import DenseScores, Scores
from app.engine.strengths import History
from app.engine.trending import Trending

_NO_LOGITS = np.empty(0, np.float32)
_ITEMS_A_PASS = 10_000


@dataclass(frozen=True)
class AutoRanking(RankingModel):
    components: Signals
    #: The weight of each column of `evidence`: for a history that the model can read, and for any other.
    mixture: Floats
    cold_mixture: Floats
    #: None where there were too few events to learn one.
    network: Network | None
    #: By `NAMES`.
    influence: Floats

    def weights(self) -> dict[str, float]:
        """Each signal's share in the top items of the lists that the blend was learned from."""
        return dict(zip(NAMES, self.influence.tolist(), strict=True))

    def score(self, history: History, trending: Trending) -> Scores:
        reading = Reading(self.components, history, trending)
        return self._scores(reading, reading.shortlist(self._mixture(reading)))

    def similar_items(self, item: int) -> Scores:
        return self.components.taste.similar_items(item)

    def similar_users(self, history: History) -> Scores:
        return self.components.taste.similar_users(history)

    def signals(self, history: History, trending: Trending, items: Indexes) -> dict[str, Floats]:
        """A score is shared out by how far each signal lifts the item. If none does, it is trending."""
        reading = Reading(self.components, history, trending)
        shortlist = reading.shortlist(self._mixture(reading))
        distinct, places = np.unique(items, return_inverse=True)
        parts = np.zeros((len(distinct), len(NAMES)), np.float32)
        scored = distinct[distinct < len(shortlist.sums)].astype(np.int32)
        for first in range(0, len(scored), _ITEMS_A_PASS):
            some = scored[first : first + _ITEMS_A_PASS]
            parts[first : first + len(some)] = self._lifts(reading, shortlist, some)
        parts[parts.sum(axis=1) == 0, NAMES.index("trending")] = 1
        parts = (parts / parts.sum(axis=1, keepdims=True))[places]
        parts *= np.where(parts > 0, self._scores(reading, shortlist).at(items)[:, None], 0)
        return dict(zip(NAMES, parts.T, strict=True))

    def _mixture(self, reading: Reading) -> Floats:
        return self.mixture if reading.personal else self.cold_mixture

    def _scores(self, reading: Reading, shortlist: Shortlist) -> Scores:
        logits = _NO_LOGITS
        if self.network and reading.personal and len(shortlist.items):
            logits = self.network.logits(reading.features(shortlist.items))
        blend.finish(*shortlist, logits)
        blend.lift_newcomers(shortlist.sums, reading.shares, *self.components.unmet)
        return DenseScores(shortlist.sums, reading.personal)

    def _lifts(self, reading: Reading, shortlist: Shortlist, items: Indexes) -> Floats:
        lifts: Floats = np.abs((reading.evidence(items) * self._mixture(reading)) @ GROUPS[: blend.SIGNALS])
        if self.network and reading.personal:
            learned = self.network.lifts(reading.features(items), GROUPS)
            reordered = np.isin(items, shortlist.items) & learned.any(axis=1)
            lifts[reordered] = learned[reordered]
        visited = reading.history.items[reading.history.visits > 0]
        lifts[~np.isin(items, visited), NAMES.index("repeat")] = 0  # Being new to the user is no repeat.
        return lifts
