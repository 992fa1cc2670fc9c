"""Following a run's events, from any point, until the run has ended."""

import re
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import takewhile
from typing import Any, NamedTuple, Self

from agentvisor.hosting.events import encode
from agentvisor.model.errors import InvalidError, NotFoundError, UnavailableError
from agentvisor.model.runs import RunStatus
from agentvisor.runs.read import Run
from agentvisor.runs.watching import Watch
from agentvisor.storage.blobs import in_parallel
from agentvisor.storage.events import Batch, EventLog, is_over

_FASTEST_POLL, _SLOWEST_POLL = 0.04, 0.2
_SLOWEST_CHECK, _ROUTINE_CHECK = 0.5, 1.0
_OUTAGE_PAUSE = 1.0
_MAX_READ_AHEAD = 16
_turns = threading.Semaphore(2)


class EventId(NamedTuple):
    batch: int
    place: int

    @classmethod
    def parse(cls, text: str) -> Self:
        if text in ("-1", "-", "0"):
            return cls(*START)
        if match := re.fullmatch(r"([0-9]{1,8})-([0-9]{1,9})", text):
            return cls(int(match[1]), int(match[2]))
        raise InvalidError(f"Last-Event-ID must be an event's id, or -1 for all, not {text!r}")

    def __str__(self) -> str:
        return f"{self.batch}-{self.place}"


START = EventId(0, 0)
"""Events count from 1 in their batch, so this is before them all."""


class Event(NamedTuple):
    id: EventId
    name: str
    data: bytes


Closing = Callable[[Run, bool], Sequence[tuple[str, Any]]]
"""The events that end a stream, given the run and whether the stream has had any `values`."""


class Follower:
    """The stored events, between two kinds that are made from the run itself.

    Batch 0 holds only `metadata`, and the closing events carry on the last batch's count. So they
    have ids like any other, and are there even when no attempt lived to write them.
    """

    def __init__(self, run: Run, after: EventId | None, closing: Closing) -> None:
        """With no `after`, it starts from the present."""
        self.run = run
        self.is_stalled = False
        self._watch = Watch(run)
        self._closing = closing
        self._log = EventLog(run.thread.store, run.id)
        self._is_recorded = bool(run.request.spec.stream_modes)
        self._number = after.batch if after else self._log.last_number()
        batch = self._log.read(self._number) if self._number else self._opening()
        if batch is None:
            raise NotFoundError(f"event {after} of run {run.id} is unknown, or no longer stored")
        self._batch = batch
        self.after = after or EventId(self._number, len(batch.events))
        self.is_closing = self.after.place > len(batch.events)
        """It starts past the stored events, so it has nothing to wait for."""
        if self.is_closing and not run.status.has_ended:
            raise NotFoundError(f"run {run.id} has sent no event {after}")

    def __iter__(self) -> Iterator[list[Event]]:
        """Yields often, if only an empty list, so the caller can give up. It outwaits outages."""
        while True:
            try:
                for events in self._events():
                    self.is_stalled = False
                    yield events
                return
            except UnavailableError:
                self.is_stalled = True
            yield []
            time.sleep(_OUTAGE_PAUSE)

    def _events(self) -> Iterator[list[Event]]:
        if events := self._unsent(self._batch.events):  # a caller with no time still gets further
            yield events
        heard_at = checked_at = time.monotonic()
        while not self.run.status.has_ended:
            for events in filter(None, self._stored()):
                yield events
                heard_at = time.monotonic()
            now = time.monotonic()
            lull = (now - heard_at) / 10
            may_be_ending = self._batch.is_last or not self._is_recorded
            check_after = min(lull, _SLOWEST_CHECK) if may_be_ending else _ROUTINE_CHECK
            if self._watch.has_news or now - checked_at >= check_after:
                with _in_turn():
                    self.run, checked_at = self._watch.look(), time.monotonic()
            if not self.run.status.has_ended:
                yield []
                self._watch.sleep(max(self._pause(lull), _FASTEST_POLL))
        if self._is_recorded and not self.is_closing:
            yield from filter(None, self._stored())
            if self._has_more():
                self._log.require(self._number + 1)  # a hole is damage, not the end
        closing = self._closing(self.run, "values" in self._batch.states)
        yield self._unsent([*self._batch.events, *((n, encode(data)) for n, data in closing)])

    def _pause(self, lull: float) -> float:
        """A run that has said nothing yet is likely to be waiting its turn."""
        return min(lull, _SLOWEST_POLL) if self._number else min(2 * lull, _SLOWEST_CHECK)

    def _has_more(self) -> bool:
        """An attempt that succeeds marks its last batch. Of any other, only a listing tells."""
        if self.run.status is RunStatus.SUCCESS:
            return not is_over(self.run.attempts[-1].number, self._batch)
        return self._log.last_number(self._number) > self._number

    def _opening(self) -> Batch:
        return Batch(events=[("metadata", encode({"run_id": self.run.id, "attempt": 1}))])

    def _stored(self) -> Iterator[list[Event]]:
        """The batches that are there now. A reader that is behind fetches more at a time."""
        read = 0
        while self._is_recorded:
            ahead = min(max(read, 1), _MAX_READ_AHEAD)
            numbers = range(self._number + 1, self._number + 1 + ahead)
            with _in_turn():
                found = in_parallel(self._log.store, self._log.read, numbers)
            for batch in takewhile(lambda batch: batch is not None, found):
                assert batch is not None
                self._number, self._batch, read = self._number + 1, batch, read + 1
                yield self._unsent(batch.events)
            if self._number < numbers[-1]:
                return

    def _unsent(self, events: Sequence[tuple[str, bytes]]) -> list[Event]:
        numbered = (Event(EventId(self._number, n), *each) for n, each in enumerate(events, 1))
        unsent = [event for event in numbered if event.id > self.after]
        self.after = unsent[-1].id if unsent else self.after
        return unsent


@contextmanager
def _in_turn() -> Iterator[None]:
    """Where one process serves many streams, their polling must not crowd out its other requests.

    The wait is short, so that a request that hangs holds up no other stream.
    """
    has_turn = _turns.acquire(timeout=_SLOWEST_POLL)
    try:
        yield
    finally:
        if has_turn:
            _turns.release()
