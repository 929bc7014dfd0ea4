"""What rules and a large catalog cost over HTTP, and how well content stands in for events."""

import csv
import random
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from app.domain.items import Item
from app.domain.lists import ListRequest
from app.engine.arrays import Events
from app.serving import lists
from app.serving.mirror import open_site
from app.store import catalog
from benchmarks import calls
from benchmarks.datasets import large
from benchmarks.harness import Bench, Row
from benchmarks.load import Throughput, drawn, meanwhile, race, wrk
from benchmarks.sites import fill, nextpick, open_database, serving, spread_over

UPDATES_A_SECOND = 50


def run(bench: Bench) -> Iterator[Row]:
    yield from _new_films(bench.data / "ml-latest-small")
    events = large(bench.scale)
    yield _filtering(bench, events)
    yield from _million_items(bench, events)


def _filtering(bench: Bench, events: Events) -> Row:
    with tempfile.TemporaryDirectory() as name:
        ids = fill(Path(name), spread_over(events, 100_000))
        plain, filtered = (drawn(partial(call, ids)) for call in (calls.with_rules, calls.filtered))
        nextpick(Path(name), "train", "--algorithm", "als", "--param", "factors=64")
        with serving(Path(name)) as server, meanwhile(server, partial(calls.restock, ids), UPDATES_A_SECOND):
            without, with_rules = race(bench, lambda: wrk(server, plain), lambda: wrk(server, filtered))
    work = f"Cost of three conditions over a plain list: 100,000 items, {UPDATES_A_SECOND} updates a second"
    return Row(work, without.per_second / with_rules.per_second, at_most=1.5)


def _million_items(bench: Bench, events: Events) -> Iterator[Row]:
    found = list[Throughput]()
    for rows in (events, spread_over(events, 1_000_000)):
        with tempfile.TemporaryDirectory() as name:
            plain = drawn(partial(calls.top_ten, fill(Path(name), rows, listed=False)))
            nextpick(Path(name), "train", "--algorithm", "als", "--param", "factors=64")
            with serving(Path(name)) as server:
                found += race(bench, partial(wrk, server, plain))
    yield Row("Top-10 from a million items, exact", found[1].per_second, unit="a second")
    yield Row("The same, p99 over that of Large", found[1].p99_ms / found[0].p99_ms, at_most=10)


def _new_films(folder: Path) -> Iterator[Row]:
    """A tenth of the well-known films lose their events. Their lists are judged by the hidden audiences."""
    with (folder / "movies.csv").open(encoding="utf-8") as file:
        films = [
            Item(item_id=name, title=title, categories=genres.split("|"))
            for name, title, genres in [*csv.reader(file)][1:]
        ]
    with (folder / "ratings.csv").open() as file:
        header, *ratings = csv.reader(file)
    audiences: dict[str, set[str]] = {film.item_id: set() for film in films}
    for user, film_id, *_ in ratings:
        audiences[film_id].add(user)
    chance, genres_of = random.Random(0), {film.item_id: set(film.categories) for film in films}
    known = [name for name, audience in audiences.items() if len(audience) >= 20]
    hidden = set(chance.sample(known, len(known) // 10))

    with tempfile.TemporaryDirectory() as name:
        with (Path(name) / "events.csv").open("w", newline="") as file:
            csv.writer(file).writerows([header, *(row for row in ratings if row[1] not in hidden)])
        nextpick(Path(name), "import", "events", "events.csv")
        nextpick(Path(name), "train", "--algorithm", "als")
        database = open_database(Path(name))
        with database.write() as connection:
            catalog.put(connection, films)
        site = open_site(database)

    def like(film: str) -> list[str]:
        return [row["item_id"] for row in lists.items(site, ListRequest(similar_to=film))["items"]]

    def overlap(sets: dict[str, set[str]], lists_of: dict[str, list[str]]) -> float:
        pairs = [(sets[film], sets[other]) for film, others in lists_of.items() for other in others]
        return float(np.mean([len(one & other) / len(one | other) for one, other in pairs]))

    ours = {film: like(film) for film in hidden}
    at_random = {film: chance.sample(list(audiences), 10) for film in sorted(hidden)}
    for what, sets in (("genres", genres_of), ("viewers", audiences)):
        work = f"Films with no events: Jaccard overlap of {what} with their similar items"
        yield Row(work, overlap(sets, ours), overlap(sets, at_random), peer_name="random films")
    shown = {other for film in known if film not in hidden for other in like(film)}
    yield Row(
        "Share of them that appear in a well-known film's ten similar items",
        len(shown & hidden) / len(hidden),
    )
