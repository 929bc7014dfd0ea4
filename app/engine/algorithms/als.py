"""Alternating least squares, for ranking (Hu, Koren and Volinsky, 2008) and for ratings."""

import math
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator
from scipy import sparse

from app.domain.errors import TrainingError
from app.engine.arrays import Floats, Indexes, Offsets
from app.engine.dataset import Dataset
from app.engine.fitting import Algorithm, Form, Params, Run
from app.engine.solvers import gpu
from app.engine.solvers.baseline import SHRINKAGE, Baseline, with_values
from app.engine.solvers.factors import FactorRanking, FactorRating, Factors
from app.engine.solvers.least_squares import Objective, Ridge, Solution, alternate
from app.engine.solvers.shrinkage import Spectrum, used

#: Scores aim at 1. A model that cannot reach this has learned nothing.
_VANISHED = 1e-9


class _SharedParams(Params):
    regularization: float | None = Field(
        None, ge=0, le=1e9, description="The penalty on a vector's squared length. Unset: from the data."
    )
    frequency_scaling: float | None = Field(
        None,
        ge=0,
        le=1,
        description="The penalty is multiplied by the summed weight of the user or item, to this power. "
        "Unset: 0 where `regularization` is given, otherwise 0.5.",
    )
    seed: int = Field(0, ge=0, le=2**32, description="Seeds the starting vectors.")

    def objective(self, unobserved_weight: float) -> Objective:
        usual = 0.5 if self.regularization is None else 0.0
        scaling = usual if self.frequency_scaling is None else self.frequency_scaling
        return Objective(self.regularization or 0.0, scaling, unobserved_weight)


class AlsParams(_SharedParams):
    factors: int = Field(64, ge=1, le=1024, description="The length of each vector.")
    iterations: int = Field(15, ge=1, le=1000, description="Rounds over the items and the users.")
    alpha: float | None = Field(
        None,
        ge=0,
        le=1e6,
        description="A pair with events weighs 1 + alpha × strength. Unset: from the data.",
    )
    unobserved_weight: float = Field(1, ge=0, le=1, description="The weight of a pair with no events.")
    device: Literal["cpu", "cuda"] = Field(
        "cpu", description="`cuda` trains on a GPU, with a constant penalty."
    )

    @model_validator(mode="after")
    def _suits_the_device(self) -> Self:
        if self.device == "cuda" and (self.frequency_scaling or self.unobserved_weight != 1):
            raise ValueError("device=cuda trains only with frequency_scaling=0 and unobserved_weight=1")
        if self.device == "cuda" and not gpu.is_available():
            raise ValueError(
                "device=cuda needs an NVIDIA GPU and the `gpu` extra with CUDA support, and this machine lacks "
                "one of them. Use device=cpu, or run `nextpick train` on a machine that has both"
            )
        return self


class AlsRatingParams(_SharedParams):
    factors: int = Field(50, ge=1, le=1024, description="The length of each vector.")
    iterations: int = Field(10, ge=1, le=1000, description="Rounds over the items and the users.")
    unobserved_weight: float = Field(0, ge=0, le=1, description="The weight of a pair with no rating.")
    biases: bool = Field(True, description="Fit a mean, and a bias for each user and item.")
    bias_regularization: float = Field(SHRINKAGE, ge=0, le=1e9, description="The penalty on a squared bias.")


@dataclass(frozen=True)
class AlsRanking(FactorRanking):
    """Its vectors are padded with zeros beyond `n_factors`."""

    ridge: Ridge
    n_factors: int

    @staticmethod
    def of(solution: Solution, n_factors: int) -> "AlsRanking":
        users, items, ridge, counts = solution
        if np.linalg.norm(users) * np.linalg.norm(items) < _VANISHED:
            raise TrainingError(
                "The penalty shrank every vector to nothing. Lower or unset `regularization`."
            )
        return AlsRanking(Factors.of(counts, users, items), ridge, n_factors)

    def fold_in(self, items: Indexes, strengths: Floats) -> tuple[Floats, float]:
        starts = np.array([0, len(items)])
        return self.ridge.solve(self.factors.items.vectors, starts, items, strengths)[0], 0.0

    def fold_in_each(self, starts: Offsets, items: Indexes, strengths: Floats) -> tuple[Floats, Floats]:
        vectors = self.ridge.solve(self.factors.items.vectors, starts, items, strengths)
        return vectors, np.zeros(len(vectors), np.float32)


def fit_ranking(data: Dataset, params: AlsParams, run: Run) -> AlsRanking:
    interest, last = data.interest, run.previous
    if params.device == "cuda":
        objective = ranking_objective(interest, params.model_copy(update={"frequency_scaling": 0}))
        solution = gpu.alternate(interest, objective, params.factors, params.iterations, params.seed, run)
    else:
        earlier = last.factors.items.vectors[:, : last.n_factors] if isinstance(last, AlsRanking) else None
        start = _start(data.n_items, params.factors, params.seed, 1, earlier)
        solution = alternate(interest, ranking_objective(interest, params), start, params.iterations, run)
    return AlsRanking.of(solution, params.factors)


def ranking_objective(interest: sparse.csr_array, params: AlsParams) -> Objective:
    """The rarer events are, the more each counts; and the fewer a vector has, the more it is shrunk."""
    alpha = params.alpha
    if alpha is None:
        rarity = math.prod(used(interest)) / interest.nnz
        alpha = rarity ** (1 / 3) / float(interest.data.mean(dtype=np.float64))
    objective = replace(params.objective(params.unobserved_weight), alpha=alpha)
    if params.regularization is not None:
        return objective
    spectrum = Spectrum(interest, objective)
    penalty = (0.4 + 1.4 * spectrum.sparseness) * spectrum.noise()
    # On a site with a handful of events, all would look like noise.
    return replace(objective, regularization=min(penalty, 0.5 * spectrum.strongest()))


def fit_rating(data: Dataset, params: AlsRatingParams, run: Run) -> FactorRating:
    mean, last = float(data.ratings.data.mean(dtype=np.float64)), run.previous
    ratings = with_values(data.ratings, data.ratings.data - mean * params.biases)
    earlier = last.vectors[:-1, : last.factors] if isinstance(last, FactorRating) else None
    size = math.sqrt(np.abs(ratings.data).mean(dtype=np.float64))
    start = _start(data.n_items, params.factors, params.seed, size, earlier)
    objective = rating_objective(data.ratings, params)
    items = alternate(ratings, objective, start, params.iterations, run).items
    biases = items[:, params.factors] if params.biases else None
    return FactorRating.of(items[:, : params.factors], objective, mean, biases)


def rating_objective(ratings: sparse.csr_array, params: AlsRatingParams) -> Objective:
    biases = params.bias_regularization if params.biases else None
    objective = replace(params.objective(params.unobserved_weight), bias_regularization=biases)
    if params.regularization is not None:
        return objective
    spectrum = Spectrum(Baseline.fit(ratings).residuals(ratings), objective)
    return replace(objective, regularization=(0.75 + min(spectrum.sparseness, 0.5)) * spectrum.noise())


def _start(n_items: int, factors: int, seed: int, size: float, earlier: Floats | None) -> Floats:
    """Noise, plus the last model's vectors. Without noise, a factor that it left unused could never grow."""
    start: Floats = np.random.default_rng(seed).random((n_items, factors), np.float32) - 0.5
    start *= size / math.sqrt(factors)
    if earlier is not None:
        shared = earlier[:n_items, :factors]
        start[: len(shared), : shared.shape[1]] *= 0.1
        start[: len(shared), : shared.shape[1]] += shared
    return start


ALS = Algorithm(
    "Alternating least squares: fast, and good on most data.",
    Form(AlsParams, fit_ranking),
    Form(AlsRatingParams, fit_rating),
)
