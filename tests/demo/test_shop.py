from collections import Counter
from datetime import UTC, datetime, timedelta

from app.demo.shop import Shop
from app.domain.events import Event


def month(number, shop=None):
    shop, first = shop or Shop(), datetime(2024, number, 1, tzinfo=UTC)
    visits = [visit for day in range(28) for visit in shop.visits(first + timedelta(days=day), 1)]
    return [(visit, list(shop.browse(visit))) for visit in visits]


def test_the_same_seed_gives_the_same_valid_events():
    events = [event for _, session in month(3) for event in session]
    assert events == [event for _, session in month(3) for event in session]
    assert all(Event(**event.model_dump()).model_dump() == event.model_dump() for event in events)
    types = Counter(event.type for event in events)
    assert types["view"] > types["cart"] > types["purchase"] > 0


def test_demand_follows_the_seasons():
    july, december = (Counter(visit.department for visit, _ in month(number)) for number in (7, 12))
    assert july["Camping"] > 2 * july["Knitwear"]
    assert december["Knitwear"] > 2 * december["Camping"]


def test_shoppers_favour_their_own_style():
    shop = Shop()
    matches = [
        visit.shopper.styles.get(visit.department) == shop.products[event.item_id].style
        for visit, session in month(5, shop)
        for event in session
    ]
    assert sum(matches) / len(matches) > 2 / 6  # Twice chance.
