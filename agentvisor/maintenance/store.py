"""Compaction and retention of the long-term store. One sweep of a namespace does both."""

from datetime import datetime

from agentvisor.maintenance.passes import Effect
from agentvisor.storage.blobs import BlobStore
from agentvisor.store import keys, survey, sweeping
from agentvisor.store.store import Store


class StorePass:
    """The namespaces that are due by that time, or all of them. A visit is named by its prefix."""

    def __init__(self, blobs: BlobStore, due_by: datetime | None, *, dry_run: bool = False) -> None:
        self._store = store = Store(blobs)
        self._dry_run = dry_run
        self._reminders = sweeping.due_logs(store, due_by.timestamp()) if due_by else {}
        logs = self._reminders if due_by else survey.stored_logs(store)
        self.prefixes = list(map(keys.log_prefix, logs))

    def job(self, prefix: str) -> Effect:
        log = keys.log_of(prefix)
        if self._dry_run:
            swept = sweeping.rehearse(self._store, log)
        else:
            swept = sweeping.sweep(self._store, log, self._reminders.get(log, ()))
        return Effect(swept.freed_bytes, written_bytes=swept.written_bytes)
