"""The first tables."""

import secrets
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

LONG = sa.BigInteger().with_variant(sa.Integer, "sqlite")


def _key(name: str, kind: Any = sa.Integer) -> sa.Column[Any]:
    return sa.Column(name, kind, primary_key=True, autoincrement=False)


def _required(**kinds: Any) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, nullable=False) for name, kind in kinds.items()]


def _optional(**kinds: Any) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind) for name, kind in kinds.items()]


def upgrade() -> None:
    counters = {"users": 0, "items": 0, "types": 2, "events": 0, "rewrites": 0, "catalog": 0}
    head = op.create_table(
        "head",
        *_required(**dict.fromkeys(counters, sa.BigInteger)),
        *_optional(model=sa.Integer, snapshot=sa.Text),
        _key("id"),
    )
    op.bulk_insert(head, [{"id": 1, **counters}])

    for name in ("users", "items", "types"):
        names = op.create_table(name, _key("key"), *_required(id=sa.Text))
        op.create_index(f"{name}_by_id", name, ["id"], unique=True)
    op.bulk_insert(names, [{"key": 0, "id": "view"}, {"key": 1, "id": "rating"}])

    op.create_table(
        "events",
        _key("key", LONG),
        *_required(user_key=sa.Integer, item_key=sa.Integer, type_key=sa.Integer),
        *_optional(time=sa.BigInteger, rating=sa.Double),
        *_required(quantity=sa.Double),
        *_optional(event_id=sa.Text, recommendation_id=sa.Text),
    )
    op.create_index("events_by_user", "events", ["user_key"])
    has_id = sa.text("event_id IS NOT NULL")
    once = ["user_key", "event_id", "item_key", "type_key"]
    op.create_index("events_once", "events", once, unique=True, sqlite_where=has_id, postgresql_where=has_id)

    op.create_table("rewrites", _key("user_key"), *_required(revision=sa.BigInteger, erased=sa.Boolean))
    op.create_index("rewrites_by_revision", "rewrites", ["revision"])

    op.create_table(
        "catalog",
        _key("item_key"),
        *_required(revision=sa.BigInteger),
        *_optional(entry=sa.Text, search=sa.Text),
    )
    op.create_index("catalog_by_revision", "catalog", ["revision"])
    op.create_table("attributes", _key("name", sa.Text), _key("kind", sa.Text))

    op.create_table(
        "models", _key("version"), *_required(folder=sa.Text, created_at=sa.BigInteger, facts=sa.JSON)
    )
    op.create_table(
        "jobs",
        _key("id", LONG),
        *_required(kind=sa.Text, trigger=sa.Text, request=sa.JSON, status=sa.Text),
        *_required(progress=sa.Double, attempts=sa.Integer),
        *_optional(lease=sa.Text, lease_until=sa.BigInteger),
        *_optional(model=sa.Integer, promoted=sa.Boolean, error=sa.Text),
        *_required(created_at=sa.BigInteger),
        *_optional(started_at=sa.BigInteger, finished_at=sa.BigInteger),
    )
    op.create_table("results", _key("day"), _key("model"), _key("type_key"), *_required(total=sa.BigInteger))
    state = op.create_table("state", _key("name", sa.Text), *_required(value=sa.JSON))
    op.bulk_insert(state, [{"name": "site", "value": f"site-{secrets.token_hex(6)}"}])
