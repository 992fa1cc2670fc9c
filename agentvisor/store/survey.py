"""Reading the whole store, to verify it and to measure it. No schedule does this."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from agentvisor.model.errors import DamageError
from agentvisor.store import keys
from agentvisor.store.items import size_of
from agentvisor.store.log import Cache, NamespaceLog
from agentvisor.store.namespaces import Namespace
from agentvisor.store.store import Store


class Finding(NamedTuple):
    log: str
    namespace: Namespace
    """Empty if nothing names the log, as after an erasure."""
    stored_bytes: int
    garbage_bytes: int = 0
    items: int = 0
    logical_bytes: int = 0
    damage: str | None = None

    @property
    def name(self) -> str:
        return ".".join(self.namespace) or keys.log_prefix(self.log)


def stored_logs(store: Store) -> dict[str, dict[str, int]]:
    """The size of every object, by its log's id and its key."""
    logs: dict[str, dict[str, int]] = defaultdict(dict)
    for key, size, _ in store.blobs.list(keys.LOGS):
        logs[keys.log_of(key)][key] = size
    return logs


def survey(store: Store) -> Iterator[Finding]:
    """Every log that has a name, an item or damage, read afresh."""
    logs = stored_logs(store)
    names = {keys.log_id(name): name for name in store.names(())}

    def examine(log: str) -> Finding:
        finding = Finding(log, names.get(log, ()), sum(logs[log].values()))
        try:
            version = NamespaceLog(store.blobs, Cache(), log).read()
        except DamageError as error:
            return finding._replace(damage=str(error))
        if version.records and log not in names:
            name = keys.name(version.namespace)
            if store.blobs.get(name) is None:
                finding = finding._replace(damage=f"{store.blobs.url}{name} is missing")
        needed = sum(logs[log].get(keys.commit(log, link.number), 0) for link in version.chain)
        live = version.live(store.clock())
        return finding._replace(
            namespace=finding.namespace or version.namespace,
            garbage_bytes=finding.stored_bytes - needed,
            items=len(live),
            logical_bytes=size_of(live),
        )

    found = store.in_rounds(examine, list(logs))
    return (finding for finding in found if finding.namespace or finding.damage)
