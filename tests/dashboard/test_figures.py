import numpy as np
import pytest
from prometheus_client import CollectorRegistry, Counter, Histogram

from app.dashboard import charts
from app.dashboard.rendering import rate
from app.dashboard.timeline import SPANS, timeline
from app.dashboard.traffic import Traffic, traffic
from app.engine.activity import Activity
from app.engine.arrays import DAY, NO_TIME, events_from
from app.engine.event_log import EventLog
from app.engine.strengths import Meaning

NOW = 20_000 * DAY + DAY // 2


def activity_of(times, types=0, users=0):
    events = events_from(users, np.zeros(len(times), int), times, types)
    return Activity(EventLog.of(events), Meaning(("view", "rating", *"abcdefgh")))


def test_events_are_counted_by_day_and_type():
    found = timeline(
        activity_of([NO_TIME, NOW - 30 * DAY, NOW - 29 * DAY, NOW, NOW, NOW], [0, 0, 0, 2, 2, 2]),
        SPANS["month"],
        NOW,
    )
    assert found.series == [("a", [0] * 29 + [3]), ("view", [1] + [0] * 29)]
    assert (found.labels[-1], found.undated, found.until) == ("Oct 4", 1, None)


@pytest.mark.parametrize("span", SPANS.values())
def test_an_old_export_is_shown_up_to_its_newest_event(span):
    found = timeline(activity_of([NOW - 900 * DAY]), span, NOW)
    assert found.series[0][1][-1] == 1
    assert found.until.year == 2022


def test_the_count_follows_additions_and_erasures_across_parts():
    chance = np.random.default_rng(0)
    users = chance.integers(500, size=160_000)
    activity = activity_of(NOW - chance.integers(20 * DAY, size=len(users)), users % 8 + 2, users)
    activity.add(events_from(700, [0], NOW))
    activity.rewrite(np.array([3], np.int32), events_from(3, []))
    series = timeline(activity, SPANS["month"], NOW).series
    assert sum(sum(values) for _, values in series) == np.count_nonzero(users != 3) + 1
    assert [name for name, _ in series][5:] == ["all others"]


def test_latency_is_that_of_lists_alone():
    registry = CollectorRegistry()
    seconds = Histogram("s", "", ("route", "status"), buckets=(0.001, 0.01, 1), registry=registry)
    assert traffic(registry) == Traffic(None, None, None)
    for route, status, taken in [("/v1/trending", 200, 0.005)] * 9 + [("/v1/recommendations", 200, 3)]:
        seconds.labels(route, status).observe(taken)
    for _ in range(100):
        seconds.labels("/v1/events", 200).observe(0)
        seconds.labels("/v1/trending", 401).observe(0)
    Counter("nextpick_listed_items", "", registry=registry).inc(40)
    Counter("nextpick_trending_fills", "", registry=registry).inc(10)
    assert traffic(registry) == Traffic("≤ 10 ms", "> 1 s", 0.25)


def test_a_small_rate_is_not_rounded_to_nothing():
    counts = (0, 427, 10_000, 250_000)
    assert [rate(count, 10**6) for count in counts] == ["0.0", "0.043", "1.0", "25.0"]


def test_a_chart_has_tooltips_and_no_active_content():
    for drawing in charts.bars(["Jan 1", "Jan 2"], [("<script>", [1200, 3])]).drawings.values():
        assert "<title>Jan 1 · &lt;script&gt;: 1,200</title>" in drawing
        assert not any(part in drawing for part in ("<script", "style", "href"))


@pytest.mark.parametrize("losses", [[1.0, 1.0], [0.0, 0.0], [-1e30, 1e-30], list(map(float, range(1000)))])
def test_any_loss_curve_is_drawn_to_its_last_point(losses):
    curve = charts.curve("loss", losses)
    assert curve.labels[-1] == str(len(losses))
    assert curve.drawings["wide"].count("<circle") == len(curve.labels) <= 100
