"""A thread's agenda: one object, changed by compare-and-swap.

It is never deleted while its thread lives, since a deletion cannot be made conditional.
"""

from collections.abc import Callable

from agentvisor.model.approvals.agenda import Agenda
from agentvisor.storage import documents, keys
from agentvisor.storage.approvals.trail import Trail
from agentvisor.storage.blobs import BlobStore


def read(store: BlobStore) -> Agenda | None:
    return documents.read(store, keys.AGENDA, Agenda)


def change(store: BlobStore, thread_id: str, edit: Callable[[Agenda], Agenda]) -> Agenda:
    """Apply `edit`, afresh if another lands first. One that changes nothing writes nothing."""
    while True:
        data, before = store.get(keys.AGENDA), Agenda(thread_id=thread_id)
        if data is not None:
            before = documents.decode(data, store.url + keys.AGENDA, Agenda)
        if (after := edit(before)) == before:
            return after
        new = documents.encode(after)
        if store.create(keys.AGENDA, new) if data is None else store.swap(keys.AGENDA, data, new):
            return after


def flush(store: BlobStore, trail: Trail, agenda: Agenda) -> None:
    """Move the agenda's rows into the audit trail."""

    def without_them(now: Agenda) -> Agenda:
        return now.evolve(rows=tuple(row for row in now.rows if row not in agenda.rows))

    if agenda.rows:
        trail.write(agenda.rows)
        change(store, agenda.thread_id, without_them)
