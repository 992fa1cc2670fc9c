"""Which classes a hosted agent may rebuild from a checkpoint, and which it was refused.

Loading a class imports its module and calls it, so a forged checkpoint could otherwise run any
code. The fork server turns on LangGraph's strict mode, which loads a refused value as plain data.
"""

from collections.abc import Iterable
from typing import Any

from langgraph.checkpoint.serde.event_hooks import SerdeEvent, register_serde_event_listener
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.graph.state import CompiledStateGraph
from langgraph.pregel import Pregel

from agentvisor.langgraph import patches, private_api

Allowlist = set[tuple[str, ...]]

# The names pass through Temporal with the attempt's ending, so they are bounded.
_MAX_SHOWN, _MAX_CHARACTERS = 10, 200

_configured: Allowlist = set()
_blocked: set[str] = set()


def install(allowed_types: Iterable[str]) -> None:
    """Once for the process. It also covers a checkpointer that a plain function makes."""
    _configured.update(tuple(name.split(":", 1)) for name in allowed_types)
    patches.set_default_serde(JsonPlusSerializer().with_msgpack_allowlist(_configured))
    register_serde_event_listener(_note)


def allowlist_of(graph: Pregel[Any, Any, Any, Any]) -> Allowlist:
    """The configured types, and those that the graph's schemas and its subgraphs' name."""
    allowed = set(_configured)
    for each in (graph, *(subgraph for _, subgraph in graph.get_subgraphs(recurse=True))):
        if known := private_api.compiled_allowlist(each):
            allowed |= known
        elif isinstance(each, CompiledStateGraph):
            allowed |= private_api.types_named_by(each.builder.schemas, each.channels)
    return allowed


def blocked_types() -> tuple[str, ...]:
    """As `serde.allowed_types` would spell them."""
    return tuple(sorted(_blocked)[:_MAX_SHOWN])


def _note(event: SerdeEvent) -> None:
    if event["kind"].endswith("blocked"):
        _blocked.add(f"{event['module']}:{event['name']}"[:_MAX_CHARACTERS])
