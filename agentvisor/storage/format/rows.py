"""A page's entries, each as its difference from those before it. Part of format version 2.

Versions and ranks become steps of 0 or 1, and a value's extents those that it adds to an earlier
value's. So one turn's rows are much the same bytes as the last turn's.
"""

from bisect import bisect_left, insort
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

import msgspec

from agentvisor.storage.delta import extents
from agentvisor.storage.format import varints
from agentvisor.storage.format.records import Checkpoint, Entry, Row, Value, Write

MAX_BYTES = 2**19
"""Of the entries as they are, in MessagePack."""
_MAX_DEPTH = 3
_EXTENT_BYTES = len(extents.pack([(0, 0)]))


class _Change(Row, frozen=True):
    encoding: str
    inline: bytes
    base: str | None
    """The channel whose last value this starts as, less its last `cut` extents."""
    cut: int
    edges: list[int]
    """The start and end of each further extent: 0 for a new address, or else its rank."""


class _Row(Row, frozen=True):
    checkpoint: Checkpoint
    body: dict[str, Any] | None
    """In place of the checkpoint's, if that is a MessagePack map."""
    order: int
    depth: int
    values: dict[str, _Change]
    writes: list[Write[_Change]]


_page = msgspec.msgpack.Decoder(tuple[list[_Row], bytes])


def encode(entries: Iterable[Entry]) -> bytes:
    past = _Past()
    rows = [past.row_of(entry) for entry in entries]
    return msgspec.msgpack.encode((rows, varints.pack(past.leaps)))


def decode(data: bytes) -> list[Entry]:
    rows, packed = _page.decode(data)
    past, leaps = _Past(), iter(packed)
    return [past.entry_of(row, leaps) for row in rows]


class _Past:
    """What the rows so far have told. A writer's and a reader's go through the same states."""

    def __init__(self) -> None:
        self.leaps: list[int] = []
        """How far each new address is from the highest before it."""
        self._addresses = [0]
        self._room = MAX_BYTES
        self._extents: dict[str, bytes] = {}
        self._numbers: dict[tuple[object, ...], int] = {}

    def row_of(self, entry: Entry) -> _Row:
        checkpoint, at = entry.checkpoint, (entry.checkpoint.namespace,)
        if (body := _as_map(checkpoint.body[1])) is not None:
            checkpoint = msgspec.structs.replace(checkpoint, body=(checkpoint.body[0], b""))
        return _Row(
            checkpoint,
            self._steps(body, at, adding=False),
            self._steps(entry.order, (), adding=False),
            self._steps(entry.depth, at, adding=False),
            {channel: self._change(value, channel) for channel, value in entry.values.items()},
            [_with(write, self._change(write.value, "")) for write in entry.writes],
        )

    def entry_of(self, row: _Row, leaps: Iterator[int]) -> Entry:
        checkpoint, at = row.checkpoint, (row.checkpoint.namespace,)
        if row.body is not None:
            body = msgspec.msgpack.encode(self._steps(row.body, at, adding=True))
            checkpoint = msgspec.structs.replace(checkpoint, body=(checkpoint.body[0], body))
        return Entry(
            checkpoint,
            self._steps(row.order, (), adding=True),
            self._steps(row.depth, at, adding=True),
            {channel: self._value(each, channel, leaps) for channel, each in row.values.items()},
            tuple(_with(write, self._value(write.value, "", leaps)) for write in row.writes),
        )

    def _steps(self, tree: Any, path: tuple[object, ...], *, adding: bool) -> Any:
        """Each integer as its step from the last at the same path, or that undone."""
        if type(tree) is dict and len(path) <= _MAX_DEPTH:
            return {k: self._steps(each, (*path, k), adding=adding) for k, each in tree.items()}
        if type(tree) is not int:
            return tree
        last = self._numbers.get(path, 0)
        self._numbers[path] = last + tree if adding else tree
        return last + tree if adding else tree - last

    def _change(self, value: Value, channel: str) -> _Change:
        if not value.extents:
            return _Change(value.encoding, value.inline, None, 0, [])
        shared = {name: _shared(value.extents, last) for name, last in self._extents.items()}
        base = max(shared, key=lambda name: (shared[name], name == channel), default="")
        kept = shared.get(base, 0)
        further = list(extents.unpack(value.extents))[kept:]
        edges = [self._rank(edge) for start, size in further for edge in (start, start + size)]
        cut = extents.count(self._extents[base]) - kept if kept else 0
        self._extents[channel] = value.extents
        return _Change(value.encoding, value.inline, base if kept else None, cut, edges)

    def _value(self, change: _Change, channel: str, leaps: Iterator[int]) -> Value:
        base = b"" if change.base is None else self._extents[change.base]
        edges = [self._address(rank, leaps) for rank in change.edges]
        pairs = zip(edges[::2], edges[1::2], strict=True)
        listed = base[: len(base) - _EXTENT_BYTES * change.cut]
        if listed := listed + extents.pack((start, end - start) for start, end in pairs):
            self._extents[channel] = listed
        self._room -= len(listed)
        if self._room < 0:
            raise ValueError("a page is past the format's bounds")
        return Value(change.encoding, change.inline, listed)

    def _rank(self, address: int) -> int:
        """Counted from the highest, since a step mostly names what the last few inserted."""
        place = bisect_left(self._addresses, address)
        if self._addresses[place : place + 1] == [address]:
            return len(self._addresses) - place
        self.leaps.append(address - self._addresses[-1])
        self._addresses.insert(place, address)
        return 0

    def _address(self, rank: int, leaps: Iterator[int]) -> int:
        if rank:
            return self._addresses[-rank]
        insort(self._addresses, address := self._addresses[-1] + varints.take(leaps))
        return address


def _with(write: Write[Any], value: Any) -> Write[Any]:
    return Write(write.task, write.index, write.channel, write.path, value)


def _shared(one: bytes, other: bytes) -> int:
    """How many extents both begin with."""
    sizes = range(_EXTENT_BYTES, min(len(one), len(other)) + 1, _EXTENT_BYTES)
    return bisect_left(sizes, True, key=lambda size: one[:size] != other[:size])


def _as_map(body: bytes) -> dict[str, Any] | None:
    with suppress(msgspec.MsgspecError, ValueError, RecursionError):
        found = msgspec.msgpack.decode(body, type=dict[str, Any])
        if msgspec.msgpack.encode(found) == body:
            return found
    return None
