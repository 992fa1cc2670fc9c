"""The forms that an entry of `langgraph.json` may take: a graph, a builder, or a factory."""

import inspect
from collections.abc import AsyncIterator, Callable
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
from langgraph.graph.state import CompiledStateGraph
from langgraph.pregel import Pregel

from agentvisor.hosting import host as hosts
from agentvisor.langgraph import private_api
from agentvisor.langgraph.deploys.migrating import Migrations
from agentvisor.langgraph.hosted import ambient, factories
from agentvisor.langgraph.hosted.allowlist import allowlist_of
from agentvisor.langgraph.saver.address import configurable
from agentvisor.langgraph.saver.checkpointer import AgentVisorCheckpointer
from agentvisor.langgraph.store.hosted import hosted_store
from agentvisor.model.errors import InvalidError
from agentvisor.project import config as projects
from agentvisor.project.migrations import declared_changes

Graph = Pregel[Any, Any, Any, Any]

_UNNAMED = "LangGraph"


@asynccontextmanager
async def hosted_graph(
    source: Any, config: RunnableConfig, runtime: Callable[..., object]
) -> AsyncIterator[tuple[Graph, AgentVisorCheckpointer]]:
    """`runtime` makes a factory's `ServerRuntime`, given its `user` and `store`."""
    async with AsyncExitStack() as stack:
        graph, store = source, await stack.enter_async_context(hosted_store())
        with ambient.configured(private_api.with_store(config, store)):
            if not factories.is_graph(source):
                user = configurable(config)["langgraph_auth_user"]
                graph = factories.call(source, config, runtime(user=user, store=store))
            if inspect.isawaitable(graph):
                graph = await graph
            cleans_up = isinstance(graph, AbstractAsyncContextManager | AbstractContextManager)
            if isinstance(graph, AbstractAsyncContextManager):
                graph = await stack.enter_async_context(graph)
            elif isinstance(graph, AbstractContextManager):
                graph = stack.enter_context(graph)
        if isinstance(graph, StateGraph):
            graph = graph.compile()
        if not isinstance(graph, Pregel):
            raise InvalidError(f"the factory returned a {type(graph).__name__}, not a graph")
        if graph.name == _UNNAMED:  # traces, callback events and schemas show the name
            graph.name = configurable(config)["graph_id"]
        theirs = graph.checkpointer
        serde = theirs.serde if isinstance(theirs, BaseCheckpointSaver) else None
        saver = AgentVisorCheckpointer(serde=serde)
        saver.serde = saver.with_allowlist(allowlist_of(graph)).serde
        graph.checkpointer = saver
        project, agent = projects.current, configurable(config)["graph_id"]
        # With no thread the graph is being described, and its old names are no part of that.
        if project and hosts.current and (changes := declared_changes(project).get(agent)):
            saver.backend.migrations = Migrations(project, graph, changes)
        if (host := hosts.current) and host.attempt:
            saver.backend.defers = isinstance(graph, CompiledStateGraph)
            if cleans_up:  # which is the user's code, so the last step is saved first
                stack.callback(host.close)
        if graph.store is None:
            graph.store = store
            stack.callback(setattr, graph, "store", None)
        yield graph, saver
