"""Assistants, which cannot be edited: there is one for each declared agent."""

from datetime import UTC, datetime
from typing import Any, Literal

from aws_lambda_powertools.event_handler import Response
from pydantic import Field

from agentvisor.api.request import Request
from agentvisor.api.routing import Routes, paged, respond
from agentvisor.api.schemas.common import Body, Model, Paging
from agentvisor.model.errors import NotFoundError
from agentvisor.model.threads import assistant_id

routes = Routes()

# Clients expect times, and a declaration has none.
_ALWAYS = datetime.fromtimestamp(0, UTC)

AssistantField = Literal[
    "assistant_id", "graph_id", "name", "description", "config", "context", "metadata", "version",
    "created_at", "updated_at",
]  # fmt: skip


class AssistantCount(Body):
    graph_id: str | None = None
    name: str | None = Field(default=None, description="A part of the name, in any case")
    metadata: dict[str, Any] = Field(default_factory=dict)


class AssistantSearch(AssistantCount, Paging):
    sort_by: Literal["assistant_id", "graph_id", "name", "created_at", "updated_at"] = "created_at"
    sort_order: Literal["asc", "desc"] = "desc"
    select: list[AssistantField] = Field(default_factory=list)


class GraphOptions(Model):
    xray: int | bool = Field(default=False, description="How many levels of subgraphs to open")


class SubgraphOptions(Model):
    recurse: bool = False


@routes.add("POST", "/assistants/search")
def search_assistants(request: Request, body: AssistantSearch) -> Response[str]:
    found = _matching(request, body)
    found.sort(key=lambda each: each[body.sort_by], reverse=body.sort_order == "desc")
    end = body.offset + body.limit
    page = [{name: each[name] for name in body.select or each} for each in found[body.offset : end]]
    return paged(page, end, len(found))


@routes.add("POST", "/assistants/count")
def count_assistants(request: Request, body: AssistantCount) -> Response[str]:
    return respond(len(_matching(request, body)))


@routes.add("GET", "/assistants/<assistant_id>")
def get_assistant(request: Request) -> Response[str]:
    return respond(_named(request))


@routes.add("GET", "/assistants/<assistant_id>/graph")
def get_graph(request: Request, options: GraphOptions) -> Response[str]:
    return _described(request, "graph", xray=options.xray)


@routes.add("GET", "/assistants/<assistant_id>/schemas")
def get_schemas(request: Request) -> Response[str]:
    return _described(request, "schemas")


@routes.add("GET", "/assistants/<assistant_id>/subgraphs")
@routes.add("GET", "/assistants/<assistant_id>/subgraphs/<namespace>")
def get_subgraphs(request: Request, options: SubgraphOptions) -> Response[str]:
    namespace = request.path.get("namespace")
    return _described(request, "subgraphs", namespace=namespace, recurse=options.recurse)


def _described(request: Request, aspect: str, **arguments: Any) -> Response[str]:
    return respond(request.agents.describe(_named(request)["graph_id"], aspect, arguments))


def _named(request: Request) -> dict[str, Any]:
    given = request.path["assistant_id"]
    for assistant in _assistants(request):
        if given in (assistant["assistant_id"], assistant["graph_id"]):
            return assistant
    raise NotFoundError(f"assistant {given!r} was not found")


def _matching(request: Request, wanted: AssistantCount) -> list[dict[str, Any]]:
    return [
        each
        for each in _assistants(request)
        if wanted.graph_id in (None, each["graph_id"])
        and (wanted.name or "").lower() in each["name"].lower()
        and all(each["metadata"].get(name) == value for name, value in wanted.metadata.items())
    ]


def _assistants(request: Request) -> list[dict[str, Any]]:
    return [
        {
            "assistant_id": assistant_id(name),
            "graph_id": name,
            "name": name,
            "description": description,
            "config": {},
            "context": {},
            "metadata": {"created_by": "system"},
            "version": 1,
            "created_at": _ALWAYS,
            "updated_at": _ALWAYS,
        }
        for name, description in request.agents.declared().items()
    ]
