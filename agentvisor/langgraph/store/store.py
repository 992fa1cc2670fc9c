"""LangGraph's `BaseStore`, on the bucket."""

import asyncio
import os
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, Self

from langgraph.store.base import BaseStore, IndexConfig, Op, Result, TTLConfig, ensure_embeddings

from agentvisor.environment import load_settings
from agentvisor.langgraph.store.batch import Batch
from agentvisor.langgraph.store.index import Index, Vectors
from agentvisor.model.errors import ConfigError, InvalidError
from agentvisor.project.config import Project
from agentvisor.project.importing import load_object
from agentvisor.storage.blobs import BlobStore, open_store
from agentvisor.store import store as stores
from agentvisor.store import sweeping
from agentvisor.store.config import StoreConfig
from agentvisor.store.store import Store

Place = str | os.PathLike[str] | BlobStore


class AgentVisorStore(BaseStore):
    """Long-term memory in S3 or a folder. It is sync and async, thread-safe, and needs no Temporal.

    Args:
        place: `s3://bucket/prefix`, or a folder. Defaults to the stack's `storage.url`, where
            hosted graphs and the `/store` routes keep their items.
        index: `{"dims", "embed", "fields"}`, for semantic search. Without it a query is ignored.
        ttl: `{"default_ttl", "refresh_on_read"}`, in minutes. Without it items last for ever.
    """

    supports_ttl = True

    def __init__(
        self,
        place: Place | None = None,
        *,
        index: IndexConfig | None = None,
        ttl: TTLConfig | None = None,
    ) -> None:
        self.ttl_config = ttl
        self.index: Index | None = None
        if index:
            if "dims" not in index or "embed" not in index:
                raise ConfigError('a store\'s index needs "dims" and "embed"')
            self.index = Index(index["dims"], index.get("fields"), lambda: index["embed"])
        self._place = place
        self._opened: Store | None = None

    @classmethod
    def from_project(
        cls, project: Project | str | Path = "langgraph.json", place: Place | None = None
    ) -> Self:
        """With the `store.index` and `store.ttl` of a `langgraph.json`, as a hosted graph has."""
        project = project if isinstance(project, Project) else Project.load(project)
        config = StoreConfig.parse(project.section("store"))
        ttl = TTLConfig(
            default_ttl=config.ttl.default_ttl, refresh_on_read=config.ttl.refresh_on_read
        )
        store = cls(place, ttl=ttl)
        if index := config.index:
            store.index = Index(
                index.dims, index.fields, partial(_load_embed, project, index.embed)
            )
        return store

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        batch, vectors = Batch(ops, self.index), Vectors({}, {})
        if self.index and (batch.documents or batch.queries):
            vectors = self.index.embed(batch.documents, batch.queries)
        return batch.run(self._store, vectors)

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        batch, vectors = Batch(ops, self.index), Vectors({}, {})
        if self.index and (batch.documents or batch.queries):
            vectors = await self.index.aembed(batch.documents, batch.queries)
        return await asyncio.to_thread(lambda: batch.run(self._store, vectors))

    def erase(self, namespace: Sequence[str]) -> int:
        """Remove every byte of a namespace and of those under it. Returns how many there were."""
        return sweeping.erase(self._store_that_may_delete(), namespace)

    def sweep(self) -> int:
        """Free what was replaced, deleted or has expired, as a stack does hourly. Returns bytes."""
        store = self._store_that_may_delete()
        due = sweeping.due_logs(store, store.clock())
        return sum(sweeping.sweep(store, *each).freed_bytes for each in due.items())

    @property
    def _store(self) -> Store:
        """Opened on first use, so that a module can make one as it is imported."""
        if self._opened is None:
            hosted = stores.current if self._place is None else None
            self._opened = hosted or Store(_blobs(self._place))
        return self._opened

    def _store_that_may_delete(self) -> Store:
        if self._store is stores.current:
            raise InvalidError(
                "a hosted agent may not remove the bucket's objects: delete the items, "
                "or erase the namespace through the HTTP API"
            )
        return self._store


def _blobs(place: Place | None) -> BlobStore:
    if place is None:
        return open_store(load_settings().storage.url)
    if not isinstance(place, str | os.PathLike):
        return place
    location = os.fspath(place)
    return open_store(location if "://" in location else Path(location).absolute().as_uri())


def _load_embed(project: Project, embed: str) -> Any:
    """Anything but a file is `provider:model`, whose model may hold a slash."""
    names_file = embed.rpartition(":")[0].strip().endswith(".py")
    try:
        return ensure_embeddings(load_object(project, embed) if names_file else embed)
    except Exception as error:
        raise InvalidError(
            f"store.index.embed failed to load from {embed}: {type(error).__name__}: {error}"
        ) from error
