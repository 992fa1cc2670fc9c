"""Collection: mark what the published pointer no longer reaches, and sweep it `gc_grace` later."""

import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from pydantic import Field

from agentvisor.model.base import Frozen
from agentvisor.model.errors import DamageError
from agentvisor.model.pointer import Layout, Proposal
from agentvisor.runs.archiving import archived_record, has_settled, is_kept, records_of
from agentvisor.storage import documents, keys
from agentvisor.storage.archive import Archive
from agentvisor.storage.blobs import BlobInfo, BlobStore
from agentvisor.storage.log.log import Log
from agentvisor.threads.thread import Thread
from agentvisor.workflow.amendments import Propose

UNCLAIMED_SECONDS = 900.0
"""The least grace for a request not yet submitted, or a large response not yet fetched."""


class Marks(Frozen):
    since: dict[str, float] = Field(default_factory=dict)
    """By key, when the object was first seen to be unreachable."""


class Garbage(NamedTuple):
    key: str
    size: int
    grace: float


class Collected(NamedTuple):
    freed_bytes: int
    marked_bytes: int
    sweep_at: datetime | None


def collect(thread: Thread) -> Collected:
    # List before reading the pointer. Any fold that wrote a listed pack has then already read the
    # pointer, so it is either published or refused by the fence below.
    stored = list(thread.store.list())
    thread = thread.again()
    log = thread.open_log()
    # Read the archive after the pointer. It cannot then come to lean on an unreachable pack.
    archive = _open_archive(thread)
    garbage = find_garbage(thread, log, stored, archive, is_announced=thread.summary.has_archive)
    before, now = _read_marks(thread.store), time.time()
    since = {item.key: before.get(item.key, now) for item in garbage}
    due = {item for item in garbage if since[item.key] + item.grace <= now}
    if any(not log.reaches(item.key) for item in due) and not _fence_folds(thread, log.layout):
        due = set()
    thread.store.delete(item.key for item in due)
    marked = [item for item in garbage if item not in due]
    if (after := {item.key: since[item.key] for item in marked}) and after != before:
        documents.write(thread.store, keys.MARKS, Marks(since=after))
    elif not after and any(info.key == keys.MARKS for info in stored):
        thread.store.delete([keys.MARKS])
    sweep_at = min((since[item.key] + item.grace for item in marked), default=None)
    return Collected(
        freed_bytes=sum(item.size for item in due),
        marked_bytes=sum(item.size for item in marked),
        sweep_at=datetime.fromtimestamp(sweep_at, UTC) if sweep_at else None,
    )


def find_garbage(
    thread: Thread, log: Log, stored: Sequence[BlobInfo], archive: Archive, *, is_announced: bool
) -> list[Garbage]:
    """What is unreachable among `stored`. An object of a kind that is not known here is kept."""
    _check_packs(log, stored)
    grace = thread.summary.pointer.gc_grace
    base = archive.base.key if archive.base else None
    garbage = [
        Garbage(info.key, info.size, grace)
        for info in stored
        if not log.reaches(info.key) and info.key != base
    ]
    profiles = keys.PROFILE, keys.profile(thread.summary.revision)
    garbage += (
        Garbage(info.key, info.size, max(grace, UNCLAIMED_SECONDS))
        for info in stored
        if info.key.startswith((keys.SCRATCH, keys.PROFILE)) and info.key not in profiles
    )
    # Until the summary tells readers of the archive, they need the originals.
    copies = archive if is_announced else Archive(thread.store.loose, None)
    return [*garbage, *_run_garbage(thread, stored, copies)]


def _open_archive(thread: Thread) -> Archive:
    try:
        return Archive.open(thread.store.loose, must_exist=thread.summary.has_archive)
    except DamageError:
        thread.again()  # a deleted thread's archive is not missing
        raise


def _check_packs(log: Log, stored: Sequence[BlobInfo]) -> None:
    """If a pack has been lost, the garbage may be the only copy of what it held."""
    for key in log.snapshot.pack_keys().difference(info.key for info in stored):
        if log.store.get(key, range(1)) is None:
            raise DamageError(f"{log.store.url}{key} is missing")


def _run_garbage(thread: Thread, stored: Sequence[BlobInfo], archive: Archive) -> Iterator[Garbage]:
    summary, grace = thread.summary, thread.summary.pointer.gc_grace
    objects = defaultdict(list)
    for info in stored:
        if (run_id := keys.run_of(info.key)) and run_id not in summary.unended_runs:
            objects[run_id].append(info)
    # A record may have been written since the listing, so each is asked for.
    records = records_of(thread.store.loose, archive, set(map(keys.run_record, objects)))
    for run_id, infos in objects.items():
        if (record := records.get(run_id)) and has_settled(thread, record):
            copied = archive.keys if archived_record(archive, run_id) == record else ()
            spent = (i for i in infos if i.key in copied or not is_kept(thread, record, i.key))
            yield from (Garbage(info.key, info.size, grace) for info in spent)
        elif record is None and run_id != summary.last_run:
            yield from (
                Garbage(info.key, info.size, max(grace, UNCLAIMED_SECONDS)) for info in infos
            )


def _fence_folds(thread: Thread, layout: Layout) -> bool:
    """Have every fold that started from `layout` refused. False if one was published first."""
    fenced = thread.summary.pointer.evolve(layout=layout.evolve(version=layout.version + 1))
    proposal = Proposal(pointer=fenced, replaces=layout)
    thread.services.workflows.amend(thread.generation, Propose(proposal=proposal))
    published = thread.again().summary.pointer.layout
    return published.name == layout.name and published.version > layout.version


def _read_marks(store: BlobStore) -> dict[str, float]:
    try:
        return (documents.read(store, keys.MARKS, Marks) or Marks()).since
    except DamageError:  # losing marks only starts each object's wait again
        return {}
