"""The bytes of the live values, kept so that the next commit has something to copy from."""

import threading
from collections.abc import Callable, Set
from itertools import chain, islice

from agentvisor.storage.delta.diff import MIN_COPY, Source
from agentvisor.storage.format.records import Value

_SPARE_BYTES = 32 * 2**20


class LiveBytes:
    def __init__(self) -> None:
        self._sources: dict[Value, Source] = {}
        self._size = 0
        self._lock = threading.Lock()

    def get(self, value: Value) -> bytes | None:
        if not value.extents:
            return value.inline
        return source.data if (source := self._sources.get(value)) else None

    def add(self, value: Value, data: bytes, fresh: int = 0) -> None:
        if value.extents:
            with self._lock:
                if value not in self._sources:
                    self._sources[value] = Source(data, len(value.inline), fresh)
                    self._size += len(data)

    def sources(
        self, first: Value | None, is_usable: Callable[[Value], bool], count: int
    ) -> list[tuple[Value, Source]]:
        """Values that are worth copying from: `first`, and then the newest."""
        with self._lock:
            others = (item for item in reversed(self._sources.items()) if item[0] != first)
            leading = [(first, self._sources[first])] if first in self._sources else []
            usable = (
                (value, source)
                for value, source in chain(leading, others)
                if len(source.data) >= MIN_COPY and is_usable(value)
            )
            return list(islice(usable, count))

    def keep_only(self, live: Set[Value], essential: Set[Value]) -> None:
        """Keep the `essential` values, and as many of the newest other live ones as fit."""
        with self._lock:
            for value in set(self._sources) - live - essential:
                self._forget(value)
            if (room := _SPARE_BYTES) >= self._size:
                return
            for value, source in list(reversed(self._sources.items())):
                if value in essential:
                    continue
                if len(source.data) <= room:
                    room -= len(source.data)
                else:
                    self._forget(value)

    def _forget(self, value: Value) -> None:
        self._size -= len(self._sources.pop(value).data)
