"""Arithmetic on lists of heap addresses.

A thread's heap is every byte that it has ever inserted, numbered in commit order. A value is a
list of extents in it, so however many deltas led to a value, reading it replays none of them.
"""

import hashlib
import struct
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Mapping
from itertools import accumulate
from operator import itemgetter

from agentvisor.storage.format.records import Delta, Value

MAX_VALUE_BYTES = 2**31
MAX_EXTENTS = 2**20

_EXTENT = struct.Struct("<QI")
_length = itemgetter(1)

Spans = list[tuple[int, int]]
"""Start and end addresses: sorted, and none touching another."""


def pack(extents: Iterable[tuple[int, int]]) -> bytes:
    return b"".join(_EXTENT.pack(*extent) for extent in extents)


def unpack(extents: bytes) -> Iterator[tuple[int, int]]:
    """Each extent's address and length."""
    return _EXTENT.iter_unpack(extents)


def count(extents: bytes) -> int:
    return len(extents) // _EXTENT.size


def size_of(value: Value) -> int:
    return len(value.inline) + sum(map(_length, unpack(value.extents)))


def digest(extents: bytes) -> bytes:
    """The name by which a delta refers to a value."""
    return hashlib.blake2b(extents, digest_size=8).digest()


def resolve(delta: Delta, bases: Mapping[bytes, bytes], address: int) -> tuple[Value, int]:
    """The value that `delta` describes, and the heap's end after its inserts at `address`.

    Raises `ValueError` or `KeyError` for a delta that is malformed or out of bounds.
    """
    if len(delta.steps) == 1 and isinstance(delta.steps[0], bytes):
        return Value(delta.encoding, delta.inline, bases[delta.steps[0]]), address
    extents = bytearray()
    ends: dict[bytes, list[int]] = {}
    size = 0
    for step in delta.steps:
        if isinstance(step, int):
            if not 0 < step <= MAX_VALUE_BYTES:
                raise ValueError("an insert is out of bounds")
            _append(extents, _EXTENT.pack(address, step))
            address += step
            size += step
        elif isinstance(step, tuple):
            name, offset, length = step
            if name not in ends:
                ends[name] = list(accumulate(map(_length, unpack(bases[name]))))
            _append(extents, _cut(bases[name], ends[name], offset, offset + length))
            size += length
        else:
            raise ValueError("a whole value is mixed with other steps")
        if size > MAX_VALUE_BYTES or len(extents) > MAX_EXTENTS * _EXTENT.size:
            raise ValueError("a value is past the format's bounds")
    return Value(delta.encoding, delta.inline, bytes(extents)), address


def _cut(extents: bytes, ends: list[int], start: int, stop: int) -> bytearray:
    if not ends or not 0 <= start < stop <= ends[-1]:
        raise ValueError("a copy lies outside its base")
    first, last = bisect_right(ends, start), bisect_left(ends, stop)
    part = bytearray(extents[first * _EXTENT.size : (last + 1) * _EXTENT.size])
    address, length = _EXTENT.unpack_from(part, -_EXTENT.size)
    _EXTENT.pack_into(part, -_EXTENT.size, address, length - (ends[last] - stop))
    address, length = _EXTENT.unpack_from(part)
    skipped = start - (ends[first - 1] if first else 0)
    _EXTENT.pack_into(part, 0, address + skipped, length - skipped)
    return part


def _append(extents: bytearray, more: bytes | bytearray) -> None:
    if extents:
        address, length = _EXTENT.unpack_from(extents, -_EXTENT.size)
        next_address, next_length = _EXTENT.unpack_from(more)
        if address + length == next_address:
            _EXTENT.pack_into(extents, -_EXTENT.size, address, length + next_length)
            more = more[_EXTENT.size :]
    extents += more


def union(extents: Iterable[tuple[int, int]]) -> Spans:
    spans: Spans = []
    for address, length in sorted(extents):
        if not spans or address > spans[-1][1]:
            spans.append((address, address + length))
        elif address + length > spans[-1][1]:
            spans[-1] = (spans[-1][0], address + length)
    return spans


def spans_of(values: Iterable[Value]) -> Spans:
    return union({extent for value in values for extent in unpack(value.extents)})


def clip(spans: Spans, start: int, end: int) -> Spans:
    """The parts of `spans` from `start` up to `end`."""
    first = bisect_right(spans, start, key=itemgetter(1))
    last = bisect_left(spans, end, key=itemgetter(0))
    return [(max(low, start), min(high, end)) for low, high in spans[first:last] if start < end]


def subtract(spans: Spans, holes: Spans) -> Spans:
    remaining: Spans = []
    for start, end in spans:
        for low, high in clip(holes, start, end):
            if low > start:
                remaining.append((start, low))
            start = high
        if start < end:
            remaining.append((start, end))
    return remaining


def total(spans: Spans) -> int:
    return sum(end - start for start, end in spans)


def split(spans: Spans, size: int) -> Iterator[Spans]:
    """`spans` in order, in groups that hold `size` bytes each, but for the last."""
    group: Spans = []
    room = size
    for start, end in spans:
        while start < end:
            taken = min(room, end - start)
            group.append((start, start + taken))
            start, room = start + taken, room - taken
            if not room:
                yield group
                group, room = [], size
    if group:
        yield group
