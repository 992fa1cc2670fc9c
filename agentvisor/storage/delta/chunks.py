"""Fetching blocks and pages: checksummed, in few requests, through a small cache."""

import threading
import zlib
from collections.abc import Container, Iterable, Mapping, Sequence
from typing import TypeVar

from cachetools import FIFOCache

from agentvisor.model.errors import DamageError
from agentvisor.storage.blobs import BlobStore, in_parallel
from agentvisor.storage.format.records import Chunk

C = TypeVar("C", bound=Chunk)

CACHE_BYTES = 16 * 2**20
_WORTH_SKIPPING = 64 * 1024


class Chunks:
    def __init__(self, store: BlobStore) -> None:
        self.store = store
        self._cache: FIFOCache[Chunk, bytes] = FIFOCache(CACHE_BYTES, getsizeof=len)
        self._lock = threading.Lock()

    def fetch(self, chunks: Sequence[Chunk]) -> list[bytes]:
        """The compressed bytes of each chunk, fetched in one round of requests."""
        with self._lock:
            found = {chunk: self._cache[chunk] for chunk in chunks if chunk in self._cache}
        groups = neighbours(chunk for chunk in chunks if chunk not in found)
        for fetched in in_parallel(self.store, self.fetch_neighbours, groups):
            found |= fetched
        return [found[chunk] for chunk in chunks]

    def fetch_neighbours(self, group: Sequence[Chunk]) -> dict[Chunk, bytes]:
        name, start = self.name(group[0]), group[0].offset
        data = self.store.get(group[0].key, range(start, group[-1].offset + group[-1].size))
        if data is None:
            raise DamageError(f"{name} is missing")
        found = {c: data[c.offset - start : c.offset - start + c.size] for c in group}
        for chunk, frame in found.items():
            if len(frame) != chunk.size or zlib.crc32(frame) != chunk.crc:
                raise DamageError(f"{name} is corrupt at byte {chunk.offset}")
        self.remember(found)
        return found

    def name(self, chunk: Chunk) -> str:
        return self.store.url + chunk.key

    def remember(self, frames: Mapping[C, bytes]) -> None:
        with self._lock:
            self._cache.update(item for item in frames.items() if len(item[1]) <= CACHE_BYTES)

    def keep_only(self, keys: Container[str]) -> None:
        with self._lock:
            for chunk in [chunk for chunk in self._cache if chunk.key not in keys]:
                del self._cache[chunk]

    def cached(self) -> dict[Chunk, bytes]:
        with self._lock:
            return dict(self._cache)


def neighbours(chunks: Iterable[Chunk]) -> list[list[Chunk]]:
    """The chunks in groups that one ranged request can serve."""
    groups: list[list[Chunk]] = []
    for chunk in sorted(chunks, key=lambda chunk: (chunk.key, chunk.offset)):
        last = groups[-1][-1] if groups else None
        if (
            last
            and last.key == chunk.key
            and chunk.offset - last.offset - last.size < _WORTH_SKIPPING
        ):
            groups[-1].append(chunk)
        else:
            groups.append([chunk])
    return groups
