"""Retention: a thread expires whole, or not at all."""

from datetime import UTC, datetime, timedelta

from agentvisor.maintenance.compaction import compact
from agentvisor.maintenance.deletion import finish_if_deleted
from agentvisor.maintenance.passes import Effect
from agentvisor.model.errors import ConflictError, NotFoundError
from agentvisor.model.pointer import Proposal
from agentvisor.model.settings import RetentionSettings
from agentvisor.model.threads import MAX_TTL_SECONDS, ThreadStatus, ThreadSummary
from agentvisor.storage.format.records import Tombstone
from agentvisor.storage.log.changes import DropCheckpoints
from agentvisor.storage.log.log import Log
from agentvisor.storage.log.view import View
from agentvisor.temporal.pointers import AttemptPointers
from agentvisor.temporal.services import Services
from agentvisor.threads.directory import Threads
from agentvisor.threads.thread import Thread
from agentvisor.workflow.amendments import Condemn, Propose, Reprieve, Trimmed
from agentvisor.workflow.attributes import EXPIRES_AT, NO_TTL, STATUS, UPDATED_AT


def due_for_expiry(services: Services, by: datetime) -> list[str]:
    return services.workflows.thread_ids(expiry_clause(services, by))


def expiry_clause(services: Services, by: datetime) -> str:
    clauses = [
        f"{EXPIRES_AT.name} <= '{by.isoformat()}' AND {STATUS.name} != '{ThreadStatus.BUSY}'"
    ]
    clauses += (
        f"{EXPIRES_AT.name} >= '{NO_TTL.isoformat()}' AND {STATUS.name} = '{status}' "
        f"AND {UPDATED_AT.name} <= '{(by - ttl).isoformat()}'"
        for status, ttl in _ttls(services.settings.retention).items()
    )
    return " OR ".join(f"({clause})" for clause in clauses)


def has_expired(summary: ThreadSummary, settings: RetentionSettings, now: datetime) -> bool:
    if summary.unended_runs:
        return False
    if summary.expires_at:
        return summary.expires_at <= now
    ttl = _ttls(settings).get(summary.status)
    return ttl is not None and summary.updated_at + ttl <= now


def expire_if_due(services: Services, thread_id: str, *, dry_run: bool = False) -> Effect | None:
    """The list that named the thread may lag, so the thread itself is asked."""
    thread = Thread.find(services, thread_id)
    retention = services.settings.retention
    if thread is None or not has_expired(thread.summary, retention, datetime.now(UTC)):
        return None
    keeps_latest = thread.summary.ttl and thread.summary.ttl.strategy == "keep_latest"
    if dry_run:
        return Effect(0 if keeps_latest else _stored_bytes(thread))
    try:
        pointers = AttemptPointers(services.workflows, thread_id)
        log = thread.open_log(pointers=pointers)
        if log.position > thread.summary.pointer.position:
            # The log is ahead of the pointer, so a writer's signal is late or lost. Its commit
            # still counts as activity.
            _publish(thread, log)
            return None
        return _trim(thread, log) if keeps_latest else _delete(thread, log)
    except ConflictError:  # a run or a writer got in first
        return None
    except NotFoundError:
        size = _stored_bytes(thread)
        return Effect(size) if finish_if_deleted(thread) else None


def _delete(thread: Thread, log: Log) -> Effect:
    # `Condemn` makes the workflow refuse new runs, and the tombstone fences every other writer.
    workflows, size = thread.services.workflows, _stored_bytes(thread)
    workflows.amend(thread.generation, Condemn(idle_since=thread.summary.updated_at))
    try:
        log.commit([Tombstone()], at=thread.summary.pointer.position)
    except ConflictError:
        workflows.amend(thread.generation, Reprieve())
        raise
    Threads(thread.services).finish_deleting(thread)
    return Effect(size)


def _trim(thread: Thread, log: Log) -> Effect | None:
    if superseded := log.read(View.superseded):
        log.commit([DropCheckpoints(superseded)], at=thread.summary.pointer.position)
        _publish(thread, log)
    thread.services.workflows.amend(thread.generation, Trimmed(position=log.position))
    return compact(thread.again())


def _publish(thread: Thread, log: Log) -> None:
    proposal = Proposal(pointer=log.pointer)
    thread.services.workflows.amend(thread.generation, Propose(proposal=proposal))


def _ttls(settings: RetentionSettings) -> dict[ThreadStatus, timedelta]:
    seconds = {
        ThreadStatus.IDLE: settings.idle_ttl,
        ThreadStatus.ERROR: settings.idle_ttl,
        ThreadStatus.INTERRUPTED: settings.paused_ttl,
    }
    return {
        status: timedelta(seconds=min(ttl, MAX_TTL_SECONDS))
        for status, ttl in seconds.items()
        if ttl is not None
    }


def _stored_bytes(thread: Thread) -> int:
    return sum(info.size for info in thread.store.list())
