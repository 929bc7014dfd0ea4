"""Lists for many users at once: the ranker's own answers, without its cost for each call."""

from typing import NamedTuple

import numpy as np

from app.engine.arrays import Floats, Indexes, Mask
from app.engine.kernels.threads import in_parallel
from app.engine.model import Histories
from app.engine.ranker import rank
from app.engine.recommender import Recommender, exclude_own, struck

_USERS_A_TASK = 1000


class Lists(NamedTuple):
    """A row for each user. The first `personal` of its `lengths` entries are the model's; the rest trend."""

    items: Indexes
    scores: Floats
    lengths: Indexes
    personal: Indexes


def top_lists(
    recommender: Recommender, eligible: Mask, users: Indexes, n: int, threads: int, exclude_seen: bool = True
) -> Lists:
    """Nothing may be added to the recommender's activity meanwhile. Unused places hold item -1."""
    activity, model, size = recommender.activity, recommender.model, len(users)
    items, scores = np.full((size, n), -1, np.int32), np.zeros((size, n), np.float32)
    lengths, personal = np.full(size, n, np.int32), np.full(size, n, np.int32)
    distinct, places = np.unique(users.astype(np.int32), return_inverse=True)

    def work(first: int) -> None:
        rows = slice(first, min(first + _USERS_A_TASK, len(distinct)))
        pairs = activity.meaning.pairs(activity.log.of_users(distinct[rows]))
        starts = np.append(np.searchsorted(pairs.users, distinct[rows]), len(pairs.users))
        histories = Histories(starts, pairs, struck(pairs, exclude_seen))
        if model:
            model.ranking.best_for_each(histories, activity.trending, eligible, items[rows], scores[rows])
        for short in np.flatnonzero((items[rows, -1:] < 0).any(axis=1)).tolist():
            history, allowed, row = histories.of(short), eligible.copy(), first + short
            exclude_own(allowed, history, exclude_seen)
            entries = rank(recommender.tiers(history), allowed, n)
            lengths[row], personal[row] = len(entries), sum(entry.source == "personal" for entry in entries)
            items[row, : len(entries)] = [entry.index for entry in entries]
            scores[row, : len(entries)] = [entry.score for entry in entries]

    in_parallel(work, range(0, len(distinct), _USERS_A_TASK), threads)
    return Lists(items[places], scores[places], lengths[places], personal[places])
