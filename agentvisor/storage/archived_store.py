"""A thread's store, in which a run's objects keep their keys after they have been archived."""

import copy
import threading
from collections.abc import Callable, Collection, Iterable, Iterator, Set
from contextlib import suppress
from functools import partial
from typing import NamedTuple, Self, TypeVar

from agentvisor.model.clock import now
from agentvisor.model.errors import DamageError
from agentvisor.storage import keys
from agentvisor.storage.archive import Archive
from agentvisor.storage.blobs import BlobInfo, BlobStore, beside
from agentvisor.storage.log.log import DeletedError

T = TypeVar("T")


class Known(NamedTuple):
    """What a thread's summary says of its archive. By default, nothing that can be relied on."""

    has_archive: bool = False
    unended_runs: Collection[str] = ()
    asked_at: float = float("-inf")
    gc_grace: float = 0


class ArchivedStore:
    """Writes, and listings wider than one run, concern only the loose objects.

    An original stays for `gc_grace` after it is archived. So what was learnt of the archive holds
    for that long, and only a later miss has to look at the archive again.
    """

    def __init__(self, loose: BlobStore, known: Known) -> None:
        self.loose, self.url, self.parallelism = loose, loose.url, loose.parallelism
        self._latest = _Latest(loose, known)
        self._prefix = ""

    def get(self, key: str, span: range | None = None) -> bytes | None:
        whole_key, read = self._prefix + key, partial(self.loose.get, key, span)
        if (run_id := keys.run_of(whole_key)) is None:
            return read()
        data = None if self._latest.holds(whole_key) else self._latest.beside(run_id, read)
        # The archive's copy wins, since a late writer may have taken a key that was freed.
        if self._latest.holds(whole_key) or (data is None and whole_key in self._keys(run_id)):
            data = self._latest.get(whole_key)
            return data[span.start : span.stop] if data and span else data
        return data

    def list(self, prefix: str = "", after: str = "", page: int = 1000) -> Iterator[BlobInfo]:
        """An archived object has no size of its own."""
        start = self._prefix + prefix
        if (run_id := keys.run_of(start)) is None or start.count("/") < 2:
            return self.loose.list(prefix, after, page)
        loose = self._latest.beside(run_id, lambda: list(self.loose.list(prefix, after, page)))
        held = (k.removeprefix(self._prefix) for k in self._keys(run_id) if k.startswith(start))
        archived = [BlobInfo(key, 0) for key in held if key > after]
        return iter(sorted({info.key: info for info in [*archived, *loose]}.values()))

    def archived_keys(self) -> Set[str]:
        """Ask after listing the loose objects, and no object falls between the two."""
        return self._latest.keys()

    def put(self, key: str, data: bytes) -> None:
        self.loose.put(key, data)

    def create(self, key: str, data: bytes) -> bool:
        return self.loose.create(key, data)

    def swap(self, key: str, old: bytes, new: bytes) -> bool:
        return self.loose.swap(key, old, new)

    def delete(self, keys: Iterable[str]) -> None:
        self.loose.delete(keys)

    def under(self, prefix: str) -> Self:
        part = copy.copy(self)
        part.loose, part._prefix = self.loose.under(prefix), self._prefix + prefix
        part.url = part.loose.url
        return part

    def _keys(self, run_id: str) -> Set[str]:
        return frozenset() if self._latest.is_surely_loose(run_id) else self._latest.keys()


class _Latest:
    """The archive as it was last seen."""

    def __init__(self, store: BlobStore, known: Known) -> None:
        self._store, self._known = store, known
        self._archive = None if known.has_archive else Archive(store, None)
        self._asked_at = known.asked_at
        self._opening = threading.Lock()

    def holds(self, key: str) -> bool:
        return self._archive is not None and key in self._archive.keys

    def is_surely_loose(self, run_id: str) -> bool:
        return run_id in self._known.unended_runs and self._is_recent(self._known.asked_at)

    def beside(self, run_id: str, read: Callable[[], T]) -> T:
        """Open the archive during `read`, so that it adds no request in series."""
        if self._archive is not None or run_id in self._known.unended_runs:
            return read()
        with beside(read) as loose, suppress(DamageError):  # which a miss will meet again
            self._opened(unless=lambda: True)
        return loose.result()

    def keys(self) -> Set[str]:
        return self._opened(unless=lambda: self._is_recent(self._asked_at)).keys

    def get(self, key: str) -> bytes | None:
        archive = self._opened(unless=lambda: True)
        while True:
            try:
                return archive.get(key)
            except DamageError:  # a page moves when the archive is replaced, and its base can go
                earlier, archive = archive, self._opened(unless=lambda: False)
                if archive.data == earlier.data:
                    self._refuse_if_deleted()
                    raise

    def _opened(self, unless: Callable[[], bool]) -> Archive:
        with self._opening:
            if self._archive is None or not unless():
                asked_at = now()
                self._archive = self._open()
                self._asked_at = asked_at
            return self._archive

    def _open(self) -> Archive:
        try:
            return Archive.open(self._store, must_exist=self._known.has_archive)
        except DamageError:
            self._refuse_if_deleted()
            raise

    def _refuse_if_deleted(self) -> None:
        if self._store.get(keys.DELETED) is not None:
            raise DeletedError("the thread was deleted") from None

    def _is_recent(self, asked_at: float) -> bool:
        return now() - asked_at < self._known.gc_grace
