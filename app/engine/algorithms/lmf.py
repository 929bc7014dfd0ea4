"""Logistic matrix factorisation (Johnson, 2014): the chance of interest is sigmoid(x·y + both biases)."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

import numpy as np
from pydantic import Field

from app.domain.errors import TrainingError
from app.engine.algorithms.als import ALS
from app.engine.arrays import Floats, Indexes
from app.engine.dataset import Dataset
from app.engine.fitting import Algorithm, Form, Params, Run
from app.engine.kernels.logistic import regress
from app.engine.kernels.threads import serial_blas
from app.engine.solvers.baseline import with_values
from app.engine.solvers.climbing import BAND, Climb, HalfRound, on_threads
from app.engine.solvers.factors import FactorRanking, Factors
from app.engine.solvers.logistic import Sampler, sigmoid
from app.engine.solvers.margins import ITEMS, USERS, Margins

_MEAN_CONFIDENCE = 10
#: The default penalty, as a share of the gradient's noise floor.
_PENALTY_SHARE = 0.4
_FOLD_IN_NEGATIVES = 1024


class LmfParams(Params):
    factors: int = Field(192, ge=1, le=1024, description="The length of each vector.")
    iterations: int = Field(40, ge=1, le=1000, description="Rounds of one step for users and one for items.")
    learning_rate: float = Field(0.2, gt=0, le=100, description="The size of AdaGrad's first step.")
    regularization: float | None = Field(
        None, ge=0, le=1e9, description="The penalty on a vector's squared length. Unset, it suits the data."
    )
    confidence: Literal["linear", "log"] = Field(
        "linear", description="A pair's confidence: alpha × strength, or alpha × log(1 + strength / epsilon)."
    )
    alpha: float | None = Field(
        None, ge=1e-3, le=1e6, description="Scales the confidence. Unset, the mean confidence is 10."
    )
    epsilon: float = Field(1, ge=1e-9, le=1e6, description="The unit of strength in the log confidence.")
    negatives: int = Field(
        1024, ge=1, le=10**9,
        description="Items sampled for a user's step, and users for an item's. Exact if there are no more.",
    )  # fmt: skip
    seed: int = Field(0, ge=0, description="Seeds the starting vectors and the samples.")


@dataclass(frozen=True)
class Confidence:
    alpha: float
    #: None for the linear form.
    epsilon: float | None

    @staticmethod
    def unscaled(params: LmfParams) -> "Confidence":
        return Confidence(1, params.epsilon if params.confidence == "log" else None)

    def of(self, strengths: Floats) -> Floats:
        return self.alpha * (strengths if self.epsilon is None else np.log1p(strengths / self.epsilon))


@dataclass(frozen=True)
class LmfRanking(FactorRanking):
    confidence: Confidence
    regularization: float
    #: A fixed sample that stands for all the items, and how many each stands for.
    negatives: Indexes
    weights: Floats

    def fold_in(self, items: Indexes, strengths: Floats) -> tuple[Floats, float]:
        # The history's own items count exactly, and the sample stands for the others.
        others = ~np.isin(self.negatives, items)
        table, rows = self.factors.items, np.concatenate([items, self.negatives[others]])
        design = np.column_stack([table.vectors[rows], np.ones(len(rows), np.float32)])
        hits, misses = np.zeros(len(rows), np.float32), np.ones(len(rows), np.float32)
        hits[: len(items)], misses[len(items) :] = self.confidence.of(strengths), self.weights[others]
        penalties = np.full(design.shape[1], self.regularization, np.float32)
        penalties[-1] = 0
        solution = regress(design, table.biases[rows], hits, misses, penalties)
        return solution[:-1], float(solution[-1])

    def probabilities(self, scores: Floats) -> Floats:
        return sigmoid(scores)


class _Side:
    """The users or the items. A user's row is (x, bias, 1) and an item's (y, 1, bias): scores are dots."""

    def __init__(self, margins: Margins, side: int, params: LmfParams, random: np.random.Generator) -> None:
        masses, n_rows, n_columns = (
            margins.masses[side],
            len(margins.counts[side]),
            len(margins.counts[1 - side]),
        )
        self.side, self._bias_column = side, side - 2
        self.sampler = Sampler(margins.counts[side], params.negatives)
        self.rows = 0.05 * random.standard_normal((n_rows, params.factors + 2), np.float32)
        self.rows[:, -2:] = 1
        # The biases start where they would end if users chose items by popularity alone.
        self.rows[:, self._bias_column] = (
            np.log(masses / masses.mean()) + np.log(masses.mean() / n_columns) / 2
        )
        self._squares = np.full((n_rows, 2), 1e-6, np.float32)

    def step(self, first: int, gradient: Floats, penalty: float, learning_rate: float) -> None:
        """AdaGrad on the rows from `first`. A vector's coordinates share one sum of squares."""
        rows, squares = self.rows[first : first + len(gradient)], self._squares[first : first + len(gradient)]
        slopes, bias_slopes = gradient[:, :-2] - penalty * rows[:, :-2], gradient[:, self._bias_column]
        squares[:, 0] += np.einsum("ij,ij->i", slopes, slopes) / slopes.shape[1]
        squares[:, 1] += np.square(bias_slopes)
        rates = learning_rate / np.sqrt(squares)
        rows[:, :-2] += rates[:, :1] * slopes
        rows[:, self._bias_column] += rates[:, 1] * bias_slopes


def ascend(
    margins: Margins, climb: Climb, penalty: float, params: LmfParams, run: Run
) -> tuple[Floats, Floats]:
    """The rows of the users and of the items, as `_Side` lays them out. No row or column is empty."""
    random = np.random.default_rng(params.seed)
    users, items = _Side(margins, USERS, params, random), _Side(margins, ITEMS, params, random)

    def half_round(moving: _Side, fixed: _Side) -> float:
        """Steps one side, and returns the loss from before."""
        offsets = random.random(-(-len(moving.rows) // BAND))
        norms = sum(float(np.einsum("ij,ij->", s.rows[:, :-2], s.rows[:, :-2])) for s in (users, items))
        half = HalfRound(moving.side, moving.rows, fixed.rows, fixed.sampler, offsets)
        step = partial(moving.step, penalty=penalty, learning_rate=params.learning_rate)
        return penalty / 2 * norms - climb(half, step)

    losses: list[float] = []
    with serial_blas():  # The blocks have the threads.
        for done in range(1, params.iterations + 1):
            losses += half_round(users, items), half_round(items, users)
            run.report(done / params.iterations, losses[-1] / margins.nnz)
    # AdaGrad backs off by itself after a step too far, so only the end is judged. NaN fails too.
    if not losses[-1] < 2 * losses[0]:
        raise TrainingError(
            "lmf diverged: its loss ended far above its start. Lower `learning_rate` or raise `iterations`."
        )
    return users.rows, items.rows


def _suitable_penalty(confidence: Margins) -> float:
    """A taste survives if it stands out of the gradient by more than the penalty: so scale it to chance."""
    return _PENALTY_SHARE * confidence.noise_floor / (1 + confidence.mean * confidence.density)


def fit_ranking(data: Dataset, params: LmfParams, run: Run) -> LmfRanking:
    cells = with_values(data.interest, Confidence.unscaled(params).of(data.interest.data))
    margins = Margins.of(cells)

    def climber(alpha: float) -> Climb:
        users, items = (counts > 0 for counts in margins.counts)
        return on_threads(with_values(cells, alpha * cells.data)[users][:, items], run.threads)

    return fit_cells(margins, climber, params, run)


def fit_cells(
    unscaled: Margins, climber: Callable[[float], Climb], params: LmfParams, run: Run
) -> LmfRanking:
    """`climber(alpha)` works on alpha times the unscaled confidences, less their empty rows and columns."""
    alpha, counts = params.alpha or _MEAN_CONFIDENCE / unscaled.mean, unscaled.counts
    margins, confidence = unscaled.packed(alpha), replace(Confidence.unscaled(params), alpha=alpha)
    penalty = _suitable_penalty(margins) if params.regularization is None else params.regularization
    users, items = (np.zeros((len(side), params.factors + 2), np.float32) for side in counts)
    users[counts[USERS] > 0], items[counts[ITEMS] > 0] = ascend(margins, climber(alpha), penalty, params, run)
    factors = Factors.of(counts, users[:, :-2], items[:, :-2], items[:, -1])
    return LmfRanking(factors, confidence, penalty, *Sampler(counts[ITEMS], _FOLD_IN_NEGATIVES).draw(0.5))


LMF = Algorithm(
    "Logistic matrix factorisation: its scores are probabilities of interest.",
    Form(LmfParams, fit_ranking),
    ALS.rating,
)
