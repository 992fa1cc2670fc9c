"""Threads and their state."""

import uuid

from aws_lambda_powertools.event_handler import Response

from agentvisor.api.errors import refuse_unsupported
from agentvisor.api.models import HistoryOptions, StateOptions, ThreadCreate
from agentvisor.api.request import Request
from agentvisor.api.routing import Routes, respond
from agentvisor.api.shapes import thread_json
from agentvisor.model.errors import NotFoundError
from agentvisor.threads.standing import is_empty

routes = Routes()

_NO_STATE: dict[str, object] = {
    "values": {},
    "next": [],
    "tasks": [],
    "interrupts": [],
    "metadata": None,
    "created_at": None,
    "checkpoint": None,
    "parent_checkpoint": None,
    "checkpoint_id": None,
    "parent_checkpoint_id": None,
}


@routes.add("POST", "/threads")
def create_thread(request: Request) -> Response[str]:
    body = request.body(ThreadCreate)
    refuse_unsupported(ttl=body.ttl, supersteps=body.supersteps)
    create = request.threads.create if body.if_exists == "raise" else request.threads.get_or_create
    thread = create(body.thread_id or str(uuid.uuid4()), body.metadata)
    return respond(thread_json(thread, request.agents))


@routes.add("GET", "/threads/<thread_id>")
def get_thread(request: Request) -> Response[str]:
    return respond(thread_json(request.thread, request.agents))


@routes.add("GET", "/threads/<thread_id>/state")
@routes.add("GET", "/threads/<thread_id>/state/<checkpoint_id>")
def get_state(request: Request) -> Response[str]:
    options, checkpoint_id = request.query(StateOptions), request.path.get("checkpoint_id")
    if not is_empty(request.thread):
        arguments = {"checkpoint_id": checkpoint_id, "subgraphs": options.subgraphs}
        return respond(request.agents.query(request.thread, "state", arguments).value)
    if checkpoint_id:
        raise NotFoundError(f"checkpoint {checkpoint_id!r} was not found")
    return respond(_NO_STATE)


@routes.add("GET", "/threads/<thread_id>/history")
@routes.add("POST", "/threads/<thread_id>/history")
def get_history(request: Request) -> Response[str]:
    read = request.body if request.event.http_method == "POST" else request.query
    options = read(HistoryOptions)
    if is_empty(request.thread):
        return respond([])
    arguments = options.model_dump(exclude={"checkpoint"}) | {
        "namespace": options.checkpoint.checkpoint_ns
    }
    return respond(request.agents.query(request.thread, "history", arguments).value)
