"""What is known of a users × items matrix without holding its cells."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import sparse

USERS, ITEMS = 0, 1


def cell_counts(matrix: sparse.csr_array) -> tuple[np.ndarray, np.ndarray]:
    return np.diff(matrix.indptr), np.bincount(matrix.indices, minlength=matrix.shape[1])


@dataclass(frozen=True)
class Margins:
    #: For the users, then for the items: how many stored cells each has, and their sum.
    counts: tuple[np.ndarray, np.ndarray]
    masses: tuple[np.ndarray, np.ndarray]
    #: The sum of the squared cells.
    energy: float

    @staticmethod
    def of(matrix: sparse.csr_array) -> "Margins":
        return Margins(
            cell_counts(matrix),
            (matrix.sum(axis=1, dtype=np.float64), matrix.sum(axis=0, dtype=np.float64)),
            float(np.square(matrix.data).sum(dtype=np.float64)),
        )

    @property
    def nnz(self) -> int:
        return int(self.counts[ITEMS].sum())

    @property
    def mean(self) -> float:
        return float(self.masses[ITEMS].sum()) / self.nnz

    @property
    def used(self) -> tuple[int, int]:
        """The numbers of users and of items that have any cell."""
        return int(np.count_nonzero(self.counts[USERS])), int(np.count_nonzero(self.counts[ITEMS]))

    @property
    def density(self) -> float:
        return self.nnz / math.prod(self.used)

    @property
    def noise_floor(self) -> float:
        """About the largest singular value that these cells would give if their signs were random."""
        return sum(math.sqrt(self.energy / size) for size in self.used)

    def packed(self, scale: float) -> "Margins":
        """Of `scale` times the matrix, less its empty rows and columns."""
        users, items = (counts > 0 for counts in self.counts)
        return Margins(
            (self.counts[USERS][users], self.counts[ITEMS][items]),
            (scale * self.masses[USERS][users], scale * self.masses[ITEMS][items]),
            scale**2 * self.energy,
        )
