"""The regularised bias baseline (Koren, 2010): rating ≈ mean + item's bias + user's bias."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from app.engine.arrays import Floats, Indexes
from app.engine.model import RatingModel
from app.engine.strengths import History

#: A bias is shrunk as if this many further ratings had shown none.
SHRINKAGE = 5.0
_ROUNDS = 10


@dataclass(frozen=True)
class Baseline(RatingModel):
    """Users' biases are not stored: they follow from the live history."""

    mean: float
    item_biases: Floats
    shrinkage: float = SHRINKAGE

    @staticmethod
    def fit(ratings: sparse.csr_array, shrinkage: float = SHRINKAGE) -> "Baseline":
        """Alternating least squares on users × items, which holds at least one rating."""
        mean = float(ratings.data.mean(dtype=np.float64))
        values, rated = with_values(ratings, ratings.data - mean), with_values(ratings, 1)
        user_sums, item_sums = values.sum(axis=1), values.sum(axis=0)
        user_counts, item_counts = (np.maximum(rated.sum(axis=axis) + shrinkage, 1) for axis in (1, 0))
        user_biases = np.zeros(ratings.shape[0], np.float32)
        for _ in range(_ROUNDS):
            item_biases = (item_sums - user_biases @ rated) / item_counts
            user_biases = (user_sums - rated @ item_biases) / user_counts
        return Baseline(mean, item_biases.astype(np.float32), shrinkage)

    def predict(self, history: History, items: Indexes) -> Floats:
        return self.of_items(items) + self.user_bias(history)

    def of_items(self, items: Indexes) -> Floats:
        """The prediction for a user without bias. An item newer than the model gets the mean."""
        known = items < len(self.item_biases)
        return np.float32(self.mean) + self.item_biases.take(items, mode="clip") * known

    def user_bias(self, history: History) -> np.float32:
        rated = ~np.isnan(history.ratings)
        errors = history.ratings[rated] - self.of_items(history.items[rated])
        return np.float32(errors.sum(dtype=np.float64) / max(len(errors) + self.shrinkage, 1))

    def user_biases(self, ratings: sparse.csr_array) -> Floats:
        """`user_bias` of each row."""
        errors = ratings.data - self.of_items(ratings.indices)
        sums = with_values(ratings, errors) @ np.ones(ratings.shape[1])  # In double precision.
        biases: Floats = (sums / np.maximum(np.diff(ratings.indptr) + self.shrinkage, 1)).astype(np.float32)
        return biases

    def residuals(self, ratings: sparse.csr_array) -> sparse.csr_array:
        """What the baseline leaves unexplained, in the same places."""
        users = np.repeat(self.user_biases(ratings), np.diff(ratings.indptr))
        return with_values(ratings, ratings.data - self.of_items(ratings.indices) - users)

    def history_residuals(self, history: History) -> tuple[Indexes, Floats]:
        """The rated items that the model knows, and what the baseline leaves unexplained of each."""
        known = ~np.isnan(history.ratings) & (history.items < len(self.item_biases))
        return history.items[known], history.ratings[known] - self.predict(history, history.items[known])


def with_values(matrix: sparse.csr_array, values: Floats | float) -> sparse.csr_array:
    """Other values in the same places. The index arrays are shared, so never sort the result in place."""
    data = values if isinstance(values, np.ndarray) else np.full(matrix.nnz, values, np.float32)
    return sparse.csr_array((data, matrix.indices, matrix.indptr), matrix.shape)
