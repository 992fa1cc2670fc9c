"""What a guest can be asked about a thread that needs its graph."""

from collections.abc import Awaitable, Callable, Sequence
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.graph.state import CompiledStateGraph
from langgraph.types import StateSnapshot
from pydantic import BaseModel, ValidationError

from agentvisor.hosting.host import Host
from agentvisor.langgraph.deploys.asking import pauses_in
from agentvisor.langgraph.deploys.fit import subgraph_path
from agentvisor.langgraph.hosted import wire
from agentvisor.langgraph.hosted.pauses.questions import Questions
from agentvisor.langgraph.hosted.source import Graph
from agentvisor.langgraph.saver.address import Address
from agentvisor.langgraph.saver.codec import Codec
from agentvisor.model.display.jsonable import jsonable
from agentvisor.model.errors import InvalidError, NotFoundError
from agentvisor.model.guest_calls import selected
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
    terms = {pause.shown_id: pause.terms for pause in host.session.log.read(pauses_in).values()}
    questions = {
        found.id: Question(
            id=found.id,
            value=jsonable(found.value),
            response_schema=jsonable(found.response_schema),
            task_id=task.id,
            terms=terms.get(found.id),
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


def check_values(graph: Graph, values: Any) -> None:
    """Raise if a pydantic state refuses them. LangGraph looks only when a node is about to run."""
    schema = graph.builder.state_schema if isinstance(graph, CompiledStateGraph) else None
    if isinstance(schema, type) and issubclass(schema, BaseModel):
        try:
            schema(**values)
        except ValidationError as error:
            if any(each["type"] != "missing" for each in error.errors()):  # a node may yet fill it
                raise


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
    config = await config_at(graph, Address(host.session.thread_id, namespace, checkpoint_id))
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
    config = await config_at(graph, at._replace(checkpoint_id=checkpoint_id))
    found = graph.aget_state_history(config, filter=metadata, before=bound, limit=limit)
    return [selected(wire.state(snapshot), select) async for snapshot in found]


async def config_at(graph: Graph, at: Address) -> RunnableConfig:
    names = subgraph_path(at.namespace)
    if names and names not in [name async for name, _ in graph.aget_subgraphs(recurse=True)]:
        raise InvalidError(f"the graph has no subgraph {names!r}")
    return at.config()


BY_NAME: dict[str, Callable[..., Awaitable[Any]]] = {
    "standing": status_view,
    "state": state,
    "history": history,
}
