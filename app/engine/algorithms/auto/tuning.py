"""Choosing the components' parameters within a deadline. Each is judged alone, on held-out events."""

import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from app.engine.algorithms import als
from app.engine.algorithms.auto import links, questions
from app.engine.algorithms.auto.params import AutoParams
from app.engine.algorithms.auto.search import Ladder, climb
from app.engine.arrays import Indexes
from app.engine.dataset import Dataset
from app.engine.evaluation.splits import Split
from app.engine.fitting import Run
from app.engine.kernels import blend
from app.engine.scores import DenseScores, Scores
from app.engine.solvers.neighbours import SparseRows
from app.engine.strengths import History
from app.engine.trending import Trending

_QUESTIONS, _FEWEST_QUESTIONS = 3000, 200
#: Marks are NDCG at this depth, which is less noisy than at 10.
_DISCOUNTS = 1 / np.log2(np.arange(2, 32))
#: About what one core needs, with the default sizes: to fit, for each pair, each item, and each two pairs of one
#: user; and for a question, once, for each item, and for each event of its user.
_FITTING_SECONDS, _QUESTION_SECONDS = (2e-6, 2e-5, 3e-9), (6e-4, 2e-8, 3e-7)
#: The sizes of a model that is wanted within seconds. It learns from between so many questions.
_HURRIED_QUESTIONS = 500, 2000
_SMALL_COMPONENTS = {
    "factors": 32,
    "iterations": 3,
    "regression_items": 1024,
    "link_pairs": 1_000_000,
    "link_span": 100,
}
_DAMPINGS = (0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7)

_Scorer = Callable[[History], Scores]
_Table = Callable[[sparse.csr_array, AutoParams, Run], SparseRows]


class _Exam(NamedTuple):
    train: Dataset
    asked: list[tuple[History, Indexes]]

    @staticmethod
    def of(split: Split) -> "_Exam":
        asked = questions.ask(split, _QUESTIONS, repeats=False)
        return _Exam(split.train, [(one.history, one.wanted) for one in asked if one.history.strengths.any()])

    def marks(self, scorer: _Scorer) -> np.ndarray:
        marks, eligible = np.zeros(len(self.asked)), np.ones(self.train.n_items, np.bool_)
        for place, (history, wanted) in enumerate(self.asked):
            eligible[history.items] = False
            hits = (scorer(history).best(eligible, len(_DISCOUNTS))[0][:, None] == wanted).any(axis=1)
            eligible[history.items] = True
            marks[place] = _DISCOUNTS[: len(hits)] @ hits / _DISCOUNTS[: len(wanted)].sum()
        return marks

    def of_als(self, params: AutoParams, run: Run) -> np.ndarray:
        model, trending = als.fit_ranking(self.train, params.for_als(), run), Trending()
        return self.marks(lambda history: model.score(history, trending))

    def of_links(self, fit: _Table, span: int) -> Callable[[AutoParams, Run], np.ndarray]:
        def judge(params: AutoParams, run: Run) -> np.ndarray:
            table = fit(links.sample(self.train.interest, params), params, run)

            def scorer(history: History) -> Scores:
                weights = blend.weigh(history.strengths, True)[:, span]
                return DenseScores(table.combine(history.items[weights > 0], weights[weights > 0]))

            return self.marks(scorer)

        return judge


def tune_ranking(data: Dataset, given: AutoParams, run: Run) -> AutoParams:
    free = set(AutoParams.model_fields) - given.model_fields_set
    if not free:
        return given
    largest = _largest_sizes(data, given.memory)
    params = _capped(given, largest, free)
    components, question = _estimates(data, params)
    fitting = components + question * min(params.questions, len(data.log.events) * questions.HELD_SHARE)
    if run.seconds_left < fitting:
        affordable = int(np.clip(run.seconds_left / question, *_HURRIED_QUESTIONS))
        params = _capped(params, {"questions": affordable, "folds": 1}, free)
        return params if run.seconds_left > 2 * components else _capped(params, _SMALL_COMPONENTS, free)
    if run.seconds_left < 2 * fitting:
        return params
    return _search(data, params, largest, free, replace(run, deadline=run.deadline - fitting))


def _estimates(data: Dataset, params: AutoParams) -> tuple[float, float]:
    """The seconds that fitting the components takes, and learning from one question."""
    pairs, events = np.diff(data.interest.indptr).astype(np.float64), np.diff(data.log.starts)
    fitted = data.interest.nnz, data.n_items, pairs @ pairs.clip(max=params.link_span)
    asked = 1, data.n_items, np.average(events, weights=events)
    return float(np.dot(_FITTING_SECONDS, fitted)), float(np.dot(_QUESTION_SECONDS, asked))


def _largest_sizes(data: Dataset, gigabytes: float) -> dict[str, Any]:
    """Each component may take a quarter of the memory, with the copies that are alive while it is fitted."""
    room = gigabytes * 2**30 / 4
    return {
        "factors": max(16, int(room / (16 * (data.n_users + data.n_items))) // 16 * 16),
        "neighbors": max(10, int(room / (48 * data.n_items))),
        "regression_items": int((room / 8) ** 0.5),
    }


def _capped(params: AutoParams, limits: dict[str, Any], free: set[str]) -> AutoParams:
    capped = {name: min(limits[name], getattr(params, name)) for name in free & set(limits)}
    return params.model_copy(update=capped)


def _search(
    data: Dataset, params: AutoParams, largest: dict[str, Any], free: set[str], run: Run
) -> AutoParams:
    exam = _Exam.of(questions.holdout(data, params.seed))
    if len(exam.asked) < _FEWEST_QUESTIONS:
        return params
    usual = als.ranking_objective(exam.train.interest, params.for_als())
    derived = {"regularization": usual.regularization, "alpha": usual.alpha or 0.0}
    params = params.model_copy(update={name: derived[name] for name in free & set(derived)})

    def sizes(name: str, rungs: tuple[int, ...], toll: float) -> dict[str, Ladder]:
        return {name: Ladder([rung for rung in rungs if rung <= largest[name]], toll)}

    def around(name: str, ratio: float) -> dict[str, Ladder]:
        return {name: Ladder([(getattr(params, name) or 0) * ratio**power for power in range(-4, 5)])}

    stages = [
        (
            exam.of_links(links.regression, 0),
            around("regression_penalty", 2.5) | sizes("regression_items", (2048, 4096), 0.01),
        ),
        (
            exam.of_links(links.audiences, 0),
            {
                "popularity_damping": Ladder(_DAMPINGS),
                "activity_damping": Ladder((0, 0.25, 0.5, 0.75, 1, 1.25, 1.5)),
            }
            | sizes("neighbors", (80, 160), 0.02),
        ),
        (exam.of_als, around("regularization", 1.5) | around("alpha", 2) | sizes("factors", (64, 128), 0.03)),
    ]
    if (replay := questions.replay(data)) and len((later := _Exam.of(replay)).asked) >= _FEWEST_QUESTIONS:
        ladders = {"sequence_damping": Ladder(_DAMPINGS), "sequence_steps": Ladder((2, 4, 8, 16, 32, 64))}
        stages.insert(0, (later.of_links(links.sequences, 1), ladders))
    quiet, deadline = Run(run.threads), run.deadline
    for done, (judge, ladders) in enumerate(stages):
        if (now := time.monotonic()) >= deadline:
            break
        params, seconds = climb(
            params,
            {name: ladder for name, ladder in ladders.items() if name in free},
            lambda trial, judge=judge: judge(trial, quiet),  # type: ignore[misc]
            now + (deadline - now) / (len(stages) - done),
        )
        deadline -= 2 * seconds  # On a slow machine the fit that follows takes longer than was reckoned.
        run.report((done + 1) / len(stages))
    return params
