"""Prometheus metrics. The processes of one server add theirs up through files in a shared folder."""

import os
import time
from collections import Counter as Tally
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, generate_latest, multiprocess
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from app.domain.errors import UnavailableError
from app.store import jobs, models
from app.store.database import Database

#: The server sets it before this module is imported.
FOLDER_VARIABLE = "PROMETHEUS_MULTIPROC_DIR"

_own = CollectorRegistry()
_REQUESTS = Histogram(
    "nextpick_request_seconds",
    "Time to answer",
    ("method", "route", "status"),
    buckets=(0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5),
    registry=_own,
)
EVENTS = Counter("nextpick_events", "Events stored over HTTP", registry=_own)
DUPLICATES = Counter("nextpick_duplicate_events", "Posted events that were stored before", registry=_own)
ITEMS = Counter("nextpick_listed_items", "Items in lists for a user, session or item", registry=_own)
FILLS = Counter("nextpick_trending_fills", "Those of the listed items that came from trending", registry=_own)
FEED_LAG = Gauge(
    "nextpick_feed_lag_seconds",
    "Time since the slowest process had read the change feed to its end",
    multiprocess_mode="livemax",
    registry=_own,
)
SERVED_MODEL = Gauge(
    "nextpick_served_model",
    "The lowest model version that a process serves; 0 for none",
    multiprocess_mode="livemin",
    registry=_own,
)


@cache
def request_seconds(method: str, route: str, status: int) -> Histogram:
    return _REQUESTS.labels(method, route, status)


class _Stored(Collector):
    """What the database knows, and so is the same from every process."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def collect(self) -> Iterator[Metric]:
        reached = False
        with suppress(UnavailableError), self._database.read() as connection:
            live, recent = models.live_version(connection), jobs.latest(connection)
            reached = True
        yield GaugeMetricFamily("nextpick_database_up", "Whether the database answers", reached)
        if not reached:
            return
        if live:
            yield GaugeMetricFamily("nextpick_live_model", "The version that should be served", live.version)
            age = time.time() - live.created_at.timestamp()
            yield GaugeMetricFamily("nextpick_model_age_seconds", "Time since the live model was made", age)
        by_status = GaugeMetricFamily("nextpick_jobs", "The latest training jobs", labels=["status"])
        counts = Tally(job.status for job in recent)
        for status in ("queued", "running", "succeeded", "failed", "cancelled"):
            by_status.add_metric([status], counts[status])
        yield by_status


def of_processes() -> CollectorRegistry:
    folder = os.environ.get(FOLDER_VARIABLE)
    if folder is None:
        return _own
    for path in Path(folder).glob("gauge_live*.db"):
        pid = int(path.stem.rpartition("_")[2])
        try:
            os.kill(pid, 0)
        except ProcessLookupError:
            path.unlink(missing_ok=True)
    registry = CollectorRegistry()
    multiprocess.MultiProcessCollector(registry, folder)  # type: ignore[no-untyped-call]
    return registry


def exposition(database: Database) -> bytes:
    return generate_latest(of_processes()) + generate_latest(_Stored(database))
