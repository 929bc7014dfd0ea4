"""A year of the shop's life, played into a database.

In its last weeks the shoppers are shown real lists from real models, so the results are earned.
"""

from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta
from functools import partial

from app.demo.products import new_arrivals
from app.demo.shop import Shop, Visit
from app.domain.events import Event
from app.domain.fields import to_microseconds
from app.domain.lists import ListRequest
from app.domain.training import Retrain
from app.serving import lists
from app.serving.mirror import Mirror
from app.store import catalog, events, jobs, results
from app.store.database import Database
from app.training import choice, trainer

DAYS = 365
#: By the number of days ago.
_TRAININGS = {29: Retrain(algorithm="als"), 12: Retrain(algorithm="auto", time_budget=4)}


def play(database: Database, on_progress: Callable[[str], None] = lambda step: None) -> None:
    now, shop = datetime.now(UTC), Shop()
    today = now.replace(hour=0, minute=0, second=0, microsecond=0)
    mirror = Mirror(database, warm=False)
    mirror.write(partial(catalog.put, items=[product.item() for product in shop.products.values()]))
    unstored: list[Event] = []
    for ago in reversed(range(DAYS)):
        if retrain := _TRAININGS.get(ago):
            mirror.write(partial(events.append, events=unstored))
            unstored = []
            on_progress(f"Training {retrain.algorithm}")
            _train(database, retrain)
            mirror.sync_model()
            on_progress("Showing lists to the shoppers")
        midnight, growth = today - timedelta(days=ago), 2 ** (1 - 2 * ago / DAYS)
        visits = [visit for visit in shop.visits(midnight, growth) if visit.clock < now]
        happened = (event for visit in visits for event in _attend(shop, mirror, visit))
        unstored += [event for event in happened if event.timestamp and event.timestamp < now]
        if version := mirror.site.version:
            with database.write() as connection:
                events.append(connection, unstored)
                results.count_lists(connection, to_microseconds(midnight), {version: len(visits)})
            unstored = []
            mirror.catch_up()
    mirror.write(partial(catalog.put, items=new_arrivals(list(shop.products.values()))))


def _attend(shop: Shop, mirror: Mirror, visit: Visit) -> Iterator[Event]:
    """Once there is a model, each visit ends with a list."""
    browsed = list(shop.browse(visit))
    yield from browsed
    if mirror.site.version:
        asked = ListRequest(user_id=visit.shopper.id, history=[event.item_id for event in browsed])
        answer = lists.items(mirror.site, asked)
        yield from shop.react(visit, [row["item_id"] for row in answer["items"]], answer["recommendation_id"])


def _train(database: Database, retrain: Retrain) -> None:
    """In this process: a child would spend longer starting than training."""
    choice.request_retrain(database, retrain)
    with database.write() as connection:
        claim = jobs.claim(connection, "train")
    assert claim, "no worker runs yet"
    trainer.train(database, claim, lambda done: None)
