"""The fitted components, and what they say of items for one history."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from app.engine.algorithms import als
from app.engine.algorithms.auto import links
from app.engine.algorithms.auto.params import AutoParams
from app.engine.arrays import Floats, Indexes, Mask
from app.engine.dataset import Dataset
from app.engine.fitting import Run
from app.engine.kernels import blend
from app.engine.kernels.top import largest
from app.engine.scores import NO_OPINION
from app.engine.solvers.baseline import with_values
from app.engine.solvers.neighbours import SparseRows
from app.engine.strengths import History
from app.engine.trending import PRIOR_PAIRS, Trending

#: The shortlist holds this many items that are new to the user, and this many of their own.
FRESH, OWN = 128, 48

_OF_FEATURES = (
    *("taste", "recent", "recent") * 2,
    *("sequence",) * blend.SPANS,
    *("repeat",) * blend.SPANS,
    *("trending",) * blend.SCALES,
    *("taste", "recent", "repeat", "repeat", "", "", ""),
    *("trending", "taste", "recent", "taste", "taste", "recent"),
)
NAMES = ("taste", "recent", "sequence", "trending", "repeat")
#: (features, `NAMES`): the signal that each feature is shown under. Those of the history alone have none.
GROUPS: Mask = np.equal.outer(_OF_FEATURES, NAMES)
#: The features that mean nothing where events have no order.
NEED_ORDER: Mask = np.isin(_OF_FEATURES, ("recent", "sequence"))
NEED_ORDER[[*range(blend.TRENDING, blend.SIGNALS - 1), blend.AGE]] = True


class Shortlist(NamedTuple):
    #: The mixture's value for every item, but zero for the user's `own`, whose values are `own_sums`.
    sums: Floats
    own: Indexes
    own_sums: Floats
    items: Indexes
    #: This many of `items`, the first, are new to the user.
    fresh: int


@dataclass(frozen=True)
class Signals:
    taste: als.AlsRanking
    #: By item, then kind: regression, audiences, sequences.
    links: SparseRows
    #: (items + 1, 2): the log of an item's share of the pairs, and of its users' usual history length.
    traits: Floats
    ordered: bool

    @staticmethod
    def fit(data: Dataset, params: AutoParams, ordered: bool, run: Run) -> "Signals":
        """`run.previous` is an ALS model to start from, and `run.losses` gets its curve."""
        factorising = run.part(0, 0.4)
        taste = als.fit_ranking(data, params.for_als(), factorising)
        run.losses.extend(factorising.losses)
        matrix = links.sample(data.interest, params)
        tables = [
            links.regression(matrix, params, run),
            links.audiences(matrix, params, run.part(0.6, 0.8)),
            links.sequences(matrix, params, run.part(0.8, 1)) if ordered else links.no_links(data.n_items),
        ]
        counts = np.bincount(matrix.indices, minlength=data.n_items)
        merged = links.interleaved([_as_shares(table, counts) for table in tables])
        run.report(1)
        return Signals(taste, merged, _traits(data.interest), ordered)

    def totals(self, reading: "Reading") -> Floats:
        """Each column of `evidence`, summed over all items."""
        known = reading.history.items < len(self._row_totals)
        linked = self._row_totals[reading.history.items[known]].T @ reading.weights[known]
        return np.concatenate([linked.ravel(), reading.weights.sum(axis=0), reading.shares.sum(axis=1)])

    @cached_property
    def unmet(self) -> tuple[Indexes, int]:
        """The items that nobody had shown interest in, and the first index that is newer than the model."""
        biases = self.taste.factors.items.biases
        return np.flatnonzero(biases == NO_OPINION).astype(np.int32), len(biases)

    @cached_property
    def _row_totals(self) -> Floats:
        return _positive_totals(self.links).reshape(-1, blend.KINDS)


class Reading:
    """One history at one moment."""

    def __init__(self, signals: Signals, history: History, trending: Trending) -> None:
        self.signals, self.history = signals, history
        self.weights = blend.weigh(history.strengths, signals.ordered)
        self._known = signals.taste.factors.interest(history)
        self.shares, self.now = trending.shares(), trending.now
        self._sources = signals.links.arrays, history.items, self.weights, self.shares

    @property
    def personal(self) -> bool:
        """Whether the model knows an item that the history shows interest in."""
        return len(self._known[0]) > 0

    def shortlist(self, mixture: Floats) -> Shortlist:
        sums = blend.mix(*self._sources, mixture)
        own, own_sums = blend.take_own(sums, self.history.items, self.history.visits)
        fresh = largest(sums, FRESH)
        again = own if len(own) <= OWN else own[largest(own_sums, OWN)]
        return Shortlist(sums, own, own_sums, np.concatenate((fresh, again)), len(fresh))

    def evidence(self, items: Indexes) -> Floats:
        """(items, `SIGNALS`): what the mixture weighs."""
        return blend.evidence(*self._sources, items)[:, : blend.SIGNALS]

    def features(self, items: Indexes) -> Floats:
        """(items, `FEATURES`): what the network weighs. For a personal reading, and at least one item."""
        history, taste, (known, strengths) = self.history, self.signals.taste, self._known
        vector = taste.folded(known[-blend.LONGEST_HISTORY :], strengths[-blend.LONGEST_HISTORY :])[0]
        found = blend.evidence(*self._sources, items)
        blend.describe(
            found, items, history.items, self.weights, history.visits, history.times, self.now,
            taste.factors.items.vectors, vector, self.signals.traits,
        )  # fmt: skip
        return found


def _positive_totals(table: SparseRows) -> Floats:
    matrix = sparse.csr_array((table.values.clip(0), table.indexes, table.starts), (len(table), table.width))
    totals: Floats = matrix.sum(axis=1)
    return totals


def _as_shares(table: SparseRows, counts: np.ndarray) -> SparseRows:
    """Scaled so that the links from a typical event add up to 1, as trending shares do."""
    totals = _positive_totals(table)
    if not totals.any():
        return table
    return replace(table, values=table.values / np.float32(np.average(totals, weights=counts * (totals > 0))))


def _traits(interest: sparse.csr_array) -> Floats:
    met, sizes = with_values(interest, 1), np.diff(interest.indptr)
    lengths, counts = np.log2(sizes.clip(1), dtype=np.float32), np.append(met.sum(axis=0), 0)
    audiences = (np.append(lengths @ met, 0) + np.average(lengths, weights=sizes)) / (counts + 1)
    shares = counts / (interest.nnz + PRIOR_PAIRS) + 0.05 / interest.shape[1]
    return np.column_stack([np.log2(shares), audiences]).astype(np.float32)
