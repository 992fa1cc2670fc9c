"""Removing a generation's objects once its log ends in a tombstone."""

from agentvisor.control.messages import Generation
from agentvisor.control.services import Services
from agentvisor.storage import keys
from agentvisor.storage.blobs import in_parallel
from agentvisor.storage.segment import SEGMENTS


def erase(services: Services, target: Generation) -> None:
    """Remove all content. Segments are only emptied, so that a late writer's number stays taken."""
    store = services.store_of(target)
    store.put(keys.DELETED, b"")
    services.workflows.terminate(target)
    stored = [info for info in store.list() if info.key != keys.DELETED]
    segments = [info.key for info in stored if info.key.startswith(SEGMENTS) and info.size]
    store.delete(info.key for info in stored if not info.key.startswith(SEGMENTS))
    in_parallel(store, lambda key: store.put(key, b""), segments)


def free(services: Services, target: Generation) -> None:
    """Remove what is left, `gc_grace` later. The marker goes last, as it excuses the rest."""
    store = services.store_of(target)
    store.delete([info.key for info in store.list() if info.key != keys.DELETED])
    store.delete([keys.DELETED])
