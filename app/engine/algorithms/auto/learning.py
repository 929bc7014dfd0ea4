"""Fitting `auto`: components on the earlier events, the blend on what followed, then components on all."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from app.engine.algorithms.auto import mixture, network, questions
from app.engine.algorithms.auto.model import AutoRanking
from app.engine.algorithms.auto.params import AutoParams
from app.engine.algorithms.auto.signals import FRESH, GROUPS, NEED_ORDER, OWN, Reading, Signals
from app.engine.arrays import Floats, Mask
from app.engine.dataset import Dataset
from app.engine.evaluation.splits import Split
from app.engine.fitting import Run
from app.engine.kernels import blend

#: With fewer shortlists that hold a wanted item, the mixture alone ranks better than a network.
FEWEST_LISTS = 150
#: Buying again is learned where this share of the pairs has had a second visit.
_FEWEST_REPEATS = 0.01
#: The mixture has few weights, so it is learned from this share of the questions.
_MIXTURE_SHARE = 0.25
#: Another holdout is drawn only while there are fewer questions than this.
_PLENTY = 3000


class _Trial(NamedTuple):
    """Held-out events, and components that have not seen them."""

    split: Split
    signals: Signals
    repeats: bool

    def readings(self, limit: int) -> Iterator[tuple[questions.Question, Reading]]:
        for question in questions.ask(self.split, limit, self.repeats, carts=True):
            yield question, Reading(self.signals, question.history, question.trending)


def fit_ranking(data: Dataset, params: AutoParams, run: Run) -> AutoRanking:
    ordered, trials = _trials(data, params, run.part(0, 0.3))
    limit = params.questions // max(1, len(trials))
    personal, cold = _mixtures(trials, ordered, int(_MIXTURE_SHARE * limit))
    run.report(0.4)
    lists, present, credits = _shortlists(trials, personal, limit)
    del trials
    run.report(0.6)
    learned, influence = None, personal @ GROUPS[: blend.SIGNALS]
    if len(lists) >= FEWEST_LISTS:
        used, shown = ~NEED_ORDER | ordered, slice(None, None, len(lists) // FEWEST_LISTS)
        sample = lists[shown].copy()
        learned = network.learn(lists, present, credits, used, params.hidden_units, params.seed)
        influence = _influence(learned, sample, present[shown]) + 1e-6 * influence
    previous = run.previous.components.taste if isinstance(run.previous, AutoRanking) else None
    final = replace(run.part(0.7, 1), previous=previous, losses=run.losses)
    signals = Signals.fit(data, params, ordered, final)
    return AutoRanking(signals, personal, cold, learned, influence / influence.sum())


def _trials(data: Dataset, params: AutoParams, run: Run) -> tuple[bool, list[_Trial]]:
    """Whether events have an order, and the trials. None starts from the live model: it knows the answers."""
    replay = questions.replay(data)
    ordered, visits = replay is not None, data.pairs.visits
    repeats = ordered and np.count_nonzero(visits > 1) >= _FEWEST_REPEATS * len(visits)
    trials: list[_Trial] = []
    folds, asked = 1 if replay else params.folds, 0
    for fold in range(folds):
        split = replay or questions.holdout(data, params.seed + fold)
        if asked >= min(params.questions, _PLENTY) or not split.train.interest.nnz:
            break
        part = replace(run.part(fold / folds, (fold + 1) / folds), previous=None)
        trials.append(_Trial(split, Signals.fit(split.train, params, ordered, part), bool(repeats)))
        asked += len(split.group_starts()) - 1
    return ordered, trials


def _mixtures(trials: list[_Trial], ordered: bool, limit: int) -> tuple[Floats, Floats]:
    personal, cold = mixture.priors(ordered)
    rows = []
    for trial in trials:
        for question, reading in trial.readings(limit):
            history, totals = question.history, trial.signals.totals(reading)
            if not trial.repeats:
                own = history.items[history.visits > 0][-blend.LONGEST_HISTORY :]
                totals -= reading.evidence(own).clip(0).sum(axis=0)
            rows += [
                (found, question.credit, totals, reading.personal)
                for found in reading.evidence(question.wanted)
            ]
    if not rows:
        return personal, cold
    evidence, credits, totals, known = map(np.array, zip(*rows, strict=True))
    personal = mixture.learn(personal, evidence[known], credits[known], credits[known] @ totals[known])
    return personal, mixture.learn(cold, evidence, credits, credits @ totals) if ordered else cold


def _shortlists(trials: list[_Trial], weights: Floats, limit: int) -> tuple[Floats, Mask, Floats]:
    """Those that hold a wanted item, as `network.learn` takes them."""
    # Each basket may come with a cart. Memory that is never written costs nothing.
    shape = 2 * limit * len(trials), FRESH + OWN * any(trial.repeats for trial in trials)
    lists = np.zeros((*shape, blend.FEATURES), np.float32)
    present, credits, count = np.zeros(shape, np.bool_), np.zeros(shape, np.float32), 0
    for trial in trials:
        for question, reading in trial.readings(limit):
            if not reading.personal:
                continue
            shortlist = reading.shortlist(weights)
            items = shortlist.items if trial.repeats else shortlist.items[: shortlist.fresh]
            hits = (items[:, None] == question.wanted).any(axis=1)
            if hits.any():
                places = count, slice(len(items))
                lists[places], present[places] = reading.features(items), True
                credits[places] = hits * question.credit
                count += 1
    return lists[:count], present[:count], credits[:count]


def _influence(learned: network.Network, lists: Floats, present: Mask) -> Floats:
    total = np.zeros(GROUPS.shape[1], np.float32)
    for features, places in zip(lists, present, strict=True):
        best = np.argsort(-learned.logits(features[places]))[:10]
        lifts = learned.lifts(features[best], GROUPS)
        total += (lifts / lifts.sum(axis=1, keepdims=True).clip(1e-9)).sum(axis=0)
    return total
