"""Where saved folders are kept: a home that fsspec can reach, and local copies that are mapped.

By default the home is the data folder, which also holds the copies. Nothing is ever missing on one side only,
so nothing is transferred. A folder counts once SQL names it. No call here may hold the write lock.
"""

import fcntl
import os
import re
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from app.domain.errors import NextpickError
from app.settings import PREFIX
from app.store import folders
from app.store.database import Database

#: Nothing with another name is ever removed: a bucket may hold other things.
_OURS = re.compile(r"[0-9a-f]{16}(-after-[0-9a-f]{16})?")

#: Asks the database, and gives a test for the names that are in use or may yet be.
Wanted = Callable[[], Callable[[str], bool]]


class StorageError(NextpickError):
    """The home can't be reached or refuses. That says nothing about what it holds."""


class Shelf:
    def __init__(self, database: Database, kind: str) -> None:
        import fsspec

        self._cache, shared = database.settings.data_dir / kind, database.settings.model_url
        # Under the site's name, as a sweep removes what its own database does not know.
        self._url = f"{shared}/{database.site_name}/{kind}" if shared else str(self._cache)
        protocol = fsspec.utils.get_protocol(self._url) if shared else "file"
        options = {"auto_mkdir": True} if protocol == "file" else {"use_listings_cache": False}
        self._files = fsspec.filesystem(protocol, **options)
        self._home = self._files._strip_protocol(self._url)

    def save(self, name: str, value: Any) -> None:
        try:
            folders.write(self._cache / name, value)
            self.send(name)
        except BaseException:
            shutil.rmtree(self._cache / name, ignore_errors=True)
            raise

    def load(self, name: str) -> Any:
        return folders.load(self._cache / name, self.fetch(name))

    def send(self, name: str) -> None:
        """Uploads the files of the local copy that the home lacks. It costs one listing if there are none."""
        folder = self._cache / name
        files = [*folders.verify(folder, contents=False)["files"], folders.MANIFEST]
        try:
            with self._reaching():
                held = self._sizes(name)
                for file in files:
                    if held.get(file) != (folder / file).stat().st_size:
                        self._files.put_file(str(folder / file), f"{self._home}/{name}/{file}")
        except StorageError:
            folders.verify(
                folder, contents=False
            )  # A copy that was trimmed meanwhile is no fault of the home.
            raise

    def fetch(self, name: str, contents: bool = True) -> Any:
        """Makes the local copy sound, and gives its manifest. The home is not asked about a sound copy."""
        folder = self._cache / name
        with suppress(folders.DamagedFolderError):
            return folders.verify(folder, contents)
        with self._reaching(), self._one_download(), folders.damage_to(f"{self._url}/{name}"):
            text = self._files.cat_file(f"{self._home}/{name}/{folders.MANIFEST}")
            manifest = folders.parse(text)
            folder.mkdir(exist_ok=True)
            for file, expected in manifest["files"].items():
                if not folders.is_sound(folder / file, expected):
                    with _replacing(folder / file) as part:
                        self._files.get_file(f"{self._home}/{name}/{file}", str(part))
                        if not folders.is_sound(part, expected):
                            raise ValueError(f"{file} is cut short or altered")
            with _replacing(folder / folders.MANIFEST) as part:
                part.write_bytes(text)
        return manifest

    def trim(self, wanted: Wanted) -> None:
        """Removes unwanted local copies. A process that has one mapped can go on using it."""
        for name in _unwanted([path.name for path in self._cache.glob("*")], wanted):
            shutil.rmtree(self._cache / name, ignore_errors=True)

    def sweep(self, wanted: Wanted) -> None:
        """Removes unwanted folders, whole or not, here and at home."""
        self.trim(wanted)
        with self._reaching():
            names = list(self._sizes(""))
        for name in _unwanted(names, wanted):
            with self._reaching(), suppress(FileNotFoundError):
                self._files.rm(f"{self._home}/{name}", recursive=True)
                if self._sizes(name):  # s3fs drops the errors of a bulk deletion.
                    raise PermissionError(f"{name} could not be deleted")

    def _sizes(self, name: str) -> dict[str, int]:
        try:
            entries = self._files.ls(f"{self._home}/{name}", detail=True)
        except FileNotFoundError:
            return {}
        return {Path(entry["name"]).name: entry["size"] for entry in entries}

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        try:
            yield
        except NextpickError:
            raise
        except Exception as error:  # Each of fsspec's back ends has errors of its own.
            raise StorageError(
                f"{self._url} is not available: {str(error).rstrip('.')}. "
                f"Check {PREFIX}MODEL_URL, its credentials and the free disk space"
            ) from error

    @contextmanager
    def _one_download(self) -> Iterator[None]:
        """The processes of one machine take turns, so that one downloads and all map the same files."""
        self._cache.mkdir(parents=True, exist_ok=True)
        descriptor = os.open(self._cache, os.O_RDONLY)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            yield
        finally:
            os.close(descriptor)


def _unwanted(names: list[str], wanted: Wanted) -> list[str]:
    """The names were listed before the database is asked, so none can be newer than its answer."""
    is_wanted = wanted()
    return [name for name in names if _OURS.fullmatch(name) and not is_wanted(name)]


@contextmanager
def _replacing(path: Path) -> Iterator[Path]:
    """Never writes into a file that a process may have mapped."""
    part = path.with_suffix(".part")
    try:
        yield part
        part.replace(path)
    finally:
        part.unlink(missing_ok=True)
