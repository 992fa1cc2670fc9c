"""The whole contract between the log and the place where its bytes live."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import NamedTuple, Protocol, TypeVar

T = TypeVar("T")
R = TypeVar("R")


class BlobInfo(NamedTuple):
    key: str
    size: int
    written_at: float = 0
    """Roughly, so it is only ever a hint."""


class BlobStore(Protocol):
    """Named byte strings. A write is atomic and durable, and every later call sees it.

    A store that does not answer raises `UnavailableError`, and a write may then have happened.
    """

    url: str
    """Ends in `/`, so that `url + key` names an object in an error."""
    parallelism: int
    """How many requests are worth making at once."""

    def get(self, key: str, span: range | None = None) -> bytes | None:
        """The object, or as much of `span` as it has. None if there is no such object."""

    def put(self, key: str, data: bytes) -> None:
        """Write the object, replacing any that is there."""

    def create(self, key: str, data: bytes) -> bool:
        """Write the object unless the key is taken. True if the key now holds `data`."""

    def swap(self, key: str, old: bytes, new: bytes) -> bool:
        """Replace the object if it still holds `old`. True if the key now holds `new`."""

    def list(self, prefix: str = "", after: str = "", page: int = 1000) -> Iterator[BlobInfo]:
        """The objects whose keys start with `prefix` and sort after `after`, in order.

        They are fetched `page` at a time, as the caller asks for them.
        """

    def delete(self, keys: Iterable[str]) -> None:
        """Remove the objects. An absent one counts as removed."""

    def under(self, prefix: str) -> "BlobStore":
        """The store of the keys that start with `prefix`, which ends in `/`."""


def in_parallel(store: BlobStore, request: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """One round of requests, with their results in order."""
    workers = min(store.parallelism, len(items))
    if workers <= 1:
        return [request(item) for item in items]
    with ThreadPoolExecutor(workers, thread_name_prefix="agentvisor-io") as pool:
        return list(pool.map(request, items))


@contextmanager
def beside(request: Callable[[], R]) -> Iterator[Future[R]]:
    """Make `request` on another thread during the block, and wait for it at the end."""
    with ThreadPoolExecutor(1, thread_name_prefix="agentvisor-io") as pool:
        future = pool.submit(request)
        yield future
    future.result()
