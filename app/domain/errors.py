"""Failures that a user can act on. Each message names the cause and, where there is one, the remedy."""

from collections.abc import Iterable, Mapping
from typing import Any

MAX_FAULTS_NAMED = 5


class NextpickError(Exception):
    """Shown to the user as it is, with no traceback."""


class InvalidError(NextpickError):
    """The input is wrong."""


class NotFoundError(NextpickError):
    """The thing asked for does not exist."""


class ConflictError(NextpickError):
    """The request is well formed, but the present state forbids it."""


class UnavailableError(NextpickError):
    """A passing condition: the same request may succeed later."""


class TrainingError(NextpickError):
    """No model can be fitted to this data with these parameters."""


def describe(faults: Iterable[Mapping[str, Any]], prefix: str = "") -> str:
    """Pydantic's faults as one line of `field: cause`. Values are left out: they may be huge or secret."""
    lines = []
    for fault in faults:
        path = "".join(f"[{part}]" if isinstance(part, int) else f".{part:.60}" for part in fault["loc"])
        field, cause = (prefix + path).lstrip("."), fault["msg"].removeprefix("Value error, ")
        lines.append(f"{field}: {cause}" if field else cause)
    more = len(lines) - MAX_FAULTS_NAMED
    return "; ".join(lines[:MAX_FAULTS_NAMED]) + (f"; and {more} more" if more > 0 else "")
