"""Jobs are rows with a lease: one of each kind runs at a time, and a dead worker's job is taken up."""

import secrets
from dataclasses import dataclass
from typing import Any, Literal

from sqlalchemy import ColumnElement, Connection, Row, delete, insert, select, update

from app.domain.errors import ConflictError, NotFoundError
from app.domain.fields import from_microseconds
from app.domain.training import Job, Status
from app.store import tables
from app.store.database import now
from app.store.head import get_state, set_state

#: `upkeep` rewrites the snapshot and clears what was erased, also while a training runs.
Kind = Literal["train", "upkeep"]

LEASE_SECONDS = 10
MAX_ATTEMPTS = 3
MAX_WAITING = 20
_JOBS_KEPT = 200

_jobs = tables.jobs
_OPEN = _jobs.c.status.in_(("queued", "running"))


@dataclass(frozen=True)
class Claim:
    """The right to run a job, for as long as the lease is renewed."""

    id: int
    kind: Kind
    trigger: Any
    request: dict[str, Any]
    created_at: int
    lease: str

    def holds(self) -> ColumnElement[bool]:
        return (_jobs.c.id == self.id) & (_jobs.c.lease == self.lease) & (_jobs.c.status == "running")


def enqueue(connection: Connection, kind: Kind, trigger: str, request: dict[str, Any]) -> int:
    """An identical request that is still waiting shares its job. Like every change here, it needs the lock."""
    waiting = [row for row in open_jobs(connection, kind) if row.status == "queued"]
    for row in waiting:
        if (row.trigger, row.request) == (trigger, request):
            # It goes to the back: of the waiting requests, the latest must be the one that decides.
            connection.execute(update(_jobs).where(_jobs.c.id == row.id).values(created_at=now()))
            return int(row.id)
    if len(waiting) >= MAX_WAITING:
        raise ConflictError(
            f"{MAX_WAITING} jobs are waiting already. Cancel some, or check that a worker runs."
        )
    job = int(get_state(connection, f"last_{kind}_job", 0)) + 1
    set_state(connection, f"last_{kind}_job", job)
    sign = 1 if kind == "train" else -1  # Callers see only training jobs, so those are numbered 1, 2, 3.
    new = {"id": sign * job, "kind": kind, "trigger": trigger, "request": request, "created_at": now()}
    connection.execute(insert(_jobs).values(**new, status="queued", progress=0, attempts=0))
    connection.execute(
        delete(_jobs).where(_jobs.c.kind == kind, _jobs.c.id * sign <= job - _JOBS_KEPT, ~_OPEN)
    )
    return sign * job


def open_jobs(connection: Connection, kind: Kind) -> list[Row[Any]]:
    """Oldest first."""
    return list(
        connection.execute(select(_jobs).where(_jobs.c.kind == kind, _OPEN).order_by(_jobs.c.created_at))
    )


def claimable(connection: Connection, kind: Kind) -> Row[Any] | None:
    rows = open_jobs(connection, kind)
    running = next((row for row in rows if row.status == "running"), None)
    if running:
        return running if running.lease_until < now() else None
    return rows[0] if rows else None


def claim(connection: Connection, kind: Kind) -> Claim | None:
    row = claimable(connection, kind)
    if row is None:
        return None
    this = update(_jobs).where(_jobs.c.id == row.id)
    if row.attempts >= MAX_ATTEMPTS:
        error = f"Its worker died {MAX_ATTEMPTS} times while running it. Check the worker's memory and log."
        connection.execute(this.values(status="failed", error=error, finished_at=now()))
        return None
    claimed = Claim(row.id, kind, row.trigger, row.request, row.created_at, secrets.token_hex(8))
    connection.execute(
        this.values(status="running", lease=claimed.lease, attempts=row.attempts + 1, started_at=now())
    )
    renew(connection, claimed, 0)
    return claimed


def renew(connection: Connection, claimed: Claim, progress: float) -> bool:
    """False if the job was cancelled, finished or taken over."""
    return _change(connection, claimed, progress=progress, lease_until=now() + LEASE_SECONDS * 1_000_000)


def give_back(connection: Connection, claimed: Claim) -> None:
    _change(connection, claimed, status="queued", progress=0, attempts=_jobs.c.attempts - 1, started_at=None)


def finish(connection: Connection, claimed: Claim, status: Status, **result: Any) -> bool:
    done = {"progress": 1} if status == "succeeded" else {}
    return _change(connection, claimed, status=status, finished_at=now(), **done, **result)


def _change(connection: Connection, claimed: Claim, **values: Any) -> bool:
    return bool(connection.execute(update(_jobs).where(claimed.holds()).values(values)).rowcount)


def cancel(connection: Connection, job_id: int) -> Job:
    """A running job's worker notices within a second, and ends the training."""
    if (status := get(connection, job_id).status) in ("succeeded", "failed"):
        raise ConflictError(f"The job has already {status}.")
    ended = update(_jobs).where(_jobs.c.id == job_id, _OPEN).values(status="cancelled", finished_at=now())
    connection.execute(ended)
    return get(connection, job_id)


def get(connection: Connection, job_id: int) -> Job:
    row = connection.execute(select(_jobs).where(_jobs.c.id == job_id, _jobs.c.kind == "train")).first()
    if row is None:
        raise NotFoundError(f"job_id: there is no job {job_id}")
    return _public(row)


def latest(connection: Connection, limit: int = _JOBS_KEPT) -> list[Job]:
    """Training jobs, newest first."""
    statement = select(_jobs).where(_jobs.c.kind == "train").order_by(_jobs.c.id.desc()).limit(limit)
    return [_public(row) for row in connection.execute(statement)]


def _public(row: Row[Any]) -> Job:
    fields = row._asdict()
    times = {name: at and from_microseconds(at) for name, at in fields.items() if name.endswith("_at")}
    return Job(**fields | times)


def status_of(connection: Connection, claimed: Claim) -> Status | None:
    status: Status | None = connection.scalar(select(_jobs.c.status).where(_jobs.c.id == claimed.id))
    return status
