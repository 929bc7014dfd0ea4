"""Immutable folders of `.npy` arrays with a JSON manifest: how models and snapshots are kept. No pickle."""

import dataclasses
import importlib
import json
import os
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from app.domain.errors import NextpickError

FORMAT = 1
MANIFEST = "manifest.json"
#: A manifest names classes by module and name. To move, rename or change one is to change the format.
_SAVED_FROM = ("app.engine.", "app.store.snapshots")


class DamagedFolderError(NextpickError):
    """A saved folder is missing, cut short or altered."""


def write(folder: Path, value: Any) -> None:
    """Into a new folder, durably."""
    folder.mkdir(parents=True)
    arrays: dict[int, tuple[str, np.ndarray]] = {}
    tree = _encode(value, arrays)
    for name, array in arrays.values():
        np.save(folder / name, array, allow_pickle=False)
    files = {
        name: {"bytes": (folder / name).stat().st_size, "crc32": _checksum(folder / name)}
        for name, _ in arrays.values()
    }
    (folder / MANIFEST).write_text(json.dumps({"format": FORMAT, "files": files, "value": tree}))
    for path in (*folder.iterdir(), folder, folder.parent):
        sync(path)


def parse(text: bytes) -> Any:
    manifest = json.loads(text)
    if manifest["format"] != FORMAT:
        raise ValueError(f"it has format {manifest['format']}, and this Nextpick reads format {FORMAT}")
    if not all(re.fullmatch(r"\d+\.npy", name) for name in manifest["files"]):
        raise ValueError("its manifest names a foreign file")
    return manifest


def is_sound(path: Path, expected: dict[str, int], contents: bool = True) -> bool:
    """Whether a file is as its entry in the manifest says."""
    whole = path.is_file() and path.stat().st_size == expected["bytes"]
    return whole and (not contents or _checksum(path) == expected["crc32"])


def verify(folder: Path, contents: bool = True) -> Any:
    """Checks the files' sizes and `contents`, as kernels trust every index in them. Gives the manifest."""
    with damage_to(folder, OSError):
        manifest = parse((folder / MANIFEST).read_bytes())
        for name, expected in manifest["files"].items():
            if not is_sound(folder / name, expected, contents):
                raise ValueError(f"{name} is cut short or altered")
    return manifest


def load(folder: Path, verified: Any = None) -> Any:
    """The saved value, with its arrays mapped and shared between processes. `verified` is its manifest."""
    manifest = verified or verify(folder)
    with damage_to(folder, OSError, ImportError, AttributeError):
        # Copy-on-write, as numba would compile each kernel a second time for read-only arrays.
        arrays = {name: np.asarray(np.load(folder / name, mmap_mode="c")) for name in manifest["files"]}
        return _decode(manifest["value"], arrays)


@contextmanager
def damage_to(place: Path | str, *others: type[Exception]) -> Iterator[None]:
    """Takes a missing file, a manifest that makes no sense, and `others`, as damage."""
    faults: tuple[type[Exception], ...] = (ValueError, KeyError, TypeError, *others)
    try:
        yield
    except FileNotFoundError:
        raise DamagedFolderError(f"{place} can't be used: it is missing, in whole or in part") from None
    except faults as error:
        raise DamagedFolderError(f"{place} can't be used: {error}") from None


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _checksum(path: Path) -> int:
    checksum = 0
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            checksum = zlib.crc32(block, checksum)
    return checksum


def _encode(value: Any, arrays: dict[int, tuple[str, np.ndarray]]) -> Any:
    if isinstance(value, np.ndarray):
        return {"array": arrays.setdefault(id(value), (f"{len(arrays)}.npy", value))[0]}
    if isinstance(value, np.generic):
        return {"scalar": value.item(), "dtype": value.dtype.name}
    if dataclasses.is_dataclass(value):
        fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value) if field.init}
        return {"class": f"{type(value).__module__}:{type(value).__name__}", **_encode(fields, arrays)}
    if isinstance(value, dict):
        return {"fields": {name: _encode(part, arrays) for name, part in value.items()}}
    if type(value) in (tuple, list):
        return [_encode(part, arrays) for part in value]
    if value is None or isinstance(value, str | int | float):
        return value
    raise TypeError(f"a {type(value).__name__} can't be saved")


def _decode(node: Any, arrays: dict[str, np.ndarray]) -> Any:
    match node:
        case list():
            return tuple(_decode(part, arrays) for part in node)
        case {"array": name}:
            return arrays[name]
        case {"scalar": value, "dtype": dtype}:
            return np.dtype(dtype).type(value)
        case {"class": path, "fields": fields}:
            return _own_dataclass(path)(**_decode({"fields": fields}, arrays))
        case {"fields": fields}:
            return {name: _decode(part, arrays) for name, part in fields.items()}
    return node


def _own_dataclass(path: str) -> Any:
    """A manifest can name nothing but our own plain data, so opening one runs no foreign code."""
    module, _, name = path.partition(":")
    found = getattr(importlib.import_module(module), name) if module.startswith(_SAVED_FROM) else None
    if not dataclasses.is_dataclass(found):
        raise TypeError(f"{path} is no part of a model")
    return found
