"""One process's copy of the site, kept current by following the change feed."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any, TypeVar

from sqlalchemy import Connection

from app.domain.errors import NextpickError, UnavailableError
from app.engine.activity import Activity
from app.engine.catalog.entries import CATEGORIES, CONTENT, Catalog
from app.engine.model import Model
from app.engine.recommender import Recommender
from app.loops import repeating
from app.serving.site import Site
from app.serving.warming import warm_events, warm_model
from app.store import catalog, models, snapshots
from app.store.database import Database
from app.store.feed import Follower
from app.store.head import Head, read_head

log = logging.getLogger(__name__)

POLL_SECONDS = 0.05
_RETRY_SECONDS = 2

_Result = TypeVar("_Result")


class Mirror:
    """Read `site` once for each request. Everything else here may block on the database or the disk."""

    def __init__(self, database: Database, warm: bool = True) -> None:
        self.database, self._warm = database, warm
        self._following, self._swapping = threading.Lock(), threading.Lock()
        self._catalog_revision = 0
        #: A live version that can't be loaded, and when to try it again.
        self._unusable: tuple[int | None, float] = (None, 0.0)
        self.model_problem: str | None = None
        if warm:
            warm_events()
        self._catalog = Catalog((CATEGORIES, CONTENT) if warm else ())
        with ThreadPoolExecutor(1) as beside:  # Histories load in kernels, the catalog in Python.
            histories = beside.submit(self._load_histories)
            with database.read() as connection:
                self._catalog.grow((head := read_head(connection)).items)
                self._follow_catalog(connection, head)
            self._follower, self._snapshot = histories.result()
        users, items, activity = self._follower.users, self._follower.items, self._follower.sink
        self.site = Site(
            users, items, Recommender(activity, None), self._catalog, None, database.settings.catalog_only
        )
        self.head = Head()
        #: When the feed was last read to its end, on the clock of `time.monotonic`.
        self.current_at = time.monotonic()
        self.sync_model()

    @contextmanager
    def following(self) -> Iterator[None]:
        with (
            repeating("feed", self._poll, POLL_SECONDS),
            repeating("model", self._swap_model, POLL_SECONDS),
            repeating("snapshot", self._swap_snapshot, 1),
            repeating("copies", self._trim_copies, 2),
        ):
            yield

    def write(self, change: Callable[..., _Result], *arguments: Any) -> _Result:
        """Commits a change, which takes the connection first, and shows it in this process before returning."""
        with self.database.write() as connection:
            result = change(connection, *arguments)
        with suppress(UnavailableError):  # It is stored, so it must be acknowledged.
            self.catch_up()
        return result

    def _poll(self) -> None:
        asked_at = time.monotonic()
        with self.database.connect() as connection:
            moved = read_head(connection) != self.head
        if moved:
            self.catch_up()
        self.current_at = asked_at

    def catch_up(self) -> None:
        with self._following:
            self._catch_up(self._follower)

    def _catch_up(self, follower: Follower[Activity]) -> None:
        with self.database.read() as connection:
            head = read_head(connection)
            self._catalog.grow(head.items)
            if not follower.is_at(head):
                follower.follow(connection, head)
            self._follow_catalog(
                connection, head
            )  # Last: an entry makes an item eligible, so it needs its id.
            self.head = head

    def _follow_catalog(self, connection: Connection, head: Head) -> None:
        if self._catalog_revision < head.catalog:
            self._catalog.note_attributes(catalog.attribute_kinds(connection))
            for item, entry in catalog.changes(connection, self._catalog_revision):
                self._catalog.set(item, None if entry is None else entry.encode())
            self._catalog_revision = head.catalog

    def sync_model(self) -> None:
        """Returns once this process serves the live version, or has found that it can't."""
        self.catch_up()
        self._swap_model()

    def _swap_model(self) -> None:
        with self._swapping:
            wanted, (unusable, retry_at) = self.head.model, self._unusable
            if wanted == self.site.version:
                self.model_problem = None
            if (
                wanted is None
                or wanted == self.site.version
                or (wanted == unusable and time.monotonic() < retry_at)
            ):
                return
            try:
                self._serve(wanted, models.load(self.database, wanted))
                self.model_problem = None
            except UnavailableError:
                raise
            except NextpickError as error:
                self._unusable = (wanted, time.monotonic() + _RETRY_SECONDS)
                self.model_problem = (
                    f"Model {wanted} is live, but {error}. "
                    "All processes must share the data folder or the model URL."
                )
                if wanted != unusable:
                    log.error("%s The last good version serves meanwhile.", self.model_problem)
                    if self.site.version is None:
                        self._serve_last_good(wanted)

    def _serve_last_good(self, newest: int) -> None:
        with self.database.read() as connection:
            earlier = [known.version for known in models.versions(connection) if not known.held_back]
        for version in (version for version in earlier if version < newest):
            with suppress(NextpickError):
                self._serve(version, models.load(self.database, version))
                return

    def _serve(self, version: int, model: Model) -> None:
        if self._warm:
            warm_model(Recommender(self.site.activity, model))
        with self._following:
            self.site = replace(
                self.site, recommender=Recommender(self.site.activity, model), version=version
            )
        log.info("Serving model %s", version)

    def _swap_snapshot(self) -> None:
        """Moves to a newer snapshot, which frees what was held beside the old one."""
        if self.head.snapshot == self._snapshot:
            return
        follower, name = self._load_histories()
        with self._following:
            self._catch_up(follower)
            self._follower, self._snapshot = follower, name
            recommender = replace(self.site.recommender, activity=follower.sink)
            self.site = replace(
                self.site, users=follower.users, items=follower.items, recommender=recommender
            )

    def _trim_copies(self) -> None:
        """Pruning and erasure must reach this machine's disk too."""
        snapshots.trim(self.database)
        models.trim(self.database)

    def _load_histories(self) -> tuple[Follower[Activity], str | None]:
        snapshot, head = snapshots.latest(self.database)
        follower = snapshot.follower(Activity(snapshot.log, snapshot.meaning(self.database.settings)))
        return follower, head.snapshot


def open_site(database: Database) -> Site:
    """The site as it is now, for a command."""
    return Mirror(database, warm=False).site
