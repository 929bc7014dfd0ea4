"""Stored vectors, whose dot products with a query are scores."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from app.engine.arrays import Floats, Indexes, Mask
from app.engine.kernels import scan
from app.engine.kernels.vectors import LANES, aligned_zeros
from app.engine.scores import NO_OPINION, NO_SCORES, DenseScores, Scores

#: A likeness counts as if this many further events had shown none, so that a vector fitted to one or two
#: events cannot top every list that it happens to point at.
SHRINKAGE = 5


@dataclass(frozen=True)
class Table:
    """A vector and a bias for each item, or for each user. The later fields are those of `scan.best`."""

    vectors: Floats
    #: `NO_OPINION` for a row with no training events, whose vector is zero.
    biases: Floats
    order: Indexes
    codes: scan.Codes
    scales: Floats
    limits: Floats

    @staticmethod
    def of(vectors: Floats, counts: Indexes, biases: Floats | None = None) -> "Table":
        """`counts` are the training events of each row."""
        return _indexed(vectors, counts > 0, counts > 0, biases)

    @staticmethod
    def of_directions(vectors: Floats, counts: Indexes) -> "Table":
        """For `cosine`: each vector at a length that nears 1 as its count grows."""
        lengths = _lengths(vectors)
        known = (counts > 0) & (lengths > 1e-30)
        trust = np.sqrt(counts / (counts + SHRINKAGE)).clip(max=0.9999)
        return _indexed(vectors, known * trust / lengths.clip(1e-30), known, None)

    def knows(self, indexes: Indexes) -> Mask:
        return DenseScores(self.biases).at(indexes) > NO_OPINION

    def dot(self, query: Floats, offset: float = 0.0) -> Scores:
        """vector · query + bias + offset"""
        if query.shape != self.vectors.shape[1:]:
            raise ValueError(f"A query of shape {query.shape} does not fit vectors of {self.vectors.shape}")
        return _Products(self, np.ascontiguousarray(query, np.float32), float(offset))

    def cosine(self, query: Floats) -> Scores:
        length = np.linalg.norm(query.astype(np.float64))
        return self.dot(query / length) if length > 0 else NO_SCORES

    @cached_property
    def arrays(self) -> tuple[Floats, Floats, Indexes, scan.Codes, Floats, Floats]:
        return self.vectors, self.biases, self.order, self.codes, self.scales, self.limits


class _Products(Scores):
    def __init__(self, table: Table, query: Floats, offset: float) -> None:
        self._table, self._query, self._offset = table, query, offset

    def at(self, indexes: Indexes) -> Floats:
        indexes = np.ascontiguousarray(indexes, np.int32)
        return scan.scores_at(self._table.vectors, self._table.biases, self._query, self._offset, indexes)

    def best(self, eligible: Mask, count: int) -> tuple[Indexes, Floats]:
        return scan.best(*self._table.arrays, self._query, self._offset, eligible, count)


def _lengths(vectors: Floats) -> Any:
    return np.sqrt(np.einsum("ij,ij->i", vectors, vectors, dtype=np.float64))


def _indexed(source: Floats, gains: Any, known: Mask, given: Floats | None) -> Table:
    vectors = aligned_zeros(1, source.size)[0, : source.size].reshape(source.shape)
    np.multiply(source, gains.astype(np.float32)[:, None], out=vectors)
    biases = np.where(known, 0 if given is None else given, NO_OPINION).astype(np.float32)
    lengths, rows = _lengths(vectors).astype(np.float32), np.flatnonzero(known)
    order = rows[np.argsort(-lengths[rows])].astype(np.int32)
    blocks, width = -(-len(order) // LANES), source.shape[1] + -source.shape[1] % LANES
    codes = aligned_zeros(blocks, width * LANES // 4).view(np.int8).reshape(blocks, width // 2, LANES, 2)
    steps, shifts = np.zeros(blocks * LANES, np.float32), np.full(blocks * LANES, NO_OPINION)
    scan.encode(vectors, order, codes, steps)
    shifts[: len(order)] = biases[order]
    scales = np.stack([steps.reshape(-1, LANES), shifts.reshape(-1, LANES)], axis=1)
    highest = np.maximum.accumulate(scales[::-1, 1].max(axis=1))[::-1]
    return Table(vectors, biases, order, codes, scales, np.column_stack([lengths[order[::LANES]], highest]))
