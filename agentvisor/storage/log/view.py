"""Reading a thread as it stood at one position."""

from bisect import insort
from collections.abc import Container, Iterable, Iterator, Sequence
from operator import attrgetter

from agentvisor.storage.delta import extents
from agentvisor.storage.delta.chunks import Chunks
from agentvisor.storage.delta.heap import HeapReader
from agentvisor.storage.delta.live import LiveBytes
from agentvisor.storage.format import pages
from agentvisor.storage.format.records import Blob, Entry, Key, Page, Value
from agentvisor.storage.log import retain
from agentvisor.storage.log.retain import Limits
from agentvisor.storage.log.snapshot import Snapshot

_MAX_PAGES_PER_ROUND = 16
_order = attrgetter("order")


class View:
    """Serves one operation on one Python thread, so its caches need no lock or eviction."""

    def __init__(self, snapshot: Snapshot, chunks: Chunks, live: LiveBytes, limits: Limits) -> None:
        self.snapshot = snapshot
        self.limits = limits
        self._chunks = chunks
        self._live = live
        self._heap: HeapReader | None = None
        self._closed_heads: dict[str, Entry | None] = {}
        self._last_page: tuple[Page, dict[Key, Entry]] | None = None

    def head(self, namespace: str) -> Entry | None:
        if entry := self.snapshot.heads.get(namespace):
            return entry
        if namespace not in self._closed_heads:
            kept = (e for e in self.all_stored(namespace) if e.key not in self.snapshot.dropped)
            self._closed_heads[namespace] = next(kept, None)
        return self._closed_heads[namespace]

    def get(self, namespace: str, checkpoint_id: str | None = None) -> Entry | None:
        """A checkpoint that the thread shows: the namespace's head, if no id is given."""
        entry = self.stored((namespace, checkpoint_id)) if checkpoint_id else self.head(namespace)
        return entry if entry and retain.is_shown(self, entry) else None

    def history(self, namespace: str | None = None, below: int | None = None) -> Iterator[Entry]:
        """The checkpoints that the thread shows, last commit first, of orders under `below`."""
        return (e for e in self.all_stored(namespace, below) if retain.is_shown(self, e))

    def saved_by(self, runs: Container[str | None]) -> frozenset[Key]:
        made = (entry.key for entry in self.all_stored() if entry.checkpoint.run in runs)
        return frozenset(made) - self.snapshot.dropped

    def superseded(self) -> frozenset[Key]:
        """Every checkpoint but the last of its namespace."""
        kept = [e.key for e in self.all_stored() if e.key not in self.snapshot.dropped]
        return frozenset(kept) - set(dict(reversed(kept)).items())

    def read(self, values: Sequence[Value]) -> list[Blob]:
        known = {value: self._live.get(value) for value in values}
        missing = [value for value, data in known.items() if data is None]
        if missing:
            self._heap = self._heap or self.heap()
            self._heap.load(extents.spans_of(missing))
            known |= {value: self._heap.read(value) for value in missing}
        return [Blob(value.encoding, known[value] or b"") for value in values]

    def read_entry(self, entry: Entry) -> tuple[dict[str, Blob], list[Blob]]:
        """The entry's channels, and the value of each of its writes."""
        values = entry.all_values()
        blobs = self.read(values)
        if self.snapshot.heads.get(entry.checkpoint.namespace) is entry:
            for value, blob in zip(values, blobs, strict=True):
                self._live.add(value, blob.data)
        return dict(zip(entry.values, blobs, strict=False)), blobs[len(entry.values) :]

    def heap(self) -> HeapReader:
        return HeapReader(self.snapshot.blocks(), self._chunks)

    def stored(self, key: Key) -> Entry | None:
        if entry := self.snapshot.at_hand(key):
            return entry
        for page in pages.newest_first(self.snapshot.packs):
            if not pages.may_hold(page, *key):
                continue
            if self._last_page is None or self._last_page[0] is not page:
                (frame,) = self._chunks.fetch([page])
                entries = pages.decode_page(frame, self._chunks.name(page))
                self._last_page = page, {entry.key: entry for entry in entries}
            if entry := self._last_page[1].get(key):
                return entry
        return None

    def all_stored(
        self, namespace: str | None = None, below: int | None = None, first_pack: int = 0
    ) -> Iterator[Entry]:
        """The latest form of every entry, shown or not, last commit first.

        A restated entry sits in a newer page than its order suggests. It waits for its turn, and
        hides the older form.
        """
        waiting: list[Entry] = []
        seen: set[Key] = set()
        for floor, entries in self._runs(namespace, below, first_pack):
            for entry in entries:
                if namespace not in (None, entry.checkpoint.namespace) or entry.key in seen:
                    continue
                if below is not None and entry.order >= below:
                    continue
                seen.add(entry.key)
                if entry.order < floor:
                    insort(waiting, entry, key=_order)
                    continue
                while waiting and waiting[-1].order > entry.order:
                    yield waiting.pop()
                yield entry
        yield from reversed(waiting)

    def _runs(
        self, namespace: str | None, below: int | None, first_pack: int
    ) -> Iterator[tuple[int, Iterable[Entry]]]:
        recent = sorted(self.snapshot.recent.values(), key=_order, reverse=True)
        yield self.snapshot.folded_count + 1, recent
        wanted = [
            page
            for page in pages.newest_first(self.snapshot.packs[first_pack:])
            if pages.may_hold(page, namespace) and (below is None or page.lowest < below)
        ]
        # Fetch one page first, then more at a time: most readers stop in the first page, and the
        # rest tend to read to the end.
        size = 1
        while batch := wanted[:size]:
            for page, frame in zip(batch, self._chunks.fetch(batch), strict=True):
                yield page.floor, pages.decode_page(frame, self._chunks.name(page))
            wanted, size = wanted[size:], min(size * 4, _MAX_PAGES_PER_ROUND)
