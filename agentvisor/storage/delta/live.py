"""The bytes of the live values, kept so that the next commit has something to copy from."""

import threading
from collections.abc import Container

from agentvisor.storage.delta.diff import Source
from agentvisor.storage.format.records import Value

_SPARE_BYTES = 32 * 2**20


class LiveBytes:
    def __init__(self) -> None:
        self._sources: dict[Value, Source] = {}
        self._lock = threading.Lock()

    def get(self, value: Value) -> bytes | None:
        if not value.extents:
            return value.inline
        return source.data if (source := self._sources.get(value)) else None

    def add(self, value: Value, data: bytes, fresh: int = 0) -> None:
        if value.extents:
            with self._lock:
                self._sources.setdefault(value, Source(data, len(value.inline), fresh))

    def newest_first(self) -> list[tuple[Value, Source]]:
        with self._lock:
            return list(reversed(self._sources.items()))

    def keep_only(self, live: Container[Value], essential: Container[Value]) -> None:
        """Keep the `essential` values, and as many of the newest other live ones as fit."""
        with self._lock:
            room = _SPARE_BYTES
            for value, source in list(reversed(self._sources.items())):
                if value in essential:
                    continue
                if value in live and len(source.data) <= room:
                    room -= len(source.data)
                else:
                    del self._sources[value]
