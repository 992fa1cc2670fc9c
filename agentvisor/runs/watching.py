"""Waiting for a run: on its news if it has any, and then by polling the bucket.

Temporal is asked only to confirm what the bucket shows. At its rate limit it serves a Describe
before a worker's poll, so callers who polled it would stall the very runs that they wait for.
"""

import time
from concurrent import futures
from datetime import UTC, datetime

from agentvisor.model.errors import DamageError, UnavailableError
from agentvisor.model.phases import Phase
from agentvisor.model.runs import RunRecord, RunStatus
from agentvisor.runs.read import News, Run, refreshed
from agentvisor.storage import documents, keys
from agentvisor.storage.blobs import in_parallel
from agentvisor.threads.thread import Thread

_FASTEST_POLL, _SLOWEST_POLL = 0.02, 0.5
_UPSET_CHECK_SECONDS = 1.0
_ROUTINE_CHECK_SECONDS = 60.0
_LONGEST_BACKOFF = 4.0
_ENDING = (Phase.STOPPING, Phase.ENDING, Phase.ENDED)


class Watch:
    """It outwaits an outage of either."""

    def __init__(self, run: Run) -> None:
        self.run = run
        self._news = run.news
        self._ending_since: float | None = None
        """When the bucket first showed an end that Temporal has yet to confirm."""
        self._looked_at = self._described_at = self._checked_at = time.monotonic()
        self._backoff = 0.0

    @property
    def is_settled(self) -> bool:
        """A cancelled run is recorded in its turn, which is not waited for behind another run."""
        run = self.run
        is_behind = run.status.has_ended and run.thread.summary.active_run is not None
        return run.phase is Phase.ENDED or is_behind

    @property
    def has_news(self) -> bool:
        return self._news is not None and self._news.summary.done()

    def wait(self, seconds: float) -> Run:
        """The run once it has ended, or as it was last seen after `seconds`."""
        stop_at = time.monotonic() + seconds
        while not self.is_settled and (left := stop_at - time.monotonic()) > 0:
            pause = self._looked_at + self._pause() - time.monotonic()
            self.sleep(left if self._news else max(min(pause, left), 0))
            self.look(for_result=True)
        return self.run

    def sleep(self, seconds: float) -> None:
        """News cuts it short."""
        if self._news:
            futures.wait([self._news.summary], min(seconds, _ROUTINE_CHECK_SECONDS))
        else:
            time.sleep(seconds)

    def look(self, *, for_result: bool = False) -> Run:
        """With `for_result`, a success is not shown until the note that holds it has been read."""
        if (self._news and not self.has_news) or time.monotonic() < self._looked_at + self._backoff:
            return self.run
        self._looked_at = moment = time.monotonic()
        news, self._news = self._news, None
        is_check_due = moment >= self._described_at + _ROUTINE_CHECK_SECONDS
        try:
            thread = self._told_by(news) if news else None
            if thread or is_check_due or self.run.phase in _ENDING or self._shows_an_end():
                run, self._described_at = refreshed(self.run, thread), moment
                if for_result and run.status is RunStatus.SUCCESS:
                    run.thread.fetch(keys.STATUS_VIEW)
                self.run = run
            self._backoff = 0
        except UnavailableError:
            self._looked_at = time.monotonic()
            self._backoff = min(max(2 * self._backoff, _SLOWEST_POLL), _LONGEST_BACKOFF)
        return self.run

    def _told_by(self, news: News) -> Thread | None:
        summary = news.summary.result()
        return Thread(self.run.thread.services, summary, news.asked_at) if summary else None

    def _pause(self) -> float:
        """Never late by more than a tenth of the time that the run has taken."""
        pause = (datetime.now(UTC) - self.run.request.created_at).total_seconds() / 10
        if self._ending_since is not None:
            pause = min(pause, 2 * (_FASTEST_POLL + time.monotonic() - self._ending_since))
        return max(min(max(pause, _FASTEST_POLL), _SLOWEST_POLL), self._backoff)

    def _shows_an_end(self) -> bool:
        """An ended record. Or else a cancel's mark or a deletion, which may leave none."""
        store, run_id = self.run.thread.store, self.run.id
        record, request, stop = (
            key(run_id) for key in (keys.run_record, keys.run_request, keys.run_stop)
        )
        spans: dict[str, range | None] = {record: None}
        if self._looked_at >= self._checked_at + _UPSET_CHECK_SECONDS:
            spans, self._checked_at = spans | {request: range(1), stop: None}, self._looked_at
        try:
            read = in_parallel(store, lambda key: store.get(key, spans[key]), list(spans))
        except DamageError:  # of the archive, which may hold the record: only Temporal can tell
            return True
        found = dict(zip(spans, read, strict=True))
        if (
            found[record]
            and documents.decode(found[record], store.url + record, RunRecord).status.has_ended
        ):
            self._ending_since = self._ending_since or time.monotonic()
            return True
        self._ending_since = None
        return found.get(request, b"") is None or found.get(stop) is not None


def wait_for_run(run: Run, seconds: float) -> Run:
    """The run once it has ended, or as it is after `seconds`."""
    watch = Watch(run)
    run = watch.wait(seconds)
    return run if watch.is_settled or seconds <= 0 else refreshed(run)
