"""Noticing that a run had reached a static breakpoint when its attempt died.

Continuing a thread steps over the breakpoint that it stands at, which is right only if a person
has seen it.
"""

from collections.abc import Iterable, Sequence
from typing import Any

from langgraph.pregel import Pregel
from langgraph.types import StateSnapshot

from agentvisor.langgraph.saver.address import Address
from agentvisor.model.runs import RunSpec

Graph = Pregel[Any, Any, Any, Any]


async def has_reached_one(root: Graph, config: Any, run_id: str, spec: RunSpec) -> bool:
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
        metadata = state.metadata or {}
        if metadata.get("run_id") == run_id and metadata.get("source") == "loop":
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
