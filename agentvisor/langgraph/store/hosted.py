"""A hosted graph's store, and the part of a `/store` request that runs user code."""

import asyncio
import base64
import inspect
import os
from collections.abc import AsyncIterator
from contextlib import (
    AbstractAsyncContextManager,
    AbstractContextManager,
    AsyncExitStack,
    asynccontextmanager,
)
from typing import Any

from langgraph.store.base import BaseStore
from pydantic_core import to_jsonable_python

from agentvisor.langgraph.store.index import Fields
from agentvisor.langgraph.store.store import AgentVisorStore
from agentvisor.model.errors import InvalidError
from agentvisor.model.guest_calls import STORE_EMBED
from agentvisor.project import config as projects
from agentvisor.project.config import Project
from agentvisor.project.importing import load_object
from agentvisor.store.config import StoreConfig


@asynccontextmanager
async def hosted_store() -> AsyncIterator[BaseStore]:
    """The one on the bucket, unless the project's `store.path` names another."""
    project = projects.current
    path = StoreConfig.parse(project.section("store")).path if project else None
    if project is None or path is None:
        yield AgentVisorStore.from_project(project) if project else AgentVisorStore()
        return
    async with AsyncExitStack() as stack:
        store = load_object(project, path)
        store = store() if callable(store) and not hasattr(store, "__aenter__") else store
        if inspect.isawaitable(store):
            store = await store
        if isinstance(store, AbstractAsyncContextManager):
            store = await stack.enter_async_context(store)
        elif isinstance(store, AbstractContextManager):
            store = stack.enter_context(store)
        if not isinstance(store, BaseStore):
            raise InvalidError(f"store.path gave a {type(store).__name__}, not a BaseStore")
        yield store


def answer(project: Project, name: str, arguments: dict[str, Any]) -> Any:
    """Packed vectors in base64, or else the result of a method of the project's own store."""
    os.chdir(project.folder)
    if name == STORE_EMBED:
        return [base64.b64encode(vector).decode() for vector in _embed(project, **arguments)]
    return asyncio.run(_call(**arguments))


def _embed(
    project: Project, query: str | None = None, value: str = "{}", fields: Fields = None
) -> list[bytes]:
    if (index := AgentVisorStore.from_project(project).index) is None:
        return []
    if query:
        return [index.embed([], [query]).queries[query]]
    return list(index.embed(index.texts(value.encode(), fields), []).documents.values())


async def _call(method: str, namespace: list[str] | None = None, **options: Any) -> Any:
    labels = () if namespace is None else (tuple(namespace),)
    options |= {name: tuple(options[name]) for name in ("prefix", "suffix") if options.get(name)}
    async with hosted_store() as store:
        result = await getattr(store, f"a{method}")(*labels, **options)
    return to_jsonable_python(result, fallback=lambda item: item.dict())
