"""One thread, as one Describe found it."""

import threading
from typing import Any, TypeVar

from cachetools import LRUCache, cached
from pydantic import BaseModel

from agentvisor.hosting import marks
from agentvisor.model.clock import now
from agentvisor.model.errors import NotFoundError
from agentvisor.model.threads import ThreadProfile, ThreadSummary
from agentvisor.storage import documents, keys
from agentvisor.storage.archived_store import ArchivedStore, Known
from agentvisor.storage.blobs import in_parallel
from agentvisor.storage.log.log import Log, Pointers, Sighting
from agentvisor.temporal.pointers import WorkflowPointers
from agentvisor.temporal.services import Services
from agentvisor.workflow.messages import Generation

M = TypeVar("M", bound=BaseModel)

_REMEMBERED_BYTES = 2**20


class Thread:
    def __init__(self, services: Services, summary: ThreadSummary, asked_at: float) -> None:
        self.services = services
        self.summary = summary
        self.asked_at = asked_at
        self.id = summary.thread_id
        self.generation = Generation(thread_id=self.id, generation=summary.pointer.generation)
        known = Known(summary.has_archive, summary.unended_runs, asked_at, summary.pointer.gc_grace)
        self.store = ArchivedStore(services.store_of(self.generation), known)
        self.pointers = WorkflowPointers(services.workflows, self.id)
        self._sighting = Sighting(summary.pointer, asked_at)
        self._profile: ThreadProfile | None = None
        self._fetched: dict[str, bytes | None] = {}
        self._log: Log | None = None
        self._opening = threading.Lock()

    @classmethod
    def find(cls, services: Services, thread_id: str, *, freshest: bool = False) -> "Thread | None":
        """None also if it is parked. `Threads.find` brings such a thread back."""
        asked_at = now()
        summary = services.workflows.describe(thread_id, freshest=freshest)
        return cls(services, summary, asked_at) if summary else None

    def again(self) -> "Thread":
        """The same generation as it is now."""
        thread = Thread.find(self.services, self.id)
        if thread is None and self.services.workflows.revive(self.id):
            thread = Thread.find(self.services, self.id)
        if thread is None or thread.generation != self.generation:
            raise NotFoundError(f"thread {self.id!r} was deleted")
        return thread

    @property
    def profile(self) -> ThreadProfile:
        # Not `cached_property`, which before Python 3.12 has one lock for all threads.
        self._profile = self._profile or self._read_profile()
        return self._profile

    @property
    def metadata(self) -> dict[str, Any]:
        """The profile's. A revision never changes, so this process may have it already."""
        return _metadata_of(self)

    @property
    def log(self) -> Log:
        """For reading what the summary tells of. It is opened once."""
        with self._opening:
            self._log = self._log or self.open_log(is_current=self.summary.active_run is None)
        return self._log

    def fetch(self, *wanted: str) -> list[bytes | None]:
        """Objects that this `Thread` reads at most once, the unread ones in one round."""
        unread = [key for key in dict.fromkeys(wanted) if key not in self._fetched]
        self._fetched |= zip(unread, in_parallel(self.store, self.store.get, unread), strict=True)
        return [self._fetched[key] for key in wanted]

    def document(self, key: str, kind: type[M]) -> M | None:
        (data,) = self.fetch(key)
        return None if data is None else documents.decode(data, self.store.url + key, kind)

    def _read_profile(self) -> ThreadProfile:
        key = keys.profile(self.summary.revision)
        profile = self.document(key, ThreadProfile)
        # A thread that is being deleted, or has just been revised, is not damaged.
        if profile is None and (latest := self.again()).summary.revision != self.summary.revision:
            return latest.profile
        return profile or documents.require(self.store, key, ThreadProfile)

    def open_log(
        self, *, prefetch: bool = False, is_current: bool = False, pointers: Pointers | None = None
    ) -> Log:
        log = Log(self.store, pointers or self.pointers, self._sighting, self.services.limits)
        log.load(prefetch=prefetch, is_current=is_current)
        marks.end_abandoned(log, self.summary.settled_attempts)
        return log


@cached(
    LRUCache(_REMEMBERED_BYTES, getsizeof=lambda metadata: 256 + len(documents.to_json(metadata))),
    key=lambda thread: (thread.store.url, thread.summary.revision),
    lock=threading.Lock(),
)
def _metadata_of(thread: Thread) -> dict[str, Any]:
    return thread.profile.metadata
