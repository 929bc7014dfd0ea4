"""Alternating least squares, for ranking (Hu, Koren and Volinsky, 2008) and for ratings."""

from dataclasses import dataclass

import numpy as np
from pydantic import Field

from app.engine.arrays import Floats, Indexes, Offsets
from app.engine.baseline import with_values
from app.engine.dataset import Dataset
from app.engine.factors import FactorRanking, FactorRating, Factors
from app.engine.fitting import Algorithm, Form, Params, Run
from app.engine.least_squares import Objective, Ridge, alternate


class AlsParams(Params):
    factors: int = Field(64, ge=1, le=1024, description="The length of each vector.")
    iterations: int = Field(15, ge=1, le=1000, description="Rounds over the users and the items.")
    regularization: float = Field(0.01, ge=0, le=1e9, description="The penalty on a vector's squared length.")
    frequency_scaling: float = Field(
        1, ge=0, le=1, description="The penalty grows with this power of weight."
    )
    alpha: float = Field(3, ge=0, le=1e6, description="A pair with events weighs 1 + alpha × strength.")
    unobserved_weight: float = Field(1, ge=0, le=1, description="The weight of a pair with no events.")
    seed: int = Field(0, ge=0, description="Seeds the starting vectors.")


class AlsRatingParams(Params):
    factors: int = Field(63, ge=1, le=1024, description="The length of each vector.")
    iterations: int = Field(10, ge=1, le=1000, description="Rounds over the users and the items.")
    regularization: float = Field(1.5, ge=0, le=1e9, description="The penalty on a vector's squared length.")
    frequency_scaling: float = Field(
        0.5, ge=0, le=1, description="The penalty grows with this power of weight."
    )
    unobserved_weight: float = Field(0, ge=0, le=1, description="The weight of a pair with no rating.")
    biases: bool = Field(True, description="Fit a mean, and a bias for each user and item.")
    bias_regularization: float = Field(5, ge=0, le=1e9, description="The penalty on a squared bias.")
    seed: int = Field(0, ge=0, description="Seeds the starting vectors.")


@dataclass(frozen=True)
class AlsRanking(FactorRanking):
    """Its vectors are padded with zeros beyond `n_factors`."""

    ridge: Ridge
    n_factors: int

    def fold_in(self, items: Indexes, strengths: Floats) -> tuple[Floats, float]:
        starts = np.array([0, len(items)])
        return self.ridge.solve(self.factors.items.vectors, starts, items, strengths)[0], 0.0

    def fold_in_each(self, starts: Offsets, items: Indexes, strengths: Floats) -> tuple[Floats, Floats]:
        vectors = self.ridge.solve(self.factors.items.vectors, starts, items, strengths)
        return vectors, np.zeros(len(vectors), np.float32)


def fit_ranking(data: Dataset, params: AlsParams, run: Run) -> AlsRanking:
    objective = Objective(
        params.regularization, params.frequency_scaling, params.unobserved_weight, alpha=params.alpha
    )
    last = run.previous
    earlier = last.factors.items.vectors[:, : last.n_factors] if isinstance(last, AlsRanking) else None
    start = _start(data.n_items, params.factors, params.seed, earlier)
    users, items, ridge = alternate(data.interest, objective, start, params.iterations, run)
    return AlsRanking(Factors.of(data.interest, users, items), ridge, params.factors)


def fit_rating(data: Dataset, params: AlsRatingParams, run: Run) -> FactorRating:
    objective = Objective(
        params.regularization,
        params.frequency_scaling,
        params.unobserved_weight,
        params.bias_regularization if params.biases else None,
    )
    mean, last = float(data.ratings.data.mean(dtype=np.float64)), run.previous
    ratings = with_values(data.ratings, data.ratings.data - mean * params.biases)
    earlier = last.vectors[:-1, : last.factors] if isinstance(last, FactorRating) else None
    start = _start(data.n_items, params.factors, params.seed, earlier)
    items = alternate(ratings, objective, start, params.iterations, run).items
    biases = items[:, params.factors] if params.biases else None
    return FactorRating.of(items[:, : params.factors], objective, mean, biases)


def _start(n_items: int, factors: int, seed: int, earlier: Floats | None) -> Floats:
    """Noise, plus the last model's vectors. Without noise, a factor that it left unused could never grow."""
    start: Floats = (np.random.default_rng(seed).random((n_items, factors), np.float32) - 0.5) / factors**0.5
    if earlier is not None:
        shared = earlier[:n_items, :factors]
        start *= 0.1
        start[: len(shared), : shared.shape[1]] += shared
    return start


ALS = Algorithm(
    "Alternating least squares: fast, and good on most data.",
    Form(AlsParams, fit_ranking),
    Form(AlsRatingParams, fit_rating),
)
