"""Alternating least squares, for ranking (Hu, Koren and Volinsky, 2008) and for ratings."""

from dataclasses import dataclass

import numpy as np
from pydantic import Field

from app.engine.arrays import Floats, Indexes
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
    ridge: Ridge
    alpha: float

    def fold_in(self, items: Indexes, strengths: Floats) -> tuple[Floats, float]:
        return self.ridge.solve(items, 1 + self.alpha * strengths, np.ones(len(items), np.float32)), 0.0


def _start(data: Dataset, width: int, seed: int) -> tuple[Floats, Floats]:
    random = np.random.default_rng(seed)
    return (
        0.1 * random.standard_normal((data.n_users, width), np.float32),
        np.zeros((data.n_items, width), np.float32),
    )


def fit_ranking(data: Dataset, params: AlsParams, run: Run) -> AlsRanking:
    objective = Objective(params.regularization, params.frequency_scaling, params.unobserved_weight)
    weights = data.interest.copy()
    weights.data = 1 + params.alpha * weights.data
    users, items = alternate(
        weights, False, objective, *_start(data, params.factors, params.seed), params.iterations, run
    )
    diagonal, axes = objective.diagonal(items)
    factors = Factors.of(weights, users @ axes, items @ axes)
    ridge = Ridge(objective, factors.items.vectors, diagonal, int(np.isfinite(factors.items.biases).sum()))
    return AlsRanking(factors, ridge, params.alpha)


def fit_rating(data: Dataset, params: AlsRatingParams, run: Run) -> FactorRating:
    objective = Objective(
        params.regularization,
        params.frequency_scaling,
        params.unobserved_weight,
        params.bias_regularization if params.biases else None,
    )
    ratings, mean = data.ratings.copy(), float(data.ratings.data.mean())
    ratings.data -= mean * params.biases
    start = _start(data, params.factors + params.biases, params.seed)
    _, items = alternate(ratings, True, objective, *start, params.iterations, run)
    return FactorRating.of(
        items[:, : params.factors], objective, mean, items[:, -1] if params.biases else None
    )


ALS = Algorithm(
    "Alternating least squares: fast, and good on most data.",
    Form(AlsParams, fit_ranking),
    Form(AlsRatingParams, fit_rating),
)
