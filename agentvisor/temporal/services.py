"""The three things that every part talks to: the bucket, Temporal and Lambda."""

from functools import cache, cached_property, partial
from typing import TYPE_CHECKING

from agentvisor.environment import load_settings
from agentvisor.model.clock import now
from agentvisor.model.settings import Settings
from agentvisor.storage import keys
from agentvisor.storage.blobs import BlobStore, beside, open_store
from agentvisor.storage.log.log import DeletedError, Log, Pointers, Sighting, TombstoneError
from agentvisor.storage.log.retain import Limits
from agentvisor.storage.parking import ParkedThreads
from agentvisor.temporal.background import BackgroundLine
from agentvisor.temporal.client import Workflows
from agentvisor.temporal.connection import Connection
from agentvisor.temporal.lease import WorkerLease
from agentvisor.temporal.schedules import Schedules
from agentvisor.workflow.messages import Generation, Purge
from agentvisor.workflow.state import WorkflowState

if TYPE_CHECKING:
    from agentvisor.temporal.invoker import Functions
    from agentvisor.temporal.lending import Lender


class Services:
    def __init__(self, settings: Settings | None = None, store: BlobStore | None = None) -> None:
        self.settings = settings = settings or load_settings()
        self.store = store or open_store(settings.storage.url)
        self.limits = Limits.of_settings(settings)
        self.temporal = Connection()
        wake = (lambda: self.functions.wake_worker()) if settings.functions.worker else None
        self.parked = ParkedThreads(self.store)
        self.workflows = Workflows(self.temporal, settings.temporal.task_queue, wake, self._revive)
        self.background = BackgroundLine(self.temporal, settings.temporal.task_queue)
        self.schedules = Schedules(self.temporal, settings.temporal.task_queue)

    @cached_property
    def functions(self) -> "Functions":
        from agentvisor.temporal.invoker import Functions  # boto3 is slow to import

        return Functions(self.settings.functions)

    def ensure_worker(self) -> None:
        """After handing Temporal a task."""
        if self.settings.functions.worker and not WorkerLease(self.store).is_held():
            self.functions.wake_worker()

    def access_to(self, thread_id: str | None) -> dict[str, list[str]]:
        """What a guest's event must hold for it to reach that thread, and the store."""
        return (
            {"keys": self._lender.keys_for(thread_id)} if self.settings.storage.attempt_role else {}
        )

    @cached_property
    def _lender(self) -> "Lender":
        from agentvisor.temporal.lending import Lender

        settings = self.settings.storage
        return Lender(str(settings.attempt_role), self.store, settings.kms_key)

    def _revive(self, thread_id: str) -> bool:
        if (copy := self.parked.find(thread_id)) is None:
            return False
        target = Generation(thread_id=thread_id, generation=copy.thread.pointer.generation)
        if self.workflows.start_as(WorkflowState(thread=copy.thread, parked_at=copy.at)):
            # Since the copy was read, a rival may have brought it back, and parked or deleted it.
            with beside(partial(self.store_of(target).get, keys.DELETED)) as deleted:
                latest = self.parked.find(thread_id) or copy
            if deleted.result() is not None or latest.at > copy.at:
                self.workflows.terminate(target)
                return self._revive(thread_id)
        return True

    def store_of(self, target: Generation) -> BlobStore:
        return self.store.under(keys.generation_prefix(target.thread_id, target.generation))

    def open_log(self, target: Generation, pointers: Pointers) -> Log:
        asked_at = now()
        pointer = pointers.read()
        if pointer is None or pointer.generation != target.generation:
            raise DeletedError("the thread was deleted")
        log = Log(self.store_of(target), pointers, Sighting(pointer, asked_at), self.limits)
        try:
            return log.load()
        except TombstoneError:
            # The deleter may have died after committing the tombstone, so finish its work.
            self.workflows.start_purge(
                Purge(
                    thread_id=target.thread_id,
                    generation=target.generation,
                    gc_grace=pointer.gc_grace,
                )
            )
            raise


@cache
def shared_services() -> Services:
    """One for the life of a Lambda sandbox, so that warm invocations reuse its connections."""
    return Services()
