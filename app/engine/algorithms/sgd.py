"""Stochastic gradient descent: BPR for ranking (Rendle et al., 2009), and factorised ratings (Funk, 2006)."""

import math
from dataclasses import dataclass

import numpy as np
from pydantic import Field

from app.domain.errors import TrainingError
from app.engine.arrays import Floats, Indexes
from app.engine.dataset import Dataset
from app.engine.fitting import Algorithm, Form, Params, Run
from app.engine.kernels.logistic import regress
from app.engine.solvers.baseline import SHRINKAGE, with_values
from app.engine.solvers.descent import PairDescent, RatingDescent
from app.engine.solvers.factors import FactorRanking, FactorRating, Factors
from app.engine.solvers.least_squares import Objective
from app.engine.solvers.margins import ITEMS

#: The steps that BPR aims to stay within by default.
_STEPS = 200_000_000
_FOLD_IN_PAIRS = 1024
#: An exact solution fits a history more tightly than noisy steps do, so it takes a multiple of the penalty.
_FOLD_IN_PENALTY = 2
#: Fewer held-out ratings than this are too noisy to stop by; more than the most add nothing.
_FEWEST_HELD, _MOST_HELD = 500, 100_000
#: Epochs over everything, once the held-out ratings have done their job.
_CLOSING_EPOCHS = 3


class BprParams(Params):
    factors: int = Field(64, ge=1, le=1024, description="The length of each vector.")
    iterations: int | None = Field(
        None, ge=1, le=10_000, description="Passes over the pairs. Unset: 100, falling to 40 on large data."
    )
    learning_rate: float = Field(0.08, gt=0, le=100, description="The size of each step in the first half.")
    regularization: float = Field(0.02, ge=0, le=100, description="The penalty in each step.")
    popularity: float = Field(
        0.6, ge=0, le=2, description="How much of an item's log popularity is added to its score."
    )
    seed: int = Field(0, ge=0, description="Seeds the starting vectors and the samples.")


class SgdRatingParams(Params):
    factors: int = Field(63, ge=1, le=1024, description="The length of each vector.")
    iterations: int = Field(150, ge=1, le=10_000, description="The most epochs: passes over the ratings.")
    learning_rate: float = Field(0.01, gt=0, le=100, description="The size of each step.")
    regularization: float = Field(0.09, ge=0, le=100, description="The penalty in each step.")
    biases: bool = Field(True, description="Fit a mean, and a bias for each user and item.")
    loss_threshold: float = Field(
        0,
        ge=0,
        le=1e18,
        description="Stop once the mean squared error on the training ratings is below this.",
    )
    holdout: float = Field(
        0.05, ge=0, le=0.5, description="The share of ratings that decides when to stop; 0 for no early stop."
    )
    patience: int = Field(
        10, ge=1, le=10_000, description="Stop after this many epochs with no fall in the held-out error."
    )
    seed: int = Field(0, ge=0, description="Seeds the starting vectors and the order of the ratings.")


def _diverged() -> TrainingError:
    return TrainingError("sgd diverged: its steps overshoot. Lower `learning_rate`, or `regularization`.")


def _require_sound(*tables: Floats) -> None:
    """Sound vectors have lengths of a few units. NaN fails the comparison too."""
    if not all(-1e3 < table.min() <= table.max() < 1e3 for table in tables):
        raise _diverged()


@dataclass(frozen=True)
class BprRanking(FactorRanking):
    #: The items' biases as trained, without their popularity.
    biases: Floats
    #: Items drawn as training draws them: by popularity, in no order.
    negatives: Indexes
    regularization: float

    def fold_in(self, items: Indexes, strengths: Floats) -> tuple[Floats, float]:
        """BPR's objective for one user is a logistic regression on (liked item − other item)."""
        size = len(items) * math.ceil(_FOLD_IN_PAIRS / len(items))
        liked, others = np.resize(np.sort(items), size), np.resize(self.negatives, size)
        hits = np.isin(others, items, invert=True).astype(np.float32)
        vectors = self.factors.items.vectors
        penalties = np.full(vectors.shape[1], self.regularization * hits.sum(), np.float32)
        design, offsets = vectors.take(liked, axis=0), self.biases.take(liked) - self.biases.take(others)
        design -= vectors.take(others, axis=0)
        return regress(design, offsets, hits, np.zeros_like(hits), penalties), 0.0


def fit_ranking(data: Dataset, params: BprParams, run: Run) -> BprRanking:
    liked = data.interest
    epochs = params.iterations or min(100, max(40, _STEPS // liked.nnz))
    descent = PairDescent(liked, params.factors, params.seed, run.threads)
    for done in range(1, epochs + 1):
        # Slowing to a halt over the second half takes the noise of the last steps out.
        rate = params.learning_rate * min(1, 2 * (epochs + 1 - done) / epochs)
        wrong = descent.sweep(rate, params.regularization)
        _require_sound(descent.items)
        run.report(done / epochs, wrong)
    # Rivals are drawn by popularity, so the scores leave popularity out. Lists need some back.
    counts, biases = descent.counts, descent.item_biases
    served = biases + params.popularity * np.log(counts[ITEMS].clip(1))
    users, items = (side[:, : params.factors] for side in (descent.users, descent.items))
    factors = Factors.of(counts, users, items, served)
    negatives = np.random.default_rng(params.seed).choice(liked.indices, 4 * _FOLD_IN_PAIRS)
    return BprRanking(factors, biases, negatives, _FOLD_IN_PENALTY * params.regularization)


def fit_rating(data: Dataset, params: SgdRatingParams, run: Run) -> FactorRating:
    ratings = data.ratings
    mean = float(ratings.data.mean(dtype=np.float64))
    values = ratings.data - mean * params.biases
    # In this unit, one step size and one penalty suit a scale of 5 stars and one of 100 points.
    unit = max(float(values.std()), 0 if params.biases else abs(mean) / 4) or 1.0
    held, share = np.zeros(ratings.nnz, np.bool_), min(params.holdout, _MOST_HELD / ratings.nnz)
    if share * ratings.nnz >= _FEWEST_HELD:
        held = np.random.default_rng(params.seed).random(ratings.nnz, np.float32) < share
    descent = RatingDescent(
        with_values(ratings, values / unit), held, params.factors, params.seed, run.threads
    )
    _descend(descent, ratings.nnz, int(held.sum()), unit, params, run)
    objective = Objective(
        params.regularization * unit, 1, bias_regularization=SHRINKAGE if params.biases else None
    )
    vectors = descent.items[:, : params.factors] * math.sqrt(unit)
    return FactorRating.of(vectors, objective, mean, descent.item_biases * unit if params.biases else None)


def _descend(
    descent: RatingDescent, count: int, n_held: int, unit: float, params: SgdRatingParams, run: Run
) -> None:
    steps = params.learning_rate, params.learning_rate * params.biases, params.regularization
    lowest, lowest_at, last = math.inf, 0, params.iterations
    for epoch in range(1, params.iterations + 1):
        closing = epoch > last - _CLOSING_EPOCHS
        squares = descent.sweep(False, *steps)
        held_squares = (descent.sweep(True, *steps) if closing else descent.sweep(True)) if n_held else 0.0
        loss = squares / (count - n_held)
        if not squares + held_squares < 100 * count:  # Guessing zero errs by at most 4 units. NaN fails too.
            raise _diverged()
        run.report(epoch / params.iterations, loss * unit**2)
        if held_squares < lowest:
            lowest, lowest_at = held_squares, epoch
        if loss * unit**2 < params.loss_threshold:
            last = min(last, epoch + _CLOSING_EPOCHS * (n_held > 0))
        if n_held and epoch - lowest_at >= params.patience:
            last = min(last, epoch + _CLOSING_EPOCHS)
        if epoch == last:
            break
    _require_sound(descent.items, descent.item_biases)  # No error was measured after the very last steps.


SGD = Algorithm(
    "Stochastic gradient descent: BPR for lists, and classic matrix factorisation for ratings.",
    Form(BprParams, fit_ranking),
    Form(SgdRatingParams, fit_rating),
)
