"""Verifying: is everything that a thread's pointer reaches there, and whole?"""

from functools import partial

from pydantic import BaseModel

from agentvisor.maintenance.inspection import Check, damage_found_by, log_damage
from agentvisor.model.errors import DamageError, NotFoundError
from agentvisor.model.runs import Failure, RunRecord, RunRequest, RunStatus, Standing
from agentvisor.model.threads import ThreadProfile
from agentvisor.storage import documents, keys
from agentvisor.threads.runs import is_shown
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
    checks = [*(_document(thread, key, ThreadProfile) for key in profiles), *_run_checks(thread)]
    return [*damage, *damage_found_by(thread.store, checks, 16)]


def _run_checks(thread: Thread) -> list[Check]:
    summary = thread.summary
    stored = {info.key for info in thread.store.list(keys.RUNS)}
    under_way = {*summary.queued_runs, *filter(None, [summary.active_run])}
    checks = [_document(thread, keys.run_request(run_id), RunRequest) for run_id in under_way]
    for run_id in sorted({keys.run_of(key) or "" for key in stored} | {summary.last_run or ""}):
        # A request with nothing beside it was never accepted.
        is_recorded = keys.run_record(run_id) in stored or run_id == summary.last_run
        if is_recorded and run_id not in under_way:
            checks += _ended_run_checks(thread, run_id, stored)
    return checks


def _ended_run_checks(thread: Thread, run_id: str, stored: set[str]) -> list[Check]:
    request = _document(thread, keys.run_request(run_id), RunRequest)
    try:
        record = documents.require(thread.store, keys.run_record(run_id), RunRecord)
    except DamageError:
        return [_document(thread, keys.run_record(run_id), RunRecord), request]
    if not is_shown(thread, record):
        return []
    failures = (keys.run_failure(run_id, attempt.number) for attempt in record.attempts)
    checks = [request, *(_document(thread, key, Failure) for key in failures if key in stored)]
    if record.status is RunStatus.SUCCESS:
        result = keys.run_result(run_id, record.attempts[-1].number)
        checks.append(_document(thread, result, Standing))
    return checks


def _document(thread: Thread, key: str, kind: type[BaseModel]) -> Check:
    return partial(documents.require, thread.store, key, kind)
