"""What a guest can be asked about a thread that needs its graph."""

from collections.abc import Awaitable, Callable, Sequence
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.types import StateSnapshot, StateUpdate

from agentvisor.hosting.host import Host
from agentvisor.langgraph.deploys.fit import subgraph_path
from agentvisor.langgraph.hosted import wire
from agentvisor.langgraph.hosted.editing import EditSaver
from agentvisor.langgraph.hosted.questions import Questions
from agentvisor.langgraph.hosted.source import Graph
from agentvisor.langgraph.saver.address import Address
from agentvisor.langgraph.saver.checkpointer import AgentVisorCheckpointer
from agentvisor.langgraph.saver.codec import Codec
from agentvisor.model.errors import InvalidError, NotFoundError
from agentvisor.model.guest_calls import selected
from agentvisor.model.jsonable import jsonable
from agentvisor.model.runs import Question, StatusView


async def status_view(graph: Graph, host: Host) -> StatusView:
    return (await latest(graph, host))[0]


async def latest(graph: Graph, host: Host) -> tuple[StatusView, dict[str, Any]]:
    """Where the graph stands, and the same as the wire protocol's state."""
    return standing(graph, host, await graph.aget_state(Address(host.session.thread_id).config()))


def standing(
    graph: Graph, host: Host, snapshot: StateSnapshot
) -> tuple[StatusView, dict[str, Any]]:
    shown = wire.state(snapshot)
    if snapshot.created_at is None:
        return StatusView(), shown
    assert isinstance(graph.checkpointer, BaseCheckpointSaver)
    codec = Codec(graph.checkpointer.serde)
    asked = host.session.log.read(lambda view: Questions(view, codec))
    questions = {
        found.id: Question(
            id=found.id,
            value=jsonable(found.value),
            response_schema=jsonable(found.response_schema),
            task_id=task.id,
        )
        for task in snapshot.tasks
        for found in task.interrupts
        if asked.is_open(found.id)
    }
    view = StatusView(
        checkpoint_id=Address.of(snapshot.config).checkpoint_id,
        values=shown["values"],
        next=[task.name for task in snapshot.tasks],
        questions=list(questions.values()),
        output_keys=_output_keys(graph),
    )
    return view, shown


def _output_keys(graph: Graph) -> list[str] | None:
    keys = graph.output_channels
    return None if isinstance(keys, str) or keys == graph.stream_channels else list(keys)


async def state(
    graph: Graph,
    host: Host,
    namespace: str = "",
    checkpoint_id: str | None = None,
    subgraphs: bool = False,
    select: Sequence[str] = (),
) -> dict[str, Any]:
    config = await _config(graph, Address(host.session.thread_id, namespace, checkpoint_id))
    snapshot: StateSnapshot = await graph.aget_state(config, subgraphs=subgraphs)
    if checkpoint_id and snapshot.created_at is None:
        raise NotFoundError(f"checkpoint {checkpoint_id!r} was not found")
    return selected(wire.state(snapshot), select)


async def history(
    graph: Graph,
    host: Host,
    limit: int,
    namespace: str = "",
    before: str | None = None,
    metadata: dict[str, Any] | None = None,
    checkpoint_id: str | None = None,
    select: Sequence[str] = (),
) -> list[dict[str, Any]]:
    at = Address(host.session.thread_id, namespace)
    if before and not host.session.log.read(lambda view: view.stored((namespace, before))):
        raise NotFoundError(f"checkpoint {before!r} was not found")
    bound = at._replace(checkpoint_id=before).config() if before else None
    config = await _config(graph, at._replace(checkpoint_id=checkpoint_id))
    found = graph.aget_state_history(config, filter=metadata, before=bound, limit=limit)
    return [selected(wire.state(snapshot), select) async for snapshot in found]


async def edit(
    graph: Graph,
    host: Host,
    supersteps: list[list[dict[str, Any]]],
    namespace: str = "",
    checkpoint_id: str | None = None,
) -> dict[str, Any] | None:
    """An edit of an old checkpoint is a fork: it becomes the head, and the old branch stays."""
    config = await _config(graph, Address(host.session.thread_id, namespace, checkpoint_id))
    is_there = host.session.log.read(lambda view: view.get(namespace, checkpoint_id))
    if (checkpoint_id or namespace) and not is_there:
        raise NotFoundError(f"checkpoint {checkpoint_id or namespace!r} was not found")
    updates = [[StateUpdate(u["values"], u["as_node"]) for u in step] for step in supersteps]
    assert isinstance(graph.checkpointer, AgentVisorCheckpointer)
    graph.checkpointer = EditSaver(graph.checkpointer)
    made = await graph.abulk_update_state(config, updates)
    host.close()
    if failure := host.own_cursor.failure:
        raise failure
    return wire.checkpoint(made)


async def _config(graph: Graph, at: Address) -> RunnableConfig:
    names = subgraph_path(at.namespace)
    if names and names not in [name async for name, _ in graph.aget_subgraphs(recurse=True)]:
        raise InvalidError(f"the graph has no subgraph {names!r}")
    return at.config()


BY_NAME: dict[str, Callable[..., Awaitable[Any]]] = {
    "standing": status_view,
    "state": state,
    "history": history,
    "edit": edit,
}
