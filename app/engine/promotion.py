"""Training a version and judging it: fit to a cutoff, compare on what follows, refit on everything."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from app.domain.errors import TrainingError
from app.engine import soundness
from app.engine.arrays import NO_TIME
from app.engine.dataset import Dataset
from app.engine.evaluation import splits
from app.engine.evaluation.measure import measure
from app.engine.evaluation.metrics import Tally
from app.engine.evaluation.popularity import popularity
from app.engine.fitting import Run
from app.engine.model import Model
from app.engine.recipe import Fitted, Recipe, fit

#: The held-out part: this share of the events, within these bounds.
TEST_SHARE = 0.1
MIN_TEST_EVENTS = 50
MAX_TEST_EVENTS = 50_000
MAX_GROUPS = 2000

#: A model is clearly worse if, over at least `MIN_USERS`, it loses by more than the metric's margin
#: and by more than `STANDARD_ERRORS`.
MIN_USERS = 30
STANDARD_ERRORS = 3
NDCG_MARGIN = 0.05
ERROR_MARGIN = 0.02

#: The live model is stale once `PATIENCE` candidates in a row were held back and it is `STALE_SECONDS` old,
#: or once `LONGEST_WAIT` were, whatever its age.
PATIENCE = 3
STALE_SECONDS = 24 * 3600
LONGEST_WAIT = 24

#: Tuning is done again when the events have grown or shrunk by this factor.
RETUNE_FACTOR = 1.5
#: The part of the time, and of the progress bar, that goes to the trial.
_TRIAL_SHARE = 0.6


#: Fits to all events, or to all but those that a split holds out. The last argument is a model to start from.
Fitter = Callable[[splits.Split | None, Recipe, Run, Model | None], Fitted]


@dataclass(frozen=True)
class Incumbent:
    """The live model."""

    model: Model
    asked: Recipe
    #: `Fitted.recipe`.
    used: Recipe
    #: The time of its newest training event, or `NO_TIME`.
    trained_until: int
    events: int
    #: The number of events when it was last tuned.
    tuned_events: int
    age_seconds: float
    #: How many candidates in a row were held back in its favour.
    held_back_since: int

    @property
    def stale(self) -> bool:
        return self.held_back_since >= (PATIENCE if self.age_seconds >= STALE_SECONDS else LONGEST_WAIT)


@dataclass(frozen=True)
class Outcome:
    #: Fitted on every event.
    fitted: Fitted
    #: The trial's metrics by name, with `method`, `test_events`, and the metrics of `popularity` and, where
    #: it could be compared, of the `live` model. Empty where there were too few events.
    metrics: dict[str, Any]
    #: Why the model should not go live, if it should not.
    held_back: str | None
    tuned_events: int


@dataclass(frozen=True)
class _Trial:
    #: What to fit on everything.
    recipe: Recipe
    metrics: dict[str, Any] = field(default_factory=dict)
    objection: str | None = None


def train(
    data: Dataset,
    recipe: Recipe,
    run: Run,
    incumbent: Incumbent | None,
    scheduled: bool,
    fitter: Fitter | None = None,
) -> Outcome:
    """Raises `TrainingError` where no sound model comes out. Only a `scheduled` one can be held back.

    With a `fitter`, which has events of its own, `data` need only hold the whole histories of some users.
    """
    fitter = fitter or (lambda split, *rest: fit(split.train if split else data, *rest))
    tuned_events, previous = len(data.log.events), None
    if scheduled and incumbent and _is_routine(incumbent, recipe, tuned_events):
        recipe, previous, tuned_events = incumbent.used, incumbent.model, incumbent.tuned_events
    deadline = time.monotonic() + _TRIAL_SHARE * run.seconds_left
    trial = _try(
        data, fitter, recipe, replace(run.part(0, _TRIAL_SHARE), deadline=deadline), incumbent, previous
    )
    fitted = fitter(None, trial.recipe, run.part(_TRIAL_SHARE, 1), previous)
    soundness.check(fitted.model, data)
    gated = scheduled and not (incumbent and incumbent.stale)
    return Outcome(fitted, trial.metrics, trial.objection if gated else None, tuned_events)


def _is_routine(incumbent: Incumbent, recipe: Recipe, events: int) -> bool:
    """After a candidate was held back, the next starts afresh: the same start would fare no better."""
    fewer, more = sorted((events, incumbent.tuned_events))
    return recipe == incumbent.asked and more < RETUNE_FACTOR * fewer and not incumbent.held_back_since


def _try(
    data: Dataset,
    fitter: Fitter,
    recipe: Recipe,
    run: Run,
    incumbent: Incumbent | None,
    previous: Model | None,
) -> _Trial:
    split = _split(data, incumbent.trained_until if incumbent else NO_TIME)
    if split is None:
        return _Trial(recipe)
    # The live model, and whatever starts from it, knows every event up to its own newest.
    live = incumbent.model if incumbent and _follows(split, incumbent.trained_until) else None
    try:
        fitted = fitter(split, recipe, run.part(0, 0.9), previous if live else None)
    except TrainingError:  # The whole may be fit to train on though a part is not; if not, it fails alike.
        return _Trial(recipe)
    models = {"candidate": fitted.model, "popularity": popularity(split.train)}
    if live:
        models["live"] = live
    tallies = measure(models, split, max_groups=MAX_GROUPS, on_progress=run.part(0.9, 1).on_progress)
    candidate = tallies.pop("candidate")
    own = candidate.summary()
    if not own or not np.isfinite(list(own.values())).all():
        return _Trial(fitted.recipe)
    rivals = {name: tally.summary() for name, tally in tallies.items()}
    metrics = {**own, **rivals, "method": split.method, "test_events": len(split.test)}
    return _Trial(fitted.recipe, metrics, _objection(candidate, tallies) if live or not incumbent else None)


def _split(data: Dataset, trained_until: int) -> splits.Split | None:
    """A replay of the latest events where times tell enough of them apart; else a random holdout."""
    times = data.log.events["time"]
    if len(times) * TEST_SHARE < MIN_TEST_EVENTS:
        return None
    share = min(TEST_SHARE, MAX_TEST_EVENTS / len(times))
    usual = splits.cutoff(data, share)
    # Half of what is new goes into the trial fit, so that the trial shows what new events do to the model.
    halfway = splits.cutoff(data, np.count_nonzero(times > trained_until) / 2 / len(times))
    for cutoff in (max(usual, halfway, trained_until), usual):
        later = times > cutoff
        users = np.unique(data.log.events["user"][later])
        if np.count_nonzero(later) >= MIN_TEST_EVENTS and len(users) >= MIN_USERS:
            return splits.replay_after(data, cutoff)
    return splits.at_random(data, share)


def _follows(split: splits.Split, trained_until: int) -> bool:
    return split.method == "replay" and bool(split.test["time"][0] > trained_until)


def _objection(candidate: Tally, rivals: dict[str, Tally]) -> str | None:
    for name, label in (("live", "the live model"), ("popularity", "a list of the most popular items")):
        if name in rivals:
            ours, theirs = candidate.by_user("ndcg"), rivals[name].by_user("ndcg")
            if _clearly_below(ours, theirs, NDCG_MARGIN):
                return _worse("lists", label, "NDCG@10", ours, theirs)
    if "live" in rivals:
        ours, theirs = candidate.by_user("mae"), rivals["live"].by_user("mae")
        if _clearly_below(theirs, ours, ERROR_MARGIN):
            return _worse("predicted ratings", "the live model's", "mean error", ours, theirs)
    return None


def _clearly_below(low: np.ndarray, high: np.ndarray, margin: float) -> bool:
    """A paired test over users, so that one busy visitor has one vote."""
    if len(low) < MIN_USERS:
        return False
    gaps = high - low
    noise = STANDARD_ERRORS * gaps.std(ddof=1) / np.sqrt(len(gaps))
    return bool(gaps.mean() > max(noise, margin * high.mean()))


def _worse(what: str, rival: str, metric: str, ours: np.ndarray, theirs: np.ndarray) -> str:
    return (
        f"Its {what} were clearly worse than {rival} on the held-out events of {len(ours):,} users: "
        f"{metric} per user {ours.mean():.3f} against {theirs.mean():.3f}."
    )
