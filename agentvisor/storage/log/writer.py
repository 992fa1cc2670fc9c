"""Group commit: changes that arrive together share a segment."""

import copy
import logging
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field

from agentvisor.model.errors import AgentVisorError, ConflictError, InvalidError
from agentvisor.storage.log.changes import Change
from agentvisor.storage.log.log import Log

LINGER_SECONDS = 0.025
_MAX_LINGERING = 3
_IDLE_SECONDS = 1.0
_FOLD_RETRY_SECONDS = 5.0

logger = logging.getLogger(__name__)


@dataclass(eq=False)
class Cursor:
    """The position that one invocation loaded or last wrote. Other reads never advance it."""

    position: int
    failure: Exception | None = None
    """Why a commit failed. Nothing more is built on top of one whose outcome is lost or unknown."""


@dataclass
class _Submission:
    changes: Sequence[Change]
    cursor: Cursor
    due: float
    lingers: bool
    is_deferred: bool = False
    owner: object = None
    done: Future[None] = field(default_factory=Future)


class Writer:
    """Commits on a thread of its own, so that sync and async callers share one queue."""

    def __init__(self, log: Log, attempt: int = 0) -> None:
        self.log = log
        self.before_commit: Callable[[], None] = lambda: None
        """If it raises, so does the commit."""
        self.around_commit: Callable[[], AbstractContextManager[object]] = nullcontext
        """For requests that are made beside a commit's own, and awaited with it."""
        self._attempt = attempt
        self._queue: list[_Submission] = []
        self._announced = 0
        self._working = False
        self._thread: threading.Thread | None = None
        self._fold_after = 0.0
        self._changed = threading.Condition()

    def submit(
        self,
        changes: Sequence[Change],
        cursor: Cursor,
        *,
        linger: bool = False,
        defer: float = 0,
        owner: object = None,
    ) -> Future[None]:
        """Queue `changes` to be committed together. The future resolves once they are durable.

        With `linger` they wait a moment for company, or for a checkpoint that is announced. With
        `defer` they wait so many seconds, and the future resolves as soon as the log shows them.
        So does that of lingering changes whose company is deferred. `owner` is kept alive until
        they are durable.
        """
        due = time.monotonic() + (LINGER_SECONDS if linger else defer)
        submission = _Submission(changes, cursor, due, linger, is_deferred=defer > 0, owner=owner)
        submission.done.set_running_or_notify_cancel()  # once queued, it cannot be taken back
        with self._changed:
            self._queue.append(submission)
            if self._thread is None:
                self._thread = threading.Thread(
                    target=self._run, name="agentvisor-log", daemon=True
                )
                self._thread.start()
            self._changed.notify_all()
        return submission.done

    def announce(self) -> None:
        """Say that a checkpoint is being serialized. `withdraw` must follow."""
        with self._changed:
            self._announced += 1

    def withdraw(self) -> None:
        with self._changed:
            self._announced -= 1
            self._changed.notify_all()

    def flush(self) -> None:
        """Wait for all that is queued, and for any fold that it set off."""
        with self._changed:
            for submission in self._queue:
                submission.due = 0
            self._changed.notify_all()
        self.wait_until(self.is_idle)

    def is_idle(self) -> bool:
        return not (self._queue or self._working or self._announced)

    def wait_until(self, condition: Callable[[], bool], timeout: float | None = None) -> bool:
        """Wait for something that a commit will make true."""
        with self._changed:
            return self._changed.wait_for(condition, timeout)

    def _run(self) -> None:
        while batch := self._take():
            for cursor in dict.fromkeys(submission.cursor for submission in batch):
                self._commit([s for s in batch if s.cursor is cursor], cursor)
            del batch  # or its values stay in memory while this thread waits
            self._fold()

    def _take(self) -> list[_Submission]:
        with self._changed:
            self._working = False
            self._changed.notify_all()
            if not self._changed.wait_for(lambda: self._queue, _IDLE_SECONDS):
                self._thread = None
                return []
            # Few submissions may linger, since each may block a thread of the caller's pool.
            while len(self._queue) <= _MAX_LINGERING and all(s.lingers for s in self._queue):
                remaining = min(s.due for s in self._queue) - time.monotonic()
                if remaining <= 0 and not self._announced:
                    break
                self._changed.wait(remaining if remaining > 0 else None)
            batch, self._queue, self._working = self._queue, [], True
            return batch

    def _commit(self, batch: list[_Submission], cursor: Cursor) -> None:
        changes = [change for submission in batch for change in submission.changes]
        deferred = [s.due for s in batch if s.is_deferred]
        try:
            if cursor.failure:
                raise cursor.failure
            if deferred and all(s.is_deferred or s.lingers for s in batch):
                self.log.stage(changes, at=cursor.position, attempt=self._attempt)
                # This empty submission commits them, if no other has by then.
                due = min(deferred + [s.due for s in batch if not s.changes])
                with self._changed:
                    self._queue.append(_Submission([], cursor, due, True, owner=batch[0].owner))
            elif changes or self.log.has_staged:
                self.before_commit()
                with self.around_commit():
                    at = cursor.position
                    cursor.position = self.log.commit(changes, at=at, attempt=self._attempt)
        except Exception as error:
            refused = isinstance(error, InvalidError | ConflictError)
            if refused and len(batch) > 1:
                # Nothing was written, so retry each alone, and only the faulty ones fail.
                for submission in batch:
                    self._commit([submission], cursor)
                return
            if not isinstance(error, InvalidError):
                # Copy the error to drop its traceback, which would keep the run's state in memory
                # for as long as the cursor lives.
                cursor.failure = copy.copy(error) if isinstance(error, AgentVisorError) else error
            for submission in batch:
                submission.done.set_exception(error)
        else:
            for submission in batch:
                submission.done.set_result(None)

    def _fold(self) -> None:
        if time.monotonic() < self._fold_after:
            return
        try:
            self.log.fold_if_due()
        except Exception as error:
            self._fold_after = time.monotonic() + _FOLD_RETRY_SECONDS
            logger.warning("a fold of %s was put off: %s", self.log.store.url, error)
