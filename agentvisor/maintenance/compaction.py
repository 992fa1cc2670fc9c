"""Compaction: fold a thread whole, archive its runs, and collect what that leaves behind."""

from contextlib import suppress
from datetime import UTC, datetime
from typing import cast

from agentvisor.maintenance.deletion import finish_if_deleted
from agentvisor.maintenance.garbage import collect, find_garbage
from agentvisor.maintenance.passes import Effect
from agentvisor.model.errors import ConflictError, DamageError, NotFoundError
from agentvisor.runs.archiving import archive_runs, repack
from agentvisor.storage import documents, keys
from agentvisor.storage.blobs import BlobStore
from agentvisor.storage.log import fold
from agentvisor.storage.log.log import DeletedError, Log
from agentvisor.storage.log.retain import Outline
from agentvisor.storage.log.segment import LAYOUTS, SEGMENTS, encode_layout
from agentvisor.storage.log.snapshot import Snapshot
from agentvisor.storage.log.view import View
from agentvisor.storage.results import Note
from agentvisor.temporal.pointers import AttemptPointers
from agentvisor.temporal.services import Services
from agentvisor.threads.thread import Thread
from agentvisor.workflow.amendments import Archived, Claim, Compacted, Propose
from agentvisor.workflow.attributes import COMPACT_AT

_TINY_VALUES_BYTES = 256
"""Compressed. Values that take no more stay in the note, where one request reads them."""


def compaction_clause(by: datetime) -> str:
    """The threads that have changed or have marks due. A dormant one is never among them."""
    return f"{COMPACT_AT.name} <= '{by.isoformat()}'"


def due_for_compaction(services: Services, by: datetime) -> list[str]:
    return services.workflows.thread_ids(compaction_clause(by))


def compact_if_due(services: Services, thread_id: str) -> Effect | None:
    """Claim the thread first. That excludes other passes, and lapses if this one dies."""
    thread = Thread.find(services, thread_id)
    due = thread.summary.compact_at if thread else None
    if thread is None or due is None or due > datetime.now(UTC):
        return None
    try:
        services.workflows.amend(thread.generation, Claim())
    except (ConflictError, NotFoundError):
        return None
    return compact(thread)


def compact(thread: Thread) -> Effect | None:
    """Safe beside any reader, writer or other compaction. None if the thread has been deleted."""
    try:
        position, written_bytes = _fold(thread)
        rewritten = _archive(thread).plus(_lighten_note(thread))
        collected = collect(thread)
        done = Compacted(
            position=position, run_count=thread.summary.run_count, sweep_at=collected.sweep_at
        )
        thread.services.workflows.amend(thread.generation, done)
    except NotFoundError:
        finish_if_deleted(thread)
        return None
    return Effect(collected.freed_bytes, collected.marked_bytes, written_bytes).plus(rewritten)


def rehearse(thread: Thread) -> Effect | None:
    """What `compact` would write and leave for collection. It changes nothing."""
    stored = list(thread.store.list())
    try:
        log = thread.open_log()
    except DeletedError:
        return None
    repacking = repack(thread)
    found = find_garbage(thread, log, stored, repacking.after, is_announced=True)
    garbage = {item.key for item in found}
    rewritten = _replacing(repacking.before.data, repacking.after.data)
    rewritten = rewritten.plus(_replacing(*_note_and_lighter(thread)))
    written_bytes = 0
    if _should_fold(thread, log):
        after = log.read(lambda view: fold.fold_densely(view, cast(BlobStore, _Nowhere())))
        written_bytes = _bytes_written(log.snapshot, after)
        garbage |= log.snapshot.pack_keys() - after.pack_keys()
        garbage |= {info.key for info in stored if info.key.startswith((SEGMENTS, LAYOUTS))}
    marked_bytes = sum(info.size for info in stored if info.key in garbage)
    return Effect(0, marked_bytes, written_bytes).plus(rewritten)


def _archive(thread: Thread) -> Effect:
    before, after = archive_runs(thread)
    if after.data and not thread.summary.has_archive:
        thread.services.workflows.amend(thread.generation, Archived())
    return _replacing(before.data, after.data)


def _lighten_note(thread: Thread) -> Effect:
    """By compare-and-swap, since a run may be writing a newer one."""
    old, new = _note_and_lighter(thread)
    is_swapped = old and new and new != old and thread.store.swap(keys.STATUS_VIEW, old, new)
    return _replacing(old, new) if is_swapped else Effect()


def _note_and_lighter(thread: Thread) -> tuple[bytes | None, bytes | None]:
    data = thread.store.get(keys.STATUS_VIEW)
    with suppress(DamageError):  # there is none, or `verify` will name it
        note = documents.decode(data, keys.STATUS_VIEW, Note)
        lighter = note.lighter()
        # The log must have all that the note loses, or reading the state would need a guest.
        if data and note.standing.values_id and lighter.state == note.state:
            saved = len(data) - len(documents.encode(lighter))
            if lighter == note or saved > _TINY_VALUES_BYTES:
                return data, documents.encode_densely(lighter)
    return data, data


def _replacing(old: bytes | None, new: bytes | None) -> Effect:
    return Effect() if old == new else Effect(len(old or b""), 0, len(new or b""))


def _fold(thread: Thread) -> tuple[int, int]:
    """The position that was folded, and the bytes that it took."""
    workflows = thread.services.workflows
    pointers = AttemptPointers(workflows, thread.id)
    log = thread.open_log(pointers=pointers)
    if not _should_fold(thread, log):
        return log.position, 0
    before = log.snapshot
    log.fold(full=True)
    workflows.amend(thread.generation, Propose(proposal=pointers.proposal_at(log)))
    return log.position, _bytes_written(before, log.snapshot)


def _should_fold(thread: Thread, log: Log) -> bool:
    # A running attempt folds for itself, and a rival layout would get the attempt's refused.
    if thread.summary.active_run:
        return False
    snapshot = log.snapshot
    if log.position >= log.layout.first_segment or len(snapshot.packs) > 1:
        return True
    return snapshot.pruned_at_count != snapshot.count or log.read(_holds_hidden_checkpoints)


def _holds_hidden_checkpoints(view: View) -> bool:
    outline = Outline(view.snapshot, view.limits, view.all_stored())
    return len(outline.keys_to_keep()) < view.snapshot.kept_count


def _bytes_written(before: Snapshot, after: Snapshot) -> int:
    kept = before.pack_keys()
    sizes = [(pack.key, pack.size) for pack in after.packs]
    sizes += [(pack.key, pack.size) for pack in after.heap_packs]
    return len(encode_layout(after)) + sum(size for key, size in sizes if key not in kept)


class _Nowhere:
    """A store for dry runs that discards each put, which is the only call that a fold makes."""

    def put(self, key: str, data: bytes) -> None:
        pass
