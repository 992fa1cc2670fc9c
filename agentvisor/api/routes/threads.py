"""Threads: making, finding, changing and removing them."""

import uuid
from contextlib import suppress
from typing import Any

from agentvisor.api.errors import refuse_unsupported
from agentvisor.api.request import Request
from agentvisor.api.routes.state import apply_updates
from agentvisor.api.routing import Response, Routes, no_content, paged, respond
from agentvisor.api.schemas.selection import extracted
from agentvisor.api.schemas.shapes import damaged_thread_json, thread_json
from agentvisor.api.schemas.threads import (
    Prune,
    ThreadCount,
    ThreadCreate,
    ThreadOptions,
    ThreadPatch,
    ThreadSearch,
)
from agentvisor.model.display.jsonable import jsonable
from agentvisor.model.errors import AgentVisorError, DamageError, NotFoundError
from agentvisor.runs.questions.guards import guard_copy
from agentvisor.threads import edits, search
from agentvisor.threads.directory import ThreadExistsError
from agentvisor.threads.thread import Thread
from agentvisor.threads.usage import usage_of

routes = Routes()

_SEARCH_FIELDS = {"metadata", "values", "status", "ids", "limit", "offset"}


@routes.add("POST", "/threads")
def create_thread(request: Request, body: ThreadCreate) -> Response:
    refuse_unsupported(command=any(u.command for step in body.supersteps for u in step.updates))
    thread_id, thread = body.thread_id or str(uuid.uuid4()), None
    value = {"thread_id": thread_id, "metadata": body.metadata, "if_exists": body.if_exists}
    allowed = request.authorize("threads", "create", value)
    while thread is None:
        try:
            thread = _create(request, thread_id, _metadata(value), body)
        except ThreadExistsError as taken:
            if body.if_exists == "raise":
                raise
            try:
                thread = request.thread_named(thread_id, allowed)
            except NotFoundError:
                if request.threads.find(thread_id):  # it is hidden, and has not just been deleted
                    raise taken from None
    return respond(thread_json(thread, request.agents))


@routes.add("POST", "/threads/search")
def search_threads(request: Request, body: ThreadSearch) -> Response:
    by = "updated_at" if body.sort_by == "state_updated_at" else body.sort_by
    order = search.Order(by, descending=body.sort_order == "desc")
    page = search.search(request.threads, _filter(request, body), order, body.limit, body.offset)
    with_values = "values" in (body.select or ["values"]) or any(
        path.startswith("values") for path in body.extract.values()
    )

    def show(thread: Thread) -> dict[str, Any]:
        try:
            whole = thread_json(thread, request.agents, with_values=with_values)
        except DamageError as error:  # one thread must not hide the others
            return damaged_thread_json(thread, error)
        shown = {name: whole.get(name) for name in body.select or whole}
        if body.extract:
            shown["extracted"] = {name: extracted(whole, p) for name, p in body.extract.items()}
        return shown

    return paged(search.for_each(show, page.threads), body.offset + body.limit, page.total)


@routes.add("POST", "/threads/count")
def count_threads(request: Request, body: ThreadCount) -> Response:
    return respond(search.count(request.threads, _filter(request, body)))


@routes.add("POST", "/threads/prune")
def prune_threads(request: Request, body: Prune) -> Response:
    found = search.for_each(
        lambda thread_id: request.thread_to("delete", {"thread_id": thread_id}),
        list(dict.fromkeys(body.thread_ids)),
    )
    if body.strategy == "delete":
        search.for_each(request.threads.delete, found)
    else:
        for thread in found:
            edits.check_idle(thread)
        search.for_each(edits.keep_latest, found)
    return respond({"pruned_count": len(found)})


@routes.add("GET", "/threads/<thread_id>")
def get_thread(request: Request, options: ThreadOptions) -> Response:
    """All that can be included always is."""
    return respond(thread_json(request.thread, request.agents))


@routes.add("PATCH", "/threads/<thread_id>")
def patch_thread(request: Request, body: ThreadPatch) -> Response:
    ttl = body.ttl.stored() if body.ttl else None
    value = {"metadata": body.metadata}
    thread = request.thread_to("update", value)
    thread = request.threads.revise(thread, _metadata(value), ttl)
    if "return=minimal" in request.headers.get("prefer", ""):
        return no_content()
    return respond(thread_json(thread, request.agents))


@routes.add("DELETE", "/threads/<thread_id>")
def delete_thread(request: Request) -> Response:
    request.threads.delete(request.thread_to("delete"))
    return no_content()


@routes.add("GET", "/threads/<thread_id>/storage")
def get_storage(request: Request) -> Response:
    return respond(usage_of(request.thread).model_dump())


@routes.add("POST", "/threads/<thread_id>/copy")
def copy_thread(request: Request) -> Response:
    source, thread_id = request.thread, str(uuid.uuid4())
    value = {"thread_id": thread_id, "metadata": jsonable(source.profile.metadata)}
    request.authorize("threads", "create", value)
    guard_copy(source, request.agents, request.call)
    copy = request.threads.copy(source, thread_id, _metadata(value))
    return respond(thread_json(copy, request.agents))


def _metadata(value: dict[str, Any]) -> dict[str, Any]:
    """As an auth handler has left it."""
    return dict(jsonable(value.get("metadata") or {}))


def _create(
    request: Request, thread_id: str, metadata: dict[str, Any], body: ThreadCreate
) -> Thread:
    ttl = body.ttl.stored() if body.ttl else None
    thread = request.threads.create(thread_id, metadata, ttl=ttl)
    if not body.supersteps:
        return thread
    try:
        apply_updates(request, thread, [step.updates for step in body.supersteps])
    except AgentVisorError:
        with suppress(AgentVisorError):
            request.threads.delete(thread)
        raise
    return thread.again()


def _filter(request: Request, body: ThreadCount) -> search.Filter:
    value: dict[str, Any] = {"limit": 0, "offset": 0} | body.model_dump(include=_SEARCH_FIELDS)
    allowed, metadata = request.authorize("threads", "search", value), _metadata(value)
    named = metadata.get("assistant_id")
    assistant = request.assistants.find(named) if isinstance(named, str) else None
    return search.Filter(
        body.status, metadata, body.ids, assistant.id if assistant else None, body.values, allowed
    )
