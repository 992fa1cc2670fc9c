"""A graph's drawing and schemas, as the wire protocol's JSON."""

import warnings
from contextlib import suppress
from typing import Any, cast, get_type_hints, is_typeddict

from langchain_core.runnables import RunnableConfig
from langgraph.graph.state import CompiledStateGraph
from pydantic import TypeAdapter
from typing_extensions import TypedDict

from agentvisor.langgraph.hosted.source import Graph
from agentvisor.model.display.jsonable import jsonable
from agentvisor.model.errors import NotFoundError

SCHEMA_FIELDS = ("input_schema", "output_schema", "state_schema", "config_schema", "context_schema")


async def drawing(graph: Graph, config: RunnableConfig, xray: int | bool) -> Any:
    shown = (await graph.aget_graph(config, xray=xray)).to_json()
    for node in shown["nodes"]:
        if isinstance(node.get("data"), dict):
            node["data"].pop("id", None)  # the path of a class in the agent's code
    return jsonable(shown)


def schemas(graph: Graph, name: str) -> dict[str, Any]:
    types: list[Any] = [None] * 3
    if isinstance(graph, CompiledStateGraph):
        types = [
            graph.builder.input_schema,
            graph.builder.output_schema,
            graph.builder.state_schema,
        ]
    else:
        with suppress(Exception):  # pydantic cannot model every signature
            types[:2] = graph.get_input_schema(), graph.get_output_schema()
    types += [graph.context_schema] * 2  # `config_schema` is its older name
    return {"graph_id": name, **dict(zip(SCHEMA_FIELDS, map(_schema, types), strict=True))}


async def subgraphs(graph: Graph, namespace: str | None, recurse: bool) -> dict[str, Any]:
    found = {
        name: schemas(cast(Graph, inner), name)
        async for name, inner in graph.aget_subgraphs(namespace=namespace, recurse=recurse)
    }
    if namespace and not found:
        raise NotFoundError(f"the graph has no subgraph {namespace!r}")
    return found


def _schema(kind: Any) -> Any:
    """None for a type that JSON Schema cannot express."""
    if kind is None:
        return None
    try:
        if is_typeddict(kind):  # the one in `typing`, which pydantic refuses before Python 3.12
            fields = get_type_hints(kind, include_extras=True)
            kind = cast(Any, TypedDict)(kind.__name__, fields, total=kind.__total__)
        with warnings.catch_warnings(action="ignore"):
            return jsonable(TypeAdapter(kind).json_schema())
    except Exception:
        return None
