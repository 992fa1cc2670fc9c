"""The store behind the `/store` routes. Whatever needs the project's code is asked of a guest."""

import base64
import threading
from collections.abc import Callable
from functools import cache
from typing import Any

from cachetools import TTLCache, cached

from agentvisor.api.errors import UnsupportedError
from agentvisor.model.access.filters import MetadataFilter
from agentvisor.model.guest_calls import STORE_CALL, STORE_CONFIG, STORE_EMBED, Query
from agentvisor.store import sweeping
from agentvisor.store.config import StoreConfig
from agentvisor.store.filters import compile_filter
from agentvisor.store.items import Put, checked_key
from agentvisor.store.namespaces import Namespace
from agentvisor.store.store import Store
from agentvisor.temporal.services import shared_services
from agentvisor.threads.agents import Agents

Json = dict[str, Any]

_CONFIG_SECONDS = 60


class BucketItems:
    def __init__(self, store: Store, agents: Agents, config: StoreConfig) -> None:
        self._store = store
        self._agents = agents
        self._config = config

    def put(
        self, namespace: Namespace, key: str, value: Json, index: Any, ttl: float | None
    ) -> None:
        put = Put.of(value, self._config.ttl.default_ttl if ttl is None else ttl)
        checked_key(key)
        if self._config.index and index is not False:
            put = put.with_vectors(self._embed(value=put.value.decode(), fields=index))
        self._store.write(namespace, {key: put})

    def get(self, namespace: Namespace, key: str, refresh_ttl: bool | None) -> Json | None:
        item = self._store.get(namespace, key, refresh_ttl=self._refreshes(refresh_ttl))
        return item.fields() if item else None

    def delete(self, namespace: Namespace, key: str) -> None:
        self._store.write(namespace, {key: None})

    def search(
        self,
        prefix: Namespace,
        allowed: MetadataFilter,
        *,
        query: str | None,
        refresh_ttl: bool | None,
        **options: Any,
    ) -> list[Json]:
        compile_filter(options["filter"] or {})  # a bad one should cost no call to a model
        embedded = self._embed(query=query) if query and self._config.index else []
        found = self._store.search(
            prefix,
            query=next(iter(embedded), None),
            admits=allowed.admits if allowed else None,
            refresh_ttl=self._refreshes(refresh_ttl),
            **options,
        )
        return [item.fields() | {"score": item.score} for item in found]

    def namespaces(self, prefix: Namespace, suffix: Namespace, **page: Any) -> list[Namespace]:
        return self._store.namespaces(prefixes=[prefix], suffixes=[suffix], **page)

    def erase(self, namespace: Namespace, check: Callable[[Namespace], None]) -> int:
        return sweeping.erase(self._store, namespace, check)

    def _refreshes(self, asked: bool | None) -> bool:
        return self._config.ttl.refresh_on_read if asked is None else asked

    def _embed(self, **arguments: Any) -> list[bytes]:
        answer = self._agents.ask(Query(name=STORE_EMBED, arguments=arguments))
        return list(map(base64.b64decode, answer.value))


class ProjectItems:
    """The store that `store.path` names, which only a guest can open."""

    def __init__(self, agents: Agents) -> None:
        self._agents = agents

    def put(
        self, namespace: Namespace, key: str, value: Json, index: Any, ttl: float | None
    ) -> None:
        lifetime = {} if ttl is None else {"ttl": ttl}
        self._call("put", namespace=namespace, key=key, value=value, index=index, **lifetime)

    def get(self, namespace: Namespace, key: str, refresh_ttl: bool | None) -> Json | None:
        return self._call("get", namespace=namespace, key=key, refresh_ttl=refresh_ttl) or None

    def delete(self, namespace: Namespace, key: str) -> None:
        self._call("delete", namespace=namespace, key=key)

    def search(self, prefix: Namespace, allowed: MetadataFilter, **options: Any) -> list[Json]:
        found = self._call("search", namespace=prefix, **options)
        return [item for item in found if allowed.admits(item["value"])]

    def namespaces(self, **options: Any) -> list[Namespace]:
        return list(map(tuple, self._call("list_namespaces", **options)))

    def erase(self, namespace: Namespace, check: Callable[[Namespace], None]) -> int:
        raise UnsupportedError("erasing a namespace of the store at store.path is not supported")

    def _call(self, method: str, **options: Any) -> Any:
        return self._agents.ask(
            Query(name=STORE_CALL, arguments={"method": method, **options})
        ).value


def open_items(agents: Agents) -> BucketItems | ProjectItems:
    config = _config(agents.anonymous)
    return ProjectItems(agents) if config.path else BucketItems(_shared_store(), agents, config)


@cached(TTLCache(1, _CONFIG_SECONDS), lock=threading.Lock())
def _config(agents: Agents) -> StoreConfig:
    """Only the guest's bundle is sure to hold `langgraph.json`."""
    return StoreConfig.parse(agents.ask(Query(name=STORE_CONFIG)).value)


@cache
def _shared_store() -> Store:
    return Store(shared_services().store)
