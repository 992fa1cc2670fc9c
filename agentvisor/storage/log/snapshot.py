"""What a log amounts to at one position, and how each record changes that.

The invariant that the rest of storage leans on: **a segment depends only on the live set before
it**, which is the open namespaces' heads and seeds, and any early writes. Every fold keeps the
live set, and a layout stores it. So a reader rolls forward without touching history, and a fold
may prune while a writer writes. A commit that needs anything older restates it.
"""

import copy
from collections.abc import Iterable, Iterator
from typing import Self

from msgspec import Struct, structs

from agentvisor.model.pointer import Pointer
from agentvisor.storage.delta import extents
from agentvisor.storage.format import frames
from agentvisor.storage.format.records import (
    ROOT,
    AddWrites,
    Applied,
    Begin,
    Block,
    Checkpoint,
    Delta,
    Drop,
    End,
    Entry,
    HeapPack,
    Key,
    Pack,
    Record,
    Restate,
    Save,
    Tombstone,
    Value,
    Write,
)


class AttemptMark(Struct, frozen=True, omit_defaults=True):
    """The latest attempt that the log records."""

    number: int
    run: str
    base: str | None = None
    """The head before the run's first attempt. Folds keep it, so the run can be rolled back."""
    applied: bool = False
    base_writes: tuple[tuple[Key, int], ...] = ()
    """Each head before the run, and how many writes it then had."""
    began_at: float | None = None
    first_order: int = 0
    """Checkpoints of this order or more were saved by this attempt."""
    ending: str | None = None
    end_position: int | None = None
    used_answers: tuple[int, ...] = ()

    @property
    def is_open(self) -> bool:
        return self.ending is None


class Seed(Struct, array_like=True, frozen=True):
    """Where a channel that its head rebuilds from ancestors last had a value of its own.

    Its next value is a delta on this one, and a cold read fetches ahead what has come since. A
    fork can make it wrong, which costs only bytes and reads.
    """

    order: int
    address: int
    value: Value | None


class Snapshot(Struct, omit_defaults=True):
    """Never changed once it is shared: a commit applies its records to a `successor()`."""

    checksum: bytes
    """The checksum of the last segment, which the next segment must name."""
    position: int = 0
    context: bytes = b""
    """The latest records, against which the next segment's are compressed."""
    heap_end: int = 0
    count: int = 0
    heads: dict[str, Entry] = {}
    """The head of each open namespace. A subgraph's closes when the step that started it ends."""
    seeds: dict[tuple[str, str], Seed] = {}
    """By namespace and channel."""
    early: dict[Key, tuple[Write[Value], ...]] = {}
    dropped: frozenset[Key] = frozenset()
    attempt: AttemptMark | None = None
    deleted: bool = False

    # What the last fold left.
    packs: tuple[Pack, ...] = ()
    heap_packs: tuple[HeapPack, ...] = ()
    folded_count: int = 0
    folded_heap_end: int = 0
    pruned_at_count: int = 0
    kept_count: int = 0
    version: int = frames.FIRST_VERSION
    """The format's. It never falls, since an archive can still need a pack that has been merged."""
    is_dense: bool = False

    # What the segments since then have added. A stored layout has none of it.
    recent: dict[Key, Entry] = {}
    tail_blocks: tuple[Block, ...] = ()
    bases: dict[bytes, bytes] = {}
    former_heads: dict[str, Entry] = {}

    @classmethod
    def empty(cls, generation: str) -> Self:
        return cls(checksum=frames.checksum(generation.encode()))

    @property
    def head_id(self) -> str | None:
        return head.checkpoint.id if (head := self.heads.get(ROOT)) else None

    def pointer(self, base: Pointer) -> Pointer:
        """`base`, moved to this position."""
        unfinished = ROOT in self.heads and self.heads[ROOT].checkpoint.unfinished
        return base.evolve(position=self.position, head=self.head_id, unfinished=unfinished)

    def live_values(self) -> Iterator[Value]:
        for head in self.heads.values():
            yield from head.all_values()
        yield from (seed.value for seed in self.seeds.values() if seed.value)
        for writes in self.early.values():
            yield from (write.value for write in writes)

    def pack_keys(self) -> set[str]:
        return {pack.key for pack in self.packs} | {pack.key for pack in self.heap_packs}

    def dense_block(self) -> Block | None:
        """The one that holds the heads' bytes, if the last fold was dense."""
        blocks = (block for pack in self.packs for block in pack.blocks)
        return next(blocks, None) if self.is_dense else None

    def blocks(self) -> Iterator[Block]:
        for heap_pack in self.heap_packs:
            yield from heap_pack.blocks
        for pack in self.packs:
            yield from pack.blocks
        yield from self.tail_blocks

    def at_hand(self, key: Key) -> Entry | None:
        """The entry, if it can be had without reading a page."""
        namespace = key[0]
        candidates = (
            self.recent.get(key),
            self.heads.get(namespace),
            self.former_heads.get(namespace),
        )
        return next((entry for entry in candidates if entry and entry.key == key), None)

    def successor(self) -> Self:
        successor = copy.copy(self)
        successor.position += 1
        successor.former_heads = self.heads
        successor.heads = dict(self.heads)
        successor.early = dict(self.early)
        successor.recent = dict(self.recent)
        successor.bases = dict(self.bases) or {
            extents.digest(value.extents): value.extents for value in self.live_values()
        }
        return successor

    def apply(self, record: Record) -> None:
        match record:
            case Save(checkpoint, depth, values):
                self.count += 1
                self._close_namespaces_before(checkpoint)
                self._carry_seeds_to(checkpoint)
                early = self.early.pop(checkpoint.key, ())
                self._store(Entry(checkpoint, self.count, depth, self._values(values), early), True)
                if checkpoint.key in self.dropped:
                    self.dropped -= {checkpoint.key}
            case Restate(checkpoint, order, depth, values, writes, head):
                entry = Entry(checkpoint, order, depth, self._values(values), self._writes(writes))
                self._store(entry, head)
            case AddWrites(key, writes, early=True):
                self.early[key] = _merged(self.early.get(key, ()), self._writes(writes))
            case AddWrites(key, writes):
                if (target := self.at_hand(key)) is None:
                    raise ValueError(f"it adds writes to an unknown checkpoint, {key[1]}")
                merged = _merged(target.writes, self._writes(writes))
                self._store(structs.replace(target, writes=merged), False)
            case Drop(keys):
                self.dropped |= set(keys)
                self.heads = {n: e for n, e in self.heads.items() if e.key not in self.dropped}
                self.early, self.seeds = {}, {}
            case Begin(number, run, time):
                mark = self._mark(number, run)
                self.attempt = structs.replace(mark, began_at=time, first_order=self.count + 1)
            case Applied(run, answers):
                if self.attempt and self.attempt.run == run:
                    used = (*self.attempt.used_answers, *answers)
                    self.attempt = structs.replace(self.attempt, applied=True, used_answers=used)
            case End(number, run, ending):
                mark = self._mark(number, run)
                self.attempt = structs.replace(mark, ending=ending, end_position=self.position)
                self.early = {}  # the attempt is over, so their checkpoints will never come
            case Tombstone():
                self.deleted = True

    def _mark(self, number: int, run: str) -> AttemptMark:
        last = self.attempt
        if last is None or last.run != run:
            found = tuple((head.key, len(head.writes)) for head in self.heads.values())
            return AttemptMark(number, run, self.head_id, base_writes=found)
        if last.number == number:
            return last
        return AttemptMark(
            number, run, last.base, last.applied, last.base_writes, used_answers=last.used_answers
        )

    def _store(self, entry: Entry, as_head: bool) -> None:
        self.recent[entry.key] = entry
        head = self.heads.get(entry.checkpoint.namespace)
        if as_head or (head and head.key == entry.key):
            self.heads[entry.checkpoint.namespace] = entry

    def _close_namespaces_before(self, checkpoint: Checkpoint) -> None:
        """Closing only keeps the live set small: a closed namespace is still read, from history."""
        previous = self.heads.get(checkpoint.namespace)
        closing = {
            namespace
            for namespace, head in self.heads.items()
            if (owner := head.checkpoint.owner)
            and owner[0] == checkpoint.namespace
            # A subgraph can run ahead of its owner's save, and then has a later owner.
            and (owner[1] < checkpoint.id or (previous and owner == previous.key))
        }
        while closing:
            self.heads = {n: head for n, head in self.heads.items() if n not in closing}
            closing = {
                namespace
                for namespace, head in self.heads.items()
                if (owner := head.checkpoint.owner) and owner[0] in closing
            }

    def _carry_seeds_to(self, checkpoint: Checkpoint) -> None:
        namespace, before = checkpoint.namespace, self.seeds
        self.seeds = {
            key: seed
            for key, seed in before.items()
            if key[0] != namespace and key[0] in self.heads
        }
        previous = self.heads.get(namespace)
        order, values = (previous.order, previous.values) if previous else (self.count, {})
        for channel in checkpoint.needs:
            fresh = Seed(order, self.heap_end, values.get(channel))
            self.seeds[namespace, channel] = before.get((namespace, channel), fresh)

    def _values(self, deltas: dict[str, Delta]) -> dict[str, Value]:
        return {channel: self._value(delta) for channel, delta in deltas.items()}

    def _writes(self, writes: Iterable[Write[Delta]]) -> tuple[Write[Value], ...]:
        return tuple(
            Write(w.task, w.index, w.channel, w.path, self._value(w.value)) for w in writes
        )

    def _value(self, delta: Delta) -> Value:
        value, self.heap_end = extents.resolve(delta, self.bases, self.heap_end)
        if value.extents:
            self.bases[extents.digest(value.extents)] = value.extents
        return value


def _merged(old: Iterable[Write[Value]], new: Iterable[Write[Value]]) -> tuple[Write[Value], ...]:
    slots = {(write.task, write.index): write for write in old}
    for write in new:
        if write.index < 0 or (write.task, write.index) not in slots:
            slots[write.task, write.index] = write
    return tuple(slots.values())
