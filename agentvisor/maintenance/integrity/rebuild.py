"""Giving a thread a new workflow from the bucket alone, after Temporal has lost the old one."""

import time
from datetime import UTC, datetime

from agentvisor.hosting import marks
from agentvisor.maintenance.integrity.inspection import log_damage
from agentvisor.maintenance.integrity.survey import StoredThread, survey
from agentvisor.model.attempts import Ending, Kind
from agentvisor.model.clock import now
from agentvisor.model.errors import DamageError
from agentvisor.model.pointer import Layout, Pointer
from agentvisor.model.runs import AttemptRecord, RunRecord, RunStatus
from agentvisor.model.threads import ThreadStatus, ThreadSummary
from agentvisor.runs.archiving import records_of
from agentvisor.storage import documents, keys
from agentvisor.storage.archive import Archive
from agentvisor.storage.archived_store import ArchivedStore, Known
from agentvisor.storage.blobs import BlobStore
from agentvisor.storage.format.records import End
from agentvisor.storage.log.log import Log, Sighting, TombstoneError
from agentvisor.storage.log.segment import LAYOUTS, SEGMENTS
from agentvisor.storage.log.snapshot import AttemptMark
from agentvisor.storage.run_documents import read_request
from agentvisor.temporal.pointers import UnpublishedPointers
from agentvisor.temporal.services import Services
from agentvisor.temporal.worker import erasure
from agentvisor.threads.directory import Threads
from agentvisor.threads.thread import Thread
from agentvisor.workflow.messages import Discard

_LOST = "Temporal lost the thread's workflow while the run was under way"


def rebuild(services: Services, stored: StoredThread) -> bool:
    """False if the thread had been deleted, or has a workflow after all."""
    threads, store = Threads(services), ArchivedStore(stored.store, Known())
    profile = stored.read_profile()
    summary = threads.first_summary(profile, stored.generation)
    pointer = _furthest_whole_pointer(services, store, summary.pointer)
    try:
        log = Log(
            store, UnpublishedPointers(pointer), Sighting(pointer, now()), services.limits
        ).load()
    except TombstoneError:
        threads.finish_deleting(Thread(services, summary, now()))
        return False
    summary = _restored(summary, log, _end_unfinished_runs(log, store))
    summary = summary.evolve(has_archive=bool(store.archived_keys()))
    updated_at = max(summary.updated_at, profile.revised_at or summary.updated_at)
    return services.workflows.start(summary.evolve(updated_at=updated_at))


def resume_removals(services: Services) -> None:
    """The workflows that remove large responses and deleted threads are lost with the rest."""
    for info in services.store.list(keys.RESPONSES):
        services.workflows.start_discard(Discard(key=info.key))
    for info in services.store.list(keys.THREADS):
        if info.key.split("/")[3:] == [keys.DELETED]:
            erasure.remove_content(
                services, services.store.under(info.key.removesuffix(keys.DELETED))
            )


def finish_creating(services: Services, thread_id: str) -> None:
    """Start the workflow of a copy that was killed after its last put. No other is touched."""
    stored = next(survey(services, thread_id), None)
    if stored is None or Thread.find(services, thread_id):
        return
    held = [info.key for info in stored.store.list()]
    if not any(key.startswith((SEGMENTS, keys.RUNS, keys.ARCHIVE, keys.PARKED)) for key in held):
        rebuild(services, stored)


def _furthest_whole_pointer(services: Services, store: BlobStore, first: Pointer) -> Pointer:
    names = sorted((info.key.removeprefix(LAYOUTS) for info in store.list(LAYOUTS)), reverse=True)
    positions = [int(name.partition("-")[0]) for name in names]
    # No fold that began under the old workflow may be accepted, so no old version is reused.
    version = int(time.time())
    layouts = [
        Layout(version=version, name=name, first_segment=position + 1)
        for name, position in [*zip(names, positions, strict=True), (None, 0)]
    ]
    complaints = []
    for layout in layouts:
        # An older layout will do only if the segments still lead from it past every newer one.
        pointer = first.evolve(layout=layout, position=max(positions, default=0))
        if not (damage := log_damage(store, pointer, services.limits)):
            return pointer
        complaints.append(damage)
    raise DamageError("; ".join(complaints[0]))


def _end_unfinished_runs(log: Log, store: ArchivedStore) -> dict[str, RunRecord]:
    """Fence any guest that is still out there, and return every run's record."""
    mark, listed = log.snapshot.attempt, {info.key for info in store.list(keys.RUNS)}
    records = records_of(store.loose, Archive.open(store.loose, must_exist=False), listed)
    if mark and (last := records.get(mark.run)) and last.is_early and not _is_true(last, mark):
        records[mark.run] = last.evolve(status=RunStatus.RUNNING, attempts=(), is_early=False)
        documents.write(store, keys.run_record(mark.run), records[mark.run])
    ids = sorted({keys.run_of(key) or "" for key in listed})
    unfinished = [i for i in ids if i not in records or not records[i].status.has_ended]
    if not unfinished and not (mark and mark.is_open):
        return records
    # One attempt more may have been dispatched than has begun.
    ending = Ending(kind=Kind.INFRASTRUCTURE, reason=_LOST, ended_at=datetime.now(UTC))
    number = (mark.number if mark else 0) + 1
    fence = End(number, mark.run if mark else unfinished[0], ending.model_dump_json())
    while not marks.try_to_commit(log, number, fence):
        pass
    for run_id in unfinished:
        if run_id in records or (mark and run_id == mark.run):
            count = max((record.number for record in records.values()), default=0)
            failed = RunRecord(
                run_id=run_id,
                number=records[run_id].number if run_id in records else count + 1,
                status=RunStatus.ERROR,
                updated_at=ending.ended_at,
                attempts=records[run_id].attempts if run_id in records else (),
                reason=_LOST,
            )
            documents.write(store, keys.run_record(run_id), failed)
            records[run_id] = failed
    return records


def _is_true(early: RunRecord, mark: AttemptMark) -> bool:
    """Only the latest run's can be false, since the workflow has ended those before it."""
    if mark.ending is None:
        return False
    ending = Ending.model_validate_json(mark.ending)
    is_judged = ending.reason == _LOST  # by the rebuild that put this fence, before it did
    return is_judged or early.attempts == (AttemptRecord.of(mark.number, ending),)


def _restored(summary: ThreadSummary, log: Log, records: dict[str, RunRecord]) -> ThreadSummary:
    summary = summary.evolve(
        pointer=log.pointer,
        created_at=keys.born_at(summary.pointer.generation),
        compact_at=summary.updated_at,
        status=ThreadStatus.INTERRUPTED if log.pointer.unfinished else ThreadStatus.IDLE,
        run_count=max((record.number for record in records.values()), default=0),
    )
    if (mark := log.snapshot.attempt) is None:
        return summary
    request = read_request(log.store, mark.run)
    summary = summary.evolve(
        agent=request.spec.agent if request else summary.agent,
        assistant_id=request.spec.assistant_id if request else None,
        attempt_count=mark.number,
        last_run=mark.run if mark.run in records else None,
        settled_position=mark.end_position if mark.run in records else None,
    )
    if mark.ending is None or mark.end_position != log.position or mark.run not in records:
        return summary  # someone has written since the last run
    ending = Ending.model_validate_json(mark.ending)
    if ending.waiting or records[mark.run].status is RunStatus.INTERRUPTED:
        status = ThreadStatus.INTERRUPTED
    elif records[mark.run].status is RunStatus.SUCCESS:
        # If the ending is only the fence for a run that never began, it says nothing of a pause.
        status = summary.status if ending.reason == _LOST else ThreadStatus.IDLE
    else:
        status = ThreadStatus.ERROR
    return summary.evolve(
        status=status,
        updated_at=ending.ended_at,
        result_attempt=mark.number if ending.has_result else None,
    )
