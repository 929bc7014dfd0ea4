"""Shoppers with tastes, who come in sessions, follow the seasons, and sometimes take up a recommendation."""

import math
import random
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta

from app.demo.products import Product, products, season
from app.domain.events import Event

_VISITS_A_DAY = 60
_NEWCOMERS, _REGULARS = 0.25, 400
#: The shop's busy hours, from midnight on.
_HOURS = (2, 1, 1, 1, 1, 2, 3, 5, 6, 7, 7, 8, 9, 8, 7, 7, 7, 8, 10, 12, 13, 11, 7, 4)


@dataclass(frozen=True)
class Shopper:
    id: str
    #: The favourite style in each department that they care about.
    styles: dict[str, str]
    #: From thrifty at -1 to lavish at 1.
    purse: float

    def liking(self, product: Product) -> float:
        matches = self.styles.get(product.department) == product.style
        return product.charm * math.exp(2 * self.purse * product.premium) * (4 if matches else 1)


@dataclass
class Visit:
    shopper: Shopper
    #: What they came for.
    department: str
    clock: datetime
    #: What they looked at last.
    product: Product | None = None


class Shop:
    """The same seed and days give the same shop."""

    def __init__(self, seed: int = 0) -> None:
        self._chance = random.Random(seed)
        self.products = {product.id: product for product in products(self._chance)}
        self._shoppers: list[Shopper] = []
        self._shelves = defaultdict[str, list[Product]](list)
        for product in self.products.values():
            self._shelves[product.department].append(product)

    def visits(self, midnight: datetime, bustle: float) -> Iterator[Visit]:
        """One day's, in order of arrival. Weekends and the weeks before Christmas are busier."""
        chance, day = self._chance, midnight.timetuple().tm_yday
        bustle *= (1.3 if midnight.weekday() >= 5 else 1) * (1 + 0.5 * math.exp(-(((day - 345) / 14) ** 2)))
        count = round(_VISITS_A_DAY * bustle * chance.uniform(0.88, 1.12))
        for hour in sorted(hour + chance.random() for hour in chance.choices(range(24), _HOURS, k=count)):
            shopper = self._someone()
            options = list(shopper.styles if chance.random() < 0.9 else self._shelves)
            (department,) = chance.choices(options, [season(name, day) for name in options])
            yield Visit(shopper, department, midnight + timedelta(hours=hour))

    def _someone(self) -> Shopper:
        chance, known = self._chance, self._shoppers
        if known and chance.random() > _NEWCOMERS:
            return known[-1 - int(chance.expovariate(1 / _REGULARS)) % len(known)]
        departments = chance.sample(list(self._shelves), chance.randint(1, 3))
        styles = {name: chance.choice(self._shelves[name]).style for name in departments}
        known.append(Shopper(f"shopper-{len(known) + 1}", styles, chance.uniform(-1, 1)))
        return known[-1]

    def browse(self, visit: Visit) -> Iterator[Event]:
        shelf = self._shelves[visit.department]
        for _ in range(1 + int(self._chance.expovariate(1 / 2.2))):
            (product,) = self._chance.choices(shelf, [self._pull(visit, product) for product in shelf])
            yield from self._consider(visit, product, None)

    def react(self, visit: Visit, item_ids: list[str], list_id: str) -> Iterator[Event]:
        """Attention fades down the list, and goes to what this shopper wants."""
        for place, item_id in enumerate(item_ids):
            pull = self._pull(visit, product := self.products[item_id])
            if self._chance.random() < 0.2 * 0.75**place * pull / (pull + 10):
                yield from self._consider(visit, product, list_id)

    def _pull(self, visit: Visit, product: Product) -> float:
        last = visit.product
        if product is last:
            return 0
        if product.department != visit.department:
            return 0.1 * visit.shopper.liking(product)
        step = 1 if last is None else {last.sequel: 6, last.kind: 2.5}.get(product.kind, 1)
        return step * visit.shopper.liking(product)

    def _consider(self, visit: Visit, product: Product, list_id: str | None) -> Iterator[Event]:
        """A view, which may lead to the cart, and that to a purchase."""
        visit.product, liking = product, visit.shopper.liking(product)
        for type_name, odds in (("view", 1), ("cart", 0.5 * liking / (liking + 3)), ("purchase", 0.5)):
            if self._chance.random() > odds:
                return
            visit.clock += timedelta(seconds=self._chance.randint(15, 120))
            # Not validated: that would turn the rest of today into now.
            yield Event.model_construct(
                user_id=visit.shopper.id,
                item_id=product.id,
                type=type_name,
                timestamp=visit.clock,
                recommendation_id=list_id,
            )
