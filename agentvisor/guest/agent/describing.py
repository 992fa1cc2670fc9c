"""An agent's `graph`, `schemas` or `subgraphs`, which need no thread."""

from typing import Any

from agentvisor.hosting.host import Agent
from agentvisor.langgraph.hosted.agent import GraphAgent
from agentvisor.langgraph.hosted.outline import SCHEMA_FIELDS


def describe(agent: Agent, name: str, aspect: str, arguments: dict[str, Any]) -> Any:
    """An agent that is not a graph shows as one node, with no schema."""
    if isinstance(agent, GraphAgent):
        return agent.describe(aspect, arguments)
    if aspect == "graph":
        return {
            "nodes": [{"id": node, "data": node} for node in ("__start__", name, "__end__")],
            "edges": [
                {"source": "__start__", "target": name},
                {"source": name, "target": "__end__"},
            ],
        }
    return {"graph_id": name, **dict.fromkeys(SCHEMA_FIELDS)} if aspect == "schemas" else {}
