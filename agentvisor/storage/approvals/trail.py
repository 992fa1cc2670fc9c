"""The audit trail: a create-only object for each row, which compaction gathers into a pack a day.

A row's name follows from its content, so a reader that meets it twice keeps one. A pack is written
before its parts are deleted, and sorts after them, so a listing that misses a part has the pack.
"""

import hashlib
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from cachetools import LRUCache

from agentvisor.model.approvals.audit import Row
from agentvisor.model.base import Frozen
from agentvisor.storage import documents, keys
from agentvisor.storage.blobs import BlobInfo, BlobStore, in_parallel

_PACK = "~"
_LOOSE_ROWS = 2000
_DAYS = 31

# Packs never change, and one is read again for each page that falls in its day.
_packs: LRUCache[str, dict[str, Row]] = LRUCache(2)
_packs_lock = threading.Lock()


class Rows(Frozen):
    rows: tuple[Row, ...]


class Day(NamedTuple):
    date: str
    objects: list[BlobInfo]

    @property
    def is_packed(self) -> bool:
        return len(self.objects) == 1 and _PACK in self.objects[0].key


class Trail:
    def __init__(self, store: BlobStore) -> None:
        self._store = store.under(keys.AUDIT)

    def write(self, rows: Sequence[Row]) -> None:
        in_parallel(self._store, lambda row: self._store.create(row.name, _encode([row])), rows)

    def days(self, after: str = "") -> Iterator[Day]:
        """In order. Of the day that `after` falls in, only its packs and the later rows."""
        listed = self._store.list(after=after)
        for date, objects in groupby(listed, key=lambda info: info.key.partition("/")[0]):
            yield Day(date, list(objects))

    def page(
        self, after: str, before: str, is_wanted: Callable[[Row], bool], limit: int
    ) -> tuple[list[Row], str | None]:
        """Rows between two names, and the name to go on after if there may be more."""
        found: list[Row] = []
        for number, day in enumerate(self.days(after), 1):
            if day.date > before:
                break
            # The work of a request is bounded, in days and in rows that are not packed yet.
            loose = [info for info in day.objects if _PACK not in info.key]
            horizon = loose[_LOOSE_ROWS - 1].key if len(loose) > _LOOSE_ROWS else None
            objects = [*loose[:_LOOSE_ROWS], *day.objects[len(loose) :]]
            for name, row in self.read(day._replace(objects=objects)).items():
                if name >= before:
                    return found, None
                if after < name <= (horizon or name) and is_wanted(row):
                    found.append(row)
                    if len(found) == limit:
                        return found, name
            if horizon or number == _DAYS:
                return found, horizon or f"{day.date}/{_PACK * 2}"
        return found, None

    def read(self, day: Day) -> dict[str, Row]:
        """By name, in order."""
        while None in (parts := in_parallel(self._store, self._rows_in, day.objects)):
            day = day._replace(objects=list(self._store.list(f"{day.date}/")))
        if len(parts) == 1:
            return parts[0] or {}
        return dict(sorted(row for part in parts if part for row in part.items()))

    def pack(self, day: Day) -> int:
        """Gather the day's objects into one, and return its size."""
        if not (rows := self.read(day)):
            return 0
        digest = hashlib.sha256("".join(rows).encode()).hexdigest()[:16]
        key, data = f"{day.date}/{_PACK}{len(rows):09}-{digest}", _encode(rows.values())
        self._store.create(key, data)
        self._store.delete(info.key for info in day.objects if info.key != key)
        return len(data)

    def drop(self, day: Day) -> None:
        self._store.delete(info.key for info in day.objects)

    def _rows_in(self, info: BlobInfo) -> dict[str, Row] | None:
        """None if it has been packed since it was listed."""
        url = self._store.url + info.key
        with _packs_lock:
            if cached := _packs.get(url):
                return cached
        if (stored := documents.read(self._store, info.key, Rows)) is None:
            return None
        rows = {row.name: row for row in stored.rows}
        if _PACK in info.key:
            with _packs_lock:
                _packs[url] = rows
        return rows


def _encode(rows: Iterable[Row]) -> bytes:
    return documents.encode(Rows(rows=tuple(rows)))
