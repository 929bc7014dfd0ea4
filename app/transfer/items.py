"""Importing the catalog."""

from collections.abc import Iterator
from functools import reduce
from itertools import chain, groupby, islice
from operator import itemgetter
from pathlib import Path

import orjson

from app.store import catalog
from app.store.database import Database
from app.store.turns import Turns
from app.transfer.columns import ITEMS
from app.transfer.item_rows import ItemRows
from app.transfer.options import ItemOptions
from app.transfer.reading.formats import open_table
from app.transfer.report import SAMPLE_ROWS, Progress, RejectSink, Report, ignore
from app.transfer.scratch import Duck, add_rows, batches, connect, few_collections, one, scratch_folder

_ITEMS_A_TURN = 2000
#: An item's rows together, and the items in the order in which the file first names them.
_BY_ITEM = """
SELECT item_id, entry FROM entries
JOIN (SELECT item_id, min(rowid) AS first FROM entries GROUP BY ALL) USING (item_id)
ORDER BY first, entries.rowid"""


def import_items(
    database: Database,
    path: Path,
    options: ItemOptions,
    progress: Progress = ignore,
    keep: RejectSink = ignore,
) -> Report:
    """Each item's entry is replaced, as by a PUT. The whole file is checked first."""
    with database.read() as connection:
        names = {name for name, _ in catalog.attribute_kinds(connection)}
    with few_collections(), scratch_folder() as folder, connect(folder) as duck:
        duck.execute("CREATE TABLE entries (item_id VARCHAR, entry VARCHAR)")
        with open_table(path, ITEMS, options, folder) as table:
            rows = ItemRows(table, options)
            report = Report(format=table.form, columns=rows.survey(progress), dry_run=options.dry_run)
            for entries, rejects, share in rows.blocks():
                add_rows(duck, "entries", [(row["item_id"], orjson.dumps(row).decode()) for row in entries])
                report.rows += len(entries) + len(rejects)
                if rejects:
                    report.count(rejects)
                    keep(table.names, rejects)
                names.update(*(entry["attributes"] for entry in entries))
                catalog.check_attribute_names(names)
                progress("Checking", report.rows, share)
        report.check(options.strict)
        total = one(duck, "SELECT count(DISTINCT item_id) FROM entries")
        report.repeats = report.rows - report.rejected - total
        if options.dry_run:
            report.sample = [orjson.loads(entry) for _, entry in islice(_final(duck), SAMPLE_ROWS)]
            return report
        turns, final = Turns(database), _final(duck)
        while batch := dict(islice(final, _ITEMS_A_TURN)):
            _store(database, turns, batch, report)
            done = report.stored + report.duplicates
            progress("Storing", done, done / total)
        return report


def _final(duck: Duck) -> Iterator[tuple[str, str]]:
    """Each item's id, with the entry of its last row."""
    for item_id, rows in groupby(chain.from_iterable(batches(duck, _BY_ITEM, _ITEMS_A_TURN)), itemgetter(0)):
        yield item_id, reduce(_filled_in, map(itemgetter(1), rows))


def _filled_in(earlier: str, later: str) -> str:
    """A file of orders or variants may name or classify an item in only some of its rows."""
    before, after = orjson.loads(earlier), orjson.loads(later)
    return orjson.dumps(
        after | {name: after[name] or before[name] for name in ("title", "categories")}
    ).decode()


def _store(database: Database, turns: Turns, entries: dict[str, str], report: Report) -> None:
    """Leaves out those that are stored just so: a nightly import then gives the servers little to read."""
    with database.read() as connection:
        stored = catalog.texts_of(connection, entries)
    changed = {name: orjson.loads(entry) for name, entry in entries.items() if stored.get(name) != entry}
    if changed:
        with turns.write(len(changed)) as connection:
            catalog.put_entries(connection, changed)
    report.stored += len(changed)
    report.duplicates += len(entries) - len(changed)
    report.replaced += sum(stored.get(name) not in (None, "{}") for name in changed)
