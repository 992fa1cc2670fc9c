"""A thread of a place. Its pointer is one object, which changes only by compare-and-swap."""

import logging
from collections.abc import Callable
from typing import NamedTuple

from agentvisor.model.base import Frozen
from agentvisor.model.clock import now
from agentvisor.model.errors import AgentVisorError
from agentvisor.model.pointer import Pointer, Proposal
from agentvisor.storage import documents, keys
from agentvisor.storage.blobs import BlobStore
from agentvisor.storage.log.log import Log, Sighting
from agentvisor.storage.log.retain import Limits

logger = logging.getLogger(__name__)


class Root(Frozen):
    thread_id: str | None
    """None once it is deleted. The object stays, as removing it could race with a new thread."""
    pointer: Pointer
    pending_writes: bool = True
    is_adopted: bool = False


class Stored(NamedTuple):
    root: Root
    data: bytes
    asked_at: float


def read_root(generations: BlobStore) -> Stored | None:
    asked_at = now()
    if (data := generations.get(keys.POINTER)) is None:
        return None
    return Stored(documents.decode(data, generations.url + keys.POINTER, Root), data, asked_at)


class PlaceThread:
    def __init__(
        self,
        generations: BlobStore,
        stored: Stored,
        limits: Limits,
        on_fold: Callable[["PlaceThread", Pointer], None],
    ) -> None:
        assert stored.root.thread_id is not None
        self.id = stored.root.thread_id
        self.root = stored.root
        self.store = generations.under(f"{stored.root.pointer.generation}/")
        self.pointers = RootPointers(generations, stored.root.pointer, lambda p: on_fold(self, p))
        self._sighting = Sighting(stored.root.pointer, stored.asked_at)
        self._limits = limits

    def open_log(self, *, prefetch: bool = False) -> Log:
        return Log(self.store, self.pointers, self._sighting, self._limits).load(prefetch=prefetch)


class RootPointers:
    """A new layout is written at once. A position waits for `flush`, as readers roll forward."""

    def __init__(
        self, generations: BlobStore, first: Pointer, on_fold: Callable[[Pointer], None]
    ) -> None:
        self._generations = generations
        self._generation = first.generation
        self._on_fold = on_fold
        self._unsent: Proposal | None = None

    def read(self) -> Pointer | None:
        stored = self._living()
        return stored.root.pointer if stored else None

    def publish(self, proposal: Proposal) -> None:
        self._unsent = self._unsent.then(proposal) if self._unsent else proposal
        if proposal.replaces is not None:
            self.flush()

    def flush(self) -> None:
        """If it fails, what is unsent goes with the next proposal."""
        proposal, self._unsent = self._unsent, None
        if proposal is None:
            return
        try:
            pointer = self.propose(proposal)
            if pointer and proposal.replaces is not None:
                self._on_fold(pointer)
        except AgentVisorError as error:
            logger.warning("a thread's pointer is stale for now: %s", error)
            self._unsent = proposal.then(self._unsent) if self._unsent else proposal

    def propose(self, proposal: Proposal) -> Pointer | None:
        root = self.change(lambda root: root.evolve(pointer=root.pointer.accept(proposal)))
        return root.pointer if root else None

    def change(self, change: Callable[[Root], Root]) -> Root | None:
        """None if this generation has been deleted."""
        while stored := self._living():
            root = change(stored.root)
            data = documents.encode(root)
            if root == stored.root or self._generations.swap(keys.POINTER, stored.data, data):
                return root
        return None

    def _living(self) -> Stored | None:
        stored = read_root(self._generations)
        is_ours = stored and stored.root.pointer.generation == self._generation
        return stored if stored and is_ours and stored.root.thread_id is not None else None
