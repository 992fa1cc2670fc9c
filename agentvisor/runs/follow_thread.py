"""Following a whole thread: each of its runs in turn, and the edits between them."""

import re
import sys
import time
from collections.abc import Iterator
from typing import NamedTuple, Self

from agentvisor.model.errors import InvalidError, NotFoundError
from agentvisor.runs.follow import START, Closing, EventId, Follower
from agentvisor.runs.read import Run, get_run, list_runs
from agentvisor.threads.thread import Thread

_IDLE_POLL = 0.5


class Place(NamedTuple):
    """How far a reader has got. It is all that a rejoining client needs to bring."""

    run: int
    """The thread's runs count from 1."""
    event: EventId = START
    position: int = 0
    """Of the log, at the last edit that was told before that run."""

    @classmethod
    def parse(cls, text: str) -> Self:
        if text in ("-1", "-", "0"):
            return cls(1)
        if match := re.fullmatch(r"([0-9]{1,9})\.([0-9]{1,12})\.([0-9]+-[0-9]+)", text):
            return cls(int(match[1]), EventId.parse(match[3]), int(match[2]))
        raise InvalidError(
            f"Last-Event-ID must be the id of a thread's event, or - for all, not {text!r}"
        )

    def __str__(self) -> str:
        return f"{self.run}.{self.position}.{self.event}"


class RunEvent(NamedTuple):
    id: Place
    name: str
    data: bytes


class Edit(NamedTuple):
    id: Place
    thread: Thread


class ThreadFollower:
    def __init__(self, thread: Thread, after: Place | None, closing: Closing) -> None:
        """With no `after`, it starts from the present."""
        self._thread = thread
        self._closing = closing
        self.after = after or self._present()
        if self.after.run > thread.summary.run_count + 1:
            raise NotFoundError(f"thread {thread.id!r} has sent no event {after}")

    def __iter__(self) -> Iterator[list[RunEvent] | Edit]:
        """Never ends. Yields twice a second, if only an empty list, so the caller can give up."""
        while True:
            summary = self._thread.summary
            for number, run in _runs_from(self._thread, self.after.run):
                yield from self._events(number, run)
            if self.after.run <= summary.run_count:  # the rest were rolled back, or are gone
                self.after = Place(summary.run_count + 1)
            told = max(self.after.position, summary.settled_position or 0)
            if summary.active_run is None and summary.pointer.position > told:
                self.after = self.after._replace(position=summary.pointer.position)
                yield Edit(self.after, self._thread)
            yield []
            time.sleep(_IDLE_POLL)
            self._thread = self._thread.again()

    def _events(self, number: int, run: Run) -> Iterator[list[RunEvent]]:
        after = self.after.event if number == self.after.run else START
        for events in Follower(run, after, self._closing):
            yield [RunEvent(Place(number, each.id), each.name, each.data) for each in events]
        self.after = Place(number + 1)

    def _present(self) -> Place:
        summary = self._thread.summary
        if summary.active_run is None:
            return Place(summary.run_count + 1, position=summary.pointer.position)
        [(number, run)] = _runs_from(self._thread, summary.run_count)
        return Place(number, Follower(run, None, self._closing).after)


def _runs_from(thread: Thread, first: int) -> list[tuple[int, Run]]:
    """With their numbers, oldest first. Only a reader that is behind needs a listing."""
    summary, runs = thread.summary, []
    last_ended = summary.run_count - (summary.active_run is not None)
    if first <= last_ended:
        listed = reversed(list_runs(thread, sys.maxsize, since=first))
        runs = [(r.record.number, r) for r in listed if r.record and r.record.number <= last_ended]
    if summary.active_run and first <= summary.run_count:
        runs.append((summary.run_count, get_run(thread, summary.active_run, even_if_hidden=True)))
    return runs
