"""With `temporal.pending_writes_enabled` off: holding writes back until something needs them."""

import threading
from collections.abc import Sequence

from langgraph.checkpoint.serde.types import INTERRUPT

from agentvisor.storage.changes import SaveWrites
from agentvisor.storage.records import Blob, Checkpoint, Entry, Key, Write

CALLER = "00000000-0000-0000-0000-000000000000"
"""The task id of what a `Command` writes."""


class HeldWrites:
    def __init__(self) -> None:
        self._held: dict[Key, list[Write[Blob]]] = {}
        self._paused: set[Key] = set()
        self._lock = threading.Lock()

    def sift(
        self, key: Key, writes: Sequence[Write[Blob]], stored: Entry | None
    ) -> list[Write[Blob]]:
        """What must be saved now. A paused step keeps everything, or its answer would rerun it."""
        with self._lock:
            earlier = {write.channel for write in stored.writes} if stored else set()
            if INTERRUPT in earlier | {write.channel for write in writes}:
                self._paused.add(key)
            if key in self._paused:
                return [*self._held.pop(key, ()), *writes]
            if all(write.index < 0 or write.task == CALLER for write in writes):
                return list(writes)
            self._held.setdefault(key, []).extend(writes)
            return []

    def release(self, checkpoint: Checkpoint) -> list[SaveWrites]:
        """The parent's writes from which this checkpoint's delta channels are rebuilt."""
        parent = checkpoint.namespace, checkpoint.parent or ""
        with self._lock:
            needed = [w for w in self._held.pop(parent, ()) if w.channel in checkpoint.needs]
            self._paused.discard(parent)
            for key in [k for k in self._held if k[0] == parent[0] and k[1] < parent[1]]:
                del self._held[key]  # they came after their step was over
        return [SaveWrites(parent, needed)] if needed else []
