"""The forms that an entry of `langgraph.json` may take: a graph, a builder, or a factory."""

import inspect
from collections.abc import AsyncIterator
from contextlib import (
    AbstractAsyncContextManager,
    AbstractContextManager,
    AsyncExitStack,
    asynccontextmanager,
)
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.graph import StateGraph
from langgraph.pregel import Pregel

from agentvisor.langgraph.hosted.allowlist import allowlist_of
from agentvisor.langgraph.saver.checkpointer import AgentVisorCheckpointer
from agentvisor.langgraph.store.hosted import hosted_store
from agentvisor.model.errors import InvalidError

Graph = Pregel[Any, Any, Any, Any]


def is_graph_source(source: object) -> bool:
    """A function is a factory if it takes nothing, takes a config, or says it returns a graph."""
    if isinstance(source, Pregel | StateGraph):
        return True
    if not inspect.isfunction(source):
        return False
    signature = inspect.signature(source)
    returned = str(signature.return_annotation)
    if any(name in returned for name in ("StateGraph", "Pregel", "CompiledGraph")):
        return True
    return all(map(_is_config, signature.parameters.values()))


@asynccontextmanager
async def hosted_graph(
    source: Any, config: RunnableConfig
) -> AsyncIterator[tuple[Graph, AgentVisorCheckpointer]]:
    async with AsyncExitStack() as stack:
        graph = source
        if inspect.isfunction(source):
            parameters = inspect.signature(source).parameters.values()
            graph = source(*(config for parameter in parameters if _is_config(parameter)))
        if inspect.isawaitable(graph):
            graph = await graph
        if isinstance(graph, AbstractAsyncContextManager):
            graph = await stack.enter_async_context(graph)
        elif isinstance(graph, AbstractContextManager):
            graph = stack.enter_context(graph)
        if isinstance(graph, StateGraph):
            graph = graph.compile()
        if not isinstance(graph, Pregel):
            raise InvalidError(f"the factory returned a {type(graph).__name__}, not a graph")
        theirs = graph.checkpointer
        serde = theirs.serde if isinstance(theirs, BaseCheckpointSaver) else None
        saver = AgentVisorCheckpointer(serde=serde)
        saver.serde = saver.with_allowlist(allowlist_of(graph)).serde
        graph.checkpointer = saver
        if graph.store is None:
            graph.store = await stack.enter_async_context(hosted_store())
            stack.callback(setattr, graph, "store", None)
        yield graph, saver


def _is_config(parameter: inspect.Parameter) -> bool:
    return parameter.name == "config" or "RunnableConfig" in str(parameter.annotation)
