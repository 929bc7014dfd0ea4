"""Running each kernel once before any request needs it, so that none waits for a compile."""

import numpy as np

from app.engine.activity import Activity
from app.engine.arrays import events_from
from app.engine.event_log import EventLog
from app.engine.recommender import Recommender
from app.engine.strengths import Meaning


def warm_events() -> None:
    activity = Activity(EventLog.of(events_from(0, [0])), Meaning())
    activity.add(events_from(0, [1]))
    Recommender(activity, None).top(0, 1)


def warm_model(recommender: Recommender) -> None:
    if (model := recommender.model) is None:
        return
    items = np.argsort(-model.support)[:3].astype(np.int32)
    rating = model.scale[1] if model.scale else np.nan
    history = recommender.activity.meaning.pairs(events_from(-1, items, ratings=rating))
    anything = np.ones(len(model.support), np.bool_)
    ranking = model.ranking
    for scores in (
        recommender.score(history),
        ranking.similar_items(int(items[0])),
        ranking.similar_users(history),
    ):
        scores.best(anything, 10)
        scores.at(items)
    recommender.score(recommender.activity.history(None)).best(anything, 10)
    ranking.signals(history, recommender.activity.trending, items)
    if model.rating:
        model.rating.predict(history, items)
