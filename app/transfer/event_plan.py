"""Setting a file's rows against the stored events, in DuckDB, with no lock held."""

from collections.abc import Mapping

import numpy as np
from sqlalchemy import Connection

from app.store import overlap, tables
from app.store.database import now
from app.store.names import find_keys
from app.transfer.scratch import Duck, add_columns, add_rows, batches, materialize

#: A time slightly ahead is stored as now, which a second import could not match. So such a row gets an event
#: id that holds the time as written: this prefix, the microseconds, a hyphen and the occurrence.
_AHEAD = "ahead-"

_PAIR = "owner, item_key"
_SAME = "owner, item_key, type_key"
_CONTENT = "type_key, rating, quantity, event_id, recommendation_id"

_COPIES = """
CREATE OR REPLACE TABLE user_keys (owner INTEGER, user_key INTEGER);
CREATE OR REPLACE TABLE stored_rows (
    key BIGINT, user_key INTEGER, item_key INTEGER, type_key INTEGER, timestamp BIGINT, rating DOUBLE,
    quantity DOUBLE, event_id VARCHAR, recommendation_id VARCHAR
)"""

_MATCH = f"""
CREATE OR REPLACE VIEW stored AS
    SELECT * REPLACE (
        coalesce(try_cast(regexp_extract(event_id, '^{_AHEAD}(\\d+)-\\d+$', 1) AS BIGINT), timestamp) AS timestamp
    )
    FROM stored_rows JOIN user_keys USING (user_key);

-- `known` collects the lines that need no storing. First those that repeat an event id within the file.
CREATE OR REPLACE TABLE known AS
    SELECT line FROM keyed WHERE event_id IS NOT NULL
    QUALIFY row_number() OVER (PARTITION BY {_SAME}, event_id ORDER BY line) > 1;
CREATE OR REPLACE VIEW open AS FROM keyed ANTI JOIN known USING (line);

-- Rows with a time: those whose event id is stored, then of the rest as many as are stored at that instant.
CREATE OR REPLACE TABLE same_id AS
    SELECT line, key FROM open JOIN stored USING ({_SAME}, event_id) WHERE open.timestamp IS NOT NULL;
INSERT INTO known SELECT line FROM same_id;
CREATE OR REPLACE TABLE held AS
    SELECT {_SAME}, timestamp, count(*) AS copies,
        count(*) FILTER (event_id IS NULL OR event_id LIKE '{_AHEAD}%') AS nameless
    FROM stored ANTI JOIN same_id USING (key) WHERE timestamp IS NOT NULL GROUP BY ALL;
CREATE OR REPLACE TABLE met AS
    SELECT line, held.rowid AS instant, event_id IS NOT NULL AS named, copies, nameless
    FROM open JOIN held USING ({_SAME}, timestamp);
-- Two event ids are two events, so a row that has one can only match a stored event that has none.
INSERT INTO known SELECT line FROM met WHERE named
    QUALIFY row_number() OVER (PARTITION BY instant ORDER BY line) <= nameless;
INSERT INTO known SELECT line FROM (FROM met WHERE NOT named UNION ALL FROM met SEMI JOIN known USING (line))
    QUALIFY row_number() OVER (PARTITION BY instant ORDER BY named DESC, line) <= copies AND NOT named;

-- Rows with none: a pair whose rows differ in any way from those stored, or in their order, starts afresh.
CREATE OR REPLACE TABLE earlier AS
    SELECT *, row_number() OVER (PARTITION BY {_PAIR} ORDER BY key) AS place
    FROM stored SEMI JOIN (FROM open WHERE timestamp IS NULL) USING ({_PAIR}) WHERE timestamp IS NULL;
CREATE OR REPLACE TABLE later AS
    SELECT *, row_number() OVER (PARTITION BY {_PAIR} ORDER BY line) AS place
    FROM open SEMI JOIN earlier USING ({_PAIR}) WHERE timestamp IS NULL;
CREATE OR REPLACE TABLE changed AS
    SELECT DISTINCT {_PAIR} FROM (SELECT {_PAIR}, place, ({_CONTENT}) AS old FROM earlier)
    FULL JOIN (SELECT {_PAIR}, place, ({_CONTENT}) AS new FROM later) USING ({_PAIR}, place)
    WHERE old IS DISTINCT FROM new;
INSERT INTO known SELECT line FROM later ANTI JOIN changed USING ({_PAIR});
"""

# Grouped by user, so that a batch touches few pages of the index. A user's rows keep the file's order.
_PLAN = f"""
SELECT * EXCLUDE (line) FROM (
    SELECT owner, NULL::BIGINT AS obsolete, line, item_key, type_key,
        if(timestamp > {{now}}, {{now}}, timestamp) AS timestamp,
        rating, quantity, coalesce(event_id, ahead.label) AS event_id, recommendation_id
    FROM open LEFT JOIN (
        SELECT line, concat('{_AHEAD}', timestamp, '-', row_number() OVER instant) AS label
        FROM keyed WHERE timestamp > {{now}} AND event_id IS NULL
        WINDOW instant AS (PARTITION BY {_SAME}, timestamp ORDER BY line)
    ) AS ahead USING (line)
    UNION ALL BY NAME
    SELECT owner, key AS obsolete, 0 AS line FROM earlier SEMI JOIN changed USING ({_PAIR})
)
ORDER BY owner, line
"""


def make_plan(duck: Duck, connection: Connection, constants: Mapping[str, str]) -> None:
    """From the view `keyed`, the view `plan`: rows to add, and the keys of `obsolete` events, by `owner`."""
    duck.execute(_COPIES)
    [(earliest, latest)] = duck.execute(
        "SELECT coalesce(min(timestamp), 0), coalesce(max(timestamp), 0) FROM keyed"
    ).fetchall()
    for users in batches(duck, "SELECT user_id, rowid FROM owners"):
        owners = dict(users)
        if keys := find_keys(connection, tables.users, owners):
            add_rows(duck, "user_keys", [(owners[name], key) for name, key in keys.items()])
            for columns in overlap.events_of(connection, list(keys.values()), earliest, latest):
                add_columns(duck, "stored_rows", [*np.array(columns[:4], np.int64), *columns[4:]])
    duck.execute(_MATCH)
    if latest > (moment := now()):
        constants = {name: value for name, value in constants.items() if name != "event_id"}
    materialize(duck, "plan", _PLAN.format(now=moment), constants)
