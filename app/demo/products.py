"""What the shop sells."""

import math
import random
from dataclasses import dataclass, replace

from app.domain.items import Item

#: By department: the day of the year on which it peaks, if any; its styles; and its kinds of product with
#: their usual prices, each followed by the one that people tend to need next.
_DEPARTMENTS: dict[str, tuple[int | None, str, str]] = {
    "Coffee": (
        None,
        "Copper, Matte Black, Brushed Steel, Ivory, Walnut, Slate",
        "Burr Grinder 89, Pour-Over Kettle 54, Coffee Dripper 24, Brew Scale 38, Bean Canister 19, Milk Jug 16",
    ),
    "Tea": (
        20,
        "Celadon, Stoneware, Porcelain, Glass, Cast Iron, Terracotta",
        "Teapot 42, Teacup Set 28, Tea Caddy 15, Teapot Warmer 22, Matcha Bowl 24, Serving Tray 31",
    ),
    "Cooking": (
        340,
        "Bistro, Carbon Steel, Tri-Ply, Enamelled, Nonstick, Hammered",
        "Frying Pan 48, Saucepan 39, Casserole 95, Roasting Tin 34, Wok 44, Griddle 52",
    ),
    "Camping": (
        195,
        "Ultralight, Alpine, Basecamp, Ridgeline, Forest, Expedition",
        "Tent 240, Sleeping Bag 130, Sleeping Mat 65, Camp Stove 58, Lantern 29, Backpack 110",
    ),
    "Garden": (
        120,
        "Cottage, Galvanised, Sage, Heritage, Balcony, Orchard",
        "Planter 32, Seed Tray 9, Trowel 14, Watering Can 27, Pruning Shears 25, Bird Feeder 21",
    ),
    "Running": (
        260,
        "Trail, Tempo, Marathon, Reflective, Featherweight, All-Weather",
        "Running Shoes 120, Running Socks 14, Running Shorts 36, Running Jacket 88, Race Vest 70, Cap 22",
    ),
    "Knitwear": (
        355,
        "Merino, Cashmere, Cable-Knit, Alpaca, Fair Isle, Lambswool",
        "Jumper 85, Scarf 38, Beanie 26, Gloves 24, Cardigan 92, Throw 74",
    ),
    "Desk": (
        245,
        "Oak, Bamboo, Aluminium, Cork, Graphite, Birch",
        "Monitor Stand 56, Laptop Riser 44, Desk Mat 29, Desk Lamp 68, Cable Box 18, Pen Tray 14",
    ),
    "Audio": (
        None,
        "Studio, Vintage, Compact, Wireless, Reference, Midnight",
        "Turntable 260, Amplifier 210, Bookshelf Speakers 180, Headphones 140, Earbuds 75, Radio 64",
    ),
    "Painting": (
        None,
        "Watercolour, Gouache, Acrylic, Oil, Ink, Pastel",
        "Starter Set 34, Brush Roll 26, Paper Pad 13, Mixing Palette 11, Easel 72, Field Kit 45",
    ),
}


@dataclass(frozen=True)
class Product:
    title: str
    department: str
    kind: str
    style: str
    #: The kind that people need after this one.
    sequel: str
    price: float
    #: The logarithm of its price over the usual one for its kind.
    premium: float
    charm: float

    @property
    def id(self) -> str:
        return self.title.lower().replace(" ", "-")

    def item(self) -> Item:
        attributes = {"price": round(self.price, 2), "style": self.style}
        return Item(
            item_id=self.id, title=self.title, categories=[self.department, self.kind], attributes=attributes
        )


def products(chance: random.Random) -> list[Product]:
    made = []
    for department, (_, styles, listing) in _DEPARTMENTS.items():
        prices = {kind: int(price) for kind, price in (part.rsplit(" ", 1) for part in listing.split(", "))}
        kinds = list(prices)
        for style in styles.split(", "):
            premium = chance.uniform(-0.4, 0.4)
            for kind, sequel in zip(kinds, kinds[1:] + kinds[:1], strict=True):
                price = round(prices[kind] * math.exp(premium)) - 0.05
                charm = chance.lognormvariate(0, 0.6)
                made.append(
                    Product(f"{style} {kind}", department, kind, style, sequel, price, premium, charm)
                )
    return made


def new_arrivals(stocked: list[Product]) -> list[Item]:
    """Items that nobody has seen yet."""
    limited = (replace(old, title=f"Limited {old.title}", price=old.price + 10) for old in stocked[::97])
    return [product.item() for product in limited]


def season(department: str, day_of_year: int) -> float:
    """Demand, around 1."""
    peak = _DEPARTMENTS[department][0]
    return 1 if peak is None else 1 + 0.75 * math.cos(2 * math.pi * (day_of_year - peak) / 365)
