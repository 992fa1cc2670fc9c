"""Removing bytes from the store: what was replaced, deleted or has expired, and whole namespaces.

Writers leave reminders that sort by time, so a pass visits only the namespaces that have work.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import takewhile
from typing import NamedTuple

from agentvisor.store import keys
from agentvisor.store.log import NamespaceLog
from agentvisor.store.namespaces import AddressError, Namespace, checked
from agentvisor.store.store import Store


class Swept(NamedTuple):
    freed_bytes: int
    written_bytes: int


def due_logs(store: Store, by: float) -> dict[str, list[str]]:
    """The ids of the logs that are due, each with its reminders."""
    later = keys.reminders_at(math.floor(by) + 1)
    due = defaultdict(list)
    for blob in takewhile(lambda blob: blob.key < later, store.blobs.list(keys.DUE)):
        due[keys.log_of(blob.key)].append(blob.key)
    return due


def sweep(store: Store, log: str, reminders: Sequence[str] = ()) -> Swept:
    """Leave one object that holds the live items. It is safe beside writers, and to repeat."""
    swept = _sweep(store, NamespaceLog(store.blobs, store.cache, log), erasing=False)
    store.blobs.delete(reminders)
    return swept


def rehearse(store: Store, log: str) -> Swept:
    """What `sweep` would free and write. It changes nothing."""
    version = NamespaceLog(store.blobs, store.cache, log).read()
    expired = dict.fromkeys(version.records.keys() - version.live(store.clock()).keys())
    whole = version.followed_by(log, version.namespace, expired, None, whole=True)
    stored = sum(blob.size for blob in store.blobs.list(keys.log_prefix(log)))
    return Swept(stored, len(whole.chain[0].encode()))


def erase(
    store: Store, prefix: Sequence[str], check: Callable[[Namespace], None] = lambda _: None
) -> int:
    """Erase a namespace and those under it, damaged or not. Returns how many there were.

    `check` is first shown each of them, and may refuse the whole by raising.
    """
    if not (prefix := checked(prefix)):
        raise AddressError("name the namespace to erase: it needs at least one label")
    names = set(store.names(prefix))
    has_log = store.log(prefix).newest_number()  # it has no name if an erasure was cut short
    todo = sorted(names | {prefix} if has_log else names)
    for name in todo:
        check(name)
    list(store.in_rounds(lambda name: _sweep(store, store.log(name), erasing=True), todo))
    return len(names)


def _sweep(store: Store, log: NamespaceLog, *, erasing: bool) -> Swept:
    blobs = store.blobs
    version, written_bytes = log.rewrite(store.clock(), erasing=erasing)
    older = list(blobs.list(keys.log_prefix(log.id), after=keys.commit(log.id, version.number)))
    blobs.delete(blob.key for blob in older)
    if log.namespace and not version.records:
        blobs.delete([keys.name(log.namespace)])
        version = log.read()  # a writer may have come back before the name was deleted
    if version.records:
        blobs.put(keys.name(version.namespace), b"")
    return Swept(sum(blob.size for blob in older), written_bytes)
