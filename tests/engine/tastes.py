"""Generated users with low-rank tastes, split into data to train on and data to test on."""

from functools import cache

import numpy as np

from app.engine.arrays import events_from
from app.engine.dataset import Dataset
from app.engine.evaluation.metrics import LIST_METRICS, list_metrics


def _affinities(random, n_users, n_items):
    return random.normal(size=(n_users, 4)) @ random.normal(size=(4, n_items)) / 2


@cache
def liked():
    """The training data, and a users × items mask of the held-out likes."""
    random = np.random.default_rng(0)
    logits = 1.5 * _affinities(random, 300, 300) + random.normal(-3.5, 1, 300)
    likes, held = random.logistic(logits) > 0, random.random(logits.shape) < 0.2
    return Dataset.of(events_from(*np.nonzero(likes & ~held)), 300, 300), likes & held


def folded_in(model):
    """Users × items: the scores of the training histories."""
    train, items = liked()[0], np.arange(300, dtype=np.int32)
    return np.array([model.score(train.history(user), None).at(items) for user in range(train.n_users)])


def ndcg(scores):
    train, held = liked()
    lists = np.argsort(np.where(train.interest.toarray() > 0, np.inf, -scores))
    asked = held.any(axis=1) & (np.diff(train.interest.indptr) > 0)
    rows = [list_metrics(lists[user], set(np.flatnonzero(held[user])), 10) for user in np.flatnonzero(asked)]
    return np.mean(rows, axis=0)[LIST_METRICS.index("ndcg")]


@cache
def rated():
    """The training data, and every user's true rating of every item."""
    random = np.random.default_rng(0)
    stars = (
        3 + 0.7 * _affinities(random, 800, 400) + random.normal(0, 0.3, (800, 1)) + random.normal(0, 0.3, 400)
    )
    cells = np.nonzero(random.random(stars.shape) < 0.15)
    given = random.normal(stars[cells], 0.4).clip(1, 5)
    return Dataset.of(events_from(*cells, types=1, ratings=given)), stars.clip(1, 5)


def rmse(model):
    (train, stars), items = rated(), np.arange(400, dtype=np.int32)
    predicted = np.array([model.predict(train.history(user), items) for user in range(100)])
    return np.sqrt(np.mean(np.square(predicted.clip(1, 5) - stars[:100])))
