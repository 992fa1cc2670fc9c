"""`TranscriptChannel` support.

A checkpoint stores its whole transcript as the channel's value, which deltas make as cheap as an
append. So entries are atomic with their checkpoint, and pruning and copying need not know of them.
"""

from collections.abc import Callable
from itertools import chain
from typing import Any, NamedTuple

import msgspec
from langgraph.checkpoint.base import TranscriptConflictError

from agentvisor.langgraph.private_api import (
    Transcript,
    TranscriptEntry,
    TranscriptRef,
    TranscriptWrite,
)
from agentvisor.model.errors import InvalidError
from agentvisor.storage.format.records import Blob, Entry, Key, Value
from agentvisor.storage.log.view import View

POINTERS = (TranscriptWrite, TranscriptRef)

_PREFIX = "transcript:"
# Each entry is its message id and its serialized value, left encoded until it is wanted.
_entries = msgspec.msgpack.Decoder(list[msgspec.Raw])
_entry = msgspec.msgpack.Decoder(tuple[str, Blob])


class _Label(NamedTuple):
    """Kept as the value's encoding, so that finding a transcript reads no value."""

    id: str
    head: int
    length: int
    """How many entries the value holds: all that the transcript had, even past `head`."""

    @classmethod
    def parse(cls, encoding: str) -> "_Label":
        head, length, transcript_id = encoding.removeprefix(_PREFIX).split(":", 2)
        return cls(transcript_id, int(head), int(length))

    def encoding(self) -> str:
        return f"{_PREFIX}{self.head}:{self.length}:{self.id}"


def is_transcript(encoding: str) -> bool:
    return encoding.startswith(_PREFIX)


def reference(encoding: str) -> TranscriptRef:
    label = _Label.parse(encoding)
    return TranscriptRef(label.id, label.head)


def read(
    view: View | None, namespace: str, ref: TranscriptRef, load: Callable[[Blob], Any]
) -> Transcript:
    stored = _stored(view, namespace, ref.transcript_id) if view else None
    if ref.head > len(stored or ()):
        raise InvalidError(f"transcript {ref.transcript_id} has no entry {ref.head}")
    decoded = map(_entry.decode, (stored or [])[: ref.head])
    entries = [
        TranscriptEntry(seq, name, load(blob)) for seq, (name, blob) in enumerate(decoded, 1)
    ]
    return Transcript(ref.transcript_id, entries, len(stored or ()) > ref.head)


class Appender:
    """Checks one checkpoint's transcript writes against what is stored, and makes their values."""

    def __init__(
        self, view: View, key: Key, parent: Entry | None, dump: Callable[[str, Any], Blob]
    ) -> None:
        self._view = view
        self._key = key
        self._parent = parent
        self._dump = dump
        self._written: set[str] = set()

    def save(
        self, channel: str, pointer: TranscriptWrite | TranscriptRef, *, changed: bool
    ) -> Blob | Value:
        write = _as_write(pointer)
        name = write.transcript_id
        has_ids = all(isinstance(e.message_id, str) and e.message_id for e in write.entries)
        _require(has_ids, name, "every entry needs a message id")
        if replayed := self._view.stored(self._key):
            return self._replay(replayed, channel, write)
        _check_shape(write, changed=changed)
        _require(name not in self._written, name, "it is written twice in one checkpoint")
        self._written.add(name)

        stored = self._continued(write) if changed else self._carried(write)
        if write.entries and len(stored) > write.base:
            raise TranscriptConflictError(f"transcript {name} already has entry {write.base + 1}")
        added = [(entry.message_id, self._dump(channel, entry.value)) for entry in write.entries]
        label = _Label(name, write.head, len(stored) + len(added))
        return Blob(label.encoding(), msgspec.msgpack.encode([*stored, *added]))

    def _carried(self, write: TranscriptWrite) -> list[msgspec.Raw]:
        name = write.transcript_id
        stored = _stored(self._view, self._key[0], name)
        if stored is None or not 0 <= write.head <= len(stored):
            raise _refusal(name, "a carried pointer must name stored entries")
        return stored

    def _continued(self, write: TranscriptWrite) -> list[msgspec.Raw]:
        name = write.transcript_id
        if (stored := _stored(self._view, self._key[0], name)) is None:
            return self._inherited(write)
        follows = self._parent_head(name) == write.base
        _require(follows, name, "it must go on from the parent checkpoint's head")
        return stored

    def _inherited(self, write: TranscriptWrite) -> list[msgspec.Raw]:
        name, parent, shared = write.transcript_id, write.parent_transcript_id, write.fork_seq or 0
        _require(write.base == shared, name, "a new one starts at its fork, or at 0")
        if parent is None:
            return []
        head = self._parent_head(parent)
        is_held = head is not None and 0 <= shared <= head
        _require(is_held, name, "the parent checkpoint does not hold what it forks from")
        return (_stored(self._view, self._key[0], parent) or [])[:shared]

    def _replay(self, entry: Entry, channel: str, write: TranscriptWrite) -> Value:
        name, value = write.transcript_id, entry.values.get(channel)
        if not (value and _points_at(value, name) and reference(value.encoding).head == write.head):
            raise _refusal(name, "a checkpoint saved again cannot change its pointer")
        stored = _entries.decode(self._view.read([value])[0].data)
        ids = {seq: _entry.decode(raw)[0] for seq, raw in enumerate(stored, 1)}
        for given in write.entries:
            if ids.get(given.seq) != given.message_id:
                raise TranscriptConflictError(f"transcript {name} has another entry {given.seq}")
        return value

    def _parent_head(self, transcript_id: str) -> int | None:
        value = _value_in(self._parent, transcript_id) if self._parent else None
        return reference(value.encoding).head if value else None


def _as_write(pointer: TranscriptWrite | TranscriptRef) -> TranscriptWrite:
    if isinstance(pointer, TranscriptRef):
        return TranscriptWrite(pointer.transcript_id, pointer.head, pointer.head)
    return pointer


def _check_shape(write: TranscriptWrite, *, changed: bool) -> None:
    """The rules that need nothing stored."""
    name = write.transcript_id
    _require(changed or not write.entries, name, "it has entries on an unchanged channel")
    is_paired = (write.parent_transcript_id is None) == (write.fork_seq is None)
    _require(is_paired, name, "a fork needs both its parent and its position")
    positions = [entry.seq for entry in write.entries]
    is_run = write.head >= write.base and positions == list(range(write.base + 1, write.head + 1))
    _require(is_run, name, "its entries must run from base to head")


def _stored(view: View, namespace: str, transcript_id: str) -> list[msgspec.Raw] | None:
    """All of a transcript's entries. The last checkpoint to point at it holds them."""
    head = view.head(namespace)  # nearly always the one, and it costs no read
    for entry in chain([head] if head else [], view.all_stored(namespace)):
        if value := _value_in(entry, transcript_id):
            return _entries.decode(view.read([value])[0].data)
    return None


def _value_in(entry: Entry, transcript_id: str) -> Value | None:
    return next((v for v in entry.values.values() if _points_at(v, transcript_id)), None)


def _points_at(value: Value, transcript_id: str) -> bool:
    return is_transcript(value.encoding) and _Label.parse(value.encoding).id == transcript_id


def _require(condition: bool, transcript_id: str, rule: str) -> None:
    if not condition:
        raise _refusal(transcript_id, rule)


def _refusal(transcript_id: str, rule: str) -> InvalidError:
    return InvalidError(f"transcript {transcript_id} cannot be saved: {rule}")
