"""A batch of LangGraph's store operations: all checked and embedded before any is written."""

from collections import defaultdict
from collections.abc import Iterable

from langgraph.store.base import (
    GetOp,
    Item,
    ListNamespacesOp,
    Op,
    PutOp,
    Result,
    SearchItem,
    SearchOp,
)

from agentvisor.langgraph.store.index import Index, Vectors
from agentvisor.storage.blobs import in_parallel
from agentvisor.store import namespaces
from agentvisor.store.filters import compile_filter
from agentvisor.store.items import Put, checked_key
from agentvisor.store.namespaces import Namespace
from agentvisor.store.store import Store


class Batch:
    """As in LangGraph's own stores, the reads come first, and the last put to a key wins."""

    def __init__(self, ops: Iterable[Op], index: Index | None) -> None:
        self._ops = list(ops)
        self._puts: dict[Namespace, dict[str, Put | None]] = defaultdict(dict)
        self._texts: dict[tuple[Namespace, str], list[str]] = {}
        queries = []
        for op in self._ops:
            if isinstance(op, PutOp):
                self._add_put(op, index)
            elif isinstance(op, SearchOp) and op.query and index:
                compile_filter(op.filter or {})  # a bad one should cost no call to a model
                queries.append(op.query)
        self.documents = list(dict.fromkeys(t for texts in self._texts.values() for t in texts))
        self.queries = list(dict.fromkeys(queries))

    def run(self, store: Store, vectors: Vectors) -> list[Result]:
        for (namespace, key), texts in self._texts.items():
            if put := self._puts[namespace][key]:
                self._puts[namespace][key] = put.with_vectors([vectors.documents[t] for t in texts])
        results = list(store.in_rounds(lambda op: _read(store, op, vectors), self._ops))
        in_parallel(store.blobs, lambda name: store.write(name, self._puts[name]), list(self._puts))
        return results

    def _add_put(self, op: PutOp, index: Index | None) -> None:
        put = None if op.value is None else Put.of(op.value, op.ttl)
        namespace = (namespaces.writable if put else namespaces.checked)(op.namespace)
        key = checked_key(op.key)
        self._puts[namespace][key] = put
        self._texts[namespace, key] = index.texts(put.value, op.index) if put and index else []


def _read(store: Store, op: Op, vectors: Vectors) -> Result:
    if isinstance(op, PutOp):
        return None
    if isinstance(op, GetOp):
        item = store.get(op.namespace, op.key, refresh_ttl=op.refresh_ttl)
        return Item(**item.fields()) if item else None
    if isinstance(op, ListNamespacesOp):
        conditions = op.match_conditions or ()
        return store.namespaces(
            prefixes=[each.path for each in conditions if each.match_type == "prefix"],
            suffixes=[each.path for each in conditions if each.match_type == "suffix"],
            max_depth=op.max_depth,
            limit=op.limit,
            offset=op.offset,
        )
    found = store.search(
        op.namespace_prefix,
        filter=op.filter,
        query=vectors.queries.get(op.query or ""),
        limit=op.limit,
        offset=op.offset,
        refresh_ttl=op.refresh_ttl,
    )
    return [SearchItem(**item.fields(), score=item.score) for item in found]
