"""The bodies and query strings that the assistant routes accept, and the JSON that they return."""

from typing import Any, Literal
from uuid import UUID

from pydantic import Field

from agentvisor.api.schemas.common import Body, Items, Model, Paging
from agentvisor.api.schemas.runs import RunConfig
from agentvisor.assistants.records import Assistant, AssistantVersion

AssistantField = Literal[
    "assistant_id", "graph_id", "name", "description", "config", "context", "metadata", "version",
    "created_at", "updated_at",
]  # fmt: skip


class AssistantPatch(Body):
    graph_id: str | None = None
    name: str | None = None
    description: str | None = None
    config: RunConfig = Field(default_factory=RunConfig)
    context: dict[str, Any] = Field(default_factory=dict)
    metadata: dict[str, Any] = Field(default_factory=dict)


class AssistantCreate(AssistantPatch):
    graph_id: str
    name: str = "Untitled"
    assistant_id: UUID | None = None
    if_exists: Literal["raise", "do_nothing"] = "raise"


class AssistantCount(Body):
    graph_id: str | None = None
    name: str | None = Field(default=None, description="A part of the name, in any case")
    metadata: dict[str, Any] = Field(default_factory=dict)


class AssistantSearch(AssistantCount, Paging):
    sort_by: Literal["assistant_id", "graph_id", "name", "created_at", "updated_at"] = "created_at"
    sort_order: Literal["asc", "desc"] = "desc"
    select: Items[AssistantField] = Field(default_factory=list)


class VersionSearch(Body, Paging):
    metadata: dict[str, Any] = Field(default_factory=dict)


class VersionChoice(Body):
    version: int


class DeleteOptions(Model):
    delete_threads: bool = False


class GraphOptions(Model):
    xray: int | bool = Field(default=False, description="How many levels of subgraphs to open")


class SubgraphOptions(Model):
    recurse: bool = False


def assistant_json(assistant: Assistant) -> dict[str, Any]:
    times = {"created_at": assistant.created_at, "updated_at": assistant.updated_at}
    return version_json(assistant, assistant.current) | times


def version_json(assistant: Assistant, version: AssistantVersion) -> dict[str, Any]:
    return {
        "assistant_id": assistant.id,
        "graph_id": version.agent,
        "name": version.name,
        "description": version.description,
        "config": version.config,
        "context": version.context,
        "metadata": version.metadata,
        "version": version.number,
        "created_at": version.created_at,
    }
