"""Asking models about held-out events, through the path that serves requests."""

from collections.abc import Callable, Iterator, Mapping

import numpy as np

from app.engine.activity import Activity
from app.engine.evaluation.metrics import Tally
from app.engine.evaluation.splits import Split
from app.engine.kernels.threads import serial_blas
from app.engine.model import Model
from app.engine.recommender import Recommender, struck
from app.engine.strengths import Pairs


def measure(
    models: Mapping[str, Model | None],
    split: Split,
    n: int = 10,
    max_groups: int | None = None,
    whole_rankings: int = 0,
    on_progress: Callable[[float], None] = lambda done: None,
) -> dict[str, Tally]:
    """Every model gets the same questions. None stands for no model: live trending.

    A list should hold the items that a group shows interest in, less those its user had already seen. Of
    more than `max_groups` groups, a fixed sample is asked about. The percentile rank needs every item in
    order, so it is taken on about `whole_rankings` of them, evenly spread.
    """
    activity = Activity(split.train.log, split.train.meaning)
    tallies = {name: Tally(n) for name in models}
    asked = len(split.group_starts()[1:][:max_groups])
    stride = -(-asked // max(1, whole_rankings))
    with serial_blas():  # As in serving: on products this small, BLAS threads only wait on each other.
        for count, group in enumerate(groups(split, activity, max_groups)):
            group.ratings.clip(*split.train.meaning.scale or (-np.inf, np.inf), out=group.ratings)
            depth = split.train.n_items if whole_rankings and count % stride == 0 else None
            for name, model in models.items():
                _ask(Recommender(activity, model), group, tallies[name], depth)
            on_progress((count + 1) / asked)
    for tally in tallies.values():
        tally.catalog_size = int(activity.trending.has_events().sum())
    return tallies


def _ask(recommender: Recommender, group: Pairs, tally: Tally, depth: int | None) -> None:
    """A `depth` asks for the whole ranking."""
    user, rated = int(group.users[0]), ~np.isnan(group.ratings)
    history = recommender.activity.history(user)
    wanted = set(group.items[group.strengths > 0].tolist())
    wanted.difference_update(history.items[struck(history, exclude_seen=True)].tolist())
    if wanted:
        ranked = [entry.index for entry in recommender.top(user, depth or tally.n)]
        tally.add_list(user, ranked, wanted)
        if depth:
            tally.add_whole_ranking(user, ranked, wanted)
    if rated.any() and (predicted := recommender.ratings(history, group.items[rated])) is not None:
        tally.add_ratings(user, predicted, group.ratings[rated])


def groups(split: Split, activity: Activity, max_groups: int | None = None) -> Iterator[Pairs]:
    """A fixed sample, in order. In a replay, everything before a group is posted before it is given out."""
    starts, posted = split.group_starts(), 0
    for group in np.sort(np.random.default_rng(0).permutation(len(starts) - 1)[:max_groups]):
        first, end = starts[group : group + 2]
        if split.method == "replay":
            activity.add(split.test[posted:first])
            posted = first
        yield split.train.meaning.pairs(split.test[first:end])
