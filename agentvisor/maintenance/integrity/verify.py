"""Verifying: is everything that a thread's pointer reaches there, and whole?"""

from functools import partial

from pydantic import BaseModel

from agentvisor.hosting.leases import Lease
from agentvisor.maintenance.integrity.inspection import Check, damage_found_by, log_damage
from agentvisor.model.errors import DamageError, NotFoundError
from agentvisor.model.runs import Failure, RunRecord, RunStatus, StatusView
from agentvisor.model.threads import ThreadProfile
from agentvisor.runs.read import is_shown
from agentvisor.storage import documents, keys
from agentvisor.storage.approvals import agendas
from agentvisor.storage.archive import Archive
from agentvisor.storage.delta.chunks import Chunks
from agentvisor.storage.events import EventLog
from agentvisor.storage.keys import SEARCH_KEY
from agentvisor.storage.log import loading
from agentvisor.storage.results import Note
from agentvisor.storage.run_documents import require_request
from agentvisor.threads.labels import Labeller
from agentvisor.threads.thread import Thread

_PATIENCE = 5


def damage_in(thread: Thread) -> list[str]:
    """One line for each damaged object. Raises `NotFoundError` if the thread is deleted meanwhile.

    An object may only have been collected while it was being looked for. So damage is believed
    once a second look finds the same, from the same layout.
    """
    damage = _inspect(thread)
    for _ in range(_PATIENCE if damage else 0):
        before, thread = thread.summary.pointer.layout, thread.again()
        earlier, damage = damage, _inspect(thread)
        if not damage or (damage == earlier and thread.summary.pointer.layout == before):
            break
    if damage and thread.store.get(keys.DELETED) is not None:
        raise NotFoundError(f"thread {thread.id!r} was deleted")
    return damage


def _inspect(thread: Thread) -> list[str]:
    damage = log_damage(thread.store, thread.summary.pointer, thread.services.limits)
    profiles = {keys.PROFILE, keys.profile(thread.summary.revision)}
    checks = [_document(thread, key, ThreadProfile) for key in profiles]
    try:
        archive = Archive.load(thread.store.loose, must_exist=thread.summary.has_archive)
        checks += _run_checks(thread, archive)
    except DamageError as error:  # no run can be told whole without the archive
        damage.append(str(error))
    checks += [
        partial(documents.read, thread.store, keys.STATUS_VIEW, Note),
        partial(agendas.read, thread.store),
        partial(_labels, thread),
    ]
    if not damage:
        checks.append(partial(_attempt_has_a_run, thread))
    return [*damage, *damage_found_by(thread.store, checks, 16)]


def _attempt_has_a_run(thread: Thread) -> None:
    mark = loading.load(thread.summary.pointer, Chunks(thread.store)).attempt
    if mark and mark.is_open and mark.number <= thread.summary.settled_attempts:
        raise DamageError(
            f"{thread.store.url}: attempt {mark.number} is open, though run {mark.run} has ended. "
            "Reading the thread's state closes it"
        )


def _labels(thread: Thread) -> None:
    """A search key that is lost is made afresh, and searches then miss the older threads."""
    if not thread.summary.labels:
        return
    store = thread.services.store
    if store.get(SEARCH_KEY) is None:
        raise DamageError(f"{store.url}{SEARCH_KEY} is missing")
    try:
        profile = thread.profile
    except DamageError:  # the check of the profile reports it
        return
    if Labeller(store).labels_of(profile) != thread.summary.labels:
        raise DamageError(f"{store.url}{SEARCH_KEY} is not the key that indexed the metadata")


def _run_checks(thread: Thread, archive: Archive) -> list[Check]:
    summary = thread.summary
    stored = {info.key for info in thread.store.list(keys.RUNS)}
    stored |= archive.keys if summary.has_archive else set()
    under_way = summary.unended_runs
    checks: list[Check] = [partial(require_request, thread.store, each) for each in under_way]
    for run_id in under_way:
        checks += _stream_checks(thread, run_id, stored)
    for run_id in sorted({keys.run_of(key) or "" for key in stored} | {summary.last_run or ""}):
        # A request with nothing beside it was never accepted.
        is_recorded = keys.run_record(run_id) in stored or run_id == summary.last_run
        if is_recorded and run_id not in under_way:
            checks += _ended_run_checks(thread, run_id, stored)
    return checks


def _ended_run_checks(thread: Thread, run_id: str, stored: set[str]) -> list[Check]:
    request: Check = partial(require_request, thread.store, run_id)
    try:
        record = documents.require(thread.store, keys.run_record(run_id), RunRecord)
    except DamageError:
        unreadable = _document(thread, keys.run_record(run_id), RunRecord)
        return [unreadable, request, *_stream_checks(thread, run_id, stored)]
    # The last run says where the thread stands, even if it has been deleted.
    is_last = run_id == thread.summary.last_run and keys.run_request(run_id) in stored
    if not (is_last or is_shown(thread, record)):
        return []
    failures = (keys.run_failure(run_id, attempt.number) for attempt in record.attempts)
    checks = [request, *(_document(thread, key, Failure) for key in failures if key in stored)]
    if record.status is RunStatus.SUCCESS:
        # Only format version 1 kept a result outside the log.
        result = keys.run_result(run_id, record.attempts[-1].number)
        if result in stored or not record.attempts[-1].has_result:
            checks.append(_document(thread, result, StatusView))
    return checks + (_stream_checks(thread, run_id, stored) if is_shown(thread, record) else [])


def _stream_checks(thread: Thread, run_id: str, stored: set[str]) -> list[Check]:
    events, prefix = EventLog(thread.store, run_id), keys.run_events(run_id)
    numbers = (int(key.removeprefix(prefix)) for key in stored if key.startswith(prefix))
    checks: list[Check] = [
        partial(events.require, number) for number in range(1, max(numbers, default=0) + 1)
    ]
    if keys.run_lease(run_id) in stored:
        checks.append(_document(thread, keys.run_lease(run_id), Lease))
    return checks


def _document(thread: Thread, key: str, kind: type[BaseModel]) -> Check:
    return partial(documents.require, thread.store, key, kind)
