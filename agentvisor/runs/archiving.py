"""Which of a run's objects are kept, and moving those into the thread's archive."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from agentvisor.model.errors import DamageError
from agentvisor.model.runs import RunRecord
from agentvisor.runs.read import is_recent, is_shown
from agentvisor.storage import documents, keys
from agentvisor.storage.archive import Archive, body_of
from agentvisor.storage.blobs import BlobStore, in_parallel
from agentvisor.storage.format.records import Block
from agentvisor.threads.thread import Thread

_KNOWN_KINDS = re.compile(r"request(-\w+)?|record|(result|failure)-\d+|events/\d+")
_READ_AT_ONCE = 64


class Repacking(NamedTuple):
    before: Archive
    after: Archive
    """The same, if nothing has changed."""


def archive_runs(thread: Thread, deleted: RunRecord | None = None) -> Repacking:
    """Archive every ended run, or only this deletion. Collection removes the originals."""
    while True:
        before, after = repack(thread, deleted)
        if after is before or before.replace_with(after.data or b""):
            return Repacking(before, after if deleted else _lean(thread, after))


def repack(thread: Thread, deleted: RunRecord | None = None) -> Repacking:
    """It stores nothing."""
    # The archive is read first. Whoever deletes a run or its originals after this has replaced
    # the archive or is about to, and the summary knows every run that the archive does.
    store = thread.store.loose
    try:
        archive = Archive.load(store, must_exist=thread.summary.has_archive)
    finally:
        thread = thread.again()  # a deleted thread's archive is not missing
    listed = {i.key for i in store.list(keys.run_prefix(deleted.run_id) if deleted else keys.RUNS)}
    records = records_of(store, archive, listed) | ({deleted.run_id: deleted} if deleted else {})
    ended = {run_id: each for run_id, each in records.items() if has_settled(thread, each)}

    def is_wanted(key: str) -> bool:
        record = ended.get(keys.run_of(key) or "")
        is_known = _KNOWN_KINDS.fullmatch(key.split("/", 2)[-1]) is not None
        return record is not None and is_known and is_kept(thread, record, key)

    in_head = {
        key: documents.to_json(record.model_dump())
        for run_id, record in ended.items()
        if is_wanted(key := keys.run_record(run_id))
    }
    kept = set(filter(is_wanted, archive.keys))
    new = sorted(filter(is_wanted, listed - kept - in_head.keys()), key=_documents_first)
    is_same = all(archived_record(archive, i) == ended[i] for i in keys.recorded_runs(in_head))
    base = archive.base if deleted else _base_for(thread)
    if is_same and kept == archive.keys and not new and (base == archive.base or not kept):
        return Repacking(archive, archive)
    # An answer carries on with the last run's request, and must not wait for a page to get it.
    last_request = keys.run_request(thread.summary.last_run or "")
    if last_request in kept:
        in_head[last_request] = archive.body(last_request)
    elif last_request in new:
        new.remove(last_request)
        in_head.update(_bodies(store, [last_request]))
    data = archive.rewritten(in_head, kept - in_head.keys(), _bodies(store, new), base)
    return Repacking(archive, archive if data == archive.data else Archive(store, data))


def records_of(store: BlobStore, archive: Archive, listed: set[str]) -> dict[str, RunRecord]:
    """Of every run that is archived or `listed`. Only a deletion overrides an archived one."""
    archived = (archived_record(archive, run_id) for run_id in keys.recorded_runs(archive.keys))
    records = {record.run_id: record for record in archived if record}

    def read(run_id: str) -> RunRecord | None:
        return documents.read(store, keys.run_record(run_id), RunRecord)

    for record in filter(None, in_parallel(store, read, [*keys.recorded_runs(listed)])):
        if record.deleted or record.run_id not in records:
            records[record.run_id] = record
    return records


def archived_record(archive: Archive, run_id: str) -> RunRecord | None:
    key = keys.run_record(run_id)
    return documents.parse(archive.body(key), RunRecord) if key in archive.keys else None


def has_settled(thread: Thread, record: RunRecord) -> bool:
    """The run had ended when the summary was read, so nothing more is written for it."""
    summary = thread.summary
    return record.number <= summary.run_count and record.run_id not in summary.unended_runs


def is_kept(thread: Thread, record: RunRecord, key: str) -> bool:
    """For an object of a run that has ended."""
    run_id = record.run_id
    if key in (keys.run_lease(run_id), keys.run_stop(run_id)):
        return False
    # The last run says where the thread stands, and what config an answer carries on with.
    if run_id == thread.summary.last_run:
        return not (record.deleted and keys.is_event_batch(key))
    # A hidden run's record refuses a repeat of the call that started the run.
    return is_recent(thread, record) if key == keys.run_record(run_id) else is_shown(thread, record)


def _base_for(thread: Thread) -> Block | None:
    return thread.open_log().snapshot.dense_block()


def _lean(thread: Thread, archive: Archive) -> Archive:
    """For a stored archive, which may name a base that it does not lean on yet.

    A collector reads the pointer and then the archive. This names the base in the archive and then
    reads the pointer. So if the pointer still reaches the base, every collector spares it.
    """
    if archive.base is None or archive.leans or _base_for(thread.again()) != archive.base:
        return archive
    try:
        data = archive.leaning() if archive.fetch_base() else None
    except DamageError:
        thread.again()  # a deleted thread's pack is not missing
        raise
    return Archive(thread.store.loose, data) if data and archive.replace_with(data) else archive


def _documents_first(key: str) -> tuple[bool, str]:
    """So that a list of runs fetches few pages."""
    return keys.is_event_batch(key), key


def _bodies(store: BlobStore, wanted: Sequence[str]) -> Iterator[tuple[str, bytes]]:
    def read(key: str) -> bytes | None:
        with suppress(DamageError):  # it stays where it is, for `verify` to name
            return body_of(store, key)
        return None

    for start in range(0, len(wanted), _READ_AT_ONCE):
        some = wanted[start : start + _READ_AT_ONCE]
        for key, body in zip(some, in_parallel(store, read, some), strict=True):
            if body is not None:
                yield key, body
