"""Scores and ratings for given pairs."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from app.engine.scores import DenseScores
from app.serving.site import Site


def predict(site: Site, pairs: Sequence[tuple[str, str]]) -> list[dict[str, Any]]:
    """In the order of the pairs of user id and item id."""
    places: dict[str, list[int]] = defaultdict(list)
    for place, (user_id, _) in enumerate(pairs):
        places[user_id].append(place)
    predictions: dict[int, dict[str, Any]] = {}
    for user_id, own in places.items():
        predictions.update(
            zip(own, _for_user(site, user_id, [pairs[place][1] for place in own]), strict=True)
        )
    return [predictions[place] for place in range(len(pairs))]


def _for_user(site: Site, user_id: str, item_ids: list[str]) -> Iterator[dict[str, Any]]:
    recommender, model = site.recommender, site.recommender.model
    history = site.activity.history(site.users.find(user_id))
    unknown = np.iinfo(np.int32).max
    items = np.array(
        [unknown if (item := site.items.find(name)) is None else item for name in item_ids], np.int32
    )

    opinion = recommender.score(history)
    scores = opinion.at(items)
    scored = np.isfinite(scores) & opinion.personal
    chances = model.ranking.probabilities(np.where(scored, scores, 0)) if model else None
    ratings = recommender.ratings(history, items)
    trending = DenseScores(site.activity.trending.scores()).at(items).clip(min=0)
    trained = model.support if model and len(history.items) else ()
    for place, (item_id, item) in enumerate(zip(item_ids, items.tolist(), strict=True)):
        personal = scored[place] or (item < len(trained) and trained[item] > 0)
        yield {
            "user_id": user_id,
            "item_id": item_id,
            "score": float(scores[place] if scored[place] else 0 if personal else trending[place]),
            "rating": None if ratings is None else float(str(ratings[place])),  # 4.7 stays within 4.7.
            "probability": float(chances[place]) if chances is not None and scored[place] else None,
            "source": "personal" if personal else "baseline",
        }
