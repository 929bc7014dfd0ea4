"""A generated news site, where items die in days."""

import numpy as np

from app.engine.arrays import DAY, HOUR, Events, events_from
from benchmarks.datasets import distinct_pairs

_USERS, _TOPICS, _DAYS, _ARTICLES_A_DAY, _VISITS_AN_HOUR = 5000, 12, 40, 50, 50


def news(seed: int = 0) -> Events:
    """Distinct pairs in time order. An article's appeal halves in about a day, and readers favour topics."""
    random = np.random.default_rng(seed)
    births = np.sort(random.integers(-3 * DAY, _DAYS * DAY, size=(_DAYS + 3) * _ARTICLES_A_DAY))
    appeal, half_lives = random.lognormal(0, 1, len(births)), random.lognormal(0, 0.5, len(births)) * DAY
    topics, likings = random.integers(_TOPICS, size=len(births)), random.dirichlet([0.5] * _TOPICS, _USERS)
    eagerness, parts = random.lognormal(0, 1, _USERS), []
    for start in range(0, _DAYS * DAY, HOUR):
        live = np.flatnonzero((births <= start) & (births > start - 10 * DAY))
        visitors = random.choice(_USERS, _VISITS_AN_HOUR, p=eagerness / eagerness.sum())
        users = np.repeat(visitors, random.geometric(0.4, len(visitors)))
        pull = appeal[live] * np.exp2((births[live] - start) / half_lives[live])
        ends = np.cumsum(pull * (likings[users][:, topics[live]] + 0.02), axis=1)
        read = (ends < random.random((len(users), 1)) * ends[:, -1:]).sum(axis=1)
        parts.append(events_from(users, live[read], start + np.sort(random.integers(HOUR, size=len(users)))))
    return distinct_pairs(np.concatenate(parts))
