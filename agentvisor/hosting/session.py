"""A thread held open for an adapter to read and commit."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from typing import Protocol

from agentvisor.model.settings import Settings
from agentvisor.storage.format.records import Applied
from agentvisor.storage.log.changes import Change
from agentvisor.storage.log.log import Log
from agentvisor.storage.log.writer import Cursor, Writer


class Session:
    def __init__(
        self,
        thread_id: str,
        log: Log,
        settings: Settings,
        *,
        pending_writes: bool,
        attempt: int = 0,
    ) -> None:
        self.thread_id = thread_id
        self.log = log
        self.settings = settings
        self.pending_writes = pending_writes
        self.generation = log.pointer.generation
        self.writer = Writer(log, attempt)
        self.amend: Callable[[Sequence[Change]], Sequence[Change]] = lambda changes: changes
        """Set by an adapter whose framework decides what is saved."""
        self._attempt = attempt
        self._is_drafting = False

    @contextmanager
    def drafting(self) -> Iterator[None]:
        """What is submitted meanwhile shows in this log, and is saved only with a later commit."""
        self._is_drafting = True
        try:
            yield
        finally:
            self._is_drafting = False

    def submit(
        self,
        changes: Sequence[Change],
        cursor: Cursor,
        *,
        linger: bool = False,
        defer: float = 0,
        gather: bool = False,
        party: Hashable = None,
        applies_input: bool = False,
    ) -> Future[None]:
        """`applies_input` says that a run whose input is sent again would repeat these changes."""
        changes, mark = self.amend(changes), self.log.snapshot.attempt
        if applies_input and mark and mark.number == self._attempt and not mark.applied:
            changes = [*changes, Applied(mark.run)]
        if self._is_drafting:
            self.log.stage(changes, at=cursor.position, attempt=self._attempt)
            staged: Future[None] = Future()
            staged.set_result(None)
            return staged
        return self.writer.submit(
            changes, cursor, linger=linger, defer=defer, gather=gather, party=party, owner=self
        )


class Sessions(Protocol):
    """Where an adapter gets its sessions: from Temporal, or inside a guest from its supervisor."""

    cursor: Cursor | None
    """The one cursor of a hosted attempt. Elsewhere each invocation has its own."""

    def open(self, thread_id: str, *, refresh: bool) -> Session | None:
        """None if there is no such thread."""

    def create(self, thread_id: str) -> Session:
        """Open the thread, creating it if need be."""

    def thread_ids(self) -> list[str]: ...

    def copy(self, source_id: str, target_id: str) -> None: ...

    def delete(self, thread_id: str) -> None: ...

    def close(self) -> None:
        """Finish what is under way and publish the pointers."""
