"""The two keys. One that is not set is generated once for the database, which keeps only its hash."""

import hashlib
import os
import secrets
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from app.settings import PREFIX, Settings
from app.store.database import Database
from app.store.head import get_state, set_state

Role = Literal["admin", "api"]


@dataclass(frozen=True)
class Keys:
    #: By hash, so the time that a look-up takes says nothing about a key.
    roles: dict[str, Role]
    #: The roles whose keys were generated.
    generated: tuple[Role, ...]

    def role_of(self, key: bytes) -> Role | None:
        return self.roles.get(hashlib.sha256(key).hexdigest())


def key_file(settings: Settings) -> Path:
    return settings.data_dir / "keys.env"


def ensure_keys(database: Database) -> Keys:
    settings = database.settings
    configured = {"api": settings.api_key, "admin": settings.admin_key}
    roles: dict[str, Role] = {}
    generated: list[Role] = []
    with database.write() as connection:
        for role in ("api", "admin"):
            if key := configured[role]:
                digest = _hash(key.get_secret_value())
            else:
                generated.append(role)
                if (digest := get_state(connection, f"{role}_key")) is None:
                    digest = _generate(key_file(settings), role)
                    set_state(connection, f"{role}_key", digest)
            roles[digest] = role
    return Keys(roles, tuple(generated))


def _generate(path: Path, role: Role) -> str:
    """The key is on disk before its hash is committed, so a crash can't lock everyone out."""
    key = f"np_{role}_{secrets.token_hex(20)}"
    with open(path, "a", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(f"{PREFIX}{role.upper()}_KEY={key}\n")
        file.flush()
        os.fsync(file.fileno())
    return _hash(key)


def _hash(key: str) -> str:
    return hashlib.sha256(key.encode()).hexdigest()
