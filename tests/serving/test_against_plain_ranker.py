"""The real path from a request to a list, against the same rules written item by item."""

import operator

import numpy as np
import orjson
from hypothesis import given, settings
from hypothesis import strategies as st

from app.domain.items import Item
from app.domain.lists import ListRequest
from app.engine.activity import Activity
from app.engine.arrays import events_from
from app.engine.catalog.entries import Catalog
from app.engine.event_log import EventLog
from app.engine.model import Model
from app.engine.recommender import Recommender
from app.engine.scores import DenseScores
from app.engine.strengths import Meaning
from app.engine.vocabulary import PackedIds, Vocabulary
from app.serving import lists
from app.serving.site import Site

N = 12
TYPES = ("view", "rating", "purchase", "dislike", "impression")
ORDERS = {"lt": operator.lt, "lte": operator.le, "gt": operator.gt, "gte": operator.ge}

items = st.integers(0, N - 1)
numbers, words = st.sampled_from([0, 1, 1.5, 2, 2**60 + 1]), st.sampled_from("abc")
scalars = numbers | words | st.booleans()
entries = st.none() | st.fixed_dictionaries(
    {
        "categories": st.lists(words, max_size=2),
        "attributes": st.dictionaries(st.sampled_from("xy"), scalars | st.lists(scalars, max_size=3)),
        "available": st.sampled_from([True, True, True, False]),
        "available_until": st.sampled_from([None, None, "2999-01-01T00:00:00Z", "2001-01-01T00:00:00Z"]),
    }
)
tests = (
    st.tuples(st.sampled_from(["eq", "ne"]), scalars)
    | st.tuples(st.sampled_from(["in", "not_in"]), st.lists(scalars, max_size=3))
    | st.tuples(st.sampled_from(list(ORDERS)), numbers | words)
)
filters = st.dictionaries(
    st.sampled_from("xy"), st.lists(tests, min_size=1, max_size=2).map(dict), max_size=1
)
requests = st.fixed_dictionaries(
    {
        "user_id": st.just("0"),
        "n": st.integers(1, N),
        "offset": st.integers(0, 3),
        "exclude_seen": st.booleans(),
    },
    optional={
        "exclude": st.lists(items.map(str), max_size=3),
        "category": st.lists(words, max_size=2),
        "filter": filters,
        "boost": st.lists(
            st.fixed_dictionaries({"filter": filters, "factor": st.sampled_from([0.5, 4.0])}), max_size=2
        ),
        "seen_types": st.just(["purchase"]),
    },
)


class Given:
    def __init__(self, values):
        self.values = np.array(values, np.float32)

    def score(self, history, trending):
        return DenseScores(self.values)


def same_kind(a, b):
    return (isinstance(a, str), isinstance(a, bool)) == (isinstance(b, str), isinstance(b, bool))


def passes(entry, conditions):
    def holds(values, test, operand):
        if test in ORDERS:
            return any(same_kind(value, operand) and ORDERS[test](value, operand) for value in values)
        wanted = operand if test.endswith("in") else [operand]
        return any(same_kind(a, b) and a == b for a in values for b in wanted) == (test in ("eq", "in"))

    for name, condition in conditions.items():
        value = entry["attributes"].get(name, []) if entry else []
        if not all(holds(value if isinstance(value, list) else [value], *test) for test in condition.items()):
            return False
    return True


def plain_list(request, scores, trending, events, catalog, catalog_only):
    factors = {}
    for item in range(N):
        entry, own = catalog.get(item), [TYPES[kind] for user, i, kind in events if (user, i) == (0, item)]
        verdicts = [kind for kind in own if kind in ("dislike", "purchase")]
        seen = set(own) & set(request.get("seen_types", ["view", "purchase", "dislike"]))
        if (
            not (entry or (item not in catalog and not catalog_only and any(i == item for _, i, _ in events)))
            or (entry and (not entry["available"] or (entry["available_until"] or "3") < "2002"))
            or verdicts[-1:] == ["dislike"]
            or (seen and request["exclude_seen"])
            or str(item) in request.get("exclude", [])
            or (
                request.get("category")
                and not (entry and set(entry["categories"]) & set(request["category"]))
            )
            or not passes(entry, request.get("filter", {}))
        ):
            continue
        matching = [boost for boost in request.get("boost", []) if passes(entry, boost["filter"])]
        factors[item] = np.prod([boost["factor"] for boost in matching])

    ranked = []
    for tier in ([*scores, *[-np.inf] * N], trending):
        left = [item for item in factors if item not in ranked]
        floor = min((tier[item] for item in left if tier[item] > 0), default=None)
        boosted = {}
        for item in left:
            score, factor = tier[item], factors[item]
            if factor > 1 and score in (0, -np.inf):
                boosted[item] = floor * factor if floor else score + factor - 1
            else:
                boosted[item] = score * factor if score > 0 else score / factor
        ranked += sorted((item for item in left if boosted[item] > -np.inf), key=lambda item: -boosted[item])
    return [str(item) for item in ranked][request["offset"] :][: request["n"]]


@settings(max_examples=250)
@given(
    scores=st.lists(st.sampled_from([-np.inf, -2, -1, 0, 1, 2, 3]), min_size=N - 2, max_size=N - 2),
    events=st.lists(
        st.tuples(st.integers(0, 3), items, st.sampled_from([0, 2, 3, 4])), min_size=8, max_size=30
    ),
    rounds=st.lists(st.lists(st.tuples(items, entries), min_size=3, max_size=N), min_size=2, max_size=2),
    request=requests,
    catalog_only=st.booleans(),
)
def test_the_ranker_agrees_with_the_plain_rules(scores, events, rounds, request, catalog_only):
    users, touched, types = zip(*events, strict=True)
    activity = Activity(
        EventLog.of(events_from(users, touched, range(len(events)), types), 4, N), Meaning(TYPES)
    )
    catalog, plain_catalog = Catalog(), {}
    catalog.grow(N)
    catalog.note_attributes((name, kind) for name in "xy" for kind in ("text", "number", "boolean"))
    names = Vocabulary(PackedIds.of(map(str, range(N))))
    model = Model(Given(scores), None, None, np.ones(len(scores), np.int32))
    site = Site(names, names, Recommender(activity, model), catalog, 1, catalog_only)
    for changes in rounds:  # The second round meets the columns and masks that the first one made.
        for item, entry in changes:
            plain_catalog[item] = entry
            catalog.set(item, entry and orjson.dumps(Item(item_id=item, **entry).entry()))
        found = [row["item_id"] for row in lists.items(site, ListRequest(**request))["items"]]
        assert found == plain_list(
            request, scores, activity.trending.scores(), events, plain_catalog, catalog_only
        )
