"""Singular value decomposition: truncated for ranking, and as iterative imputation for ratings."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from pydantic import Field
from scipy import sparse

from app.engine.arrays import Floats, Indexes
from app.engine.dataset import Dataset
from app.engine.fitting import Algorithm, Form, Params, Run
from app.engine.kernels.threads import serial_blas
from app.engine.solvers.baseline import SHRINKAGE, Baseline, with_values
from app.engine.solvers.factors import FactorRanking, FactorRating, Factors
from app.engine.solvers.imputation import Guess, Replay, Round, impute, neighbour_estimates
from app.engine.solvers.least_squares import Objective
from app.engine.solvers.low_rank import LowRank, Operator, power_step, product, random_start
from app.engine.solvers.margins import ITEMS, Margins, cell_counts

#: An item counts as having this much more strength, so that one user's rarities don't make a direction.
_ITEM_PRIOR = 5


class SvdParams(Params):
    factors: int = Field(128, ge=1, le=1024, description="The singular values kept.")
    iterations: int = Field(10, ge=1, le=1000, description="Rounds of subspace iteration.")
    user_scaling: float = Field(
        0.4, ge=0, le=1, description="A user's row is divided by this power of its total strength."
    )
    item_scaling: float = Field(
        0.35, ge=0, le=1, description="An item's column is divided by this power of its total strength."
    )
    weighting: float = Field(
        0.7,
        ge=0,
        le=4,
        description="A direction counts by this power of its singular value; 0 for all alike.",
    )
    popularity: float = Field(
        0.5,
        ge=0,
        le=2,
        description="How much of the items' scaling is undone in the scores; 1 for all of it.",
    )
    seed: int = Field(0, ge=0, description="Seeds the starting directions.")


class SvdRatingParams(Params):
    factors: int = Field(47, ge=1, le=1024, description="The singular values kept.")
    iterations: int = Field(60, ge=1, le=1000, description="The most rounds of filling the gaps.")
    start: Literal["baseline", "row_mean", "neighbors"] = Field(
        "baseline",
        description="What first fills the gaps; neighbors: the baseline plus neighbours' estimates.",
    )
    shrinkage: float | None = Field(
        None, ge=0, le=1e12, description="Taken from each singular value. Unset, it suits the data."
    )
    biases: bool = Field(True, description="Decompose what the bias baseline leaves of the ratings.")
    momentum: bool = Field(True, description="Aim each round ahead, which settles in far fewer rounds.")
    tolerance: float = Field(
        0.05,
        ge=0,
        le=1,
        description="Stop once a round changes the fill by less than this share of the most.",
    )
    power_steps: int = Field(1, ge=1, le=100, description="Steps of subspace iteration in each round's SVD.")
    seed: int = Field(0, ge=0, description="Seeds the starting directions.")


@dataclass(frozen=True)
class SvdRanking(FactorRanking):
    #: Turns an item's stored vector and strength into its part of a user's vector.
    gains: Floats

    def fold_in(self, items: Indexes, strengths: Floats) -> tuple[Floats, float]:
        return (strengths * self.gains[items]) @ self.factors.items.vectors[items], 0.0


def fit_ranking(data: Dataset, params: SvdParams, run: Run) -> SvdRanking:
    interest = data.interest
    user_scales = (interest.sum(axis=1) + 1e-9) ** -params.user_scaling
    item_scales = (interest.sum(axis=0) + _ITEM_PRIOR) ** -params.item_scaling
    scales = np.repeat(user_scales, np.diff(interest.indptr)) * item_scales[interest.indices]
    normalised = with_values(interest, interest.data * scales)
    matrix = Operator(normalised, normalised.T.tocsr())
    energy = np.square(normalised.data).sum(dtype=np.float64)
    start = random_start(interest.shape, params.factors, params.seed)
    with serial_blas():
        for done in range(1, params.iterations + 1):
            svd = power_step(matrix, start, run.threads)
            start, explained = svd.short, np.square(svd.values[: params.factors]).sum()
            run.report(done / params.iterations, max(0, 1 - explained / energy))
        items = svd.truncated(params.factors, power=params.weighting).right
    del svd
    items /= item_scales[:, None] ** params.popularity
    gains = item_scales ** (1 + params.popularity)
    users = product(with_values(interest, interest.data * gains[interest.indices]), items, run.threads)
    factors = Factors.of(cell_counts(interest), users[:, : params.factors], items[:, : params.factors])
    return SvdRanking(factors, gains)


def fit_rating(data: Dataset, params: SvdRatingParams, run: Run) -> FactorRating | Replay:
    ratings, baseline, shrinkage = data.ratings, Baseline.fit(data.ratings), params.shrinkage
    if shrinkage is None:
        shrinkage = Margins.of(baseline.residuals(ratings)).noise_floor
    # Shrinkage draws the fill towards zero, which must then stand for the mean rating.
    centre = baseline.mean if shrinkage else 0.0
    centred = with_values(ratings, ratings.data - centre), replace(baseline, mean=baseline.mean - centre)
    largest = 0.0
    with serial_blas():
        for done, latest in enumerate(rounds(*centred, shrinkage, params, run), 1):
            run.report(done / params.iterations, latest.loss)
            largest = max(largest, latest.change)
            if done == params.iterations or latest.change < params.tolerance * largest:
                break
    vectors = latest.fitted.right[:, : params.factors] * (cell_counts(ratings)[ITEMS] > 0)[:, None]
    if not shrinkage:
        directions = vectors / np.linalg.norm(vectors, axis=0).clip(1e-30)
        return Replay(baseline, directions, done, params.start == "row_mean", params.biases)
    # Where the rounds settle, a user's row is this ridge regression on the items' (Hastie et al., 2015).
    objective = Objective(shrinkage, bias_regularization=SHRINKAGE if params.biases else None)
    return FactorRating.of(vectors, objective, baseline.mean, baseline.item_biases * params.biases)


def rounds(
    ratings: sparse.csr_array, baseline: Baseline, shrinkage: float, params: SvdRatingParams, run: Run
) -> Iterator[Round]:
    """Of the ratings; with `biases`, of what the baseline leaves of them."""
    residuals = baseline.residuals(ratings)
    # Indexes without ratings take no part, so that they cannot sway the others.
    counts, item_counts = cell_counts(ratings)
    users, items = (counts > 0).astype(np.float32), (item_counts > 0).astype(np.float32)
    expected = LowRank(
        np.column_stack([baseline.user_biases(ratings), users]),
        np.column_stack([items, items * (baseline.mean + baseline.item_biases)]),
    )
    terms: tuple[LowRank, ...] = () if params.biases else (expected,)
    if params.start == "row_mean":
        means = LowRank((ratings.sum(axis=1) / counts.clip(1)).astype(np.float32)[:, None], items[:, None])
        terms = (means, expected.times(-1)) if params.biases else (means,)
    estimates = neighbour_estimates(residuals, run.part(0, 0)) if params.start == "neighbors" else None
    return impute(
        residuals if params.biases else ratings, Guess(terms, estimates), rank=params.factors,
        shrinkage=shrinkage, momentum=params.momentum, steps=params.power_steps, seed=params.seed,
        threads=run.threads,
    )  # fmt: skip


SVD = Algorithm(
    "Singular value decomposition: quick, steady lists, with no step size to set.",
    Form(SvdParams, fit_ranking),
    Form(SvdRatingParams, fit_rating),
)
