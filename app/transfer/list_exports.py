"""Exporting a list for every user or item: those that the API would give. Each function gives its rows."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from app.domain.lists import ListRequest
from app.engine.batch import top_lists
from app.engine.vocabulary import Vocabulary
from app.serving.question import Question
from app.serving.site import Site
from app.transfer.output import Output, writing
from app.transfer.report import Progress, ignore
from app.transfer.spreadsheet import harmless

_ROWS_A_BATCH = 200_000
_ENTRY = {"rank": "INTEGER", "score": "FLOAT", "source": "VARCHAR"}
_SOURCES = np.array(["trending", "personal"], object)


def export_recommendations(
    site: Site,
    path: Path,
    form: str | None = None,
    progress: Progress = ignore,
    *,
    n: int = 10,
    exclude_seen: bool = True,
    threads: int = 1,
) -> int:
    with writing(path, form, {"user_id": "VARCHAR", "item_id": "VARCHAR", **_ENTRY}) as output:
        users, eligible = np.flatnonzero(site.activity.active_users()), site.servable()
        item_ids = _ids(output, site.items, range(len(eligible)))
        step = _ROWS_A_BATCH // n
        for first in range(0, len(users), step):
            batch = users[first : first + step].astype(np.int32)
            lists = top_lists(site.recommender, eligible, batch, n, threads, exclude_seen)
            rows, places = np.nonzero(np.arange(n) < lists.lengths[:, None])
            output.add(
                _ids(output, site.users, batch.tolist())[rows],
                item_ids[lists.items[rows, places]],
                places + 1,
                lists.scores[rows, places],
                _SOURCES[(places < lists.personal[rows]).astype(np.intp)],
            )
            progress("Exporting", output.rows, (first + len(batch)) / len(users))
    return output.rows


def export_similar(
    site: Site, path: Path, form: str | None = None, progress: Progress = ignore, *, n: int = 10
) -> int:
    """Also for an item that is itself unavailable: its page needs alternatives most."""
    with writing(path, form, {"item_id": "VARCHAR", "similar_item_id": "VARCHAR", **_ENTRY}) as output:
        anchors = np.flatnonzero(site.existing()).tolist()
        item_ids = _ids(output, site.items, range(len(site.items)))
        step = min(1000, _ROWS_A_BATCH // n)
        for first in range(0, len(anchors), step):
            rows = [
                (item_ids[anchor], item_ids[entry.index], rank, entry.score, entry.source)
                for anchor in anchors[first : first + step]
                for rank, entry in enumerate(
                    Question(site, ListRequest(similar_to=site.items[anchor])).ranked(n), 1
                )
            ]
            if rows:
                output.add(*zip(*rows, strict=True))
            progress("Exporting", output.rows, min(1, (first + step) / len(anchors)))
    return output.rows


def _ids(output: Output, vocabulary: Vocabulary, indexes: Iterable[int]) -> Any:
    return np.array(output.texts([vocabulary[index] for index in indexes], harmless), object)
