"""What the store's tests share."""

from agentvisor.store import keys, sweeping
from agentvisor.store.items import Put
from agentvisor.store.store import Store

NOTES = ("users", "ada")
MINUTE, HOUR = 60, 3600


class Clock:
    now = 1_800_000_000.0

    def __call__(self):
        return self.now


def put(store, key, value=None, namespace=NOTES, ttl=None):
    store.write(namespace, {key: Put.of(value or {"is": key}, ttl)})


def cold(store):
    """The same items, as another process sees them."""
    return Store(store.blobs, store.clock)


def values(store, prefix=NOTES):
    found = cold(store).search(prefix, limit=10**6, refresh_ttl=False)
    return {item.key: item.fields()["value"] for item in found}


def sweep_due(store):
    due = sweeping.due_logs(store, store.clock())
    return [sweeping.sweep(store, *each) for each in due.items()]


def commits(store, namespace=NOTES):
    """Newest first."""
    return [blob.key for blob in store.blobs.list(keys.log_prefix(keys.log_id(namespace)))]
