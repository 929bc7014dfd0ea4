"""What may be wrong with a site's data, in plain words, each with its remedy."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from app.dashboard.rendering import counted, percent, relative
from app.domain.fields import from_microseconds
from app.engine.activity import Activity
from app.engine.arrays import DAY, NO_TIME, Mask
from app.serving.site import Site

#: Models need this many users with two events, and they should be this share of all users.
FEWEST_RETURNING, LEAST_RETURNING_SHARE = 50, 0.2
MOST_IDLE_SHARE = 0.2
#: One user dominates with this share of all events, if that is also this many times the others' mean.
DOMINANT_SHARE, DOMINANT_FACTOR = 0.05, 10
_EXAMPLES = 5


@dataclass(frozen=True)
class Finding:
    #: A `note` is worth knowing, but usual.
    level: Literal["warning", "note", "fine"]
    title: str
    detail: str
    remedy: str = ""
    item_ids: Sequence[str] = ()
    user_id: str | None = None


def findings(site: Site, now: int) -> list[Finding]:
    """Warnings first. There must be at least one event."""
    sizes, with_events = site.activity.log.sizes.copy(), site.activity.trending.has_events()
    found = [_recency(site, now), _returning(sizes), _dominance(site, sizes), _weights(site)]
    if len(site.catalog):
        found += [_idle(site, with_events), _unlisted(site, with_events)]
    else:
        found.append(_no_catalog(site))
    return sorted(found, key=lambda finding: ("warning", "note", "fine").index(finding.level))


def _recency(site: Site, now: int) -> Finding:
    newest = site.activity.trending.now
    if newest == NO_TIME:
        detail = "No event has a time, so order and trends can't be learned."
        remedy = "Post events as they happen, or import the file again with its column of times."
        return Finding("warning", "No recent events", detail, remedy)
    detail = f"The newest event happened {relative(from_microseconds(newest))}."
    if now - newest < DAY:
        return Finding("fine", "Events are arriving", detail)
    remedy = "Check that your site still calls POST /v1/events, and what those calls answer."
    return Finding("warning", "No recent events", f"{detail} Lists reflect that moment, not today.", remedy)


def _returning(sizes: np.ndarray) -> Finding:
    users, returning = int(np.count_nonzero(sizes)), int(np.count_nonzero(sizes > 1))
    detail = f"Users with two or more events: {returning:,} of {users:,} ({percent(returning / users)})."
    if returning >= max(FEWEST_RETURNING, LEAST_RETURNING_SHARE * users):
        return Finding("fine", "Enough users have a history", detail)
    return Finding(
        "warning",
        "Too few users have two events",
        f"{detail} Only they show which items go together, so lists will lean on what is trending.",
        "Send views as well as purchases, import past events, and keep a visitor's user_id the same from "
        "page to page. At sign-in, merge the guest into the account.",
    )


def _dominance(site: Site, sizes: np.ndarray) -> Finding:
    user, total, others = int(sizes.argmax()), int(sizes.sum()), int(np.count_nonzero(sizes)) - 1
    own = int(sizes[user])
    detail = f"The busiest user has {counted(own, 'event')}, {percent(own / total)} of all."
    if own < DOMINANT_SHARE * total or own < DOMINANT_FACTOR * max(1, (total - own) / max(1, others)):
        return Finding("fine", "No user dominates", detail)
    return Finding(
        "warning",
        "One user dominates",
        f"{detail} That is usually a crawler, a test account, or one id shared by all guests.",
        "Give each guest an id of their own, stop sending this user's events, and erase them with "
        "DELETE /v1/users/{id}.",
        user_id=site.users[user],
    )


def _weights(site: Site) -> Finding:
    names = [
        f"{name} ({counted(count, 'event')})" for name, count in _unweighted(site.activity).most_common()
    ]
    if not names:
        return Finding("fine", "Every event type has a weight", "Each counts for as much as was meant.")
    more = f" and {len(names) - _EXAMPLES:,} more" if len(names) > _EXAMPLES else ""
    return Finding(
        "warning",
        "Event types with no weight",
        f"These count as a view, whatever they mean: {', '.join(names[:_EXAMPLES])}{more}.",
        "Name them in NEXTPICK_EVENT_WEIGHTS, as in subscribe=5,scroll=0, and restart. By default a view is "
        "1, a cart 3 and a purchase 5; 0 ignores a type.",
    )


def _unweighted(activity: Activity) -> Counter[str]:
    """Events are counted, because a type's name outlives them: a typo that was taken back is no fault."""
    meaning, counts = activity.meaning, Counter[str]()
    names = {key: name for key, name in enumerate(meaning.type_names) if name not in meaning.weights}
    for events in activity.all_events() if names else ():
        sizes = np.bincount(events["type"])
        counts.update({names[key]: int(sizes[key]) for key in np.flatnonzero(sizes).tolist() if key in names})
    return counts


def _idle(site: Site, with_events: Mask) -> Finding:
    offered = site.catalog.listed(len(with_events)) & site.catalog.available(len(with_events))
    idle = np.flatnonzero(offered & ~with_events)
    if not len(idle):
        return Finding("fine", "Every catalog item has events", "All that is available can be learned about.")
    share = len(idle) / np.count_nonzero(offered)
    return Finding(
        "warning" if share > MOST_IDLE_SHARE else "note",
        "Catalog items without events",
        f"Nobody has touched {counted(len(idle), 'available item')} ({percent(share)}). Until someone does, "
        "only the title, categories and attributes link such an item to others.",
        "That is normal for new items. Otherwise check that events and the catalog spell ids alike.",
        [site.items[item] for item in idle[:_EXAMPLES].tolist()],
    )


def _unlisted(site: Site, with_events: Mask) -> Finding:
    size = len(with_events)
    unlisted = np.flatnonzero(with_events & ~site.catalog.listed(size) & site.catalog.available(size))
    if not len(unlisted):
        return Finding("fine", "The catalog covers all events", "Every item that can be served has an entry.")
    busiest = unlisted[np.argsort(-site.activity.trending.scores()[unlisted])[:_EXAMPLES]]
    fate = (
        "are never served" if site.catalog_only else "are served, but match no category and have no details"
    )
    return Finding(
        "warning",
        "Events on items missing from the catalog",
        f"Events name {counted(len(unlisted), 'item')} that the catalog lacks. Such items {fate}.",
        "Add them with POST /v1/items, or delete those that you no longer offer with DELETE /v1/items/{id}.",
        [site.items[item] for item in busiest.tolist()],
    )


def _no_catalog(site: Site) -> Finding:
    remedy = "Send items to POST /v1/items, or run: nextpick import items FILE"
    if site.catalog_only:
        detail = "NEXTPICK_CATALOG_ONLY is set, so every list is empty."
        return Finding("warning", "There is no catalog", detail, remedy)
    detail = "Lists work without one. It adds titles, categories, filters, and a start for new items."
    return Finding("note", "There is no catalog", detail, remedy)
