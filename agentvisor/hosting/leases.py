"""`on_disconnect="cancel"` behind a gateway, which never says that a client has left.

The client is sent short responses, and each time that it rejoins it renews a lease on the run.
"""

import threading
import time
from collections.abc import Callable
from contextlib import suppress

from agentvisor.model.base import Frozen
from agentvisor.model.errors import AgentVisorError
from agentvisor.storage import documents, keys
from agentvisor.storage.blobs import BlobStore

_CHECKS_PER_GRACE = 6


class Lease(Frozen):
    until: float


def renew_lease(store: BlobStore, run_id: str, seconds: float) -> None:
    documents.write(store, keys.run_lease(run_id), Lease(until=time.time() + seconds))


def watch_lease(store: BlobStore, run_id: str, grace: float, on_lapse: Callable[[], None]) -> None:
    """For the rest of the process's life. A run that has no lease never lapses."""

    def watch() -> None:
        while True:
            time.sleep(grace / _CHECKS_PER_GRACE)
            with suppress(AgentVisorError):
                asked_at = time.time()
                lease = documents.read(store, keys.run_lease(run_id), Lease)
                if lease and lease.until < asked_at:
                    return on_lapse()

    threading.Thread(target=watch, name="agentvisor-lease", daemon=True).start()
