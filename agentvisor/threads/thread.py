"""One thread, as one Describe found it."""

from agentvisor.hosting import marks
from agentvisor.model.errors import NotFoundError
from agentvisor.model.threads import ThreadProfile, ThreadSummary
from agentvisor.storage import documents, keys
from agentvisor.storage.log.log import Log, Pointers, Sighting, now
from agentvisor.temporal.pointers import WorkflowPointers
from agentvisor.temporal.services import Services
from agentvisor.workflow.messages import Generation


class Thread:
    def __init__(self, services: Services, summary: ThreadSummary, asked_at: float) -> None:
        self.services = services
        self.summary = summary
        self.id = summary.thread_id
        self.generation = Generation(thread_id=self.id, generation=summary.pointer.generation)
        self.store = services.store_of(self.generation)
        self.pointers = WorkflowPointers(services.workflows, self.id)
        self._sighting = Sighting(summary.pointer, asked_at)
        self._profile: ThreadProfile | None = None

    @classmethod
    def find(cls, services: Services, thread_id: str, *, freshest: bool = False) -> "Thread | None":
        asked_at = now()
        summary = services.workflows.describe(thread_id, freshest=freshest)
        return cls(services, summary, asked_at) if summary else None

    def again(self) -> "Thread":
        """The same generation as it is now."""
        thread = Thread.find(self.services, self.id)
        if thread is None or thread.generation != self.generation:
            raise NotFoundError(f"thread {self.id!r} was deleted")
        return thread

    @property
    def profile(self) -> ThreadProfile:
        # Not `cached_property`, which before Python 3.12 has one lock for all threads.
        self._profile = self._profile or self._read_profile()
        return self._profile

    def _read_profile(self) -> ThreadProfile:
        key = keys.profile(self.summary.revision)
        profile = documents.read(self.store, key, ThreadProfile)
        # A thread that is being deleted, or has just been revised, is not damaged.
        if profile is None and (latest := self.again()).summary.revision != self.summary.revision:
            return latest.profile
        return profile or documents.require(self.store, key, ThreadProfile)

    def open_log(self, *, prefetch: bool = False, pointers: Pointers | None = None) -> Log:
        log = Log(self.store, pointers or self.pointers, self._sighting, self.services.limits)
        log.load(prefetch=prefetch)
        marks.end_abandoned(log, self.summary.settled_attempts)
        return log
