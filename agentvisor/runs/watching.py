"""Waiting for a run. The bucket is polled, and Temporal is asked only to confirm what it shows.

At its rate limit Temporal serves a Describe before a worker's poll, so callers who polled it
would stall the very runs that they wait for.
"""

import time
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime

from agentvisor.model.errors import DamageError, UnavailableError
from agentvisor.model.phases import Phase
from agentvisor.model.runs import RunRecord
from agentvisor.runs.read import Run, refreshed
from agentvisor.storage import documents, keys
from agentvisor.storage.blobs import in_parallel
from agentvisor.storage.results import Note

_FASTEST_POLL, _SLOWEST_POLL = 0.01, 0.5
_SHORT_RUN_SECONDS = 5.0
_SMALL_NOTE = range(256 * 1024)
_UPSET_CHECK_SECONDS = 1.0
_ROUTINE_CHECK_SECONDS = 60.0
_LONGEST_BACKOFF = 4.0


class Watch:
    """It outwaits an outage of either."""

    def __init__(self, run: Run) -> None:
        self.run = run
        self._is_ending = run.phase in (Phase.STOPPING, Phase.ENDING, Phase.ENDED)
        self._hurried_at: float | None = None
        """When the first sign came that the end is a moment away."""
        self._attempts = run.thread.summary.settled_attempts
        self._note: bytes | None = None
        self._looked_at = self._described_at = self._checked_at = time.monotonic()
        self._backoff = 0.0

    @property
    def is_settled(self) -> bool:
        """A cancelled run is recorded in its turn, which is not waited for behind another run."""
        run = self.run
        is_behind = run.status.has_ended and run.thread.summary.active_run is not None
        return run.phase is Phase.ENDED or is_behind

    def wait(self, seconds: float) -> Run:
        """The run once it has ended, or as it was last seen after `seconds`."""
        stop_at = time.monotonic() + seconds
        while not self.is_settled and (left := stop_at - time.monotonic()) > 0:
            time.sleep(max(min(self._looked_at + self._pause() - time.monotonic(), left), 0))
            self.look()
        return self.run

    def look(self) -> Run:
        if time.monotonic() < self._looked_at + self._backoff:
            return self.run
        self._looked_at = moment = time.monotonic()
        try:
            self._is_ending = self._is_ending or self._shows_an_end()
            if self._is_ending or moment >= self._described_at + _ROUTINE_CHECK_SECONDS:
                self.run, self._described_at = refreshed(self.run), moment
            self._backoff = 0
        except UnavailableError:
            self._looked_at = time.monotonic()
            self._backoff = min(max(2 * self._backoff, _SLOWEST_POLL), _LONGEST_BACKOFF)
        return self.run

    def _pause(self) -> float:
        """Never late by more than a tenth of the time that the run has taken."""
        pause = self._age() / 10
        if self._hurried_at is not None:
            pause = min(
                pause, (time.monotonic() - self._hurried_at) / (1 if self._is_ending else 5)
            )
        return max(min(max(pause, _FASTEST_POLL), _SLOWEST_POLL), self._backoff)

    def _age(self) -> float:
        return (datetime.now(UTC) - self.run.request.created_at).total_seconds()

    def _shows_an_end(self) -> bool:
        """An ended record. Or else a cancel's mark or a deletion, which may leave none."""
        store, run_id = self.run.thread.store, self.run.id
        record, request, stop = (
            key(run_id) for key in (keys.run_record, keys.run_request, keys.run_stop)
        )
        spans: dict[str, range | None] = {record: None}
        # A short run's caller would notice the round that its result takes, so it is read along.
        if self._age() < _SHORT_RUN_SECONDS and len(self._note or b"") < len(_SMALL_NOTE):
            spans[keys.STATUS_VIEW] = _SMALL_NOTE
        if self._looked_at >= self._checked_at + _UPSET_CHECK_SECONDS:
            spans, self._checked_at = spans | {request: range(1), stop: None}, self._looked_at
        try:
            read = in_parallel(store, lambda key: store.get(key, spans[key]), list(spans))
        except DamageError:  # of the archive, which may hold the record: only Temporal can tell
            return True
        found = dict(zip(spans, read, strict=True))
        self._take_note(found.get(keys.STATUS_VIEW))
        if (
            found[record]
            and documents.decode(found[record], store.url + record, RunRecord).status.has_ended
        ):
            self._hurried_at = time.monotonic()
            return True
        return found.get(request, b"") is None or found.get(stop) is not None

    def _take_note(self, data: bytes | None) -> None:
        if data and data != self._note:
            self._note = data
            with suppress(DamageError):  # it is cut short, or whoever needs it will report it
                note = documents.decode(data, keys.STATUS_VIEW, Note)
                if (note.attempt or 0) > self._attempts:
                    self.run, self._hurried_at = replace(self.run, note=note), time.monotonic()


def wait_for_run(run: Run, seconds: float) -> Run:
    """The run once it has ended, or as it is after `seconds`."""
    watch = Watch(run)
    run = watch.wait(seconds)
    return run if watch.is_settled or seconds <= 0 else refreshed(run)
