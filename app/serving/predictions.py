"""Scores and ratings for given pairs."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from app.engine.scores import NO_OPINION, DenseScores
from app.serving.site import Site

_UNKNOWN = np.iinfo(np.int32).max


def predict(site: Site, user_ids: Sequence[str], item_ids: Sequence[str]) -> list[dict[str, Any]]:
    """For each user and the item at the same place."""
    recommender, model, size = site.recommender, site.recommender.model, len(user_ids)
    items = np.array(
        [_UNKNOWN if item is None else item for item in map(site.items.find, item_ids)], np.int32
    )
    places: dict[str, list[int]] = defaultdict(list)
    for place, user_id in enumerate(user_ids):
        places[user_id].append(place)

    scores, ratings, has_history = np.full(size, NO_OPINION), np.full(size, np.nan), np.zeros(size, np.bool_)
    for user_id, listed in places.items():
        history, own = site.activity.history(site.users.find(user_id)), np.array(listed)
        if (opinion := recommender.score(history)).personal:
            scores[own] = opinion.at(items[own])
        if (predicted := recommender.ratings(history, items[own])) is not None:
            ratings[own] = predicted
        has_history[own] = len(history.items) > 0

    personal = scored = np.isfinite(scores)
    if not scored.all():
        # Where the model knows both but has nothing that links them, that is its opinion: a score of 0.
        personal = scored | (has_history & model.knows(items)) if model else scored
        trending = DenseScores(site.activity.trending.scores()).at(items).clip(min=0)
        scores = np.where(scored, scores, trending * ~personal)
    chances = model.ranking.probabilities(scores) if model else None
    columns = (
        scores,
        ratings.clip(*site.activity.meaning.scale or (None, None)),  # In single precision, 4.7 exceeds 4.7.
        np.where(scored, np.nan if chances is None else chances, np.nan),
        personal,
    )
    return [
        {
            "user_id": user_id,
            "item_id": item_id,
            "score": score,
            "rating": rating,  # NaN is written as null.
            "probability": chance,
            "source": "personal" if known else "baseline",
        }
        for user_id, item_id, score, rating, chance, known in zip(
            user_ids, item_ids, *(column.tolist() for column in columns), strict=True
        )
    ]
