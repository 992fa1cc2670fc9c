"""Turning changes into the records of one segment."""

from collections.abc import Iterable, Mapping, Sequence, Set
from typing import NamedTuple

from msgspec import structs

from agentvisor.model.errors import ConflictError
from agentvisor.storage.delta.live import LiveBytes
from agentvisor.storage.format.records import (
    AddWrites,
    Blob,
    Checkpoint,
    Delta,
    Drop,
    Entry,
    Key,
    Record,
    Restate,
    Save,
    Value,
    Write,
)
from agentvisor.storage.log import retain
from agentvisor.storage.log.changes import (
    Change,
    DropCheckpoints,
    SaveCheckpoint,
    SaveWrites,
    TrimWrites,
)
from agentvisor.storage.log.encoder import ValueEncoder
from agentvisor.storage.log.snapshot import Snapshot
from agentvisor.storage.log.view import View


class Staged(NamedTuple):
    """The start of a segment that has yet to be committed."""

    base: Snapshot
    records: tuple[Record, ...]
    heap: bytes
    values: frozenset[Value]
    """No stored object holds their bytes yet, so they stay in memory."""


class Draft:
    """Each record is applied to `view.snapshot` as it is made, by the code that readers run."""

    def __init__(self, view: View, live: Set[Value], live_bytes: LiveBytes) -> None:
        self.records: list[Record] = []
        self.snapshot = view.snapshot
        self._view = view
        self._encoder = ValueEncoder(view, live, live_bytes)
        self._written: set[Key] = set()

    @property
    def heap(self) -> bytearray:
        return self._encoder.heap

    def continue_after(self, staged: Staged) -> None:
        self._encoder.continue_after(staged.heap, staged.values)
        for record in staged.records:
            self._emit(record)
            if isinstance(record, Save | Restate):
                self._written.add(record.checkpoint.key)

    def staged_on(self, base: Snapshot) -> Staged:
        return Staged(base, tuple(self.records), bytes(self.heap), frozenset(self._encoder.written))

    def add(self, changes: Sequence[Change]) -> None:
        # Encode writes after checkpoints. A write is then a copy of the checkpoint's bytes and not
        # the reverse, which keeps a growing channel in one extent.
        for change in sorted(changes, key=lambda change: isinstance(change, SaveWrites)):
            match change:
                case SaveCheckpoint():
                    self._save(change)
                case SaveWrites(key, writes):
                    self._add_writes(key, writes)
                case DropCheckpoints(keys):
                    self._drop(keys)
                case TrimWrites(key, kept):
                    if entry := self._view.stored(key):
                        self._restate(structs.replace(entry, writes=entry.writes[:kept]))
                case _:
                    self._emit(change)

    def _save(self, change: SaveCheckpoint) -> None:
        checkpoint = change.checkpoint
        existing = self._view.stored(checkpoint.key)
        if existing and checkpoint.key not in self.snapshot.dropped:
            self._restate(existing, checkpoint=checkpoint, values=change.values)
            return
        if checkpoint.parent:
            parent = self._view.stored((checkpoint.namespace, checkpoint.parent))
            if parent is None and change.parent_required:
                raise ConflictError(
                    f"cannot save a child of checkpoint {checkpoint.parent}: the thread has no "
                    "such checkpoint, or it was deleted"
                )
            if parent and checkpoint.needs:
                self._secure(parent)
        head = self._view.head(checkpoint.namespace)
        values = self._values(checkpoint, change.values)
        self._emit(Save(checkpoint, head.depth + 1 if head else 1, values))
        self._written.add(checkpoint.key)

    def _add_writes(self, key: Key, writes: Sequence[Write[Blob]]) -> None:
        early = False
        if not self._is_safe(key):
            if entry := self._view.stored(key):
                self._restate(entry)
            else:
                early = True
        self._emit(AddWrites(key, self._writes(key[0], writes), early))

    def _drop(self, keys: frozenset[Key]) -> None:
        owners = {e.key: e.checkpoint.owner for e in self._view.all_stored()}
        dropped = set(keys & owners.keys())
        while owned := {key for key, owner in owners.items() if owner in dropped} - dropped:
            dropped |= owned
        beheaded = [n for n, head in self.snapshot.heads.items() if head.key in dropped]
        self._emit(Drop(tuple(sorted(dropped))))
        # Dropping a head makes an older checkpoint the head. Restate it and the subgraphs paused
        # under it, since a concurrent fold may prune history.
        while beheaded:
            if head := self._view.head(beheaded.pop()):
                self._secure(head, head=True)
                beheaded += {key[0] for key, owner in owners.items() if owner == head.key}

    def _is_safe(self, key: Key) -> bool:
        """Whether every reader of this segment has the entry, and every fold keeps it."""
        head = self.snapshot.former_heads.get(key[0])
        return key in self._written or (head is not None and head.key == key)

    def _secure(self, entry: Entry, *, head: bool = False) -> None:
        """Make the entry, and the ancestors that it needs, safe from a fold that is under way."""
        if self._is_safe(entry.key) and not head:
            return
        for ancestor in reversed(list(retain.needed_ancestors(entry, self._view.stored))):
            if not self._is_safe(ancestor.key):
                self._restate(ancestor)
        self._restate(entry, head=head)

    def _restate(
        self,
        entry: Entry,
        *,
        checkpoint: Checkpoint | None = None,
        values: Mapping[str, Blob | Value] | None = None,
        head: bool = False,
    ) -> None:
        checkpoint = checkpoint or entry.checkpoint
        deltas = self._values(checkpoint, entry.values if values is None else values)
        writes = self._writes(checkpoint.namespace, entry.writes)
        self._emit(Restate(checkpoint, entry.order, entry.depth, deltas, writes, head))
        self._written.add(entry.key)

    def _values(
        self, checkpoint: Checkpoint, values: Mapping[str, Blob | Value]
    ) -> dict[str, Delta]:
        namespaces = [checkpoint.namespace, *(checkpoint.owner or ())[:1]]
        return {
            channel: self._encoder.encode(value, self._latest(channel, namespaces))
            for channel, value in values.items()
        }

    def _writes(
        self, namespace: str, writes: Iterable[Write[Blob] | Write[Value]]
    ) -> tuple[Write[Delta], ...]:
        encode = self._encoder.encode
        return tuple(
            Write(
                w.task,
                w.index,
                w.channel,
                w.path,
                encode(w.value, self._latest(w.channel, [namespace])),
            )
            for w in writes
        )

    def _latest(self, channel: str, namespaces: Iterable[str]) -> Value | None:
        for namespace in namespaces:
            head = self.snapshot.heads.get(namespace) or self.snapshot.former_heads.get(namespace)
            if head and channel in head.values:
                return head.values[channel]
            if (seed := self.snapshot.seeds.get((namespace, channel))) and seed.value:
                return seed.value
        return None

    def _emit(self, record: Record) -> None:
        self.snapshot.apply(record)
        self.records.append(record)
