"""How kernels are compiled and cached.

Kernels are serial and release the GIL; `threads.py` spreads them over cores. numba's own `parallel=True`
can abort a process in which two threads use it.
"""

import atexit
import hashlib
import os
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from platformdirs import user_cache_path

_Function = TypeVar("_Function", bound=Callable[..., Any])

#: numba notices an edit only to a kernel's own file. So a kernel calls into no other file but these,
#: and their content names the cache folder.
_SHARED_FILES = ("jit.py", "top.py", "vectors.py")


def _cache_folder() -> str:
    files = sorted(path for path in Path(__file__).parent.iterdir() if path.name in _SHARED_FILES)
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()[:12]
    folder = Path(os.environ.get("NUMBA_CACHE_DIR") or user_cache_path("nextpick")) / digest
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:  # A read-only home: compile at each start instead of failing at import.
        folder = Path(tempfile.mkdtemp(prefix="nextpick-kernels-"))
        atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return str(folder)


numba.config.CACHE_DIR = _cache_folder()


def _decorator(**options: Any) -> Callable[[_Function], _Function]:
    def compiled(function: _Function) -> _Function:
        return cast(_Function, numba.njit(nogil=True, cache=True, error_model="numpy", **options)(function))

    return compiled


def kernel(function: _Function) -> _Function:
    """Compiled with exact floating-point order. Indexes are not checked."""
    return _decorator()(function)


def summing_kernel(function: _Function) -> _Function:
    """Compiled with leave to reorder sums, so that they vectorise. NaN and infinity keep their meaning."""
    return _decorator(fastmath={"reassoc", "contract", "nsz"})(function)
