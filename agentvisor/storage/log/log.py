"""A thread's log. A commit is one create-only put of the next number."""

import math
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple, Protocol, Self, TypeVar

from agentvisor import telemetry
from agentvisor.model.clock import now
from agentvisor.model.errors import (
    AgentVisorError,
    ConflictError,
    DamageError,
    NotFoundError,
    UnavailableError,
)
from agentvisor.model.metrics import Metric
from agentvisor.model.pointer import Layout, Pointer, Proposal
from agentvisor.storage.blobs import BlobStore
from agentvisor.storage.delta.chunks import Chunks
from agentvisor.storage.delta.live import LiveBytes
from agentvisor.storage.format.records import ROOT, Chunk, Entry
from agentvisor.storage.log import fold, loading
from agentvisor.storage.log.changes import Change
from agentvisor.storage.log.draft import Draft, Staged
from agentvisor.storage.log.live_set import LiveSet
from agentvisor.storage.log.retain import Limits
from agentvisor.storage.log.segment import (
    LAYOUTS,
    SEGMENTS,
    encode_segment,
    segment_key,
    segment_number,
)
from agentvisor.storage.log.snapshot import Snapshot
from agentvisor.storage.log.view import View

T = TypeVar("T")


class Pointers(Protocol):
    """Reads and publishes a thread's pointer, which its workflow normally holds."""

    def read(self) -> Pointer | None:
        """The published pointer, or None if the thread is gone."""

    def publish(self, proposal: Proposal) -> None:
        """Propose a newer pointer. Publication may be delayed, and this never raises."""


class Logged(Protocol):
    """A thread, of a stack or of a place."""

    id: str

    @property
    def store(self) -> BlobStore: ...

    def open_log(self) -> "Log": ...


class Sighting(NamedTuple):
    """A pointer, and the time at which it was asked for."""

    pointer: Pointer
    asked_at: float


class Handover(NamedTuple):
    """An open log on its way to another process on this machine."""

    sighting: Sighting
    layouts: list[Layout]
    snapshot: Snapshot
    cached: dict[Chunk, bytes]


class DeletedError(NotFoundError):
    """The log ends in a tombstone, or its generation has no workflow."""


class TombstoneError(DeletedError):
    """The log ends in a tombstone. Only this permits erasure, as a workflow can be merely lost."""


class Log:
    """Safe to share between threads. Readers use an immutable snapshot and take no lock.

    Collection may free any number that the published layout has passed, `gc_grace` after it did.
    So what this object knows holds only for `gc_grace` from the last time that it was confirmed,
    by a look at the pointer or by a put that succeeded.
    """

    def __init__(
        self,
        store: BlobStore,
        pointers: Pointers,
        sighting: Sighting,
        limits: Limits,
        clock: Callable[[], float] = now,
    ) -> None:
        self.store = store
        self.limits = limits
        self.snapshot = Snapshot.empty(sighting.pointer.generation)
        self._pointers = pointers
        self._published, self._sighted_at = sighting
        self._confirmed_at = -math.inf
        # The published layout, then this log's own folds that are proposed but not yet published.
        self._layouts = [self._published.layout]
        self._clock = clock
        self._chunks = Chunks(store)
        self._live = LiveBytes()
        self._live_set = LiveSet()
        self._staged: Staged | None = None
        self._lock = threading.RLock()

    def load(self, *, prefetch: bool = False, is_current: bool = False) -> Self:
        """`is_current` saves a round of requests if the pointer is, and costs one if it is not."""
        with self._lock:
            self._reload(prefetch=prefetch, is_current=is_current)
        return self

    def prefetch(self) -> None:
        """Bring in what a run will read, and what `shorten_tail` will."""
        first = fold.first_pack_to_merge(self.snapshot, self.layout)
        merged = self.snapshot.packs[first:] if first is not None else ()
        loading.prefetch(self.snapshot, self._chunks, merged)

    def hand_over(self) -> Handover:
        sighting = Sighting(self._published, self._confirmed_at)
        return Handover(sighting, self._layouts, self.snapshot, self._chunks.cached())

    @classmethod
    def take_over(
        cls, store: BlobStore, pointers: Pointers, handover: Handover, limits: Limits
    ) -> Self:
        log = cls(store, pointers, handover.sighting, limits)
        log._layouts, log.snapshot = handover.layouts, handover.snapshot
        log._confirmed_at = handover.sighting.asked_at
        log._chunks.remember(handover.cached)
        return log

    @property
    def position(self) -> int:
        return self.snapshot.position

    @property
    def has_staged(self) -> bool:
        return self._staged is not None

    @property
    def is_due_to_fold(self) -> bool:
        return not self._staged and fold.is_due(self.snapshot, self.layout)

    @property
    def _committed(self) -> Snapshot:
        return self._staged.base if self._staged else self.snapshot

    @property
    def layout(self) -> Layout:
        return self._layouts[-1]

    @property
    def pointer(self) -> Pointer:
        return self.snapshot.pointer(self._published.evolve(layout=self.layout))

    def reaches(self, key: str) -> bool:
        """Whether a reader who starts from this log's layout may need the object.

        True for any key that is not a segment, pack or layout: those are not the log's to judge.
        """
        if key.startswith(SEGMENTS):
            return segment_number(key) >= self.layout.first_segment
        if key.startswith(LAYOUTS):
            return key == f"{LAYOUTS}{self.layout.name}"
        return not key.startswith(fold.PACKS) or key in self.snapshot.pack_keys()

    def view(self) -> View:
        return View(self.snapshot, self._chunks, self._live, self.limits)

    def read(self, reader: Callable[[View], T]) -> T:
        """Run `reader`. Retry it if an object was missing only because a fold had replaced it."""
        while True:
            layout, view = self.layout, self.view()
            try:
                return reader(view)
            except DamageError:
                if not self._has_moved_on(view, layout):
                    raise

    def scan(
        self, namespace: str | None, reader: Callable[[View, Entry], T], below: int | None = None
    ) -> Iterator[T]:
        """Like `read`, for each checkpoint of the history in turn."""
        while True:
            layout, view = self.layout, self.view()
            try:
                for entry in view.history(namespace, below):
                    yield reader(view, entry)
                    below = entry.order
                return
            except DamageError:
                if not self._has_moved_on(view, layout):
                    raise

    def refresh(self, *, pointer_too: bool = False) -> None:
        """Take in what other writers have committed."""
        with self._lock:
            if pointer_too and self._follow_pointer():
                return
            try:
                snapshot = loading.roll_forward(
                    self._committed, self._chunks, self._published.position
                )
            except DamageError:
                if self._relocate(self.layout):
                    return
                raise
            if self._has_lapsed():
                self._read_pointer()
                if self._published.layout.first_segment > self.position + 1:
                    self._reload()
                    return
            self._adopt(snapshot)

    def commit(self, changes: Sequence[Change], *, at: int, attempt: int = 0) -> int:
        """Commit `changes` as the segment after position `at`, and return the new position.

        `attempt` is the attempt on whose behalf this is done. While a later one is open, the
        commit is refused.
        """
        with self._lock:
            started = time.perf_counter()
            if at > self.position:
                self.refresh()
            try:
                draft = self.read(lambda _: self._draft(changes, at, attempt))
                snapshot = draft.snapshot
                data, blocks = encode_segment(snapshot, draft.records, draft.heap)
                del draft  # which holds the new bytes once more
                if self._put(snapshot.position, data):
                    self._chunks.remember(blocks)
                    self._staged, self.snapshot = None, snapshot
                else:
                    self._find_folded(snapshot)
            finally:
                self._trim_live_bytes()
            took = round((time.perf_counter() - started) * 1000, 1)
            telemetry.measure({Metric.COMMIT_LATENCY: took, Metric.CHECKPOINT_BYTES: len(data)})
            self._pointers.publish(Proposal(pointer=self.pointer))
            return snapshot.position

    def stage(self, changes: Sequence[Change], *, at: int, attempt: int = 0) -> None:
        """Show `changes` to this log's readers now, and leave them to go with the next commit."""
        with self._lock:
            try:
                draft = self.read(lambda _: self._draft(changes, at, attempt))
                self._show(draft, self._committed)
            finally:
                self._trim_live_bytes()

    def fold_if_due(self) -> None:
        if self.is_due_to_fold:
            self.fold(full=fold.is_worth_pruning(self.snapshot, self.limits), may_be_dense=False)

    def shorten_tail(self) -> None:
        """Fold early if that is cheap, so that the next reader makes few requests."""
        if (first := fold.first_pack_to_merge(self.snapshot, self.layout)) is not None:
            self._fold(partial(fold.fold_from, first))

    def fold(self, *, full: bool = False, may_be_dense: bool = True) -> None:
        """A dense fold shuts older releases out of the thread, so it is for compaction alone."""
        whole = fold.fold_densely if may_be_dense else fold.fold_all
        self._fold(whole if full else fold.fold_tail)

    def _fold(self, routine: Callable[[View, BlobStore], Snapshot]) -> None:
        """Write new packs and propose them. A fold uses no log number, so no writer conflicts."""
        with self._lock:
            if self._staged:
                return
            self._follow_pointer()
            snapshot = self.read(lambda view: routine(view, self.store))
            replaces = self.layout
            layout = fold.store_layout(snapshot, self.store, replaces)
            self.snapshot = snapshot
            self._layouts.append(layout)
            self._chunks.keep_only(snapshot.pack_keys())
            self._pointers.publish(Proposal(pointer=self.pointer, replaces=replaces))

    def _draft(self, changes: Sequence[Change], at: int, attempt: int) -> Draft:
        base = self._committed
        if at != base.position:
            raise _lost_race()
        if (mark := base.attempt) and mark.is_open and attempt < mark.number:
            raise ConflictError(f"run {mark.run} is writing to this thread")
        draft = self._draft_on(base)
        draft.add(changes)
        return draft

    def _draft_on(self, base: Snapshot) -> Draft:
        view = View(base.successor(), self._chunks, self._live, self.limits)
        draft = Draft(view, self._live_set.of(base), self._live)
        if self._staged:
            draft.continue_after(self._staged)
        return draft

    def _show(self, draft: Draft, base: Snapshot) -> None:
        draft.snapshot.position = base.position
        self._staged, self.snapshot = draft.staged_on(base), draft.snapshot

    def _put(self, number: int, data: bytes) -> bool:
        """False if the put succeeded, but a published fold has already passed its number."""
        sent_at = self._clock()
        if not self.store.create(segment_key(number), data):
            raise _lost_race()
        if self._has_lapsed():
            try:
                self._read_pointer()
            except DeletedError:
                # Guests cannot delete objects. The purge removes this segment later.
                with suppress(AgentVisorError):
                    self.store.delete([segment_key(number)])
                raise ConflictError("the thread was deleted") from None
            if self._published.layout.first_segment > number:
                return False
        self._confirmed_at = max(self._confirmed_at, sent_at)
        return True

    def _find_folded(self, drafted: Snapshot) -> None:
        """Raise unless the fold that passed this commit's number contains this commit.

        It may contain a rival's instead, whose number was freed while this writer was paused.
        """
        has_saved = drafted.count > self._committed.count
        self._abandon_draft()
        self._reload()
        if self.position == drafted.position:
            is_ours: bool | None = self.snapshot.checksum == drafted.checksum
        else:
            is_ours = self.read(partial(_has_last_save, drafted)) if has_saved else None
        if is_ours is None:
            raise UnavailableError(
                "the thread was compacted during this write, and it cannot be told whether the "
                "write is in it: read the thread before making it again"
            )
        if not is_ours:
            raise _lost_race()

    def _has_lapsed(self) -> bool:
        return self._clock() - self._confirmed_at >= self._published.gc_grace

    def _read_pointer(self) -> None:
        asked_at = self._clock()
        pointer = self._pointers.read()
        if pointer is None or pointer.generation != self._published.generation:
            raise DeletedError("the thread was deleted")
        self._published, self._sighted_at = pointer, asked_at
        if pointer.layout.first_segment <= self.position + 1:
            self._confirmed_at = asked_at

    def _follow_pointer(self) -> bool:
        """Move to the published layout, unless this log's own may yet replace it. True if moved."""
        self._read_pointer()
        published = self._published.layout
        if published in self._layouts:
            del self._layouts[: self._layouts.index(published)]
        elif published.name == self.layout.name:
            self._layouts = [published]
        else:
            self._reload()
            return True
        return False

    def _has_moved_on(self, view: View, layout: Layout) -> bool:
        """Staged bytes leave memory once they are committed, under a reader or not."""
        return view.snapshot is not self.snapshot or self._relocate(layout)

    def _relocate(self, damaged: Layout) -> bool:
        """Move to a newer layout. False if `damaged` is still current, so the damage is real."""
        with self._lock:
            if self.layout.name == damaged.name:
                self._read_pointer()
                if self._published.layout.name == damaged.name:
                    return False
                self._reload()
            return True

    def _reload(self, *, prefetch: bool = False, is_current: bool = False) -> None:
        while True:
            pointer = self._published
            try:
                snapshot = loading.load(
                    pointer, self._chunks, prefetch=prefetch, is_current=is_current
                )
            except DamageError:
                self._read_pointer()
                if self._published.layout.name == pointer.layout.name:
                    raise
                continue
            if self._clock() - self._sighted_at >= pointer.gc_grace:
                self._read_pointer()
            if self._published.layout.name == pointer.layout.name:
                self._adopt(snapshot)
                self._layouts, self._confirmed_at = [self._published.layout], self._sighted_at
                return

    def _adopt(self, snapshot: Snapshot) -> None:
        if snapshot.deleted:
            raise TombstoneError("the thread was deleted")
        if self._staged and self._staged.base.position == snapshot.position:
            self._show(self._draft_on(snapshot), snapshot)
        else:  # what was staged on an earlier position can never be committed
            self._abandon_draft()
            self.snapshot = snapshot
        self._trim_live_bytes()

    def _abandon_draft(self) -> None:
        """Forget its bytes before a rival's commit is taken in, which has the same addresses."""
        self._staged, self.snapshot = None, self._committed
        self._trim_live_bytes()

    def _trim_live_bytes(self) -> None:
        head = self.snapshot.heads.get(ROOT)
        essential = set(head.values.values()) if head else set()
        essential |= self._staged.values if self._staged else set()
        self._live.keep_only(self._live_set.of(self._committed), essential)


def _has_last_save(drafted: Snapshot, view: View) -> bool | None:
    """Orders are never reused, so the entry of that order tells. None if it has been pruned."""
    ours = next(entry for entry in drafted.recent.values() if entry.order == drafted.count)
    found = next(view.all_stored(below=ours.order + 1), None)
    if found and found.order == ours.order:
        return found.checkpoint == ours.checkpoint
    return False if view.snapshot.count < ours.order else None


def _lost_race() -> ConflictError:
    return ConflictError("another writer has committed to this thread since it was read")
