"""`lmf` as its paper distributes it (Johnson, 2014): the matrix in K × L blocks, whose gradients are mapped
and then reduced by user or by item. The driver takes the AdaGrad step, in the loop of local training."""

import math
from collections.abc import Iterable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
from pyspark import RDD, Broadcast, StorageLevel
from scipy import sparse

from app.engine.arrays import Floats, Indexes
from app.engine.solvers.climbing import BAND, Climb, HalfRound, Step, bands
from app.engine.solvers.logistic import Sampler, block_gradient
from app.engine.solvers.margins import ITEMS, USERS, Margins
from app.training.spark.reading import groups
from app.training.spark.spread import Cells

#: Where each stretch of the users starts, with the end of the last; and the same for the items.
_Edges = tuple[np.ndarray, np.ndarray]
_Triples = tuple[Indexes, Indexes, Floats]
_Slope = tuple[Floats, float]


class _Block(NamedTuple):
    #: Its stretch of the users, and of the items.
    place: tuple[int, int]
    #: Its cells by user, and by item.
    sides: tuple[sparse.csr_array, sparse.csr_array]


def climber(cells: RDD[Cells], margins: Margins, alpha: float) -> Climb:
    """For `lmf.fit_cells`."""
    context, stretches = cells.context, max(2, math.ceil(math.sqrt(cells.getNumPartitions())))
    counts = margins.packed(1).counts
    edges = _edges(counts[USERS], stretches), _edges(counts[ITEMS], stretches)
    places = context.broadcast([np.where(side > 0, np.cumsum(side > 0) - 1, -1) for side in margins.counts])
    blocks = (
        cells.flatMap(partial(_cut, places, edges))
        .partitionBy(math.prod(len(side) - 1 for side in edges), int)
        .mapPartitionsWithIndex(partial(_block, edges, alpha))
        .persist(StorageLevel.MEMORY_AND_DISK)
    )

    def climb(half: HalfRound, step: Step) -> float:
        own, other = edges[half.side], edges[1 - half.side]
        # A stretch at a time, so that a task loads only the two that it needs.
        rows = [context.broadcast(part) for part in np.split(half.rows, own[1:-1])]
        columns = [context.broadcast(part) for part in np.split(half.columns, other[1:-1])]
        draws = context.broadcast((half.sampler, half.offsets))
        slopes = blocks.map(partial(_slope, half.side, edges, rows, columns, draws))
        total = 0.0
        for stretch, (gradient, likelihood) in slopes.reduceByKey(_added, len(rows), int).collect():
            step(int(own[stretch]), gradient)
            total += likelihood
        for sent in (*rows, *columns):
            sent.destroy()
        draws.destroy()
        return total

    return climb


def _edges(counts: np.ndarray, stretches: int) -> np.ndarray:
    """Stretches of whole bands with about equal work: a row costs its cells, and its share of negatives."""
    work = np.cumsum(counts + counts.mean())
    cuts = np.searchsorted(work, work[-1] * np.arange(1, stretches) / stretches) / BAND
    return np.unique([0, *np.minimum(cuts.round().astype(int) * BAND, len(counts)), len(counts)])


def _cut(places: Broadcast[list[np.ndarray]], edges: _Edges, cells: Cells) -> Iterator[tuple[int, _Triples]]:
    users, items, values = cells.triples()
    users, items = places.value[USERS][users], places.value[ITEMS][items]
    # Read again after an executor was lost, the events may hold a merged user that the margins lack.
    known = (users >= 0) & (items >= 0)
    users, items, values = users[known].astype(np.int32), items[known].astype(np.int32), values[known]
    down, across = (
        np.searchsorted(edges[USERS], users, "right"),
        np.searchsorted(edges[ITEMS], items, "right"),
    )
    for block, held in groups((down - 1) * (len(edges[ITEMS]) - 1) + across - 1):
        yield block, (users[held], items[held], values[held])


def _block(
    edges: _Edges, alpha: float, number: int, pieces: Iterable[tuple[int, _Triples]]
) -> Iterator[_Block]:
    """Also where there is no piece: a block with no cells still has its negatives."""
    down, across = divmod(number, len(edges[ITEMS]) - 1)
    (top, bottom), (left, right) = (
        edges[USERS][down : down + 2].tolist(),
        edges[ITEMS][across : across + 2].tolist(),
    )
    nothing = np.empty(0, np.int32), np.empty(0, np.int32), np.empty(0, np.float32)
    users, items, values = map(np.concatenate, zip(nothing, *(piece for _, piece in pieces), strict=True))
    matrix = sparse.csr_array((alpha * values, (users - top, items - left)), (bottom - top, right - left))
    yield _Block((down, across), (matrix, matrix.T.tocsr()))


def _slope(
    side: int, edges: _Edges, rows: list[Broadcast[Floats]], columns: list[Broadcast[Floats]],
    draws: Broadcast[tuple[Sampler, np.ndarray]], block: _Block,
) -> tuple[int, _Slope]:  # fmt: skip
    """Each band draws from all the columns, as in local training, and the block takes those that it holds."""
    own, other = block.place[side], block.place[1 - side]
    (sampler, offsets), (left, right) = draws.value, edges[1 - side][other : other + 2]
    moving, fixed, first_band = rows[own].value, columns[other].value, edges[side][own] // BAND
    gradient, total = np.empty_like(moving), 0.0
    for band, cells in enumerate(bands(block.sides[side])):
        negatives, weights = sampler.draw(offsets[first_band + band])
        held, span = (negatives >= left) & (negatives < right), slice(band * BAND, (band + 1) * BAND)
        gradient[span], likelihood = block_gradient(
            moving[span], fixed, cells, negatives[held] - left, weights[held]
        )
        total += likelihood
    return own, (gradient, total)


def _added(one: _Slope, other: _Slope) -> _Slope:
    return one[0] + other[0], one[1] + other[1]
