"""Lists of items and of users, as callers get them."""

import random
from typing import Any

import numpy as np

from app.domain.lists import ListRequest, Page
from app.engine.ranker import rank
from app.engine.scores import NO_SCORES
from app.serving import rules
from app.serving.explanations import explain
from app.serving.question import Question
from app.serving.site import Site

#: The work that a request may do on the event loop, by a rough estimate.
_QUICK_NANOSECONDS = 3_000_000


def items(site: Site, request: ListRequest) -> dict[str, Any]:
    question = Question(site, request)
    entries = question.ranked(request.n, request.offset)
    names = site.items
    rows = [{"item_id": names[index], "score": score, "source": source} for index, score, source in entries]
    if request.details:
        for row, entry in zip(rows, entries, strict=True):
            row["details"] = site.catalog.entry(entry.index)
    if request.explain:
        for row, explanation in zip(rows, explain(question, entries), strict=True):
            row["explanation"] = explanation
    if request.candidates and len(rows) < request.n:
        skipped = max(0, request.offset - int(np.count_nonzero(question.eligible)))
        floor = min([0.0, *(entry.score for entry in entries)])
        for name in rules.strangers(site, request)[skipped:][: request.n - len(rows)]:
            rows.append({"item_id": name, "score": floor, "source": "trending"})
    return _answer(site, "items", rows)


def similar_users(site: Site, user_id: str, page: Page) -> dict[str, Any]:
    user, model = site.known_user(user_id), site.recommender.model
    eligible = site.activity.active_users()
    left_out = [user, *site.users.find_known(page.exclude)]
    eligible[[other for other in left_out if other < len(eligible)]] = False
    scores = model.ranking.similar_users(site.activity.history(user)) if model else NO_SCORES
    entries = rank([("similar", scores)], eligible, page.n, page.offset)
    named = ((site.users[index], score, source) for index, score, source in entries)
    rows = [{"user_id": name, "score": score, "source": source} for name, score, source in named if name]
    return _answer(site, "users", rows)


def _answer(site: Site, kind: str, rows: list[dict[str, Any]]) -> dict[str, Any]:
    """The id starts with the model's version, so an event that quotes it needs no look-up to be credited."""
    list_id = f"m{site.version or 0}-{random.getrandbits(64):016x}"
    return {kind: rows, "model": site.version, "recommendation_id": list_id}


def is_quick(site: Site, request: ListRequest) -> bool:
    """Whether the answer takes a few milliseconds at most."""
    if request.explain or request.rank_by == "rating":
        return False
    for conditions in (request.filter, *(boost.filter for boost in request.boost)):
        if not all(map(site.catalog.has_index, conditions)):
            return False
    ids = request.n + request.offset + len(request.exclude) + len(request.candidates or ())
    ids += len(request.history) + 30 * request.n * bool(request.diversity)
    passes = 1 + 20 * len(request.boost) + 4 * (request.similar_to is not None)
    return is_light(site, request.user_id, ids, passes * len(site.items))


def is_light(site: Site, user_id: str | None, ids: int, scanned: int) -> bool:
    """Whether a user's history, so many ids and a scan of so many vectors take a few milliseconds at most."""
    user = None if user_id is None else site.users.find(user_id)
    events = 0 if user is None else int(site.activity.log.sizes[user])
    return 500 * events + 2000 * ids + 2 * scanned < _QUICK_NANOSECONDS
