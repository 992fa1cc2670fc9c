"""Noticing that a thread stands at a static breakpoint.

Continuing a thread steps over the breakpoint that it stands at, which is right only if a person
has seen it.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from langgraph.pregel import Pregel
from langgraph.types import StateSnapshot

from agentvisor.hosting.host import Attempt, Host
from agentvisor.langgraph.saver.address import Address
from agentvisor.model.errors import ForbiddenError
from agentvisor.model.runs import RunSpec
from agentvisor.storage.archived_store import ArchivedStore, Known
from agentvisor.storage.format.records import ROOT
from agentvisor.storage.log.view import View
from agentvisor.storage.run_documents import read_request

Graph = Pregel[Any, Any, Any, Any]


async def has_reached_one(root: Graph, config: Any, run_id: str, spec: RunSpec) -> bool:
    """An earlier attempt of this run stopped at a breakpoint, and did not live to say so."""

    def is_ours(metadata: Mapping[str, Any]) -> bool:
        return metadata.get("run_id") == run_id and metadata.get("source") == "loop"

    return await _stands_at_one(root, config, spec, is_ours)


async def refuse_to_pass_one(root: Graph, host: Host, attempt: Attempt) -> None:
    """For a caller without the approve scope. Only the graph knows where its breakpoints are."""
    spec, log = attempt.spec, host.session.log
    if not attempt.lacks_scope or attempt.applied or spec.input is not None:
        return
    # A breakpoint that a run asked for holds, though this caller has left it out.
    run_id = log.read(lambda view: _run_before(view, spec.checkpoint_id))
    request = read_request(ArchivedStore(log.store, Known()), run_id) if run_id else None
    config = Address(host.session.thread_id, ROOT, spec.checkpoint_id).config()
    if await _stands_at_one(root, config, request.spec if request else spec, lambda _: True):
        raise ForbiddenError(f"passing a breakpoint needs the scope {attempt.lacks_scope}")


def _run_before(view: View, checkpoint_id: str | None) -> str | None:
    """The run that saved the checkpoint, or the one that edits have been made on top of."""
    entry = view.get(ROOT, checkpoint_id)
    while entry and not entry.checkpoint.run and entry.checkpoint.parent:
        entry = view.stored((ROOT, entry.checkpoint.parent))
    return entry.checkpoint.run if entry else None


async def _stands_at_one(
    root: Graph, config: Any, spec: RunSpec, counts: Callable[[Mapping[str, Any]], bool]
) -> bool:
    graphs = {name: graph async for name, graph in root.aget_subgraphs(recurse=True)}
    stops = {
        name: (g.interrupt_before_nodes, g.interrupt_after_nodes)
        for name, g in graphs.items()
        if isinstance(g, Pregel)
    }
    stops[""] = (
        spec.interrupt_before or root.interrupt_before_nodes,
        spec.interrupt_after or root.interrupt_after_nodes,
    )
    if not any(before or after for before, after in stops.values()):
        return False

    async def is_at_one(state: StateSnapshot) -> bool:
        namespace = Address.of(state.config).namespace
        names = (part.partition(":")[0] for part in namespace.split("|") if not part.isdigit())
        before, after = stops.get("|".join(names), ((), ()))
        if counts(state.metadata or {}):
            if _names_any(before, state.next):
                return True
            if after and state.parent_config:
                last_step = await root.aget_state(state.parent_config)
                if _names_any(after, (task.name for task in last_step.tasks)):
                    return True
        for task in state.tasks:
            if (
                task.result is None
                and isinstance(task.state, StateSnapshot)
                and await is_at_one(task.state)
            ):
                return True
        return False

    return await is_at_one(await root.aget_state(config, subgraphs=True))


def _names_any(breakpoints: str | Sequence[str], nodes: Iterable[str]) -> bool:
    return any(
        node != "__start__" and (breakpoints == "*" or node in breakpoints) for node in nodes
    )
