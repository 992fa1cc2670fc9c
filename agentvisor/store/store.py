"""The store's operations, over the logs of its namespaces."""

import heapq
import json
import math
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice, takewhile
from operator import call
from typing import Any, TypeVar

from agentvisor.model.errors import InvalidError
from agentvisor.storage.blobs import BlobStore, in_parallel
from agentvisor.store import keys, vectors
from agentvisor.store.commits import Changes, Version
from agentvisor.store.filters import Test, compile_filter
from agentvisor.store.items import Item, Put, Record, check_room, checked_key
from agentvisor.store.log import Cache, NamespaceLog
from agentvisor.store.namespaces import (
    WILDCARD,
    Namespace,
    checked,
    ends_with,
    starts_with,
    writable,
)

T = TypeVar("T")
R = TypeVar("R")

NAMESPACES_AT_ONCE = 32
_TICK = 2e-6  # so that items made together have distinct times, which order a search


class Store:
    """Thread-safe. Each call sees every write that returned before it began, from any process."""

    def __init__(self, blobs: BlobStore, clock: Callable[[], float] = time.time) -> None:
        self.blobs = blobs
        self.clock = clock
        self.cache = Cache()

    def log(self, namespace: Namespace) -> NamespaceLog:
        return NamespaceLog(self.blobs, self.cache, keys.log_id(namespace), namespace)

    def names(self, prefix: Namespace) -> list[Namespace]:
        """The namespaces at or under `prefix`, in order. Some may have no items left."""
        listed = self.blobs.list(keys.names_under(prefix))
        return sorted(keys.namespace_of(blob.key) for blob in listed)

    def get(self, namespace: Sequence[str], key: str, *, refresh_ttl: bool = True) -> Item | None:
        namespace, key = checked(namespace), checked_key(key)
        record = self.log(namespace).read().records.get(key)
        if record is None or not record.is_live(self.clock()):
            return None
        item = Item(namespace, key, record)
        if refresh_ttl:
            self._refresh([item])
        return item

    def write(self, namespace: Sequence[str], puts: Mapping[str, Put | None]) -> None:
        """One commit, durable on return. None deletes the key."""
        namespace = (writable if any(puts.values()) else checked)(namespace)
        for key in puts:
            checked_key(key)

        def plan(version: Version) -> Changes:
            now = self.clock()
            live = version.live(now)
            latest = max((record.created_at for record in live.values()), default=0.0)
            changes: dict[str, Record | None] = {}
            for key, put in puts.items():
                if put:
                    latest = max(now, latest + _TICK)
                    created_at = live[key].created_at if key in live else latest
                    changes[key] = live[key] = put.record(created_at, now)
                elif key in version.records:
                    changes[key] = None
                    live.pop(key, None)
            check_room(namespace, live)
            # Expired items go with any write, or they could pile up past the limits.
            return dict.fromkeys(version.records.keys() - live.keys()) | changes if changes else {}

        self.log(namespace).write(plan, self.clock())

    def search(
        self,
        prefix: Sequence[str],
        *,
        filter: Mapping[str, Any] | None = None,
        admits: Test | None = None,
        query: bytes | None = None,
        limit: int = 10,
        offset: int = 0,
        refresh_ttl: bool = True,
    ) -> list[Item]:
        """By namespace and then oldest first, or else by likeness to the packed vector `query`.

        A value must pass both `filter` and `admits`.
        """
        stop = _end_of_page(limit, offset)
        tests = [test for test in (compile_filter(filter) if filter else None, admits) if test]
        found: Iterable[Item] = self._items_under(checked(prefix))
        if tests:
            parsed = ((item, json.loads(item.record.value)) for item in found)
            found = (
                item
                for item, value in parsed
                if isinstance(value, dict) and all(test(value) for test in tests)
            )
        if query is not None:
            score = vectors.scorer(query)
            scored = (item._replace(score=score(item.record.vectors)) for item in found)
            found = heapq.nlargest(stop, scored, key=_rank)
        page = list(islice(found, offset, stop))
        if refresh_ttl:
            self._refresh(page)
        return page

    def namespaces(
        self,
        *,
        prefixes: Sequence[Sequence[str]] = (),
        suffixes: Sequence[Sequence[str]] = (),
        max_depth: int | None = None,
        limit: int = 100,
        offset: int = 0,
    ) -> list[Namespace]:
        """Those that hold an item and match every pattern, cut to `max_depth`, in order."""
        stop = _end_of_page(limit, offset)
        if max_depth is not None and max_depth < 1:
            raise InvalidError("max_depth must be at least 1")
        starts, ends = list(map(checked, prefixes)), list(map(checked, suffixes))
        fixed = tuple(takewhile(WILDCARD.__ne__, starts[0])) if starts else ()
        groups: dict[Namespace, list[Namespace]] = defaultdict(list)
        for name in self.names(fixed):
            if all(starts_with(name, p) for p in starts) and all(ends_with(name, p) for p in ends):
                groups[name[:max_depth]].append(name)
        now = self.clock()

        def if_used(cut: Namespace) -> Namespace | None:
            return cut if any(self.log(name).has_items(now) for name in groups[cut]) else None

        return list(islice(filter(None, self.in_rounds(if_used, list(groups))), offset, stop))

    def in_rounds(self, visit: Callable[[T], R], todo: Sequence[T]) -> Iterator[R]:
        """A few at a time and lazily, so that a caller who has enough reads no further."""
        for at in range(0, len(todo), NAMESPACES_AT_ONCE):
            yield from in_parallel(self.blobs, visit, todo[at : at + NAMESPACES_AT_ONCE])

    def _items_under(self, prefix: Namespace) -> Iterator[Item]:
        # The prefix is usually itself the namespace, so its log is read while the names are listed.
        first: list[Callable[[], Any]] = [lambda: self.names(prefix), self.log(prefix).read]
        names, own = in_parallel(self.blobs, call, first)
        deeper = [name for name in names if name != prefix]
        now = self.clock()
        for version in chain([own], self.in_rounds(lambda name: self.log(name).read(), deeper)):
            for key, record in sorted(version.live(now).items(), key=lambda kv: kv[1].created_at):
                yield Item(version.namespace, key, record)

    def _refresh(self, items: Iterable[Item]) -> None:
        now = self.clock()
        aging: dict[Namespace, list[str]] = defaultdict(list)
        for item in items:
            if item.record.refreshed(now):
                aging[item.namespace].append(item.key)

        def refresh(namespace: Namespace) -> None:
            def plan(version: Version) -> Changes:
                present = (key for key in aging[namespace] if key in version.records)
                return {k: new for k in present if (new := version.records[k].refreshed(now))}

            if not self.log(namespace).write_once(plan):
                self.log(namespace).write(plan, now)

        in_parallel(self.blobs, refresh, list(aging))


current: Store | None = None
"""Set once, in the agent process, whose own AWS keys may be the project's and not the stack's."""


def _end_of_page(limit: int, offset: int) -> int:
    if not all(isinstance(number, int) and 0 <= number < 2**62 for number in (limit, offset)):
        raise InvalidError("limit and offset must be whole numbers, and not negative")
    return offset + limit


def _rank(item: Item) -> float:
    return -math.inf if item.score is None else item.score
