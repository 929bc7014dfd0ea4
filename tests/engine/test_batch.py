from functools import cache

import numpy as np
import pytest

from app.engine.activity import Activity
from app.engine.arrays import events_from
from app.engine.batch import top_lists
from app.engine.fitting import Run
from app.engine.ranker import rank
from app.engine.recipe import Recipe, fit
from app.engine.recommender import Recommender, exclude_own
from tests.engine.tastes import liked

DISLIKE = 2


@cache
def model(algorithm):
    return fit(liked()[0], Recipe(algorithm), Run()).model if algorithm else None


def site(algorithm):
    """Since the training: dislikes, an item newer than the model, a new user, and users with no events."""
    activity = Activity(liked()[0].log, liked()[0].meaning)
    activity.name_types(("view", "rating", "dislike"))
    recommender = Recommender(activity, model(algorithm))
    activity.add(events_from([0, 1], [recommender.top(user, 1)[0].index for user in (0, 1)], 1, DISLIKE))
    activity.add(events_from([2, 301, 1100, 1100], [305, 305, 4, 7], 2))
    return recommender


# Between them: a fold-in of many users at once, one that loops, the default for any model, and no model.
@pytest.mark.parametrize("algorithm", ["als", "lmf", "knn", None])
@pytest.mark.parametrize(("share", "n", "exclude_seen"), [(1, 10, True), (0.5, 3, False), (0.1, 30, True)])
def test_each_list_is_what_the_ranker_gives(algorithm, share, n, exclude_seen):
    recommender, random = site(algorithm), np.random.default_rng(0)
    eligible = recommender.activity.trending.has_events() & (random.random(306) < share)
    before = eligible.copy()
    users = np.array([1100, 301, 300, 2, 2, *range(0, 300, 5), 1, *range(1099, 0, -1)], np.int32)
    lists = top_lists(recommender, eligible, users, n, 2, exclude_seen)
    for row, user in enumerate(users[:70].tolist()):
        history, allowed = recommender.activity.history(user), eligible.copy()
        exclude_own(allowed, history, exclude_seen)
        length, personal = lists.lengths[row], lists.personal[row]
        sources = ["personal"] * personal + ["trending"] * (length - personal)
        found = zip(lists.items[row, :length], lists.scores[row, :length], sources, strict=True)
        assert list(found) == rank(recommender.tiers(history), allowed, n)
        assert (lists.items[row, length:] == -1).all()
    np.testing.assert_array_equal(eligible, before)


def test_no_users_give_no_lists():
    assert top_lists(site("als"), np.ones(306, bool), np.empty(0, np.int32), 10, 2).items.shape == (0, 10)
