"""The live set's values, at a cost that follows what changed and not how many heads are open."""

from msgspec import structs

from agentvisor.storage.format.records import Entry, Value
from agentvisor.storage.log.snapshot import Snapshot


class LiveSet:
    """Snapshots and entries never change once shared, so it knows them by identity."""

    def __init__(self) -> None:
        self._snapshot: Snapshot | None = None
        self._values: frozenset[Value] = frozenset()
        self._heads: dict[str, tuple[Entry, frozenset[Value]]] = {}

    def of(self, snapshot: Snapshot) -> frozenset[Value]:
        if snapshot is not self._snapshot:
            self._heads = {
                namespace: known
                if (known := self._heads.get(namespace)) and known[0] is head
                else (head, frozenset(head.all_values()))
                for namespace, head in snapshot.heads.items()
            }
            others = frozenset(structs.replace(snapshot, heads={}).live_values())
            self._values = others.union(*[values for _, values in self._heads.values()])
            self._snapshot = snapshot
        return self._values
