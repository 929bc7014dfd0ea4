"""Importing the catalog."""

from array import array
from collections.abc import Sequence
from itertools import compress
from pathlib import Path

import numpy as np
import orjson

from app.domain.items import Item
from app.store import catalog, overlap
from app.store.database import Database
from app.store.turns import Turns
from app.transfer.columns import ITEMS
from app.transfer.item_rows import ItemRows
from app.transfer.options import ItemOptions
from app.transfer.reading.formats import open_table
from app.transfer.report import SAMPLE_ROWS, Progress, RejectSink, Report, ignore
from app.transfer.scratch import few_collections, scratch_folder


def import_items(
    database: Database,
    path: Path,
    options: ItemOptions,
    progress: Progress = ignore,
    keep: RejectSink = ignore,
) -> Report:
    """Each row replaces its item's entry, as a PUT does. The whole file is checked first."""
    with few_collections(), scratch_folder() as folder, open_table(path, ITEMS, options, folder) as table:
        rows = ItemRows(table, options)
        report = Report(format=table.form, columns=rows.survey(progress), dry_run=options.dry_run)
        with database.read() as connection:
            names = {name for name, _ in catalog.attribute_kinds(connection)}
        ids = array("q")  # Only their hashes, to spare memory.
        for items, rejects, share in rows.blocks():
            ids.extend(hash(item.item_id) for item in items)
            report.rows += len(items) + len(rejects)
            if rejects:
                report.count(rejects)
                keep(table.names, rejects)
            if options.dry_run:
                report.sample += [item.entry() for item in items[: SAMPLE_ROWS - len(report.sample)]]
            names.update(
                name for item in items for name, value in item.attributes.items() if value is not None
            )
            catalog.check_attribute_names(names)
            progress("Checking", report.rows, share)
        report.check(options.strict)
        final = np.zeros(len(ids), np.bool_)
        final[len(ids) - 1 - np.unique(np.frombuffer(ids, np.int64)[::-1], return_index=True)[1]] = True
        if repeats := len(final) - int(final.sum()):
            report.notes.append(f"{repeats:,} rows give way to a later row for the same item.")
        if not options.dry_run:
            turns, done = Turns(database), 0
            for items, _, share in rows.blocks():
                _store(database, turns, list(compress(items, final[done : done + len(items)])), report)
                done += len(items)
                progress("Storing", done, share)
            report.duplicates = done - repeats - report.stored
        return report


def _store(database: Database, turns: Turns, items: Sequence[Item], report: Report) -> None:
    """Leaves out those that are stored just so: a nightly import then gives the servers little to read."""
    latest = {item.item_id: item for item in items}
    with database.read() as connection:
        stored = overlap.entries_of(connection, list(latest))
    changed = [
        item
        for name, item in latest.items()
        if name not in stored or stored[name] != orjson.dumps(item.entry())
    ]
    report.stored += len(changed)
    report.replaced += sum(item.item_id in stored for item in changed)
    while changed:
        batch, changed = changed[: turns.rows], changed[turns.rows :]
        with turns.write(len(batch)) as connection:
            catalog.put(connection, batch)
