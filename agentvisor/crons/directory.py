"""Finding, creating, editing and deleting crons.

The bucket says what a cron is, and its schedule follows. A change goes to Temporal first, so one
that Temporal refuses, or does not hear of, leaves the cron as it was.
"""

from collections.abc import Callable
from datetime import UTC, datetime

from agentvisor.crons.records import Cron, LastRun
from agentvisor.crons.timetable import Timetable
from agentvisor.model.errors import NotFoundError
from agentvisor.storage import keys
from agentvisor.storage.collections import Collection, check_size
from agentvisor.temporal.services import Services
from agentvisor.threads.directory import MAX_METADATA_BYTES
from agentvisor.threads.labels import facts
from agentvisor.threads.thread import Thread
from agentvisor.workflow.messages import Generation

MAX_PAYLOAD_BYTES = 2**20


class Crons:
    """With an `owner`, only that owner's crons exist."""

    def __init__(self, services: Services, owner: str | None = None) -> None:
        self._services = services
        self.stored = Collection(services.store.under(keys.CRONS), Cron)
        self._owner = owner

    def all(self, thread: Thread | None = None) -> list[Cron]:
        listed = (thread.store if thread else self._services.store).list(keys.CRONS)
        ids = [info.key.removeprefix(keys.CRONS) for info in listed]
        return [cron for cron in self.stored.find_all(ids) if self._owner in (None, cron.owner)]

    def find(self, cron_id: str) -> Cron | None:
        cron = self.stored.find(cron_id.lower())
        return cron if cron and self._owner in (None, cron.owner) else None

    def get(self, cron_id: str) -> Cron:
        if cron := self.find(cron_id):
            return cron
        raise _not_found(cron_id)

    def create(self, cron: Cron) -> Cron:
        self._schedule(cron)
        if target := _thread_of(cron):  # by which erasing the thread finds the cron
            self._services.store_of(target).put(keys.CRONS + cron.id, b"")
        self.stored.create(cron.id, cron)
        self.sync(cron.id)
        return cron

    def revise(self, cron_id: str, change: Callable[[Cron], Cron]) -> Cron:
        def revised(latest: Cron) -> Cron:
            cron = change(latest).evolve(updated_at=datetime.now(UTC))
            self._schedule(cron)
            return cron

        cron = self.stored.edit(cron_id, revised)
        self.sync(cron_id)
        if cron is None:
            raise _not_found(cron_id)
        return cron

    def record(self, cron_id: str, run: LastRun) -> None:
        def unless_overtaken(cron: Cron) -> Cron:
            is_older = cron.last_run and cron.last_run.due_at > run.due_at
            return cron if is_older else cron.evolve(last_run=run)

        self.stored.edit(cron_id, unless_overtaken)

    def delete(self, cron: Cron) -> None:
        self.stored.delete(cron.id)
        self._services.schedules.delete(cron.id)
        if target := _thread_of(cron):
            self._services.store_of(target).delete([keys.CRONS + cron.id])

    def is_scheduled(self, cron: Cron) -> bool:
        return self._services.schedules.follows(cron.id, Timetable(cron.timing).plan())

    def sync(self, cron_id: str) -> None:
        """Make the schedule follow the bucket. Each caller reads last, so races settle on it."""
        cron = self.stored.find(cron_id)
        while True:
            if cron is None:
                self._services.schedules.delete(cron_id)
            elif not self.is_scheduled(cron):
                self._schedule(cron)
            synced, cron = cron, self.stored.find(cron_id)
            if cron == synced:
                return

    def _schedule(self, cron: Cron) -> None:
        check_size("a cron's input and settings", cron.payload, MAX_PAYLOAD_BYTES)
        # A firing's own thread takes this metadata, and has these limits.
        check_size("metadata", cron.run_spec.metadata, MAX_METADATA_BYTES)
        facts(cron.run_spec.metadata)
        timetable = Timetable(cron.timing)
        timetable.check()
        self._services.schedules.put(cron.id, timetable.plan())


def _thread_of(cron: Cron) -> Generation | None:
    if cron.thread_id is None or cron.generation is None:
        return None
    return Generation(thread_id=cron.thread_id, generation=cron.generation)


def _not_found(cron_id: str) -> NotFoundError:
    return NotFoundError(f"cron {cron_id!r} was not found")
