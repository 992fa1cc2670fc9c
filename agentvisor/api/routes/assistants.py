"""Assistants: making, finding, editing and removing them, and describing their agents."""

import uuid
from contextlib import suppress
from typing import Any

from agentvisor.api.request import REFUSALS, Request
from agentvisor.api.routing import Response, Routes, no_content, paged_from, respond
from agentvisor.api.schemas.assistants import (
    AssistantCount,
    AssistantCreate,
    AssistantPatch,
    AssistantSearch,
    DeleteOptions,
    GraphOptions,
    SubgraphOptions,
    VersionChoice,
    VersionSearch,
    assistant_json,
    version_json,
)
from agentvisor.assistants.directory import AssistantExistsError
from agentvisor.assistants.records import Assistant
from agentvisor.model.display.jsonable import jsonable
from agentvisor.model.errors import NotFoundError
from agentvisor.model.threads import ThreadStatus, assistant_id
from agentvisor.runs.cancel import cancel_run
from agentvisor.runs.read import get_run
from agentvisor.threads import search
from agentvisor.threads.labels import facts
from agentvisor.threads.thread import Thread

routes = Routes()


@routes.add("POST", "/assistants")
def create_assistant(request: Request, body: AssistantCreate) -> Response:
    new_id = body.assistant_id or uuid.uuid4()
    value = _value_of(body) | {"assistant_id": new_id, "if_exists": body.if_exists}
    allowed = request.authorize("assistants", "create", value)
    settings = {"name": body.name} | _changes(body, value)
    try:
        assistant = request.assistants.create(str(new_id), **settings)
    except AssistantExistsError:
        found = request.assistants.find(str(new_id)) if body.if_exists == "do_nothing" else None
        if found is None or not allowed.admits(found.current.metadata):
            raise
        assistant = found
    return respond(assistant_json(assistant))


@routes.add("POST", "/assistants/search")
def search_assistants(request: Request, body: AssistantSearch) -> Response:
    found = [assistant_json(each) for each in _matching(request, body)]
    found.sort(key=lambda each: each[body.sort_by], reverse=body.sort_order == "desc")
    return paged_from(found, body.offset, body.limit, body.select)


@routes.add("POST", "/assistants/count")
def count_assistants(request: Request, body: AssistantCount) -> Response:
    return respond(len(_matching(request, body)))


@routes.add("GET", "/assistants/<assistant_id>")
def get_assistant(request: Request) -> Response:
    return respond(assistant_json(_named(request, "read")))


@routes.add("PATCH", "/assistants/<assistant_id>")
def patch_assistant(request: Request, body: AssistantPatch) -> Response:
    value = _value_of(body)
    assistant = _named(request, "update", value)
    return respond(assistant_json(request.assistants.revise(assistant, **_changes(body, value))))


@routes.add("DELETE", "/assistants/<assistant_id>")
def delete_assistant(request: Request, options: DeleteOptions) -> Response:
    """The assistant goes last, so that a call which fails half way can be repeated.

    Users may share an assistant, so it takes with it only what the caller could end by hand.
    """
    assistant = _named(request, "delete")
    request.assistants.check_may_change(assistant)
    for cron in request.crons.all():
        if cron.assistant_id == assistant.id:
            with suppress(*REFUSALS):
                request.crons.delete(request.cron_to("delete", cron))
    status = None if options.delete_threads else ThreadStatus.BUSY
    wanted = search.Filter(status, {"assistant_id": assistant.id})
    threads = search.find_all(request.threads, wanted)
    if options.delete_threads:
        parked = [each.thread_id for each in request.threads.services.parked.labelled(assistant.id)]
        threads += filter(wanted.admits, search.for_each(request.threads.find, parked))
    for thread in threads:
        with suppress(NotFoundError):  # the thread has just been deleted
            if options.delete_threads and request.may("delete", thread.id):
                request.threads.delete(thread)
            elif request.may("update", thread.id):
                _cancel_runs_of(assistant, thread)
    request.assistants.delete(assistant)
    return no_content()


@routes.add("POST", "/assistants/<assistant_id>/versions")
def get_versions(request: Request, body: VersionSearch) -> Response:
    assistant, page = _named(request, "read"), slice(body.offset, body.offset + body.limit)
    if wanted := facts(body.metadata):
        versions = request.assistants.versions(assistant)
        versions = [each for each in versions if wanted <= facts(each.metadata)][page]
    else:
        versions = request.assistants.versions(assistant, page)
    return respond([version_json(assistant, each) for each in versions])


@routes.add("POST", "/assistants/<assistant_id>/latest")
def set_latest(request: Request, body: VersionChoice) -> Response:
    assistant = _named(request, "update", {"version": body.version, "metadata": {}})
    return respond(assistant_json(request.assistants.make_current(assistant, body.version)))


@routes.add("GET", "/assistants/<assistant_id>/graph")
def get_graph(request: Request, options: GraphOptions) -> Response:
    return _described(request, "graph", xray=options.xray)


@routes.add("GET", "/assistants/<assistant_id>/schemas")
def get_schemas(request: Request) -> Response:
    return _described(request, "schemas")


@routes.add("GET", "/assistants/<assistant_id>/subgraphs")
@routes.add("GET", "/assistants/<assistant_id>/subgraphs/<namespace>")
def get_subgraphs(request: Request, options: SubgraphOptions) -> Response:
    namespace = request.path.get("namespace")
    return _described(request, "subgraphs", namespace=namespace, recurse=options.recurse)


def runnable(request: Request, name: str) -> Assistant:
    """Anyone may run a default assistant, and any other that they may read."""
    assistant = request.assistants.runnable(name)
    return assistant if assistant.is_default else _authorized(request, assistant, "read", {})


def _described(request: Request, aspect: str, **arguments: Any) -> Response:
    agent = _named(request, "read").current.agent
    return respond(request.agents.describe(agent, aspect, arguments))


def _named(request: Request, action: str, value: dict[str, Any] | None = None) -> Assistant:
    assistant = request.assistants.get(request.path["assistant_id"])
    return _authorized(request, assistant, action, value or {})


def _authorized(
    request: Request, assistant: Assistant, action: str, value: dict[str, Any]
) -> Assistant:
    value["assistant_id"] = uuid.UUID(assistant.id)
    if not request.authorize("assistants", action, value).admits(assistant.current.metadata):
        raise NotFoundError(f"assistant {assistant.id!r} was not found")
    return assistant


def _value_of(body: AssistantPatch) -> dict[str, Any]:
    """As an auth handler expects it, with every key."""
    value = body.model_dump(include=set(AssistantPatch.model_fields))
    return value | {"config": body.config.model_dump(exclude_unset=True)}


def _changes(body: AssistantPatch, value: dict[str, Any]) -> dict[str, Any]:
    """What the caller gave, and what an auth handler has added."""
    return {
        "agent" if name == "graph_id" else name: jsonable(value[name])
        for name in AssistantPatch.model_fields
        if name in body.model_fields_set or value[name]
    }


def _matching(request: Request, wanted: AssistantCount) -> list[Assistant]:
    value = wanted.model_dump()
    allowed = request.authorize("assistants", "search", value)
    name, metadata = (wanted.name or "").casefold(), facts(value["metadata"])
    return [
        each
        for each in request.assistants.all()
        if wanted.graph_id in (None, each.current.agent)
        and name in each.current.name.casefold()
        and metadata <= facts(each.current.metadata)
        and allowed.admits(each.current.metadata)
    ]


def _cancel_runs_of(assistant: Assistant, thread: Thread) -> None:
    # The last first, or cancelling one would start the next.
    for run_id in filter(None, [*reversed(thread.summary.queued_runs), thread.summary.active_run]):
        with suppress(NotFoundError):  # the run has just ended
            run = get_run(thread, run_id)
            spec = run.request.spec
            if assistant.id == (spec.assistant_id or assistant_id(spec.agent)):
                cancel_run(run)
