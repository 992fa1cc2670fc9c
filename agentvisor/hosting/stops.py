"""Telling a stepping run that it is cancelled, sooner than its next heartbeat would.

Whoever has had a cancel accepted leaves a mark. The agent process looks for it beside each commit,
which adds no wait. The heartbeat still tells a run whose mark was never written.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from agentvisor.model.errors import AgentVisorError
from agentvisor.storage import keys
from agentvisor.storage.blobs import BlobStore, beside


def ask_to_stop(store: BlobStore, run_id: str) -> None:
    with suppress(AgentVisorError):
        store.put(keys.run_stop(run_id), b"")


@contextmanager
def heeding_stop(store: BlobStore, run_id: str, stop: Callable[[], None]) -> Iterator[None]:
    """Around a commit. `stop` is called once the commit is durable."""

    def is_asked() -> bool:
        with suppress(AgentVisorError):
            return store.get(keys.run_stop(run_id)) is not None
        return False

    with beside(is_asked) as asked:
        yield
    if asked.result():
        stop()
