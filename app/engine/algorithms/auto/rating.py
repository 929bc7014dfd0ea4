"""The rating form: the bias baseline, moved towards each of the rating models that help."""

import time
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from pydantic import Field

from app.domain.errors import TrainingError
from app.engine.algorithms import als, knn, sgd, svd
from app.engine.algorithms.auto.questions import holdout
from app.engine.arrays import Floats, Indexes
from app.engine.dataset import Dataset
from app.engine.fitting import Form, Params, Run
from app.engine.model import RatingModel
from app.engine.solvers.baseline import Baseline
from app.engine.strengths import History

#: In the order they are tried, each with what it is told beyond its defaults.
MEMBERS: dict[str, tuple[Form[RatingModel], dict[str, Any]]] = {
    "als": (als.ALS.rating, {}),
    "sgd": (sgd.SGD.rating, {}),
    "item_knn": (knn.KNN.rating, {"based_on": "item"}),
    "user_knn": (knn.KNN.rating, {"based_on": "user"}),
    "svd": (svd.SVD.rating, {}),
}
_HELD_SHARE, _MOST_USERS, _FEWEST_RATINGS = 0.1, 2000, 200
#: A member must lower the squared error by this share to be worth fitting and asking.
_LEAST_GAIN = 0.0005
#: No member was seen to take more than this many times as long as `als`.
_SLOWEST = 10
_RATINGS_A_SECOND = 1_000_000


def _weight(default: float, member: str) -> Any:
    return Field(default, ge=0, le=10, description=f"The weight of {member}; 0 leaves it out.")


class AutoRatingParams(Params):
    als: float = _weight(1, "`als`")
    sgd: float = _weight(0, "`sgd`")
    item_knn: float = _weight(0, "item-based `knn`")
    user_knn: float = _weight(0, "user-based `knn`")
    svd: float = _weight(0, "`svd`")
    seed: int = Field(0, ge=0, le=2**32, description="Seeds the members and the holdout.")


@dataclass(frozen=True)
class AutoRating(RatingModel):
    """baseline + Σ weight × (member − baseline)"""

    baseline: Baseline
    members: dict[str, RatingModel]
    weights: dict[str, float]

    def predict(self, history: History, items: Indexes) -> Floats:
        blended = self.baseline.predict(history, items) * np.float32(1 - sum(self.weights.values()))
        for name, member in self.members.items():
            blended += np.float32(self.weights[name]) * member.predict(history, items)
        return blended


def fit_rating(data: Dataset, params: AutoRatingParams, run: Run) -> AutoRating:
    weights = {name: getattr(params, name) for name in MEMBERS if getattr(params, name)}
    earlier, members = run.previous.members if isinstance(run.previous, AutoRating) else {}, {}
    for done, name in enumerate(weights):
        part = replace(run.part(done / len(weights), (done + 1) / len(weights)), previous=earlier.get(name))
        members[name] = _fit_member(name, data, params.seed, part)
        run.losses[:] = run.losses or part.losses
    return AutoRating(Baseline.fit(data.ratings), members, weights)


def tune_rating(data: Dataset, given: AutoRatingParams, run: Run) -> AutoRatingParams:
    """Learns the weights that were left unset, from each member's errors on held-out ratings."""
    free = [name for name in MEMBERS if name not in given.model_fields_set]
    if not free or run.seconds_left < 4 * data.ratings.nnz / _RATINGS_A_SECOND:
        return given
    split = holdout(data, given.seed, _HELD_SHARE)
    scale, held = data.meaning.scale or (0, 0), data.meaning.pairs(split.test)
    held = held.select(~np.isnan(held.ratings))
    held = held.select(
        np.isin(held.users, np.random.default_rng(0).permutation(np.unique(held.users))[:_MOST_USERS])
    )
    if min(len(held.users), split.train.ratings.nnz) < _FEWEST_RATINGS:
        return given
    users, firsts = np.unique(held.users, return_index=True)
    histories = [split.train.history(user) for user in users]
    histories = [history._replace(ratings=history.ratings.clip(*scale)) for history in histories]

    def predictions(model: RatingModel) -> Floats:
        return np.concatenate(list(map(model.predict, histories, np.split(held.items, firsts[1:]))))

    base = predictions(Baseline.fit(split.train.ratings))
    errors, moves, spent = held.ratings.clip(*scale) - base, {}, list[float]()
    for done, name in enumerate(MEMBERS):
        began = time.monotonic()
        # What has been tried will be fitted again, and so would this member.
        if spent and name in free and run.seconds_left < sum(spent) + 2 * _SLOWEST * spent[0]:
            continue
        if name in free or getattr(given, name):
            try:
                moves[name] = predictions(_fit_member(name, split.train, given.seed, Run(run.threads))) - base
            except TrainingError:
                continue
            spent.append(time.monotonic() - began)
        run.report((done + 1) / len(MEMBERS))
    for name in set(moves) - set(free):
        errors -= getattr(given, name) * moves.pop(name)
    return given.model_copy(update=dict.fromkeys(free, 0.0) | helpful_weights(moves, errors))


def helpful_weights(moves: dict[str, Floats], errors: Floats) -> dict[str, float]:
    """Least squares with no negative weight, over members that are added while one clearly helps."""
    from scipy.optimize import nnls

    def solve(names: list[str]) -> tuple[float, dict[str, float]]:
        weights, length = nnls(np.column_stack([moves[name] for name in names]), errors)
        return length**2, dict(zip(names, weights.clip(max=2).round(3).tolist(), strict=True))

    loss, chosen = float(errors.astype(np.float64) @ errors), dict[str, float]()
    while trials := [solve([*chosen, name]) for name in moves if name not in chosen]:
        least, weights = min(trials, key=lambda trial: trial[0])
        if least >= loss * (1 - _LEAST_GAIN):
            break
        loss, chosen = least, weights
    return chosen


def _fit_member(name: str, data: Dataset, seed: int, run: Run) -> RatingModel:
    form, fixed = MEMBERS[name]
    seeded = {"seed": seed} if "seed" in form.params.model_fields else {}
    return form.fit(data, form.params(**fixed, **seeded), run)
