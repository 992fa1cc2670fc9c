"""Editing a graph's state. An edit is drafted whole, and then committed or only shown."""

from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.channels import BinaryOperatorAggregate, DeltaChannel
from langgraph.constants import END, START
from langgraph.graph.message import add_messages
from langgraph.graph.state import CompiledStateGraph
from langgraph.pregel import Pregel
from langgraph.types import Command, Overwrite, StateUpdate

from agentvisor.hosting.host import Host
from agentvisor.hosting.marks import check_head
from agentvisor.langgraph.deploys.fit import subgraph_path
from agentvisor.langgraph.hosted import inspection, wire
from agentvisor.langgraph.hosted.pauses import carrying
from agentvisor.langgraph.hosted.source import Graph
from agentvisor.langgraph.saver.address import Address
from agentvisor.model.errors import InvalidError, NotFoundError

_EDITOR = "__edit__"
"""The node that an edit is made as when it chooses what runs next."""


async def edit(
    graph: Graph,
    host: Host,
    supersteps: list[list[dict[str, Any]]],
    namespace: str = "",
    checkpoint_id: str | None = None,
    expected_head: str | None = None,
    is_preview: bool = False,
) -> dict[str, Any] | None:
    """An edit of an old checkpoint is a fork: it becomes the head, and the old branch stays."""
    check_head(host.session.log, expected_head)
    at = Address(host.session.thread_id, namespace, checkpoint_id)
    config = await inspection.config_at(graph, at)
    is_there = host.session.log.read(lambda view: view.get(namespace, checkpoint_id))
    if (checkpoint_id or namespace) and not is_there:
        raise NotFoundError(f"checkpoint {checkpoint_id or namespace!r} was not found")
    edited = await _graph_at(graph, config)
    updates = [[_update(edited, **update) for update in step] for step in supersteps]
    stood_in_for = {update.as_node for step in updates for update in step}
    with host.session.drafting():
        async with carrying.questions_over(graph, host, at, stood_in_for):
            made = await graph.abulk_update_state(config, updates)
    state = await graph.aget_state(at._replace(checkpoint_id=None).config())
    inspection.check_values(edited, state.values)
    if is_preview:
        return wire.state(state)
    host.commit()
    host.close()
    return wire.checkpoint(made)


async def _graph_at(root: Graph, config: RunnableConfig) -> Graph:
    path = subgraph_path(Address.of(config).namespace)
    async for name, graph in root.aget_subgraphs(recurse=True):
        if name == path and isinstance(graph, Pregel):
            return graph
    return root


def _update(
    graph: Graph,
    values: Any,
    as_node: str | None,
    replace: dict[str, Any] | None = None,
    goto: list[str] | None = None,
) -> StateUpdate:
    if replace:
        values = (values or {}) | {key: _replacing(graph, key, v) for key, v in replace.items()}
    if not goto:
        return StateUpdate(values, as_node)
    if not isinstance(graph, CompiledStateGraph):
        raise InvalidError("goto is for a StateGraph, and this graph is not one")
    if unknown := set(goto) - {END, *graph.builder.nodes}:
        raise InvalidError(f"the graph has no node {min(unknown)!r}")
    # A node's first writer applies its update and its `Command`. The others are its edges.
    model = graph.nodes[next(iter(graph.builder.nodes), START)]
    graph.nodes[_EDITOR] = model.copy({"triggers": [], "writers": model.writers[:1]})
    return StateUpdate(Command(update=values, goto=goto), _EDITOR)  # type: ignore[arg-type]


def _replacing(graph: Graph, key: str, value: Any) -> Any:
    channel = graph.channels.get(key)
    if channel is None:
        raise InvalidError(f"the state has no key {key!r} to replace")
    if getattr(channel, "operator", None) is add_messages:  # which makes messages of JSON
        value = add_messages([], value)
    has_reducer = isinstance(channel, BinaryOperatorAggregate | DeltaChannel)
    return Overwrite(value) if has_reducer else value
