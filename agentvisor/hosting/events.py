"""Writing a run's events from the agent process. It knows nothing of any framework."""

import json
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, Self

from agentvisor.model.errors import AgentVisorError
from agentvisor.model.runs import RunRecord
from agentvisor.storage import documents, keys
from agentvisor.storage.blobs import BlobStore
from agentvisor.storage.events import Batch, EventLog, is_over
from agentvisor.storage.format import frames

BATCH_SECONDS = 0.1
_MAX_PENDING_BYTES = 4 * 2**20
_MAX_STATES = 32


def encode(data: Any) -> bytes:
    """One line of JSON. A lone surrogate, which the clients' parser refuses, becomes `?`."""
    return json.dumps(data, separators=(",", ":"), ensure_ascii=False).encode(errors="replace")


def mode_of(name: str) -> str:
    """The stream mode that an event belongs to."""
    kind = name.partition("|")[0]
    return "messages-tuple" if kind == "messages" else kind.partition("/")[0]


class EventWriter:
    """Any thread may emit. An event of a mode that the run did not ask for costs nothing.

    An adapter need emit nothing at all: readers make `metadata`, `end`, `error` and, failing
    any other, a last `values` out of the run itself.
    """

    def __init__(
        self,
        store: BlobStore,
        run_id: str,
        attempt: int,
        modes: Sequence[str],
        *,
        is_first: bool = False,
    ) -> None:
        self._is_first = is_first
        self.modes = frozenset(modes)
        self._store = store
        self._run_id = run_id
        self._attempt = attempt
        self._log = EventLog(store, run_id)
        self._number = 0
        self._is_open = False
        self._failure: AgentVisorError | None = None
        self._pending: list[tuple[str, bytes]] = []
        self._pending_bytes = 0
        self._states: dict[str, bytes] = {}
        self._inherited: dict[str, bytes] = {}
        self._changed = threading.Condition()
        self._writing = threading.Lock()

    def __enter__(self) -> Self:
        if self.modes and (self._is_first or self._take_over()):
            self._is_open = True
            threading.Thread(target=self._run, name="agentvisor-events", daemon=True).start()
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        try:
            self.flush(is_last=True)
        except AgentVisorError:
            # A failed flush must not replace the agent's own exception: it would count as an
            # outage, and restart the run.
            if error is None:
                raise

    def emit(self, name: str, data: Any) -> None:
        """`name` is the wire protocol's, such as `custom` or `updates|node:task`."""
        if self._wants(name):
            self._add(name, encode(data))

    def emit_state(self, name: str, data: Any, identity: str | None = None) -> None:
        """Emit a state, unless it repeats the last one that an earlier attempt streamed."""
        if self._wants(name):
            encoded = encode(data)
            digest = frames.checksum(identity.encode() if identity else encoded)
            if self._inherited.pop(name, None) != digest:
                self._add(name, encoded, digest)

    def flush(self, *, is_last: bool = False) -> None:
        """Return once all that was emitted is stored. Every commit of the run waits for this."""
        with self._writing:
            if self._failure:
                raise self._failure
            with self._changed:
                if not self._is_open or not (self._pending or is_last):
                    return
                batch = Batch(self._attempt, self._pending, is_last, dict(self._states))
                self._pending, self._pending_bytes = [], 0
            try:
                self._is_open = self._log.append(self._number + 1, batch) and not is_last
            except AgentVisorError as error:
                self._is_open, self._failure = False, error  # a later batch would leave a gap
                raise
            self._number += 1

    def _wants(self, name: str) -> bool:
        return self._is_open and mode_of(name) in self.modes

    def _add(self, name: str, data: bytes, digest: bytes | None = None) -> None:
        with self._changed:
            self._pending.append((name, data))
            self._pending_bytes += len(data)
            if digest:
                self._states.pop(name, None)
                self._states[name] = digest
                if len(self._states) > _MAX_STATES:  # each call of a subgraph has a new name
                    del self._states[max(self._states, key=lambda known: "|" in known)]
            self._changed.notify()
        if self._pending_bytes > _MAX_PENDING_BYTES:
            # Keep the error out of the agent's code. The next commit raises it.
            with suppress(AgentVisorError):
                self.flush()

    def _take_over(self) -> bool:
        """Find the end of the stream. False if this attempt has been fenced already."""
        record = documents.read(self._store, keys.run_record(self._run_id), RunRecord)
        while True:
            self._number, last = self._log.tail()
            if is_over(self._attempt, last):
                return False
            if record is None:
                return True  # readers make the first attempt's `metadata` event themselves
            self._states, self._inherited = dict(last.states), dict(last.states)
            about = encode({"run_id": self._run_id, "attempt": len(record.attempts) + 1})
            self._number += 1
            opening = Batch(self._attempt, [("metadata", about)], states=last.states)
            if self._log.append(self._number, opening):
                return True

    def _run(self) -> None:
        """Send the first event after a lull at once, and batch those that follow it."""
        while self._is_open:
            with self._changed:
                self._changed.wait_for(lambda: self._pending)
            due = time.monotonic() + BATCH_SECONDS
            with suppress(AgentVisorError):
                self.flush()
            time.sleep(max(0, due - time.monotonic()))
