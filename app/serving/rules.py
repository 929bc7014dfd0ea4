"""Which items may be in a list, and which are boosted."""

from collections.abc import Iterator
from typing import Literal

import numpy as np

from app.domain.lists import ListRequest
from app.engine.arrays import Mask
from app.engine.ranker import Boosts
from app.engine.recommender import exclude_own
from app.engine.strengths import History
from app.serving.site import Site

Rule = Literal["unavailable", "disliked", "seen", "excluded", "filtered"]


def apply_rules(site: Site, request: ListRequest, history: History, eligible: Mask) -> Iterator[Rule]:
    """Strikes items from `eligible` rule by rule, naming each once it is applied."""
    site.keep_servable(eligible)
    yield "unavailable"
    if len(history.items):
        exclude_own(eligible, history, exclude_seen=False)
        yield "disliked"
        if request.exclude_seen:
            exclude_own(eligible, history, exclude_seen=True)
            yield "seen"
    if request.exclude:
        eligible[known_items(site, request.exclude, len(eligible))] = False
        yield "excluded"
    if request.category:
        site.catalog.keep_in_any(eligible, request.category)
    if request.filter:
        site.catalog.keep_matching(eligible, request.filter)
    yield "filtered"


def eligible_items(site: Site, request: ListRequest, history: History) -> Mask:
    eligible = site.existing()
    if request.candidates is not None:
        eligible.fill(False)
        eligible[known_items(site, request.candidates, len(eligible))] = True
    for _ in apply_rules(site, request, history, eligible):
        pass
    return eligible


def strangers(site: Site, request: ListRequest) -> list[str]:
    """The candidates that were never seen, where no rule asks for something that they can't show."""
    conditions = [test for condition in request.filter.values() for test, _ in condition.tests()]
    if site.catalog_only or request.category or set(conditions) - {"ne", "not_in"}:
        return []
    ruled_out = {*request.exclude, *(request.history if request.exclude_seen else ())}
    names = dict.fromkeys(request.candidates or ())
    return [name for name in names if name not in ruled_out and site.items.find(name) is None]


def boosts(site: Site, request: ListRequest, eligible: Mask) -> Boosts | None:
    """Where several boosts match an item, their factors multiply."""
    if not request.boost:
        return None
    matches = np.tile(eligible, (len(request.boost), 1))
    for place, boost in enumerate(request.boost):
        site.catalog.keep_matching(matches[place], boost.filter, f"boost[{place}].filter")
    items = np.flatnonzero(matches.any(axis=0))
    factors = np.ones(len(items))
    for matching, boost in zip(matches, request.boost, strict=True):
        factors[matching[items]] *= boost.factor
    return Boosts(items.astype(np.int32), factors.clip(1e-9, 1e9).astype(np.float32))


def known_items(site: Site, ids: list[str], size: int) -> list[int]:
    return [item for item in site.items.find_known(ids) if item < size]
