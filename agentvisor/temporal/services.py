"""The three things that every part talks to: the bucket, Temporal and Lambda."""

from functools import cache, cached_property
from typing import TYPE_CHECKING

from agentvisor.environment import load_settings
from agentvisor.model.settings import Settings
from agentvisor.storage import keys
from agentvisor.storage.blobs import BlobStore, open_store
from agentvisor.storage.log.log import DeletedError, Log, Pointers, Sighting, TombstoneError, now
from agentvisor.storage.log.retain import Limits
from agentvisor.temporal.client import Workflows
from agentvisor.temporal.connection import Connection
from agentvisor.temporal.schedules import Schedules
from agentvisor.workflow.messages import Generation, Purge

if TYPE_CHECKING:
    from agentvisor.temporal.invoker import Functions


class Services:
    def __init__(self, settings: Settings | None = None, store: BlobStore | None = None) -> None:
        self.settings = settings = settings or load_settings()
        self.store = store or open_store(settings.storage.url)
        self.limits = Limits.of_settings(settings)
        self.temporal = Connection()
        wake = (lambda: self.functions.wake_worker()) if settings.functions.worker else None
        self.workflows = Workflows(self.temporal, settings.temporal.task_queue, wake)
        self.schedules = Schedules(self.temporal, settings.temporal.task_queue)

    @cached_property
    def functions(self) -> "Functions":
        from agentvisor.temporal.invoker import Functions  # boto3 is slow to import

        return Functions(self.settings.functions)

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
