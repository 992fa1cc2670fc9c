"""The threads that the bucket holds, whatever Temporal knows of them."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

from agentvisor.model.threads import ThreadProfile
from agentvisor.storage import documents, keys
from agentvisor.storage.blobs import BlobInfo, BlobStore
from agentvisor.storage.log.fold import PACKS
from agentvisor.temporal.services import Services
from agentvisor.threads.directory import undeleted_generation


class StoredThread(NamedTuple):
    store: BlobStore
    generation: str

    def read_profile(self) -> ThreadProfile:
        """The prefix is a hash, so only the profile knows the thread's id."""
        return documents.require(self.store, keys.PROFILE, ThreadProfile)


def survey(services: Services, thread_id: str | None = None) -> Iterator[StoredThread]:
    """The living generation of each thread, from one listing."""
    listed = services.store.list(keys.thread_prefix(thread_id) if thread_id else keys.THREADS)
    for prefix, objects in groupby(listed, key=_thread_prefix_of):
        under = [BlobInfo(info.key.removeprefix(prefix), info.size) for info in objects]
        if generation := undeleted_generation(under) or _empty_generation(under):
            yield StoredThread(services.store.under(f"{prefix}{generation}/"), generation)


def _thread_prefix_of(info: BlobInfo) -> str:
    return "/".join(info.key.split("/")[:2]) + "/"


def _empty_generation(objects: list[BlobInfo]) -> str | None:
    """A thread that has never committed has a profile. With packs, it is a copy that was killed."""
    held = defaultdict(set)
    for info in objects:
        generation, _, key = info.key.partition("/")
        held[generation].add(key)
    latest = max(held)
    is_other = any(key == keys.DELETED or key.startswith(PACKS) for key in held[latest])
    return latest if keys.PROFILE in held[latest] and not is_other else None
