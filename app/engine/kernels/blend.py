"""What `auto` works out for each request: a mixture over all items, then the features of a shortlist.

`links` has a row for each item and kind of link, at `item × KINDS + kind`. `weights` are those of `weigh`.
A history may hold items that are newer than the model, and even newer than the trending `shares`.
"""

import numpy as np

from app.engine.arrays import HOUR, Floats, Indexes, Offsets, Times
from app.engine.kernels.jit import kernel, summing_kernel
from app.engine.kernels.vectors import LANES, prefetch

_Csr = tuple[Offsets, Indexes, Floats]

#: A history is read in three spans: all of it, its recent items, its last few. Going back one step
#: multiplies an item's weight by these.
DECAYS = (1.0, 0.93, 0.6)
SPANS, KINDS, SCALES, TRAITS = len(DECAYS), 3, 5, 2
#: Only this many of a history's latest items lead to others, which bounds the cost of a request.
LONGEST_HISTORY = 1000

#: The columns of `evidence`: links by kind and then span, the item's own weight in each span, and its
#: trending share at each time scale.
LINKED, OWN, TRENDING = 0, KINDS * SPANS, (KINDS + 1) * SPANS
SIGNALS = TRENDING + SCALES
#: `describe` goes on with these. `TRAIT` has three for each: its value, and how far that lies from the whole
#: history's and from the recent items'.
TASTE, RECENT_TASTE, OWN_VISITS, OWN_AGE, LENGTH, AGE, LOYALTY, TRAIT = range(SIGNALS, SIGNALS + 8)
FEATURES = TRAIT + 3 * TRAITS

_MINUTE = HOUR // 60
_ROWS_AHEAD = 2
_NO_OPINION = np.float32(-np.inf)


@kernel
def weigh(strengths: Floats, ordered: bool) -> Floats:
    """(pairs, `SPANS`): each span's weights add up to 1, or are all 0. With no order, only the first."""
    weights = np.zeros((len(strengths), SPANS), np.float32)
    for span in range(SPANS if ordered else 1):
        fading, total, counted = 1.0, 0.0, 0
        for pair in range(len(strengths) - 1, -1, -1):
            if strengths[pair] > 0 and counted < LONGEST_HISTORY and fading > 1e-3:
                weights[pair, span] = fading * strengths[pair]
                total += weights[pair, span]
                fading, counted = fading * DECAYS[span], counted + 1
        for pair in range(len(strengths) if total > 0 else 0):
            weights[pair, span] /= total
    return weights


@summing_kernel
def mix(links: _Csr, items: Indexes, weights: Floats, shares: Floats, mixture: Floats) -> Floats:
    """`evidence @ mixture` for every item."""
    starts, targets, values = links
    known = (len(starts) - 1) // KINDS
    sums = np.empty(max(known, shares.shape[1]), np.float32)
    hour, day, week, months, ever = mixture[TRENDING:SIGNALS]
    for item in range(shares.shape[1]):
        lately = hour * shares[0, item] + day * shares[1, item] + week * shares[2, item]
        sums[item] = lately + months * shares[3, item] + ever * shares[4, item]
    sums[shares.shape[1] :] = 0
    for pair, item in enumerate(items):
        if weights[pair, 0] == 0:
            continue
        coming = items[min(pair + _ROWS_AHEAD, len(items) - 1)]
        if coming < known:
            for entry in range(starts[coming * KINDS], starts[(coming + 1) * KINDS], LANES):
                prefetch(targets, entry)
                prefetch(values, entry)
        for kind in range(KINDS + 1):
            weight = np.float32(0)
            for span in range(SPANS):
                weight += mixture[kind * SPANS + span] * weights[pair, span]
            if kind == KINDS:
                if item < len(sums):
                    sums[item] += weight
            elif item < known and weight > 0:
                row = item * KINDS + kind
                for entry in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
                    sums[np.uint32(targets[entry])] += weight * values[entry]
    return sums


@kernel
def _slots(candidates: Indexes, size: int) -> np.ndarray:
    """For each item, 1 + its place among the candidates, or 0."""
    slots = np.zeros(size, np.uint16)
    for place, item in enumerate(candidates):
        slots[item] = place + 1
    return slots


@kernel
def evidence(links: _Csr, items: Indexes, weights: Floats, shares: Floats, candidates: Indexes) -> Floats:
    """(candidates, `FEATURES`), filled up to `SIGNALS`. Under 2¹⁶ distinct places in `mix`."""
    starts, targets, values = links
    known = (len(starts) - 1) // KINDS
    slots = _slots(candidates, max(known, shares.shape[1]))
    found, hits = np.zeros((len(candidates), FEATURES), np.float32), np.empty(len(candidates) + 1, np.uint64)
    for pair, item in enumerate(items):
        whole, recent, last = weights[pair]
        if item < len(slots) and slots[item]:
            for span in range(SPANS):
                found[slots[item] - 1, OWN + span] = weights[pair, span]
        for kind in range(KINDS if item < known and whole > 0 else 0):
            row, count = item * KINDS + kind, np.uint64(0)
            for entry in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):  # Without a branch.
                hits[count] = entry
                count += np.uint64(slots[np.uint32(targets[entry])] != 0)
            for hit in range(count):
                place, value = np.uint32(slots[np.uint32(targets[hits[hit]])] - 1), values[hits[hit]]
                found[place, kind * SPANS] += whole * value
                found[place, kind * SPANS + 1] += recent * value
                found[place, kind * SPANS + 2] += last * value
    for row, item in enumerate(candidates):
        for scale in range(SCALES if item < shares.shape[1] else 0):
            found[row, TRENDING + scale] = shares[scale, item]
    return found


@summing_kernel
def describe(
    found: Floats, candidates: Indexes, items: Indexes, weights: Floats, visits: Indexes, times: Times,
    now: int, vectors: Floats, taste: Floats, traits: Floats,
) -> None:  # fmt: skip
    """Turns `evidence` into features, in place. The last row of `traits` stands for every newer item."""
    known, width = vectors.shape
    for item in candidates:
        for first in range(0, width if item < known else 0, LANES):
            prefetch(vectors, item * width + first)
    recent, usual = np.zeros(width, np.float32), np.zeros((2, TRAITS), np.float32)
    slots, length, revisits, latest = _slots(candidates, max(known, candidates.max() + 1)), 0, 0, 0
    for pair, item in enumerate(items):
        if item < len(slots) and slots[item] and visits[pair]:
            found[slots[item] - 1, OWN_VISITS] = np.log2(np.float32(1 + visits[pair]))
            found[slots[item] - 1, OWN_AGE] = _log_age(now, times[pair])
        if weights[pair, 0] > 0:
            length, revisits, latest = length + 1, revisits + visits[pair], times[pair]
            for trait in range(TRAITS):
                for span in range(2):
                    usual[span, trait] += weights[pair, span] * traits[min(item, known), trait]
        weight = weights[pair, 1] + weights[pair, 2]
        for factor in range(width if item < known and weight > 0 else 0):
            recent[factor] += weight * vectors[item, factor]
    reach = np.float32(0)
    for factor in range(width):
        reach += recent[factor] * recent[factor]
    floor, age = np.float32(0.05 / known), _log_age(now, latest)
    size, loyalty = np.log2(np.float32(length)), np.log2(np.float32(max(revisits / length, 1)))
    for place, item in enumerate(candidates):
        row = found[place]
        for column in range(TRENDING):
            row[column] = np.copysign(np.sqrt(abs(row[column])), row[column])
        for column in range(TRENDING, SIGNALS):
            row[column] = np.log2(row[column] + floor)
        liking = closeness = square = np.float32(0)
        for factor in range(width if item < known else 0):
            value = vectors[np.uint32(item), factor]
            liking += value * taste[factor]
            closeness += value * recent[factor]
            square += value * value
        row[TASTE], row[RECENT_TASTE] = liking, closeness / (np.sqrt(square * reach) + np.float32(1e-20))
        row[LENGTH], row[AGE], row[LOYALTY] = size, age, loyalty
        for trait in range(TRAITS):
            value, column = traits[min(item, known), trait], TRAIT + 3 * trait
            row[column] = value
            row[column + 1], row[column + 2] = abs(value - usual[0, trait]), abs(value - usual[1, trait])


@kernel
def _log_age(now: int, time: int) -> float:
    """An event with no time is very old, and one of a guest's session is brand new."""
    age: float = np.log2(np.float32(1 + min(max((np.float64(now) - time) / _MINUTE, 0), 1e7)))
    return age


@kernel
def take_own(sums: Floats, items: Indexes, visits: Indexes) -> tuple[Indexes, Floats]:
    """Moves the sums of the items that a history has visited out of `sums`."""
    own, values, count = np.empty(len(items), np.int32), np.empty(len(items), np.float32), 0
    for pair, item in enumerate(items):
        if item < len(sums) and visits[pair]:
            own[count], values[count], sums[item] = item, sums[item], 0
            count += 1
    return own[:count], values[:count]


@kernel
def finish(
    sums: Floats, own: Indexes, own_sums: Floats, shortlist: Indexes, fresh: int, logits: Floats
) -> None:
    """Turns `sums` into scores. The first `fresh` of the shortlist are new to the user.

    A shortlisted item gets its odds against those, as a chance. The other items keep their order, beneath.
    """
    factor, rivals = np.float32(1), logits[:fresh] if fresh else logits
    chances = np.empty(len(logits), np.float32)
    if len(logits):
        highest, total, lowest, cut = rivals.max(), np.float32(0), np.float32(1), np.float32(np.inf)
        for place in range(len(logits)):
            chances[place] = np.exp(min(max(logits[place] - highest, np.float32(-30)), np.float32(30)))
            total += chances[place] * (place < len(rivals))
        for place in range(len(logits)):
            chances[place] /= chances[place] + total
        for place in range(fresh):
            lowest, cut = min(lowest, chances[place]), min(cut, sums[shortlist[place]])
        factor = np.float32(0.99) * lowest / cut if fresh else chances.min()
    for place, item in enumerate(own):
        sums[item] = own_sums[place]
    for item in range(len(sums)):
        scaled = sums[item] * factor
        sums[item] = scaled if scaled != 0 else _NO_OPINION
    for place in range(len(logits)):
        sums[shortlist[place]] = chances[place]


@kernel
def lift_newcomers(scores: Floats, shares: Floats, untrained: Indexes, known: int) -> None:
    """Raises each item that the model never met to at least its mean trending share.

    That is its chance with anyone, and a replay with few such items can't teach it.
    """
    for place in range(len(untrained) + max(0, shares.shape[1] - known)):
        item = untrained[place] if place < len(untrained) else known + place - len(untrained)
        if item < shares.shape[1] and shares[-1, item] > 0:
            scores[item] = max(scores[item], shares[:, item].mean())
