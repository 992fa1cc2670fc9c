"""With `temporal.pending_writes_enabled` off: holding writes back until something needs them."""

import threading
from collections.abc import Sequence

from langgraph.checkpoint.serde.types import INTERRUPT

from agentvisor.storage.format.records import Blob, Checkpoint, Entry, Key, Write
from agentvisor.storage.log.changes import SaveWrites

CALLER = "00000000-0000-0000-0000-000000000000"
"""The task id of what a `Command` writes."""


class HeldWrites:
    """Those of one invocation. The next never sees them, so it must not come to save them."""

    def __init__(self) -> None:
        self._held: dict[Key, list[Write[Blob]]] = {}
        self._last_over: dict[str, Key] = {}
        self._paused: set[Key] = set()
        self._lock = threading.Lock()

    def sift(
        self, key: Key, writes: Sequence[Write[Blob]], stored: Entry | None
    ) -> list[Write[Blob]]:
        """What must be saved now. A paused step keeps everything, or its answer would rerun it."""
        with self._lock:
            if key in self._held:  # a retried subgraph runs its finished tasks again
                tasks = {write.task for write in writes}
                self._held[key] = [write for write in self._held[key] if write.task not in tasks]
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
            # Some come after their step is over. Ids follow clocks, and cannot tell which.
            self._held.pop(self._last_over.get(checkpoint.namespace, parent), None)
            self._last_over[checkpoint.namespace] = parent
        return [SaveWrites(parent, needed)] if needed else []
