"""Which worker function stays. While one holds the lease, nobody need wake another for a task."""

import secrets
import time
from contextlib import suppress

from agentvisor.model.base import Frozen
from agentvisor.model.errors import AgentVisorError, DamageError
from agentvisor.storage import documents, keys
from agentvisor.storage.blobs import BlobStore

_SECONDS = 40
"""A holder that is killed is believed for at most this long. The schedule covers that."""


class Tenure(Frozen):
    holder: str = ""
    until: float = 0


class WorkerLease:
    """It saves money and decides nothing, so if the bucket is away each side assumes the worst."""

    def __init__(self, store: BlobStore) -> None:
        self._store = store
        self._name = secrets.token_hex(8)
        self._ours: Tenure | None = None

    def is_held(self) -> bool:
        with suppress(AgentVisorError):
            return _tenure_in(self._store.get(keys.WORKER_LEASE)).until > time.time()
        return False

    def take(self) -> bool:
        """Or renew it, when it is half spent. False if another worker holds it."""
        if self._ours and self._ours.until - time.time() > _SECONDS / 2:
            return True
        wanted = Tenure(holder=self._name, until=time.time() + _SECONDS)
        with suppress(AgentVisorError):
            stored, data = self._store.get(keys.WORKER_LEASE), documents.encode(wanted)
            tenure = _tenure_in(stored)
            if stored is None:
                has_won = self._store.create(keys.WORKER_LEASE, data)
            else:
                is_free = tenure.holder == self._name or tenure.until <= time.time()
                has_won = is_free and self._store.swap(keys.WORKER_LEASE, stored, data)
            self._ours = wanted if has_won else None
            return has_won
        return True

    def release(self) -> None:
        ours, self._ours = self._ours, None
        with suppress(AgentVisorError):
            if ours:
                free = documents.encode(Tenure())
                self._store.swap(keys.WORKER_LEASE, documents.encode(ours), free)


def _tenure_in(data: bytes | None) -> Tenure:
    with suppress(DamageError):
        return documents.decode(data, keys.WORKER_LEASE, Tenure)
    return Tenure()
