"""Comparing the bucket with Temporal, so that every thread in either is accounted for."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from agentvisor.maintenance.integrity.rebuild import rebuild, resume_removals
from agentvisor.maintenance.integrity.survey import StoredThread, survey
from agentvisor.maintenance.integrity.verify import damage_in
from agentvisor.maintenance.passes import THREADS_AT_ONCE
from agentvisor.model.clock import now
from agentvisor.model.errors import ConflictError, DamageError, NotFoundError
from agentvisor.storage import keys
from agentvisor.temporal.services import Services
from agentvisor.threads.thread import Thread


class Finding(NamedTuple):
    name: str
    """The thread's id, or where it is stored if its id cannot be read."""
    damage: list[str]
    rebuilt: bool = False
    is_thread: bool = True


class Findings:
    def __init__(self, services: Services, thread_id: str | None, *, rebuilding: bool) -> None:
        self._services = services
        self._rebuilding = rebuilding
        self._is_of_all = thread_id is None
        listed = [thread_id] if thread_id else services.workflows.thread_ids()
        self._subjects: list[str | StoredThread] = list(listed)
        known = {services.store.url + keys.thread_prefix(known_id) for known_id in listed}
        for stored in survey(services, thread_id):
            if stored.store.url.removesuffix(f"{stored.generation}/") not in known:
                self._subjects.append(stored)

    def __len__(self) -> int:
        return len(self._subjects)

    def __iter__(self) -> Iterator[Finding]:
        if self._rebuilding and self._is_of_all:
            resume_removals(self._services)
        with ThreadPoolExecutor(THREADS_AT_ONCE, thread_name_prefix="agentvisor-verify") as pool:
            yield from filter(None, pool.map(self._examine, self._subjects))

    def _examine(self, subject: str | StoredThread) -> Finding | None:
        name = subject if isinstance(subject, str) else subject.store.url
        try:
            if isinstance(subject, StoredThread):
                name = subject.read_profile().thread_id
            if thread := Thread.find(self._services, name):
                return Finding(name, damage_in(thread))
            return self._examine_orphan(name)
        except NotFoundError:
            return None
        except (DamageError, ConflictError) as error:
            is_gone = isinstance(subject, StoredThread) and _has_been_deleted(subject)
            return None if is_gone else Finding(name, [str(error)])

    def _examine_orphan(self, thread_id: str) -> Finding | None:
        if (stored := next(survey(self._services, thread_id), None)) is None:
            return None
        asked_at = now()
        if copy := self._services.parked.find(thread_id):
            return Finding(thread_id, damage_in(Thread(self._services, copy.thread, asked_at)))
        rebuilt = self._rebuilding and rebuild(self._services, stored)
        if thread := Thread.find(self._services, thread_id):
            return Finding(thread_id, damage_in(thread), rebuilt)
        if _has_been_deleted(stored):
            return None
        problem = f"{stored.store.url} has no workflow in Temporal; --rebuild restores it"
        return Finding(thread_id, [problem])


def _has_been_deleted(stored: StoredThread) -> bool:
    return stored.store.get(keys.DELETED) is not None or not any(stored.store.list())
