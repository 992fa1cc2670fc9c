"""Reading a thread's runs. The memo says which are under way, and S3 has the rest."""

import time
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from agentvisor.control.state import Cancellation
from agentvisor.model.errors import NotFoundError
from agentvisor.model.runs import (
    AttemptRecord,
    Failure,
    RunRecord,
    RunRequest,
    RunSpec,
    RunStatus,
    Standing,
)
from agentvisor.storage import documents, keys
from agentvisor.storage.blobs import in_parallel
from agentvisor.threads.thread import Thread

_FIRST_POLL, _SLOWEST_POLL = 0.01, 0.5


@dataclass(frozen=True)
class Run:
    thread: Thread
    request: RunRequest
    status: RunStatus
    record: RunRecord | None

    @property
    def id(self) -> str:
        return self.request.run_id

    @property
    def attempts(self) -> tuple[AttemptRecord, ...]:
        """Those that have ended."""
        return self.record.attempts if self.record else ()

    def failure(self, attempt: AttemptRecord) -> Failure | None:
        if not attempt.kind.may_leave_failure:
            return None
        return documents.read(self.thread.store, keys.run_failure(self.id, attempt.number), Failure)

    def result(self) -> Standing:
        """Where a run that succeeded left the agent."""
        key = keys.run_result(self.id, self.attempts[-1].number)
        return documents.require(self.thread.store, key, Standing)


def find_run(thread: Thread, run_id: str) -> Run | None:
    """None unless the workflow accepted the run, whatever a caller may have stored for it."""
    record = _record(thread, run_id)
    if record is None and not _is_under_way(thread, run_id):
        return None
    return _run(thread, run_id, record)


def accepted_run(thread: Thread, request: RunRequest) -> Run:
    return _run(thread, request.run_id, None, request)


def get_run(thread: Thread, run_id: str) -> Run:
    run = find_run(thread, run_id) if _is_safe_key(run_id) else None
    if run is None or not is_shown(thread, run.record):
        raise NotFoundError(f"run {run_id!r} was not found on thread {thread.id!r}")
    return run


def list_runs(thread: Thread, limit: int, offset: int = 0) -> list[Run]:
    """Newest first."""
    stored = (info.key.split("/") for info in thread.store.list(keys.RUNS))
    ids = [parts[1] for parts in stored if keys.run_record(parts[1]) == "/".join(parts)]
    found = in_parallel(thread.store, lambda run_id: _record(thread, run_id), ids)
    records = {record.run_id: record for record in found if record and is_shown(thread, record)}
    summary = thread.summary
    under_way = [*reversed(summary.queued_runs), *filter(None, [summary.active_run])]
    ended = sorted(records.keys() - set(under_way), key=lambda run_id: -records[run_id].number)
    page = [*under_way, *ended][offset : offset + limit]
    return in_parallel(thread.store, lambda run_id: _run(thread, run_id, records.get(run_id)), page)


def last_spec(thread: Thread) -> RunSpec | None:
    """What was asked of the run that is under way, or else of the last to make an attempt."""
    run_id = thread.summary.active_run or thread.summary.last_run
    request = documents.read(thread.store, keys.run_request(run_id), RunRequest) if run_id else None
    return request.spec if request else None


def wait_for_run(run: Run, seconds: float) -> Run:
    """The run once it has ended, or as it is after `seconds`."""
    thread, started = run.thread, time.monotonic()
    while _is_under_way(thread, run.id) and run.id not in thread.summary.cancelled_runs:
        waited = time.monotonic() - started
        if waited >= seconds:
            break
        # Never late by more than a tenth of the time that the run has taken.
        time.sleep(min(max(_FIRST_POLL, waited / 10), _SLOWEST_POLL, seconds - waited))
        thread = thread.again()
    return _run(thread, run.id, _record(thread, run.id), run.request)


def cancel_run(run: Run, *, rollback: bool = False) -> None:
    cancellation = Cancellation(run_id=run.id, action="rollback" if rollback else "interrupt")
    run.thread.services.workflows.update(run.thread.id, "cancel", cancellation, f"cancel-{run.id}")


def _run(
    thread: Thread, run_id: str, record: RunRecord | None, request: RunRequest | None = None
) -> Run:
    request = request or documents.require(thread.store, keys.run_request(run_id), RunRequest)
    summary = thread.summary
    if run_id in summary.cancelled_runs:
        status = RunStatus.INTERRUPTED
    elif run_id in summary.queued_runs:
        status = RunStatus.PENDING
    elif run_id == summary.active_run:
        # Even if its record says more: a run ends only when the thread can take an answer.
        start_at = request.created_at + timedelta(seconds=request.spec.after_seconds)
        status = RunStatus.PENDING if start_at > datetime.now(UTC) else RunStatus.RUNNING
    elif record is None:
        record = documents.require(thread.store, keys.run_record(run_id), RunRecord)
        status = record.status
    elif record.number > summary.run_count:  # it came and went after the memo was read
        return _run(thread.again(), run_id, _record(thread, run_id), request)
    else:
        status = record.status
    return Run(thread, request, status, record)


def _record(thread: Thread, run_id: str) -> RunRecord | None:
    return documents.read(thread.store, keys.run_record(run_id), RunRecord)


def _is_under_way(thread: Thread, run_id: str) -> bool:
    return run_id == thread.summary.active_run or run_id in thread.summary.queued_runs


def is_shown(thread: Thread, record: RunRecord | None) -> bool:
    if record is None:
        return True
    limit = thread.services.settings.temporal.max_run_history
    return not record.rolled_back and (
        limit <= 0 or record.number > thread.summary.run_count - limit
    )


def _is_safe_key(run_id: str) -> bool:
    return len(run_id) <= 64 and run_id.isascii() and run_id.replace("-", "").isalnum()
