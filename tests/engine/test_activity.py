import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from app.engine.activity import Activity
from app.engine.arrays import DAY, NO_TIME, events_from
from app.engine.event_log import EventLog
from app.engine.kernels.top import top
from app.engine.strengths import Meaning, RatingCounts
from app.engine.vocabulary import PackedIds, Vocabulary

TYPES = ("view", "rating", "like", "purchase", "refund", "dislike", "impression", "zap")


def pair(*steps, scale=(1, 5)):
    """The pair that results from steps of a type, or of (type, quantity), or of a rating."""
    steps = [(step, 1) if isinstance(step, str) else step for step in steps]
    rows = [("rating", 1, step) if isinstance(step, int) else (*step, np.nan) for step in steps]
    kinds, quantities, ratings = zip(*rows, strict=True)
    events = events_from(
        0, [0] * len(rows), range(len(rows)), [TYPES.index(kind) for kind in kinds], ratings, quantities
    )
    return Meaning(TYPES, scale=scale).pairs(events)


@pytest.mark.parametrize(
    ("steps", "interest"),
    [
        (["view"], 1),
        (["zap"], 1),
        (["impression"], 0),
        (["view", "view", "like"], 5),
        ([("purchase", 3), ("purchase", -1)], 10),
        (["purchase", "refund"], 0),
        (["purchase", ("refund", -1)], 0),
        (["refund", "refund", "view"], 1),
        ([("view", 1e9)], 1e9),
        (["purchase", "dislike", "view"], 0),
        (["dislike", "like"], 3),
        ([2, 5], 3),
        (["view", 5, 2], 0),
        ([100], 3),
    ],
)
def test_strengths(steps, interest):
    assert pair(*steps).strengths[0] == pytest.approx(math.log2(1 + interest))


def test_the_latest_rating_wins_and_a_narrow_inferred_scale_is_not_harsh():
    assert pair(2, 5).ratings[0] == 5
    assert pair(4, scale=(4, 5)).strengths[0] > 0


@pytest.mark.parametrize(
    ("ratings", "scale"),
    [
        ([1, 2, 3, 4, 5] * 100 + [100, -50], (1, 5)),
        ([1, 5, 4, 100], (1, 5)),
        ([5] * 1000 + [1], (1, 5)),
        ([10] * 1000 + [0], (0, 10)),
        ([1, 2, 3] * 300 + [5], (1, 5)),
        ([1, 2, 3, 4, 5] * 100 + [9, 7, 0, -1], (1, 5)),
        ([0, 1] * 100 + [5], (0, 1)),
        (list(range(101)), (0, 100)),
        ([-1, 1], (-1, 1)),
        ([4.7], (4.7, 4.7)),
        ([np.nan], None),
    ],
)
def test_the_inferred_scale(ratings, scale):
    assert RatingCounts.of(events_from(0, [0] * len(ratings), ratings=ratings)).scale() == scale


times = st.sampled_from([NO_TIME, 0, 1, DAY, 2 * DAY, 400 * DAY])
rows = st.tuples(
    st.integers(0, 4), st.integers(0, 5), times, st.integers(0, 7), st.sampled_from([np.nan, 1, 3, 5])
)


def as_events(batch):
    return events_from(*(list(zip(*batch, strict=True)) or [[]] * 5))


@given(st.lists(rows), st.lists(st.lists(rows, max_size=5) | st.integers(0, 4), max_size=8))
def test_live_changes_give_what_a_fresh_start_would(stored, changes):
    """A change is a batch of events, or a user whose first event is taken back."""
    live = Activity(EventLog.of(as_events(stored), 5, 6), Meaning(TYPES))
    for change in changes:
        if isinstance(change, list):
            stored = stored + change
            live.add(as_events(change))
        else:
            own = [row for row in stored if row[0] == change][1:]
            stored = [row for row in stored if row[0] != change] + own
            live.rewrite(np.array([change], np.int32), as_events(own))
    fresh = Activity(EventLog.of(as_events(stored), 5, 6), Meaning(TYPES))
    assert (
        live.log.compact().events.tobytes() == as_events(sorted(stored, key=lambda row: row[:3:2])).tobytes()
    )
    for user in range(6):
        np.testing.assert_equal(live.history(user), fresh.history(user))
    np.testing.assert_equal(live.trending.has_events(), fresh.trending.has_events())
    if live.trending.now == fresh.trending.now:  # Taking back the newest event does not turn the clock back.
        np.testing.assert_allclose(live.trending.shares(), fresh.trending.shares(), atol=1e-8)


@given(st.integers(0, 2**32), st.integers(0, 900), st.integers(0, 300), st.sampled_from([3, 10**6]))
def test_top_is_a_stable_sort(seed, size, count, levels):
    chance = np.random.default_rng(seed)
    scores = np.where(chance.random(size) < 0.1, -np.inf, chance.integers(0, levels, size)).astype(np.float32)
    eligible = chance.random(max(0, size + chance.integers(-5, 5))) < chance.random()
    order = [
        i
        for i in np.argsort(-scores, kind="stable")
        if i < len(eligible) and eligible[i] and scores[i] > -np.inf
    ]
    assert top(scores, eligible, count)[0].tolist() == order[:count]


def test_a_vocabulary_with_clashing_checksums_and_an_id_that_returns():
    names = Vocabulary(PackedIds.of(["plumless", "buckeroo", "", "é"]))  # The first two share a CRC-32.
    assert [names.find(name) for name in ("plumless", "buckeroo", "é", "other")] == [0, 1, 3, None]
    names.extend(["é"])
    names.remove(3)
    names.remove(0)
    for each in (names, Vocabulary(names.packed())):
        assert (each.find("é"), each.find("plumless"), each[0], each[4], len(each)) == (4, None, "", "é", 5)
