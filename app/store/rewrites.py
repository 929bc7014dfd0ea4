"""Changing stored histories: taking back, merging, erasing and expiry. All need the write lock."""

from collections.abc import Sequence

from sqlalchemy import Connection, delete, exists, select, update

from app.store import tables
from app.store.bulk import chunks, insert_rows
from app.store.head import set_state, take
from app.store.names import ensure_keys, find_key

_events = tables.events


def mark_rewritten(connection: Connection, users: Sequence[int], erased: bool = False) -> None:
    """Tells every follower to read these distinct users' events again."""
    first = take(connection, "rewrites", len(users))
    for chunk in chunks(users):
        connection.execute(delete(tables.rewrites).where(tables.rewrites.c.user_key.in_(chunk)))
    insert_rows(connection, tables.rewrites, [(user, key, erased) for key, user in enumerate(users, first)])


def take_back(connection: Connection, user_id: str, item_id: str) -> int:
    """Gives the number of events removed."""
    user, item = find_key(connection, tables.users, user_id), find_key(connection, tables.items, item_id)
    if user is None or item is None:
        return 0
    removed = connection.execute(
        delete(_events).where(_events.c.user_key == user, _events.c.item_key == item)
    )
    if removed.rowcount:
        mark_rewritten(connection, [user])
    return removed.rowcount


def merge(connection: Connection, guest_id: str, user_id: str) -> int:
    """Moves a guest's events to an account and forgets the guest. Gives the number of events moved."""
    guest = find_key(connection, tables.users, guest_id)
    if guest is None or guest_id == user_id:
        return 0
    user = ensure_keys(connection, tables.users, [user_id])[user_id]
    own = _events.alias()
    same_event = (own.c[name] == _events.c[name] for name in ("event_id", "item_key", "type_key"))
    not_held_yet = ~exists().where(own.c.user_key == user, own.c.event_id.is_not(None), *same_event)
    moved = connection.execute(
        update(_events).where(_events.c.user_key == guest, not_held_yet).values(user_key=user)
    )
    mark_rewritten(connection, [user])
    _forget(connection, guest)
    return moved.rowcount


def erase(connection: Connection, user_id: str) -> None:
    """Removes the id and its events, and asks the worker to clear their traces from the files."""
    user = find_key(connection, tables.users, user_id)
    if user is not None:
        _forget(connection, user)
    # Also for an id that is gone: it may be a merged guest's, which a snapshot still holds.
    set_state(connection, "erased_at", take(connection, "rewrites") + 1)


def _forget(connection: Connection, user: int) -> None:
    connection.execute(delete(_events).where(_events.c.user_key == user))
    connection.execute(delete(tables.users).where(tables.users.c.key == user))
    mark_rewritten(connection, [user], erased=True)


def keys_older_than(connection: Connection, before: int, step: int) -> list[int]:
    """The start of each range of `step` keys that holds an event older than `before`."""
    ranges = select(_events.c.key // step).where(_events.c.time < before).distinct()
    return [int(number) * step for number in connection.scalars(ranges)]


def expire(connection: Connection, first: int, end: int, before: int) -> int:
    """Removes the events in a range of keys that are older than `before`, and users left with none."""
    old = (_events.c.key >= first, _events.c.key < end, _events.c.time < before)
    owners = connection.scalars(delete(_events).where(*old).returning(_events.c.user_key)).all()
    for users in chunks(sorted(set(owners))):
        has_events = exists().where(_events.c.user_key == tables.users.c.key)
        idle = connection.scalars(
            select(tables.users.c.key).where(tables.users.c.key.in_(users), ~has_events)
        )
        gone = set(idle)
        connection.execute(delete(tables.users).where(tables.users.c.key.in_(gone)))
        mark_rewritten(connection, sorted(gone), erased=True)
        mark_rewritten(connection, [user for user in users if user not in gone])
    return len(owners)
