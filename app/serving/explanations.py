"""Why an item is in a list, or why it is not."""

import math
from typing import Any

import numpy as np

from app.domain.lists import ListRequest
from app.engine.explanations import reasons
from app.engine.ranker import Entry
from app.serving.question import Question
from app.serving.rules import apply_rules
from app.serving.site import Site

_DETAILS = {
    "unknown_item": "No stored event or catalog entry names this item.",
    "unavailable": "The catalog marks it unavailable, or its time has run out.",
    "deleted": "It was deleted from the catalog, and is served again once it is put back.",
    "not_in_catalog": "It has no catalog entry, and only catalog items are served.",
    "disliked": "The user disliked it.",
    "seen": "The user has seen it. Pass exclude_seen=false to allow that.",
    "excluded": "The request excludes it.",
    "filtered": "It does not match the request's categories or filter.",
    "unknown_to_model": "The model has nothing that links it to this user, so it follows all that it scores.",
}


def explain(question: Question, entries: list[Entry]) -> list[dict[str, Any]]:
    """The history items and the signals behind each entry."""
    site, history, model = question.site, question.history, question.site.recommender.model
    personal = np.array([entry.index for entry in entries if entry.source == "personal"], np.int32)
    found: dict[int, dict[str, Any]] = {}
    if model and len(personal):
        signals = {"rating": question.score(history).at(personal)}
        if question.request.rank_by == "relevance":
            signals = model.ranking.signals(history, site.activity.trending, personal)
        causes = reasons(question.score, site.recommender.similar_items, history, personal)
        for place, item in enumerate(personal.tolist()):
            parts = {name: float(values[place]) for name, values in signals.items()}
            found[item] = {
                "because": [
                    {"item_id": site.items[cause], "contribution": fall} for cause, fall in causes[place]
                ],
                "signals": {name: part for name, part in parts.items() if math.isfinite(part)},
            }
    return [found.get(entry.index) or _plain(question, entry) for entry in entries]


def _plain(question: Question, entry: Entry) -> dict[str, Any]:
    anchor = question.request.similar_to
    because = (
        [{"item_id": anchor, "contribution": entry.score}] if anchor and entry.source != "trending" else []
    )
    return {"because": because, "signals": {entry.source: entry.score}}


def standing(site: Site, request: ListRequest, item_id: str) -> dict[str, Any]:
    """An item's place in the list that `request` asks for, or the rule that keeps it out."""
    question = Question(site, request)
    answer = {"user_id": request.user_id, "item_id": item_id, "model": site.version}
    item = site.items.find(item_id)
    if item is None or item >= len(question.eligible) or not question.eligible[item]:
        rule = _rule_against(question, item)
        absent: dict[str, Any] = {"rank": None, "score": None, "source": None, "because": [], "signals": {}}
        return answer | absent | {"reason": rule, "detail": _DETAILS[rule]}
    place, entry = question.locate(item)
    passed_over = entry.source == "trending" and question.ranked(1)[0].source == "personal"
    reason = "unknown_to_model" if passed_over else None
    detail = _DETAILS[reason] if reason else f"It is number {place + 1} in the user's list."
    found = {"rank": place + 1, "score": entry.score, "source": entry.source}
    return answer | explain(question, [entry])[0] | found | {"reason": reason, "detail": detail}


def _rule_against(question: Question, item: int | None) -> str:
    site = question.site
    if item is not None and site.catalog.is_deleted(item):
        return "deleted"
    eligible = site.existing()
    if item is None or not eligible[item]:
        return "unknown_item"
    if site.catalog_only and site.catalog.entry(item) is None:
        return "not_in_catalog"
    broken = (
        rule for rule in apply_rules(site, question.request, question.history, eligible) if not eligible[item]
    )
    return next(broken, "unavailable")  # It came back between the two looks.
