"""Removing a generation's objects once its log ends in a tombstone."""

from contextlib import suppress
from datetime import UTC, datetime

from agentvisor.model.approvals.agenda import Agenda
from agentvisor.model.errors import DamageError
from agentvisor.storage import keys
from agentvisor.storage.approvals import agendas
from agentvisor.storage.approvals.index import Entry, Index, audiences
from agentvisor.storage.approvals.trail import Trail
from agentvisor.storage.blobs import BlobStore, in_parallel
from agentvisor.storage.log.segment import SEGMENTS
from agentvisor.storage.run_documents import read_request
from agentvisor.temporal.services import Services
from agentvisor.workflow.messages import Generation


def erase(services: Services, target: Generation) -> None:
    store = services.store_of(target)
    store.put(keys.DELETED, b"")
    _remove_false_starts(services, target)
    close_agenda(services, target, None)
    services.workflows.terminate(target)
    remove_content(services, store)


def close_agenda(services: Services, target: Generation, by: str | None) -> None:
    """Do what a review would have done: record what was answered, and withdraw what was not."""
    store, trail, now = services.store_of(target), Trail(services.store), datetime.now(UTC)
    summary = services.workflows.describe(target.thread_id)
    if summary is None or summary.pointer.generation != target.generation:
        return
    answered: set[str] = set()
    for run_id in {*summary.unended_runs, *filter(None, [summary.last_run])}:
        with suppress(DamageError):
            if request := read_request(store, run_id):
                trail.write(request.rows)
                answered.update(request.spec.answers)

    def closed(agenda: Agenda) -> Agenda:
        for item in agenda.items.values():
            entry = Entry.of(item, target.thread_id, target.generation)
            Index(services.store).remove(entry, audiences(item, item.announced, summary.owner))
        if summary.unended_runs or agenda.settled < summary.run_count:
            agenda = agenda.without(answered)
        return agenda.withdrawing(agenda.items, now, by)

    with suppress(DamageError):
        agendas.flush(store, trail, agendas.change(store, target.thread_id, closed))


def remove_content(services: Services, store: BlobStore) -> None:
    """Segments are only emptied, so that a late writer's number stays taken."""
    stored = [info for info in store.list() if info.key != keys.DELETED]
    # The generation has an empty object for each of its crons, under the cron's own key.
    for key in (info.key for info in stored if info.key.startswith(keys.CRONS)):
        services.store.delete([key])
        services.schedules.delete(key.removeprefix(keys.CRONS))
    segments = [info.key for info in stored if info.key.startswith(SEGMENTS) and info.size]
    store.delete(info.key for info in stored if not info.key.startswith(SEGMENTS))
    in_parallel(store, lambda key: store.put(key, b""), segments)


def free(services: Services, target: Generation) -> None:
    """Remove what is left, `gc_grace` later.

    The deletion marker goes last: without it, the rest would look like a thread that had lost its
    workflow.
    """
    store = services.store_of(target)
    store.delete([info.key for info in store.list() if info.key != keys.DELETED])
    store.delete([keys.DELETED])


def _remove_false_starts(services: Services, target: Generation) -> None:
    """Remove generations left by a killed create or copy, which a rebuild would take for real.

    The listing comes first, so if `target` still has the workflow, none of them is its successor.
    """
    store = services.store.under(keys.thread_prefix(target.thread_id))
    parts = [info.key.partition("/") for info in store.list()]
    being_purged = {target.generation, *(name for name, _, key in parts if key == keys.DELETED)}
    if others := ["".join(part) for part in parts if part[0] not in being_purged]:
        summary = services.workflows.describe(target.thread_id)
        if summary and summary.pointer.generation == target.generation:
            store.delete(others)
