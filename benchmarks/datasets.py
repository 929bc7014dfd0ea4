"""The generated set and the public ones, as events in order of arrival. `Dataset.of` takes any of them."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from platformdirs import user_cache_path

from app.engine.arrays import DAY, Events, events_from

LARGE_USERS, LARGE_ITEMS = 140_000, 27_000
_TASTES = 60
_USERS_A_PASS = 14_000
#: Names the cached files. Raise it when the generator changes.
_VERSION = 2
_SECOND = 1_000_000
_START = 1_700_000_000 * _SECOND


def large(scale: float = 1.0, ratings: bool = False) -> Events:
    """About 10 million distinct pairs over a year, in time order. `scale` multiplies the users alone.

    Without `ratings` every event is a view; with them it is a rating from 1 to 5.
    """
    path = user_cache_path("nextpick-benchmarks", ensure_exists=True) / f"large-{_VERSION}-{scale:g}.npy"
    if not path.exists():
        aside = path.with_suffix(".part.npy")
        np.save(aside, _generate(max(1, round(LARGE_USERS * scale))))
        aside.replace(path)
    events: Events = np.load(path)
    if not ratings:
        events["type"], events["rating"] = 0, np.nan
    return events


def _generate(n_users: int) -> Events:
    """A user has three tastes. A session follows one of them, and strays to the whole catalog at times."""
    random = np.random.default_rng(0)
    popularity = random.permutation((np.arange(LARGE_ITEMS) + 20.0) ** -1.0)
    ends = np.cumsum(popularity / popularity.sum())
    # A taste is a run of items, so a stretch of `ends`. `names` scatters the runs over the catalog.
    edges = np.append(0, ends[LARGE_ITEMS // _TASTES - 1 :: LARGE_ITEMS // _TASTES])
    names = random.permutation(LARGE_ITEMS)
    quality, traits = random.normal(3.5, 0.4, LARGE_ITEMS), random.normal(0, 0.45, (LARGE_ITEMS, 8))
    parts = []
    for first in range(0, n_users, _USERS_A_PASS):
        count = min(_USERS_A_PASS, n_users - first)
        visits = np.ceil(random.lognormal(1.86, 1.1, count)).clip(1, 600).astype(int)
        visitors = np.repeat(np.arange(count), visits)
        tastes = random.integers(_TASTES, size=(count, 3))
        pursued = tastes[visitors, random.choice(3, len(visitors), p=[0.6, 0.3, 0.1])]
        lengths = random.geometric(1 / 8, len(visitors))
        sessions = np.repeat(np.arange(len(visitors)), lengths)
        users, taste, draws = visitors[sessions], pursued[sessions], random.random(len(sessions))
        within = edges[taste] + draws * (edges[taste + 1] - edges[taste])
        items = np.searchsorted(ends[:-1], np.where(random.random(len(users)) < 0.7, within, draws))
        steps = np.arange(len(users)) - (np.cumsum(lengths) - lengths)[sessions]
        seconds = random.integers(365 * DAY // _SECOND, size=len(visitors))[sessions] + 40 * steps
        liking = np.einsum("ij,ij->i", random.normal(0, 0.45, (count, 8))[users], traits[items])
        stars = quality[items] + random.normal(0, 0.4, count)[users] + random.normal(liking, 0.6)
        events = events_from(
            first + users, names[items], _START + seconds * _SECOND, 1, stars.round().clip(1, 5)
        )
        parts.append(events[np.unique(users * LARGE_ITEMS + items, return_index=True)[1]])
    return _in_time_order(np.concatenate(parts))


def movielens(folder: Path, ratings: bool = False) -> Events:
    """ml-latest-small (GroupLens; Harper and Konstan, 2015), in time order: views, or the ratings."""
    table = pd.read_csv(folder / "ml-latest-small" / "ratings.csv")
    events = events_from(_indexes(table["userId"]), _indexes(table["movieId"]), table["timestamp"] * _SECOND)
    if ratings:
        events["type"], events["rating"] = 1, table["rating"]
    return _in_time_order(events)


def retail(folder: Path) -> Events:
    """Online Retail (Daqing Chen, UCI), in time order: a view for each line with a customer and a sale."""
    table = pd.read_csv(folder / "online-retail" / "online-retail.csv.gz", dtype={"StockCode": str})
    table = table[table["CustomerID"].notna() & (table["Quantity"] > 0)]
    times = pd.to_datetime(table["InvoiceDate"]).to_numpy("datetime64[us]").astype(np.int64)
    return _in_time_order(events_from(_indexes(table["CustomerID"]), _indexes(table["StockCode"]), times))


def lastfm(folder: Path, plays: bool = False) -> Events:
    """lastfm-2k (HetRec 2011, Last.fm), which has no times: views. `plays` adds their quantities."""
    table = pd.read_csv(folder / "lastfm-2k" / "user_artists.dat", sep="\t")
    quantities = table["weight"] if plays else 1
    return events_from(_indexes(table["userID"]), _indexes(table["artistID"]), quantities=quantities)


def gowalla(folder: Path) -> tuple[Events, Events]:
    """Gowalla (SNAP) in the split of Wang et al. (2019): the training pairs and the test pairs."""

    def read(name: str) -> Events:
        lines = [
            np.array(line.split(), np.int32) for line in (folder / "gowalla" / name).read_text().splitlines()
        ]
        users = np.repeat([line[0] for line in lines], [len(line) - 1 for line in lines])
        return events_from(users, np.concatenate([line[1:] for line in lines]))

    return read("train.txt"), read("test.txt")


#: The public sets that come without a split of their own.
REAL: dict[str, Callable[[Path], Events]] = {
    "ml-latest-small": movielens,
    "lastfm-2k": lastfm,
    "online-retail": retail,
}


def distinct_pairs(events: Events) -> Events:
    """Each user's first event on each item, in the order given."""
    keys = events["user"].astype(np.int64) << 32 | events["item"]
    return events[np.sort(np.unique(keys, return_index=True)[1])]


def _indexes(ids: Any) -> Any:
    return pd.factorize(ids, sort=True)[0]


def _in_time_order(events: Events) -> Events:
    return events[np.argsort(events["time"], kind="stable")]
