"""How this server's lists have fared since it started, from its metrics."""

from collections import defaultdict
from dataclasses import dataclass

from fastapi.routing import APIRoute
from prometheus_client import CollectorRegistry

from app.api.answers import ItemList
from app.api.routes import lists

_LIST_ROUTES = {
    route.path
    for route in lists.router.routes
    if isinstance(route, APIRoute) and route.response_model is ItemList
}


@dataclass(frozen=True)
class Traffic:
    #: Half of the lists, and 99 in 100, took at most this. In words; None before the first list.
    median: str | None
    slowest: str | None
    #: Of the items in lists for a user, session or item.
    fill_share: float | None


def traffic(registry: CollectorRegistry) -> Traffic:
    totals, within = defaultdict[str, float](float), defaultdict[float, float](float)
    for sample in (sample for family in registry.collect() for sample in family.samples):
        totals[sample.name] += sample.value
        labels = sample.labels
        if "le" in labels and labels.get("route") in _LIST_ROUTES and labels["status"] == "200":
            within[float(labels["le"])] += sample.value
    items = totals["nextpick_listed_items_total"]
    fill_share = totals["nextpick_trending_fills_total"] / items if items else None
    return Traffic(_bound(within, 0.5), _bound(within, 0.99), fill_share)


def _bound(within: dict[float, float], share: float) -> str | None:
    """A histogram knows only the bucket that a quantile lies in."""
    if not any(within.values()):
        return None
    *edges, endless = sorted(within)
    edge = next((edge for edge in edges if within[edge] >= share * within[endless]), None)
    return f"≤ {edge * 1000:,g} ms" if edge else f"> {edges[-1]:g} s"
