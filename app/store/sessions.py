"""Who is signed in to the dashboard.

The database keeps a hash of each token together with the admin key's. So every replica knows a session,
a copy of the database yields none, and a new admin key ends them all.
"""

import hashlib
import secrets

from sqlalchemy import Connection

from app.engine.arrays import DAY
from app.store.database import now
from app.store.head import get_state, set_state
from app.store.keys import Keys

LIFETIME = 7 * DAY
#: Beyond this many, the oldest end.
_KEPT = 200


def start(connection: Connection, keys: Keys) -> str:
    """Gives the token. Like `end`, it needs the write lock."""
    token, held = secrets.token_urlsafe(24), _unexpired(connection)
    held[_mark(keys, token)] = now() + LIFETIME
    set_state(connection, "sessions", dict(list(held.items())[-_KEPT:]))
    return token


def is_open(connection: Connection, keys: Keys, token: str) -> bool:
    return _mark(keys, token) in _unexpired(connection)


def end(connection: Connection, keys: Keys, token: str) -> None:
    held = _unexpired(connection)
    held.pop(_mark(keys, token), None)
    set_state(connection, "sessions", held)


def _unexpired(connection: Connection) -> dict[str, int]:
    return {mark: until for mark, until in get_state(connection, "sessions", {}).items() if until > now()}


def _mark(keys: Keys, token: str) -> str:
    admin = next(digest for digest, role in keys.roles.items() if role == "admin")
    return hashlib.sha256(f"{admin}{token}".encode()).hexdigest()
