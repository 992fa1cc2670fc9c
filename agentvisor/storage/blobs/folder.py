"""A blob store in a local folder."""

import errno
import fcntl
import os
import secrets
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from agentvisor.model.errors import UnavailableError
from agentvisor.storage.blobs.contract import BlobInfo

_PARTIAL = ".partial-"
_ABANDONED_SECONDS = 60


class DiskFullError(UnavailableError):
    pass


class FolderStore:
    """Each object is a file, written and synced under a hidden name and then linked into place."""

    parallelism = 1

    def __init__(self, root: Path, prefix: str = "") -> None:
        self._root = root
        self._prefix = prefix
        self._folder = root / prefix
        self.url = f"file://{self._folder}/"

    def get(self, key: str, span: range | None = None) -> bytes | None:
        path = self._folder / key
        with self._reporting("read", key), suppress(FileNotFoundError), open(path, "rb") as file:
            if span is None:
                return file.read()
            file.seek(span.start)
            return file.read(len(span))
        return None

    def put(self, key: str, data: bytes) -> None:
        with self._staged(key, data) as partial:
            partial.replace(self._folder / key)

    def create(self, key: str, data: bytes) -> bool:
        # Unlike a rename, a link fails if the name is taken.
        with self._staged(key, data) as partial, suppress(FileExistsError):
            os.link(partial, self._folder / key)
            return True
        return self.get(key) == data

    def swap(self, key: str, old: bytes, new: bytes) -> bool:
        with self._staged(key, new) as partial, self._locked(fcntl.LOCK_EX):
            if (stored := self.get(key)) == old:
                partial.replace(self._folder / key)
        return stored in (old, new)

    def list(self, prefix: str = "", after: str = "", page: int = 1000) -> Iterator[BlobInfo]:
        with self._reporting("list", prefix):
            keys = sorted(self._keys(prefix[: prefix.rfind("/") + 1]))
            for key in keys:
                if key.startswith(prefix) and key > after:
                    with suppress(FileNotFoundError):
                        found = (self._folder / key).stat()
                        yield BlobInfo(key, found.st_size, found.st_mtime)

    def delete(self, keys: Iterable[str]) -> None:
        folders = set()
        for key in keys:
            # The lock keeps a swap that has read the object from bringing it back.
            with (
                self._reporting("delete", key),
                suppress(FileNotFoundError),
                self._locked(fcntl.LOCK_SH),
            ):
                (self._folder / key).unlink()
            folders.add((self._folder / key).parent)
        for folder in folders:
            self._remove_if_empty(folder)

    def under(self, prefix: str) -> "FolderStore":
        return FolderStore(self._root, self._prefix + prefix)

    def _keys(self, folder: str) -> Iterator[str]:
        with suppress(FileNotFoundError), os.scandir(self._folder / folder) as entries:
            for entry in entries:
                if entry.is_dir():
                    yield from self._keys(f"{folder}{entry.name}/")
                elif not entry.name.startswith("."):
                    yield folder + entry.name

    @contextmanager
    def _staged(self, key: str, data: bytes) -> Iterator[Path]:
        folder = (self._folder / key).parent
        partial = folder / (_PARTIAL + secrets.token_hex(8))
        with self._reporting("write", key):
            try:
                with open(_create_file(partial), "wb") as file:
                    file.write(data)
                    file.flush()
                    _sync(file.fileno())
                yield partial
            finally:
                partial.unlink(missing_ok=True)
            _sync_folder(folder)

    @contextmanager
    def _locked(self, mode: int) -> Iterator[None]:
        descriptor = os.open(self._root, os.O_RDONLY)
        try:
            fcntl.flock(descriptor, mode)
            yield
        finally:
            os.close(descriptor)

    def _remove_if_empty(self, folder: Path) -> None:
        with suppress(OSError):
            # A killed writer leaves its partial file, which may hold a deleted thread's content.
            for partial in folder.glob(f"{_PARTIAL}*"):
                if time.time() - partial.stat().st_mtime > _ABANDONED_SECONDS:
                    partial.unlink()
            while folder != self._root:
                folder.rmdir()
                folder = folder.parent

    @contextmanager
    def _reporting(self, action: str, key: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            kind = (
                DiskFullError if error.errno in (errno.ENOSPC, errno.EDQUOT) else UnavailableError
            )
            raise kind(f"cannot {action} {self.url}{key}: {error.strerror}") from error


def _create_file(path: Path) -> int:
    # Retry, because a concurrent delete may remove the folder while it is still empty.
    for _ in range(10):
        with suppress(FileNotFoundError):
            return os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
        with suppress(FileNotFoundError):
            _make_folder(path.parent)
    raise FileNotFoundError(2, "its folder cannot be made")


def _make_folder(folder: Path) -> None:
    if not folder.parent.exists():
        _make_folder(folder.parent)
    folder.mkdir(exist_ok=True)
    _sync_folder(folder.parent)


def _sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        _sync(descriptor)
    finally:
        os.close(descriptor)


def _sync(descriptor: int) -> None:
    if sys.platform == "darwin":  # where fsync stops at the drive's cache
        fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
    else:
        os.fsync(descriptor)
