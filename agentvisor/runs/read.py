"""Reading a thread's runs. The memo says which are under way, and S3 has the rest."""

import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta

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
from agentvisor.model.threads import ThreadStatus
from agentvisor.storage import documents, keys
from agentvisor.storage.blobs import BlobStore, in_parallel
from agentvisor.storage.results import Note
from agentvisor.storage.run_documents import read_request, require_request
from agentvisor.threads.status_view import result_of
from agentvisor.threads.thread import Thread

_FIRST_POLL, _SLOWEST_POLL = 0.01, 0.5
_LISTING_PAGE = 1000


@dataclass(frozen=True)
class Run:
    thread: Thread
    request: RunRequest
    status: RunStatus
    record: RunRecord | None
    note: Note | None = None
    """The thread's, if it was read while the run was being recorded."""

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
        attempt = self.attempts[-1].number
        if self.note and self.note.attempt == attempt:
            return self.note.standing
        return result_of(self.thread, self.id, attempt)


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
    ids = [*{*_recorded_ids(thread.store), *keys.recorded_runs(thread.store.archived_keys())}]
    found = in_parallel(thread.store, lambda run_id: _record(thread, run_id), ids)
    records = {r.run_id: r for r in found if r and r.number >= since and is_shown(thread, r)}
    under_way = [*reversed(thread.summary.unended_runs)]
    ended = sorted(records.keys() - set(under_way), key=lambda run_id: -records[run_id].number)

    def read(ids: list[str]) -> list[Run]:
        return in_parallel(thread.store, lambda each: _run(thread, each, records.get(each)), ids)

    if status:
        under_way = [run.id for run in read(under_way) if run.status is status]
        ended = [run_id for run_id in ended if records[run_id].status is status]
    return read([*under_way, *ended][offset : offset + limit])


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


def refreshed(run: Run) -> Run:
    """The run as it is now, for one Describe. Until it ends, its record is not read again."""
    thread = run.thread.again()
    summary, record, note = thread.summary, run.record, run.note
    if run.id not in summary.unended_runs:
        is_last = summary.last_record and summary.last_record.run_id == run.id
        record = summary.last_record if is_last else _record(thread, run.id)
    elif note is None and (summary.active_run, summary.phase) == (run.id, Phase.ENDING):
        with suppress(DamageError):  # which whoever needs the result will meet
            note = thread.document(keys.STATUS_VIEW, Note)
    return replace(_run(thread, run.id, record, run.request), note=note)


def wait_for_run(run: Run, seconds: float) -> Run:
    """The run once it has ended, or as it is after `seconds`."""
    stop_at = time.monotonic() + seconds
    while not _is_settled(run) and (left := stop_at - time.monotonic()) > 0:
        # Never late by more than a tenth of the time that the run has taken.
        age = (datetime.now(UTC) - run.request.created_at).total_seconds()
        pause = _FIRST_POLL if run.phase is Phase.ENDING and age < 1 else age / 10
        time.sleep(min(max(_FIRST_POLL, pause), _SLOWEST_POLL, left))
        run = refreshed(run)
    return run


def is_deleted(thread: Thread, run_id: str) -> bool:
    record = _record(thread, run_id)
    return record is not None and record.deleted


def _run(
    thread: Thread, run_id: str, record: RunRecord | None, request: RunRequest | None = None
) -> Run:
    request = request or require_request(thread.store, run_id)
    summary = thread.summary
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


def _is_settled(run: Run) -> bool:
    """A cancelled run is recorded in its turn, which is not waited for behind another run."""
    is_behind = run.status.has_ended and run.thread.summary.active_run is not None
    return run.phase is Phase.ENDED or is_behind


def _recorded_ids(store: BlobStore) -> Iterator[str]:
    """A run's events sort before its record, and a long stretch of them is jumped over."""
    listed, in_a_row = store.list(keys.RUNS), 0
    while info := next(listed, None):
        run_id = info.key.split("/")[1]
        in_a_row = in_a_row + 1 if info.key.startswith(keys.run_events(run_id)) else 0
        if in_a_row > _LISTING_PAGE:
            listed, in_a_row = store.list(keys.RUNS, after=keys.run_events(run_id) + "~"), 0
        elif info.key == keys.run_record(run_id):
            yield run_id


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
