"""The array types that the engine passes around."""

from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Indexes = NDArray[np.int32]
Offsets = NDArray[np.int64]
Mask = NDArray[np.bool_]
#: Microseconds since the epoch.
Times = NDArray[np.int64]
#: Rows of `EVENT`.
Events = NDArray[np.void]

#: An event as the engine holds it. `rating` is NaN where there is none.
EVENT = np.dtype(
    [("time", "i8"), ("user", "i4"), ("item", "i4"), ("type", "i4"), ("rating", "f4"), ("quantity", "f4")]
)
#: The time of an imported row that has none. It sorts before every real time.
NO_TIME = -(2**62)
HOUR = 3_600_000_000
DAY = 24 * HOUR

_Scalar = TypeVar("_Scalar", bound=np.generic)


def with_room(array: NDArray[_Scalar], size: int, fill: Any = 0) -> NDArray[_Scalar]:
    """`array`, or a copy grown with room to spare, so that its last axis holds at least `size`."""
    held = array.shape[-1]
    if size <= held:
        return array
    grown = np.full((*array.shape[:-1], max(size, held + held // 2)), fill, array.dtype)
    grown[..., :held] = array
    return grown


def events_from(
    users: Any, items: Any, times: Any = NO_TIME, types: Any = 0, ratings: Any = np.nan, quantities: Any = 1
) -> Events:
    """Events from columns, each an array or one value for all. Type 0 is a view."""
    events = np.empty(len(items), EVENT)
    events["user"], events["item"], events["time"] = users, items, times
    events["type"], events["rating"], events["quantity"] = types, ratings, quantities
    return events
