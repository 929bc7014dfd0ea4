"""Ordering events, and turning them into one strength for each user and item."""

import numpy as np

from app.engine.arrays import Events, Floats, Indexes, Mask, Offsets, Times
from app.engine.kernels.jit import kernel

#: What a type does beside carrying a weight.
PLAIN, RATES, DISLIKES, APPROVES = range(4)
TYPE = np.dtype([("weight", "f4"), ("role", "i1"), ("seen", "?")], align=True)

#: A rating in this lowest share of the scale is not interest.
LOW_SHARE = 0.4


@kernel
def sort_by_time(events: Events) -> None:
    """In place; events of one instant keep their order."""
    for position in range(1, len(events)):
        if events[position]["time"] < events[position - 1]["time"]:
            order = np.argsort(events["time"].copy(), kind="mergesort")
            unsorted = events.copy()
            for target in range(len(events)):
                events[target] = unsorted[order[target]]
            return


@kernel
def merge(
    base: Events, starts: Offsets, hidden: Mask, added: Events, previous: Indexes, latest: Indexes,
    users: Indexes, wanted: Mask,
) -> Events:  # fmt: skip
    """The events of `users`, user by user and in time order, on the `wanted` items (all, if it is empty).

    A user's events are their run in `base` unless `hidden`, then the chain in `added` that leads back from
    `latest[user]` through `previous`.
    """
    size = 0
    for user in users:
        if user + 1 < len(starts) and not hidden[user]:
            size += starts[user + 1] - starts[user]
        link = latest[user]
        while link >= 0:
            size, link = size + 1, previous[link]
    merged = np.empty(size, base.dtype)
    every = len(wanted) == 0
    first = size
    for user in users[::-1]:
        end, link = first, latest[user]
        while link >= 0:
            if every or wanted[added[link]["item"]]:
                first -= 1
                merged[first] = added[link]
            link = previous[link]
        grew = first < end
        if user + 1 < len(starts) and not hidden[user]:
            for position in range(starts[user + 1] - 1, starts[user] - 1, -1):
                if every or wanted[base[position]["item"]]:
                    first -= 1
                    merged[first] = base[position]
        if grew:
            sort_by_time(merged[first:end])
    return merged[first:]


@kernel
def chain(added: Events, first: int, end: int, previous: Indexes, latest: Indexes) -> None:
    """Links `added[first:end]` into their users' chains."""
    for position in range(first, end):
        user = added[position]["user"]
        previous[position], latest[user] = latest[user], position


@kernel
def summarise(
    events: Events, types: Events, low: float, high: float, rating_weight: float
) -> tuple[Indexes, Indexes, Floats, Floats, Times, Indexes, Mask, Mask]:
    """The columns of `Pairs`, from events that are grouped by user and in time order."""
    size = len(events)
    users, items = np.empty(size, np.int32), np.empty(size, np.int32)
    strengths, ratings = np.empty(size, np.float32), np.empty(size, np.float32)
    times, visits = np.empty(size, np.int64), np.empty(size, np.int32)
    seen, disliked = np.empty(size, np.bool_), np.empty(size, np.bool_)

    # One user's pairs while they are added up, each at the position of its first event.
    room = 0
    table, slot_of, last, visited = (
        np.empty(0, np.int32), np.empty(0, np.int32), np.empty(0, np.int32), np.empty(0, np.int32),
    )  # fmt: skip
    total, rated = np.empty(0, np.float64), np.empty(0, np.float32)
    was_seen, is_disliked = np.empty(0, np.bool_), np.empty(0, np.bool_)

    count = first = 0
    while first < size:
        end = first + 1
        while end < size and events[end]["user"] == events[first]["user"]:
            end += 1
        run, first = events[first:end], end
        if len(run) > room:
            room = 2 * len(run)
            table, slot_of = np.empty(4 * room, np.int32), np.empty(room, np.int32)
            last, visited = np.empty(room, np.int32), np.empty(room, np.int32)
            total, rated = np.empty(room, np.float64), np.empty(room, np.float32)
            was_seen, is_disliked = np.empty(room, np.bool_), np.empty(room, np.bool_)
        cells = 2
        while cells < 2 * len(run):
            cells *= 2
        table[:cells] = -1

        for position in range(len(run)):
            event = run[position]
            cell = (event["item"] * 2654435761 >> 13) & (cells - 1)
            while table[cell] >= 0 and run[table[cell]]["item"] != event["item"]:
                cell = (cell + 1) & (cells - 1)
            if table[cell] < 0:
                table[cell] = last[position] = position
                total[position], rated[position], visited[position] = 0.0, np.nan, 0
                was_seen[position] = is_disliked[position] = False
            slot = slot_of[position] = table[cell]
            kind = types[event["type"]]
            gain = 0.0 if kind["role"] == RATES else abs(np.float64(kind["weight"]) * event["quantity"])
            if kind["weight"] < 0 or event["quantity"] < 0:
                gain = -gain
            total[slot] = max(0.0, total[slot] + gain)
            was_seen[slot] |= kind["seen"]
            if kind["role"] == DISLIKES:
                is_disliked[slot] = True
            elif kind["role"] == APPROVES and event["quantity"] > 0:
                is_disliked[slot] = False
            if not np.isnan(event["rating"]):
                rated[slot] = event["rating"]
            if gain > 0 or not np.isnan(event["rating"]):
                if visited[slot] == 0 or event["time"] != run[last[slot]]["time"]:
                    visited[slot] += 1
                last[slot] = position

        for position in range(len(run)):
            slot = slot_of[position]
            if last[slot] != position:
                continue
            interest = 0.0 if is_disliked[slot] else total[slot]
            if not np.isnan(rated[slot]) and not is_disliked[slot]:
                share = min(1.0, (rated[slot] - low) / (high - low)) if high > low else 1.0
                interest = interest + rating_weight * share * share if share >= LOW_SHARE else 0.0
            event = run[position]
            users[count], items[count], times[count] = event["user"], event["item"], event["time"]
            strengths[count] = 1.0 if interest == 1 else np.log2(1.0 + interest)
            ratings[count], visits[count] = rated[slot], visited[slot]
            seen[count], disliked[count] = was_seen[slot], is_disliked[slot]
            count += 1
    return (
        users[:count], items[:count], strengths[:count], ratings[:count],
        times[:count], visits[:count], seen[:count], disliked[:count],
    )  # fmt: skip
