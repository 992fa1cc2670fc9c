"""Importing a thread: it appears whole or not at all, so an import can always be run again."""

from collections.abc import Iterable, Iterator, Mapping
from enum import StrEnum
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple, cast

import msgspec
from langgraph.checkpoint.base import Checkpoint
from langgraph.checkpoint.serde.types import INTERRUPT, RESUME, TASKS
from msgspec import structs

from agentvisor.langgraph.saver.address import Address
from agentvisor.langgraph.saver.codec import header_of
from agentvisor.langgraph.transfer.source import MSGPACK, SavedThread, SaverSource, SourceCheckpoint
from agentvisor.model.clock import now
from agentvisor.model.display.secrets import is_secret
from agentvisor.model.errors import ConflictError, NotFoundError
from agentvisor.model.pointer import Pointer
from agentvisor.place.directory import Place
from agentvisor.place.thread import PlaceThread
from agentvisor.storage import keys
from agentvisor.storage.blobs.folder import FolderStore
from agentvisor.storage.delta import extents
from agentvisor.storage.format.records import ROOT, Blob, Entry, Key
from agentvisor.storage.log.changes import SaveCheckpoint, SaveWrites
from agentvisor.storage.log.log import Log, Sighting
from agentvisor.storage.log.retain import Limits
from agentvisor.temporal.pointers import UnpublishedPointers
from agentvisor.threads.directory import Threads
from agentvisor.threads.thread import Thread

_NO_TASKS = Blob(MSGPACK, msgspec.msgpack.encode([]))


class ImportResult(StrEnum):
    IMPORTED = "imported"
    UPDATED = "brought up to date"
    PRESENT = "already here"


class Imported(NamedTuple):
    outcome: ImportResult
    checkpoints: int = 0
    beyond_limits: int = 0
    """Of those, how many the history limits leave out."""


def import_thread(
    threads: Threads | Place, source: SaverSource, thread_id: str, agent: str | None = None
) -> Imported:
    with source.open(thread_id) as saved:
        if not saved.parents:
            raise NotFoundError("the source has no such thread")
        if thread := threads.find(thread_id):
            return _catch_up(thread, saved)
        with TemporaryDirectory(prefix="agentvisor-import-") as folder:
            draft = _empty_log(Path(folder))
            count = _append(draft, saved, _parents_first(saved.parents))
            draft.limits = (threads if isinstance(threads, Place) else threads.services).limits
            shown = sum(1 for _ in draft.view().history())
            if isinstance(threads, Place):
                threads.create_from(draft, thread_id)
            else:
                threads.take_in(draft, thread_id, agent)
    return Imported(ImportResult.IMPORTED, count, count - shown)


def _catch_up(thread: Thread | PlaceThread, saved: SavedThread) -> Imported:
    """The source may have gone on since an earlier import. So may this side, but not both."""
    log = thread.open_log()
    held = log.read(lambda view: {entry.key for entry in view.all_stored()})
    order = list(_parents_first(saved.parents))
    heads = [entry for entry in log.snapshot.heads.values() if entry.key in saved.parents]
    if order[-1] in held and not _has_gone_on_in_place(log, heads, saved):
        return Imported(ImportResult.PRESENT)
    head = ROOT, log.snapshot.head_id or ""
    if head not in saved.parents or (isinstance(thread, Thread) and thread.summary.run_count):
        raise ConflictError("a thread of this id is here with another history, and was left alone")
    new = [key for key in order[order.index(head) :] if key not in held]
    for entry in heads:
        if writes := saved.read(entry.key).writes:
            log.commit([SaveWrites(entry.key, writes)], at=log.position)
    count = _append(log, saved, new)
    thread.pointers.flush()
    return Imported(ImportResult.UPDATED, count)


def _has_gone_on_in_place(log: Log, heads: list[Entry], saved: SavedThread) -> bool:
    """A node that is answered and asks again saves writes, and no checkpoint."""

    def is_behind(entry: Entry) -> bool:
        ours = {(w.task, w.index): extents.size_of(w.value) for w in entry.writes}
        # A task's answers share one write, which grows with each.
        return any(
            (w.task, w.index) not in ours
            or (w.channel == RESUME and len(w.value.data) > ours[w.task, w.index])
            for w in saved.read(entry.key).writes
        )

    return (ROOT, log.snapshot.head_id) in saved.parents and any(map(is_behind, heads))


def _empty_log(folder: Path) -> Log:
    pointer = Pointer(generation=keys.new_generation(), gc_grace=0)
    sighting = Sighting(pointer, now())
    return Log(FolderStore(folder), UnpublishedPointers(pointer), sighting, Limits()).load()


def _parents_first(parents: Mapping[Key, str | None]) -> Iterator[Key]:
    """In order of id, as the source has them, except where a clock put a child first."""
    waiting = set(parents)
    for key in sorted(parents, key=lambda key: key[1]):
        lineage = []
        while key in waiting:
            waiting.remove(key)
            lineage.append(key)
            key = key[0], parents[key] or ""
        yield from reversed(lineage)


def _append(log: Log, source: SavedThread, order: Iterable[Key]) -> int:
    count = 0
    for key in order:
        saved = source.read(key)
        checkpoint = _save(key, source.parents[key], saved)
        writes = [SaveWrites(key, saved.writes)] if saved.writes else []
        log.commit([checkpoint, *writes], at=log.position)
        log.fold_if_due()
        count += 1
    return count


def _save(key: Key, parent: str | None, saved: SourceCheckpoint) -> SaveCheckpoint:
    held = {name: blob for name, blob in saved.values.items() if (name, blob) != (TASKS, _NO_TASKS)}
    header = header_of(
        Address("", key[0], parent),
        cast(Checkpoint, {**saved.skeleton, "id": key[1], "channel_values": held}),
        {name: value for name, value in saved.metadata.items() if not is_secret(name, value)},
        Blob(MSGPACK, msgspec.msgpack.encode(saved.skeleton)),
        saved.values.keys(),
    )
    if any(write.channel == INTERRUPT for write in saved.writes):
        header = structs.replace(header, unfinished=True)
    # The source's older checkpoints may have been pruned.
    return SaveCheckpoint(header, saved.values, parent_required=False)
