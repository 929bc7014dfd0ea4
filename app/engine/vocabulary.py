"""Between the caller's ids and matrix indexes."""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from app.engine.arrays import Indexes, Offsets


@dataclass(frozen=True)
class PackedIds:
    """Ids as arrays, so that processes can map millions of them and share the memory."""

    text: NDArray[np.uint8]
    starts: Offsets
    #: The ids' checksums, sorted, and the index that each belongs to.
    hashes: NDArray[np.uint32]
    owners: Indexes

    @staticmethod
    def of(ids: Iterable[str]) -> "PackedIds":
        encoded = [name.encode() for name in ids]
        hashes = np.fromiter(map(crc32, encoded), np.uint32, len(encoded))
        order = np.argsort(hashes, kind="stable").astype(np.int32)
        starts = np.cumsum([0, *map(len, encoded)], dtype=np.int64)
        return PackedIds(np.frombuffer(b"".join(encoded), np.uint8), starts, hashes[order], order)


class Vocabulary:
    """Packed ids, and those added or removed since. An erased index has the empty id."""

    def __init__(self, packed: PackedIds) -> None:
        self._text, self._starts = packed.text.data, packed.starts.data
        self._hashes, self._owners = packed.hashes.data, packed.owners.data
        self._n_packed = len(packed.owners)
        self._added: list[str] = []
        self._added_index: dict[str, int] = {}
        self._removed: set[int] = set()

    def __len__(self) -> int:
        return self._n_packed + len(self._added)

    def __getitem__(self, index: int) -> str:
        if index in self._removed:
            return ""
        if index >= self._n_packed:
            return self._added[index - self._n_packed]
        return str(self._text[self._starts[index] : self._starts[index + 1]], "utf-8")

    def find(self, name: str) -> int | None:
        if (index := self._added_index.get(name)) is not None:
            return index
        checksum = crc32(name.encode())
        place = bisect_left(self._hashes, checksum)
        while place < self._n_packed and self._hashes[place] == checksum:
            if self[self._owners[place]] == name:
                return self._owners[place]
            place += 1
        return None

    def find_known(self, names: Iterable[str]) -> list[int]:
        return [index for index in map(self.find, names) if index is not None]

    def extend(self, names: Sequence[str]) -> None:
        first = len(self)
        self._added += names
        self._added_index.update((name, index) for index, name in enumerate(names, first) if name)

    def remove(self, index: int) -> None:
        if self._added_index.get(self[index]) == index:
            del self._added_index[self[index]]
        self._removed.add(index)

    def packed(self) -> PackedIds:
        return PackedIds.of(self[index] for index in range(len(self)))
