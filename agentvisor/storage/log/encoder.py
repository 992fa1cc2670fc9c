"""Writing one commit's values as deltas on what is live."""

from collections.abc import Set

from agentvisor.model.errors import TooLargeError
from agentvisor.storage.delta import extents
from agentvisor.storage.delta.diff import MIN_COPY, Copy, Source, find_copies
from agentvisor.storage.delta.live import LiveBytes
from agentvisor.storage.format.records import Blob, Delta, Step, Value
from agentvisor.storage.log.view import View

_MAX_INLINE = 96
_MAX_SOURCES = 6
_MIN_MEAN_EXTENT = 64


class ValueEncoder:
    """Copies only from the live set and from this commit, which no concurrent fold can prune."""

    def __init__(self, view: View, live: Set[Value], live_bytes: LiveBytes) -> None:
        self.heap = bytearray()
        self._view = view
        self._live = live
        self._bytes = live_bytes
        self._address = view.snapshot.heap_end
        self.written: set[Value] = set()
        """The values that this commit has made."""

    def continue_after(self, heap: bytes, values: Set[Value]) -> None:
        """Take over the start of this commit, which another encoder wrote."""
        self.heap += heap
        self._address += len(heap)
        self.written |= values

    def encode(self, value: Blob | Value, like: Value | None = None) -> Delta:
        """`like` is the value that this one most resembles: its channel's last."""
        if isinstance(value, Value):
            if not value.extents:
                return Delta(value.encoding, value.inline)
            if self._is_safe(value):
                return Delta(value.encoding, value.inline, (extents.digest(value.extents),))
            (value,) = self._view.read([value])
        if len(value.data) <= _MAX_INLINE:
            return Delta(value.encoding, value.data)
        if len(value.data) > extents.MAX_VALUE_BYTES:
            raise TooLargeError(f"a value of {len(value.data)} bytes is past the format's 2 GiB")
        bases = self._bases(like) if len(value.data) >= MIN_COPY else []
        for base, source in bases:
            if base.encoding == value.encoding and source.data == value.data:
                return self.encode(base)
        copies = find_copies(value.data, [source for _, source in bases])
        delta = self._write(value, copies, [base for base, _ in bases]) or self._write(
            value, [], []
        )
        assert delta is not None
        return delta

    def _is_safe(self, value: Value) -> bool:
        return value in self._live or value in self.written

    def _bases(self, like: Value | None) -> list[tuple[Value, Source]]:
        if like is not None and self._is_safe(like) and self._bytes.get(like) is None:
            self._bytes.add(like, self._view.read([like])[0].data)
        return self._bytes.sources(like, self._is_safe, _MAX_SOURCES)

    def _write(self, blob: Blob, copies: list[Copy], bases: list[Value]) -> Delta | None:
        """None if the copies would leave the value in too many pieces to be worth listing."""
        data = blob.data
        names = {copy.source: extents.digest(bases[copy.source].extents) for copy in copies}
        # A list's length comes first and changes with every append. Holding it in place leaves
        # the appended items side by side in the heap, where they make one extent.
        inline = data[: copies[0].start] if copies and copies[0].start <= _MAX_INLINE else b""
        steps: list[Step] = []
        inserts: list[range] = []
        covered = len(inline)
        for copy in [*copies, Copy(len(data), 0, 0, 0)]:
            if copy.start > covered:
                steps.append(copy.start - covered)
                inserts.append(range(covered, copy.start))
            if copy.length:
                offset = copy.offset - len(bases[copy.source].inline)
                steps.append((names[copy.source], offset, copy.length))
            covered = copy.start + copy.length
        delta = Delta(blob.encoding, inline, tuple(steps))
        known = {name: bases[index].extents for index, name in names.items()}
        try:
            value, address = extents.resolve(delta, known, self._address)
        except ValueError:
            return None
        if extents.count(value.extents) > 16 + len(data) // _MIN_MEAN_EXTENT:
            return None
        self._address = address
        for insert in inserts:
            self.heap += memoryview(data)[insert.start : insert.stop]
        self.written.add(value)
        fresh = inserts[-1].start if inserts else copies[-1].start
        self._bytes.add(value, data, fresh)
        return delta
