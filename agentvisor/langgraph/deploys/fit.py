"""Whether a graph can carry a saved step on, judged without running a node.

LangGraph passes over a channel or a node that it does not know, and then reports success.
"""

import re
from collections.abc import Container, Iterator
from typing import Any

from langgraph.checkpoint.base import CheckpointTuple
from langgraph.checkpoint.serde.types import INTERRUPT, TASKS
from langgraph.pregel import Pregel
from langgraph.types import Interrupt, PregelTask, Send, StateSnapshot
from pydantic import ValidationError

from agentvisor.hosting.deploys import StateMisfitError
from agentvisor.langgraph.private_api import PULLED, PUSHED, snapshot_of
from agentvisor.langgraph.saver.address import Address
from agentvisor.langgraph.saver.checkpointer import AgentVisorCheckpointer
from agentvisor.langgraph.saver.codec import Codec
from agentvisor.langgraph.saver.held import CALLER
from agentvisor.model.errors import AgentVisorError
from agentvisor.storage.format.records import Entry

Graph = Pregel[Any, Any, Any, Any]

TRIGGER, JOIN = "branch:to:", "join:"


async def misfits(
    graph: Graph, saver: AgentVisorCheckpointer, at: Address, *, validates: bool = True
) -> list[str]:
    """Those of the step that is under way, and of the subgraphs that are nodes of that step."""
    entry = _entry(saver, at)
    if entry is None or not entry.checkpoint.unfinished:
        return []
    try:
        saved = await saver.aget_tuple(at.config())
    except StateMisfitError as error:  # from a migration
        return error.problems
    assert saved is not None
    place, refused = _place(at.namespace), []
    try:
        snapshot = await snapshot_of(graph, saver, saved)
    except AgentVisorError:
        raise
    except ValidationError as error:
        refused = [f"key {_key(e['loc'])!r}{place} is refused ({e['msg']})" for e in error.errors()]
    except Exception as error:
        refused = [f"the state{place} is refused ({type(error).__name__}: {error})"]
    if (lost := losses(graph.nodes, graph.channels, saver, saved)) or refused:
        return lost + refused if validates else lost
    ids = {task.id for task in snapshot.tasks}
    found = [
        f"node {task.name!r}{place} "
        + ("has other edges leading to it" if task.name in graph.nodes else "is gone")
        for task in _asking_tasks(saver, saved)
        if task.id not in ids
    ]
    started = saver.backend.sessions.create(at.thread_id).log.snapshot.heads
    for task in snapshot.tasks:
        if task.result is None and isinstance(inner := graph.nodes[task.name].bound, Pregel):
            namespace = f"{at.namespace}|{task.name}:{task.id}".removeprefix("|")
            if inner.checkpointer is True:
                namespace = subgraph_path(namespace)
            if namespace in started:
                found += await misfits(inner, saver, Address(at.thread_id, namespace))
    return found


def losses(
    nodes: Container[str],
    channels: Container[str],
    saver: AgentVisorCheckpointer,
    saved: CheckpointTuple,
) -> list[str]:
    """What the checkpoint and its tasks' writes hold that these parts have no place for."""
    at = Address.of(saved.config)
    place, values = _place(at.namespace), saved.checkpoint["channel_values"]
    entry = _entry(saver, at)
    left_over = Codec(saver.serde).left_over(entry) if entry else ()
    rebuilt = saved.metadata.get("counters_since_delta_snapshot") or ()
    held = [
        *((name, value) for name, value in values.items() if name not in left_over),
        *((name, None) for name in rebuilt if name in saved.checkpoint["channel_versions"]),
        *((name, value) for task, name, value in saved.pending_writes or () if task != CALLER),
    ]
    found = []
    for name, value in held:
        if name == TASKS:
            sends = value if isinstance(value, list | tuple) else [value]
            gone = (s.node for s in sends if isinstance(s, Send) and s.node not in nodes)
            found += [f"node {node!r}{place} is gone" for node in gone]
        elif name in channels or name.startswith("__"):
            continue
        elif name.startswith(TRIGGER):
            found.append(f"node {name.removeprefix(TRIGGER)!r}{place} is gone")
        elif not name.startswith(JOIN):
            found.append(f"key {name!r}{place} would be dropped")
        elif arrivals(value):
            sources, _, target = name.removeprefix(JOIN).partition(":")
            found.append(f"the edge from {sources.split('+')} to {target!r}{place} is gone")
    return list(dict.fromkeys(found))


def as_saved(saver: AgentVisorCheckpointer, at: Address) -> StateSnapshot:
    """The state with no graph's help, so that a thread which does not fit still shows."""
    entry, codec = _entry(saver, at), Codec(saver.serde)
    assert entry is not None
    log = saver.backend.sessions.create(at.thread_id).log
    saved = log.read(lambda view: codec.decode(view, at.thread_id, entry))
    values, tasks = saved.checkpoint["channel_values"], list(_asking_tasks(saver, saved))
    due = {name.removeprefix(TRIGGER) for name in values if name.startswith(TRIGGER)}
    due |= {send.node for send in values.get(TASKS) or ()}
    if not tasks:
        tasks = [PregelTask("", name, ()) for name in sorted(due)]
    return StateSnapshot(
        values={k: v for k, v in values.items() if is_state(k)},
        next=tuple(task.name for task in tasks),
        config=saved.config,
        metadata=saved.metadata,
        created_at=saved.checkpoint["ts"],
        parent_config=saved.parent_config,
        tasks=tuple(tasks),
        interrupts=tuple(each for task in tasks for each in task.interrupts),
    )


def subgraph_path(namespace: str) -> str:
    """The nodes that lead to a namespace, as `get_subgraphs` names them."""
    return "|".join(p.partition(":")[0] for p in namespace.split("|") if not p.isdigit())


def is_state(channel: str) -> bool:
    return not channel.startswith((TRIGGER, JOIN, "__"))


def arrivals(join: Any) -> set[str]:
    """The nodes that have reached a join, from its saved value or from a write to it."""
    match join:
        case str():
            return {join}
        case [arrived, bool()]:  # a deferred node's
            return set(arrived)
    return set(join or ())


def interrupts_in(write: Any) -> list[Interrupt[Any]]:
    return list(write) if isinstance(write, list | tuple) else [write]


def _asking_tasks(saver: AgentVisorCheckpointer, saved: CheckpointTuple) -> Iterator[PregelTask]:
    """The step's own tasks that wait for an answer. A `@task` is reached through its caller."""
    entry = _entry(saver, Address.of(saved.config))
    writes = entry.writes if entry else ()
    paths = {write.task: write.path for write in writes}
    finished = {write.task for write in writes if write.index >= 0}
    sends = saved.checkpoint["channel_values"].get(TASKS) or ()
    for task, channel, value in saved.pending_writes or ():
        if channel != INTERRUPT or task in finished:
            continue
        path, asked = paths.get(task, ""), tuple(interrupts_in(value))
        if path.startswith(PULLED):
            yield PregelTask(task, path.removeprefix(PULLED), (), interrupts=asked)
        elif (sent := re.match(rf"{PUSHED}(\d+)", path)) and int(sent[1]) < len(sends):
            yield PregelTask(task, sends[int(sent[1])].node, (), interrupts=asked)


def _entry(saver: AgentVisorCheckpointer, at: Address) -> Entry | None:
    log = saver.backend.sessions.create(at.thread_id).log
    return log.read(lambda view: view.get(at.namespace, at.checkpoint_id))


def _place(namespace: str) -> str:
    return f" of subgraph {subgraph_path(namespace)!r}" if namespace else ""


def _key(location: tuple[int | str, ...]) -> str:
    return ".".join(map(str, location))
