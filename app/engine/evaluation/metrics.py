"""How good one model's answers were."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from app.engine.arrays import Floats

LIST_METRICS = ("precision", "recall", "capped_recall", "ndcg", "hit_rate", "map")


def list_metrics(ranked: Sequence[int], wanted: set[int], n: int) -> tuple[float, ...]:
    """`LIST_METRICS` of the first `n` places. Capped recall and MAP divide by the most hits possible."""
    places = np.array([place for place, item in enumerate(ranked[:n], 1) if item in wanted])
    hits, possible = len(places), min(n, len(wanted))
    if not hits:
        return (0.0,) * len(LIST_METRICS)
    ndcg = np.sum(1 / np.log2(places + 1)) / np.sum(1 / np.log2(np.arange(possible) + 2))
    average_precision = np.sum(np.arange(1, hits + 1) / places) / possible
    return hits / n, hits / len(wanted), hits / possible, ndcg, 1.0, average_precision


class Tally:
    """Keeps each observation with its user, so that two models can be compared user by user."""

    def __init__(self, n: int) -> None:
        self.n = n
        self._observations: dict[str, list[tuple[int, float]]] = defaultdict(list)
        self._shown: set[int] = set()
        #: The number of items that could have been shown.
        self.catalog_size = 0

    def add_list(self, user: int, ranked: Sequence[int], wanted: set[int]) -> None:
        self._shown.update(ranked[: self.n])
        for name, value in zip(LIST_METRICS, list_metrics(ranked, wanted, self.n), strict=True):
            self._observations[name].append((user, value))

    def add_whole_ranking(self, user: int, ranked: Sequence[int], wanted: set[int]) -> None:
        """The percentile rank of Hu, Koren and Volinsky: 0 at the top, 1 at the end, 0.5 by chance."""
        shares = np.flatnonzero(np.isin(ranked, list(wanted))) / max(1, len(ranked) - 1)
        self._observations["mean_percentile_rank"] += [(user, share) for share in shares.tolist()]

    def add_ratings(self, user: int, predicted: Floats, actual: Floats) -> None:
        errors = np.abs(predicted - actual).tolist()
        self._observations["mae"] += [(user, error) for error in errors]
        self._observations["mse"] += [(user, error * error) for error in errors]

    @property
    def lists(self) -> int:
        return len(self._observations["ndcg"])

    def summary(self) -> dict[str, float]:
        """The mean of each metric that had anything to measure."""
        means = {
            name: float(np.mean([value for _, value in rows]))
            for name, rows in self._observations.items()
            if rows
        }
        if self.lists:
            means["coverage"] = len(self._shown) / max(1, self.catalog_size)
        if "mse" in means:
            means["rmse"] = means.pop("mse") ** 0.5
        return means

    def by_user(self, metric: str) -> NDArray[np.float64]:
        """Each user's mean, in order of user."""
        users, values = np.array(self._observations[metric]).reshape(-1, 2).T
        _, slots, counts = np.unique(users, return_inverse=True, return_counts=True)
        return np.bincount(slots, values) / counts
