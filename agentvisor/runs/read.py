"""Reading a thread's runs. The memo says which are under way, and S3 has the rest."""

import sys
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import islice, takewhile
from typing import NamedTuple

from agentvisor.model.attempts import Kind
from agentvisor.model.errors import DamageError, NotFoundError
from agentvisor.model.phases import Phase
from agentvisor.model.runs import (
    AttemptRecord,
    Failure,
    Question,
    RunRecord,
    RunRequest,
    RunSpec,
    RunStatus,
    StatusView,
)
from agentvisor.model.threads import ThreadStatus, ThreadSummary
from agentvisor.storage import documents, keys
from agentvisor.storage.blobs import BlobInfo, BlobStore, in_parallel
from agentvisor.storage.run_documents import read_request, require_request
from agentvisor.threads.status_view import result_of
from agentvisor.threads.thread import Thread

_SPARE_RECORDS = 4
_LISTING_PAGE = 1000


class News(NamedTuple):
    """The thread's summary after a run's first attempt, for the caller who started that run."""

    summary: Future[ThreadSummary | None]
    asked_at: float


@dataclass(frozen=True)
class Run:
    thread: Thread
    request: RunRequest
    status: RunStatus
    record: RunRecord | None
    news: News | None = None

    @property
    def id(self) -> str:
        return self.request.run_id

    @property
    def phase(self) -> Phase:
        return self.thread.summary.phase_of(self.id)

    @property
    def attempts(self) -> tuple[AttemptRecord, ...]:
        """Those that have ended."""
        return self.record.attempts if self.record else ()

    def failure(self, attempt: AttemptRecord) -> Failure | None:
        if not attempt.kind.may_leave_failure:
            return None
        return documents.read(self.thread.store, keys.run_failure(self.id, attempt.number), Failure)

    def result(self) -> StatusView:
        """Where a run that succeeded left the agent."""
        if result := self._result():
            return result
        if not (last := self.attempts[-1]).has_result:
            key = keys.run_result(self.id, last.number)
            return documents.require(self.thread.store, key, StatusView)
        raise NotFoundError(f"the result of run {self.id} has been pruned")

    def questions(self) -> list[Question]:
        """Those that were open when the run paused, whatever has become of them."""
        if not self.attempts or self.attempts[-1].kind is not Kind.PAUSED:
            return []
        with suppress(DamageError):  # a damaged thread's runs can still be listed
            return result.questions if (result := self._result()) else []
        return []

    def _result(self) -> StatusView | None:
        return result_of(self.thread, self.id, self.attempts[-1].number)


def find_run(thread: Thread, run_id: str) -> Run | None:
    """None unless the workflow accepted the run, whatever a caller may have stored for it."""
    record = _record(thread, run_id)
    if record is None and run_id not in thread.summary.unended_runs:
        return None
    return _run(thread, run_id, record)


def accepted_run(thread: Thread, request: RunRequest) -> Run:
    return _run(thread, request.run_id, None, request)


def get_run(thread: Thread, run_id: str, *, even_if_hidden: bool = False) -> Run:
    """The record decides, before the request is read: that of a deleted run is gone."""
    if _is_safe_key(run_id):
        record = _record(thread, run_id)
        exists = not record.deleted if record else run_id in thread.summary.unended_runs
        if exists and (even_if_hidden or is_shown(thread, record)):
            return _run(thread, run_id, record)
    raise NotFoundError(f"run {run_id!r} was not found on thread {thread.id!r}")


def list_runs(
    thread: Thread, limit: int, offset: int = 0, status: RunStatus | None = None, since: int = 0
) -> list[Run]:
    """Newest first. Of those that have ended, none whose number is below `since`."""
    unended = thread.summary.unended_runs

    def under_way(run_id: str) -> Run:
        return _run(thread, run_id, _record(thread, run_id))

    def is_wanted(record: RunRecord) -> bool:
        is_listed = record.run_id not in unended and is_shown(thread, record)
        return is_listed and status in (None, record.status)

    runs = in_parallel(thread.store, under_way, unended[::-1])
    runs = [run for run in runs if status in (None, run.status)]
    first, end = max(offset - len(runs), 0), min(max(offset + limit - len(runs), 0), sys.maxsize)
    records = _records(thread, min(end + _SPARE_RECORDS, _LISTING_PAGE))
    recent = takewhile(lambda each: each.number >= since and is_recent(thread, each), records)
    ended = list(islice(filter(is_wanted, recent), min(first, end), end))
    return runs[offset : offset + limit] + in_parallel(
        thread.store, lambda record: _run(thread, record.run_id, record), ended
    )


def last_spec(thread: Thread) -> RunSpec | None:
    return request.spec if (request := last_request(thread)) else None


def last_request(thread: Thread) -> RunRequest | None:
    """That of the run that is under way, or else of the last to make an attempt."""
    run_id = thread.summary.active_run or thread.summary.last_run
    if run_id is None:
        return None
    request = thread.document(keys.run_request(run_id), RunRequest)
    request = request or read_request(thread.store, run_id)
    if request is None and is_shown(thread, _record(thread, run_id)):
        request = require_request(thread.store, run_id)
    return request


def unsuccessful_run(thread: Thread) -> Run | None:
    """The last run to make an attempt, if it did not succeed and the thread is free."""
    summary, record = thread.summary, thread.summary.last_record
    if summary.last_run is None or summary.status in (ThreadStatus.BUSY, ThreadStatus.IDLE):
        return None
    if record and (record.run_id, record.status) == (summary.last_run, RunStatus.SUCCESS):
        return None
    record = _record(thread, summary.last_run)  # the memo's copy does not show a deletion
    if record is None or record.status is RunStatus.SUCCESS or record.deleted:
        return None
    return _run(thread, record.run_id, record) if is_recent(thread, record) else None


def refreshed(run: Run, thread: Thread | None = None) -> Run:
    """The run as `thread` or one Describe finds it. Until it ends, its record is not read again."""
    thread = thread or run.thread.again()
    summary, record = thread.summary, run.record
    if run.id not in summary.unended_runs:
        is_last = summary.last_record and summary.last_record.run_id == run.id
        record = summary.last_record if is_last else _record(thread, run.id)
    return _run(thread, run.id, record, run.request)


def is_deleted(thread: Thread, run_id: str) -> bool:
    record = _record(thread, run_id)
    return record is not None and record.deleted


def _run(
    thread: Thread, run_id: str, record: RunRecord | None, request: RunRequest | None = None
) -> Run:
    request = request or require_request(thread.store, run_id)
    summary = thread.summary
    if record and record.is_early and run_id in summary.unended_runs:
        record = None
    if run_id == summary.active_run:
        # The memo overrules the record: a run ends only when the thread can take an answer.
        status = RunStatus.RUNNING if summary.phase else _version1_status(request)
    elif run_id in summary.queued_runs:
        is_cancelled = summary.phase_of(run_id) is Phase.ENDING
        status = RunStatus.INTERRUPTED if is_cancelled else RunStatus.PENDING
    elif record is None:
        record = documents.require(thread.store, keys.run_record(run_id), RunRecord)
        status = record.status
    elif record.number > summary.run_count:  # the run came and went after the memo was read
        return _run(thread.again(), run_id, _record(thread, run_id), request)
    else:
        status = record.status
    return Run(thread, request, status, record)


def _version1_status(request: RunRequest) -> RunStatus:
    """Until its workflow next wakes, such a memo shows a delayed run as holding the thread."""
    start_at = request.created_at + timedelta(seconds=request.spec.after_seconds)
    return RunStatus.PENDING if start_at > datetime.now(UTC) else RunStatus.RUNNING


def _records(thread: Thread, at_a_time: int) -> Iterator[RunRecord]:
    """Newest first, and read as they are needed.

    They are read in the order in which they were written. That is nearly the order of their
    numbers, which have no gaps, so each is given as soon as none can come before it.
    """
    loose = sorted(_listed_records(thread.store), key=lambda info: -info.written_at)
    written = [*(info.key for info in loose), *thread.store.archived_keys()]
    ids, read = iter(dict.fromkeys(keys.recorded_runs(written))), list[RunRecord]()
    due = thread.summary.run_count - bool(thread.summary.unended_runs)
    while some := list(islice(ids, at_a_time)):
        read += filter(None, in_parallel(thread.store, partial(_record, thread), some))
        read.sort(key=lambda record: record.number)
        while read and read[-1].number >= due:
            due = min(due, read[-1].number - 1)
            yield read.pop()
        at_a_time *= 2
    yield from reversed(read)


def _listed_records(store: BlobStore) -> Iterator[BlobInfo]:
    """A run's events sort before its record, and a long stretch of them is jumped over."""
    listed, in_a_row = store.list(keys.RUNS), 0
    while info := next(listed, None):
        run_id = info.key.split("/")[1]
        in_a_row = in_a_row + 1 if info.key.startswith(keys.run_events(run_id)) else 0
        if in_a_row > _LISTING_PAGE:
            listed, in_a_row = store.list(keys.RUNS, after=keys.run_events(run_id) + "~"), 0
        elif info.key == keys.run_record(run_id):
            yield info


def _record(thread: Thread, run_id: str) -> RunRecord | None:
    return documents.read(thread.store, keys.run_record(run_id), RunRecord)


def is_shown(thread: Thread, record: RunRecord | None) -> bool:
    if record is None:
        return True
    return is_recent(thread, record) and not (record.rolled_back or record.deleted)


def is_recent(thread: Thread, record: RunRecord) -> bool:
    limit = thread.services.settings.temporal.max_run_history
    return limit <= 0 or record.number > thread.summary.run_count - limit


def _is_safe_key(run_id: str) -> bool:
    return len(run_id) <= 64 and run_id.isascii() and run_id.replace("-", "").isalnum()
