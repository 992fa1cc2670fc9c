"""Telling a stepping run that it is cancelled, sooner than its next heartbeat would.

Whoever has had a cancel accepted leaves a mark. The agent process looks for it beside each commit,
which adds no wait, and its supervisor every few seconds. The next heartbeat still tells a run
whose mark was never written.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial

from agentvisor.model.errors import AgentVisorError
from agentvisor.storage import keys
from agentvisor.storage.blobs import BlobStore, beside


def ask_to_stop(store: BlobStore, run_id: str) -> None:
    with suppress(AgentVisorError):
        store.put(keys.run_stop(run_id), b"")


def is_asked_to_stop(store: BlobStore, run_id: str) -> bool:
    with suppress(AgentVisorError):
        return store.get(keys.run_stop(run_id)) is not None
    return False


@contextmanager
def heeding_stop(store: BlobStore, run_id: str, stop: Callable[[], None]) -> Iterator[None]:
    """Around a commit. `stop` is called once the commit is durable."""
    with beside(partial(is_asked_to_stop, store, run_id)) as asked:
        yield
    if asked.result():
        stop()
