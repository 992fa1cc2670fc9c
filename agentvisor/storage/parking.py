"""Threads that have left Temporal: each one's summary, and the index by which they are found.

A workflow writes a copy as it closes, and the thread's next workflow removes it. Each copy has a
name of its own, so a worker that was given up for lost can neither replace nor remove a later one.
"""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime
from itertools import islice, takewhile

from agentvisor.model.errors import DamageError
from agentvisor.model.threads import NEVER, Parked, ThreadSummary
from agentvisor.storage import documents, keys
from agentvisor.storage.blobs import BlobStore, in_parallel

_BY_AGE = "since"


class ParkedThreads:
    def __init__(self, store: BlobStore) -> None:
        self._store = store
        self._index = store.under(keys.PARKED_INDEX)

    def add(self, copy: Parked) -> None:
        documents.write(self._store, _key(copy), copy)
        in_parallel(self._index, lambda key: self._index.put(key, b""), _entries(copy))

    def remove(self, prefix: str, up_to: datetime = NEVER) -> None:
        """The copies under a generation's prefix that were made by then."""
        for info in list(self._store.list(prefix + keys.PARKED)):
            if info.key <= f"{prefix}{keys.PARKED}{_stamp(up_to)}":
                with suppress(DamageError):  # its entries are only hints
                    self._index.delete(_entries(documents.require(self._store, info.key, Parked)))
                self._store.delete([info.key])

    def find(self, thread_id: str) -> Parked | None:
        """Its latest copy, which counts only while it has no workflow."""
        listed = {info.key for info in self._store.list(keys.thread_prefix(thread_id))}
        parts = (key.rpartition(keys.PARKED) for key in listed if keys.PARKED in key)
        living = ["".join(each) for each in parts if each[0] + keys.DELETED not in listed]
        return documents.read(self._store, max(living), Parked) if living else None

    def labelled(self, label: str) -> Iterator[ThreadSummary]:
        """By one of their labels, their owner, or their assistant if it is not a default one."""
        return self._read(info.key for info in self._index.list(f"{label}/"))

    def oldest_first(self, idle_by: datetime = NEVER) -> Iterator[ThreadSummary]:
        listed = (info.key for info in self._index.list(f"{_BY_AGE}/"))
        return self._read(takewhile(lambda key: key < f"{_BY_AGE}/{_stamp(idle_by)}~", listed))

    def _read(self, entries: Iterable[str]) -> Iterator[ThreadSummary]:
        entries = iter(entries)
        while some := list(islice(entries, self._store.parallelism)):
            yield from filter(None, in_parallel(self._store, self._follow, some))

    def _follow(self, entry: str) -> ThreadSummary | None:
        *_, thread, generation, at = entry.replace("/", "-").split("-")
        key = f"{keys.THREADS}{thread}/{generation}/{keys.PARKED}{at}"
        if (copy := documents.read(self._store, key, Parked)) is None:
            self._index.delete([entry])
        return copy.thread if copy else None


def _key(copy: Parked) -> str:
    prefix = keys.generation_prefix(copy.thread.thread_id, copy.thread.pointer.generation)
    return f"{prefix}{keys.PARKED}{_stamp(copy.at)}"


def _entries(copy: Parked) -> list[str]:
    thread = copy.thread
    name = "-".join([*_key(copy).split("/")[1:3], _stamp(copy.at)])
    labels = filter(None, [*thread.labels, thread.owner, thread.assistant_id])
    return [f"{_BY_AGE}/{_stamp(thread.updated_at)}-{name}", *(f"{each}/{name}" for each in labels)]


def _stamp(moment: datetime) -> str:
    return f"{max(int(moment.timestamp() * 1000), 0):013}"
