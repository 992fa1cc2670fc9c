"""Compacting and verifying the threads of a place, and moving them to a stack."""

import time
from typing import NamedTuple

from agentvisor.maintenance.integrity.inspection import log_damage
from agentvisor.maintenance.integrity.rebuild import finish_creating
from agentvisor.maintenance.passes import Effect
from agentvisor.model.errors import ConflictError, DamageError
from agentvisor.place.claim import Claim, claim_of
from agentvisor.place.directory import Place
from agentvisor.place.thread import PlaceThread
from agentvisor.storage import documents, keys
from agentvisor.storage.format.records import Begin
from agentvisor.storage.log.log import Log
from agentvisor.storage.log.segment import SEGMENTS
from agentvisor.threads.directory import Threads

_ADOPTER = "'agentvisor adopt', which has moved it to a stack,"
"""It stands where a run's id would, in the error that a later writer gets."""


class Verified(NamedTuple):
    name: str
    damage: list[str]


def compact(thread: PlaceThread) -> Effect:
    log, before = thread.open_log(), {info.key for info in thread.store.list()}
    is_folded = log.position < log.layout.first_segment and len(log.snapshot.packs) <= 1
    if not (is_folded and log.snapshot.pruned_at_count == log.snapshot.count):
        log.fold(full=True)
    after = list(thread.store.list())
    return Effect(
        marked_bytes=sum(info.size for info in after if not log.reaches(info.key)),
        written_bytes=sum(info.size for info in after if info.key not in before),
    )


def verify(place: Place, prefix: str) -> Verified | None:
    """Damage is believed once the pointer is seen not to have moved under the check."""
    try:
        while thread := place.at(prefix):
            pointer = thread.root.pointer
            damage = log_damage(thread.store, pointer, place.limits)
            if not damage or ((now := thread.pointers.read()) and now.layout == pointer.layout):
                return Verified(thread.id, damage)
        stored = [info.key for info in place.store.list(prefix)]
        if prefix + keys.POINTER not in stored and any(f"/{SEGMENTS}" in key for key in stored):
            raise DamageError(f"{place.store.url}{prefix}{keys.POINTER} is missing")
    except DamageError as error:
        return Verified(prefix, [str(error)])
    return None


def close_place(place: Place, threads: Threads) -> None:
    """Before its threads are listed, so that none can be added behind the list."""
    ours, claim = threads.services.store.url, claim_of(place.store)
    if claim.adopted_by not in (None, ours):
        raise ConflictError(f"{place.store.url} was adopted by the stack at {claim.adopted_by}")
    documents.write(place.store, keys.PLACE, Claim(adopted_by=ours))


def adopt(thread: PlaceThread, threads: Threads, agent: str) -> bool:
    """False if an earlier call has moved it. Its writers are fenced first, so no save is lost."""
    if thread.root.is_adopted:  # and the stack may since have deleted it
        return False
    finish_creating(threads.services, thread.id)
    log = thread.open_log()
    if is_new := threads.find(thread.id) is None:
        _fence(log)
        threads.take_in(log, thread.id, agent, thread.root.pending_writes)
    elif log.snapshot.attempt is None:
        raise ConflictError("the stack has another thread of this id, so it was left in place")
    thread.pointers.change(lambda root: root.evolve(is_adopted=True))
    return is_new


def _fence(log: Log) -> None:
    """With an attempt that never ends."""
    while log.snapshot.attempt is None:
        try:
            log.commit([Begin(1, _ADOPTER, time.time(), b"")], at=log.position, attempt=1)
        except ConflictError:
            log.refresh(pointer_too=True)
