"""A thread's state: now, at any checkpoint, through its history, and edited."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from agentvisor.api.errors import ImpossibleEditError
from agentvisor.api.request import Request
from agentvisor.api.routing import Response, Routes, respond
from agentvisor.api.schemas.common import CheckpointRef
from agentvisor.api.schemas.threads import (
    HistoryOptions,
    HistoryPage,
    HistorySearch,
    StateAt,
    StateEdit,
    StateOptions,
    Update,
)
from agentvisor.model.errors import InvalidError, NotFoundError, TooLargeError
from agentvisor.model.guest_calls import selected
from agentvisor.runs.questions.guards import guard
from agentvisor.threads.edits import Edit, check_idle, edit_state, preview_edit
from agentvisor.threads.outline import outline
from agentvisor.threads.status_view import is_empty, status_view_to_show, stored_state
from agentvisor.threads.thread import Thread

routes = Routes()

_HEAD = CheckpointRef()


@routes.add("GET", "/threads/<thread_id>/state")
@routes.add("GET", "/threads/<thread_id>/state/<checkpoint_id>")
def get_state(request: Request, options: StateOptions) -> Response:
    at = CheckpointRef(checkpoint_id=request.path.get("checkpoint_id"))
    return _state(request, at, options)


@routes.add("POST", "/threads/<thread_id>/state/checkpoint")
def get_state_at(request: Request, body: StateAt) -> Response:
    return _state(request, body.checkpoint, body)


@routes.add("POST", "/threads/<thread_id>/state")
def update_state(request: Request, body: StateEdit) -> Response:
    made = _apply(request, request.thread_to("update"), _edit_of(body))
    return respond(
        {"checkpoint": made, "configurable": made, "checkpoint_id": made["checkpoint_id"]}
    )


@routes.add("POST", "/threads/<thread_id>/state/preview")
def preview_state(request: Request, body: StateEdit) -> Response:
    """What the same edit would make of the values, and what would run next. Nothing is saved."""
    with _deciding(request):
        state = preview_edit(request.thread_to("update"), request.agents, _edit_of(body))
    return respond({name: state[name] for name in ("values", "next", "interrupts")})


@routes.add("GET", "/threads/<thread_id>/history")
def get_history(request: Request, options: HistoryOptions) -> Response:
    return _history(request, HistorySearch(**options.model_dump()))


@routes.add("POST", "/threads/<thread_id>/history")
def search_history(request: Request, body: HistorySearch) -> Response:
    return _history(request, body)


@routes.add("GET", "/threads/<thread_id>/checkpoints")
def list_checkpoints(request: Request, options: HistoryPage) -> Response:
    """The history without its states."""
    thread = request.thread
    if thread.summary.active_run:  # whose heartbeats hold a pointer with less to roll forward
        thread = Thread.find(thread.services, thread.id, freshest=True) or thread
    return respond([step.model_dump() for step in outline(thread, options.limit, options.before)])


def apply_updates(request: Request, thread: Thread, supersteps: Sequence[Sequence[Update]]) -> None:
    steps = [[{"values": u.values, "as_node": u.as_node} for u in step] for step in supersteps]
    _apply(request, thread, Edit(steps))


def _edit_of(body: StateEdit) -> Edit:
    at = body.checkpoint.with_id(body.checkpoint_id)
    update = {name: getattr(body, name) for name in ("values", "as_node", "replace", "goto")}
    return Edit([[update]], at.checkpoint_ns, at.checkpoint_id, body.expected_head)


def _apply(request: Request, thread: Thread, edit: Edit) -> dict[str, Any]:
    with _deciding(request):
        check_idle(thread)
        guard(thread, request.agents, request.call, "state edit")
        made = edit_state(thread, request.agents, edit)
    status_view_to_show(thread.again(), request.agents)  # now, so that lists need no guest
    return made


@contextmanager
def _deciding(request: Request) -> Iterator[None]:
    request.call.check_may_decide()
    try:
        yield
    except TooLargeError:
        raise
    except InvalidError as error:
        raise ImpossibleEditError(str(error)) from None


def _state(request: Request, at: CheckpointRef, options: StateOptions) -> Response:
    if at == _HEAD:
        with_values = not options.select or "values" in options.select
        state = stored_state(request.thread, with_values=with_values)
        if state and not (options.subgraphs and state["tasks"]):
            return respond(selected(state, options.select))
    if not is_empty(request.thread):
        arguments = {
            "namespace": at.checkpoint_ns,
            "checkpoint_id": at.checkpoint_id,
            "subgraphs": options.subgraphs,
            "select": options.select,
        }
        return respond(request.agents.query(request.thread, "state", arguments).value)
    if at.checkpoint_id:
        raise NotFoundError(f"checkpoint {at.checkpoint_id!r} was not found")
    return respond(selected(_no_state(request.thread), options.select))


def _history(request: Request, options: HistorySearch) -> Response:
    if is_empty(request.thread):
        return respond([])
    at = options.checkpoint
    arguments = options.model_dump(exclude={"checkpoint"}) | {
        "namespace": at.checkpoint_ns,
        "checkpoint_id": at.checkpoint_id,
    }
    return respond(request.agents.query(request.thread, "history", arguments).value)


def _no_state(thread: Thread) -> dict[str, Any]:
    return {
        "values": {},
        "next": [],
        "tasks": [],
        "interrupts": [],
        "created_at": None,
        # `RemoteGraph.get_state` cannot take a null `metadata` or `checkpoint`.
        "metadata": {},
        "checkpoint": {"thread_id": thread.id, "checkpoint_ns": "", "checkpoint_id": None},
        "parent_checkpoint": None,
        "checkpoint_id": None,
        "parent_checkpoint_id": None,
    }
