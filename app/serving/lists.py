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

#: The work that a request may do on the event loop, in units of about 10 ns.
_QUICK = 300_000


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
    eligible[[other for other in (user, *site.users.find_known(page.exclude)) if other < len(eligible)]] = (
        False
    )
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
    """Whether the answer takes a few milliseconds at most, so that a thread would cost more than it spares."""
    if request.explain or request.diversity or request.rank_by == "rating":
        return False
    user = None if request.user_id is None else site.users.find(request.user_id)
    events = len(request.history) + (0 if user is None else int(site.activity.log.sizes[user]))
    ids = request.n + request.offset + len(request.exclude) + len(request.candidates or ())
    passes = 1 + 10 * len(request.boost) + 3 * (request.similar_to is not None)
    return 50 * events + 200 * ids + passes * len(site.items) < _QUICK
