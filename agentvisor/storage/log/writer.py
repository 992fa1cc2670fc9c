"""Group commit: changes that arrive together share a segment."""

import copy
import logging
import math
import threading
import time
from collections.abc import Callable, Hashable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial

from agentvisor.model.errors import AgentVisorError, ConflictError, InvalidError, UnavailableError
from agentvisor.storage.log.changes import Change
from agentvisor.storage.log.log import Log

LINGER_SECONDS = 0.025
GATHER_SECONDS = 0.025
_IDLE_SECONDS = 1.0
_FOLD_RETRY_SECONDS = 5.0

logger = logging.getLogger(__name__)


@dataclass(eq=False)
class Cursor:
    """The position that one invocation loaded or last wrote. Other reads never advance it."""

    position: int
    failure: Exception | None = None
    """Why a commit failed. Nothing more is built on top of one whose outcome is lost or unknown."""


@dataclass(eq=False)
class _Submission:
    changes: Sequence[Change]
    cursor: Cursor
    done: Future[None]
    due: float
    lingers: bool
    is_deferred: bool = False
    gathers: bool = False
    party: Hashable = None
    owner: object = None

    @property
    def waits_for_others(self) -> bool:
        return self.gathers and not self.is_deferred


class Writer:
    """One queue for sync and async callers. A thread of its own commits, unless one is lent."""

    def __init__(self, log: Log, attempt: int = 0) -> None:
        self.log = log
        self.before_commit: Callable[[], None] = lambda: None
        """If it raises, so does the commit."""
        self.around_commit: Callable[[], AbstractContextManager[object]] = nullcontext
        """For requests that are made beside a commit's own, and awaited with it."""
        self._attempt = attempt
        self._queue: list[_Submission] = []
        self._announced = 0
        self._lenders = 0
        self._working = False
        self._expected = 0
        """How many were gathering when the last commit ended, in it or behind it."""
        self._gather_until = 0.0
        self._must_fold = False
        self._fold_after = 0.0
        self._thread: threading.Thread | None = None
        self._alarm = math.inf
        """When the thread will next look at the queue. It is woken only for something sooner."""
        lock = threading.RLock()
        self._changed, self._roused = threading.Condition(lock), threading.Condition(lock)

    def submit(
        self,
        changes: Sequence[Change],
        cursor: Cursor,
        *,
        linger: bool = False,
        defer: float = 0,
        gather: bool = False,
        party: Hashable = None,
        owner: object = None,
    ) -> Future[None]:
        """Queue `changes` to be committed together. The future resolves once they are durable.

        Args:
            linger: Wait a moment for company, or for a checkpoint that is announced.
            defer: Wait so many seconds. The future resolves as soon as the log shows the changes,
                and so does that of lingering changes whose company is deferred.
            gather: The caller is one of several that commit step after step. Just after a commit,
                it waits a moment for the others, so that they do not take turns.
            party: Names lingering changes whose futures are all awaited together. The first
                answers for those that join it, whose own resolve at once.
            owner: Kept alive until the changes are durable.
        """
        due = time.monotonic() + (LINGER_SECONDS if linger else defer)
        done = _under_way()
        submission = _Submission(
            changes, cursor, done, due, linger, defer > 0, gather, party if linger else None, owner
        )
        with self._changed:
            if first := self._first_of_party(submission):
                submission.done = first.done
                done.set_result(None)
            self._queue.append(submission)
            self._rouse()
        return done

    @contextmanager
    def lending_thread(self) -> Iterator[None]:
        """Commit what the block submits on this thread if it can be, which saves two hand-offs."""
        with self._changed:
            self._lenders += 1
        try:
            yield
        finally:
            with self._changed:
                self._lenders -= 1
                is_ready = not self._must_fold and self._ready_at() <= time.monotonic()
                batch = self._take() if is_ready else []
                self._rouse()
            if batch:
                self._serve(batch)

    def announce(self) -> None:
        """Say that a checkpoint is being serialized. `withdraw` must follow."""
        with self._changed:
            self._announced += 1

    def withdraw(self) -> None:
        with self._changed:
            self._announced -= 1
            self._changed.notify_all()
            self._rouse()

    def flush(self) -> None:
        """Wait for all that is queued, and for any fold that it set off."""
        with self._changed:
            self._expected = 0
            for submission in self._queue:
                submission.due = 0
            self._rouse()
        self.wait_until(self.is_idle)

    def is_idle(self) -> bool:
        return not (self._queue or self._working or self._announced or self._must_fold)

    def wait_until(self, condition: Callable[[], bool], timeout: float | None = None) -> bool:
        """Wait for something that a commit will make true."""
        with self._changed:
            return self._changed.wait_for(condition, timeout)

    def _first_of_party(self, joining: _Submission) -> _Submission | None:
        if joining.party is None:
            return None
        same = (s for s in self._queue if s.party == joining.party and s.cursor is joining.cursor)
        return next(same, None)

    def _is_gathering(self, queue: Sequence[_Submission]) -> bool:
        gathered = sum(s.waits_for_others for s in queue)
        return 0 < gathered < self._expected and time.monotonic() < self._gather_until

    def _ready_at(self) -> float:
        """When there is next something to do. Whoever brings that forward must `_rouse`."""
        if self._working or self._lenders:
            return math.inf
        if self._must_fold:
            return 0
        gathered_at = self._gather_until if self._is_gathering(self._queue) else 0

        def ready_at(submission: _Submission) -> float:
            if submission.lingers:
                return math.inf if self._announced else submission.due
            return gathered_at if submission.waits_for_others else 0

        return min(map(ready_at, self._queue), default=math.inf)

    def _rouse(self) -> None:
        if self._ready_at() >= self._alarm:
            return
        if self._thread is None:
            thread = threading.Thread(target=self._run, name="agentvisor-log", daemon=True)
            thread.start()
            self._thread = thread
        self._alarm = 0
        self._roused.notify()

    def _run(self) -> None:
        while work := self._await_work():
            work()
            del work  # or a batch's values stay in memory while this thread waits

    def _await_work(self) -> Callable[[], None] | None:
        with self._changed:
            while (remaining := (at := self._ready_at()) - time.monotonic()) > 0:
                self._alarm = at
                was_roused = self._roused.wait(min(remaining, _IDLE_SECONDS))
                if not was_roused and self._alarm == math.inf:
                    self._thread = None
                    return None
            self._alarm = 0
            if self._must_fold:
                self._working = True
                return self._fold
            return partial(self._serve, self._take())

    def _take(self) -> list[_Submission]:
        """All that is queued, unless some can be staged while the rest go on gathering."""
        batch, self._queue, self._working = self._queue, [], True
        others = [s for s in batch if not s.waits_for_others]
        if _is_for_staging(others) and self._is_gathering(batch):
            batch, self._queue = others, [s for s in batch if s.waits_for_others]
        return batch

    def _serve(self, batch: list[_Submission]) -> None:
        try:
            for cursor in dict.fromkeys(submission.cursor for submission in batch):
                self._commit([s for s in batch if s.cursor is cursor], cursor)
        except BaseException:  # such as Ctrl-C, on a thread that was lent
            for submission in (s for s in batch if not s.done.done()):
                submission.cursor.failure = UnavailableError("a commit was interrupted")
                submission.done.set_exception(submission.cursor.failure)
            raise
        finally:
            with self._changed:
                if not _is_for_staging(batch):
                    self._expected = sum(s.gathers for s in (*batch, *self._queue))
                    self._gather_until = time.monotonic() + GATHER_SECONDS
                self._must_fold = time.monotonic() >= self._fold_after and self.log.is_due_to_fold
                self._finish()

    def _finish(self) -> None:
        self._working = False
        self._changed.notify_all()
        self._rouse()

    def _commit(self, batch: list[_Submission], cursor: Cursor) -> None:
        changes = [change for submission in batch for change in submission.changes]
        futures = dict.fromkeys(submission.done for submission in batch)
        try:
            if cursor.failure:
                raise cursor.failure
            if _is_for_staging(batch):
                self.log.stage(changes, at=cursor.position, attempt=self._attempt)
                # This empty submission commits them, if no other has by then.
                due = min(s.due for s in batch if s.is_deferred or not s.changes)
                last = _Submission([], cursor, _under_way(), due, True, owner=batch[0].owner)
                with self._changed:
                    self._queue.append(last)
            elif changes or self.log.has_staged:
                self.before_commit()
                with self.around_commit():
                    at = cursor.position
                    cursor.position = self.log.commit(changes, at=at, attempt=self._attempt)
        except Exception as error:
            refused = isinstance(error, InvalidError | ConflictError)
            if refused and len(futures) > 1:
                # Nothing was written, so retry each alone, and only the faulty ones fail.
                for future in futures:
                    self._commit([s for s in batch if s.done is future], cursor)
                return
            if not isinstance(error, InvalidError):
                # Copy the error to drop its traceback, which would keep the run's state in memory
                # for as long as the cursor lives.
                cursor.failure = copy.copy(error) if isinstance(error, AgentVisorError) else error
            for future in futures:
                future.set_exception(error)
        else:
            for future in futures:
                future.set_result(None)

    def _fold(self) -> None:
        try:
            self.log.fold_if_due()
        except Exception as error:
            self._fold_after = time.monotonic() + _FOLD_RETRY_SECONDS
            logger.warning("a fold of %s was put off: %s", self.log.store.url, error)
        finally:
            with self._changed:
                self._must_fold = False
                self._finish()


def _under_way() -> Future[None]:
    future: Future[None] = Future()
    future.set_running_or_notify_cancel()  # once queued, changes cannot be taken back
    return future


def _is_for_staging(batch: Sequence[_Submission]) -> bool:
    return any(s.is_deferred for s in batch) and all(s.is_deferred or s.lingers for s in batch)
