"""The Thread State API: named JSON values of a thread. They need no guest."""

from typing import Any

from pydantic import RootModel

from agentvisor.api.request import Request
from agentvisor.api.routing import Response, Routes, no_content, respond
from agentvisor.api.schemas.common import Model
from agentvisor.model.errors import InvalidError, NotFoundError
from agentvisor.runs.questions.guards import guard
from agentvisor.saves.entries import THREAD_STATE, Saved, encode
from agentvisor.storage.format.records import Blob
from agentvisor.storage.log.changes import SaveCheckpoint
from agentvisor.storage.log.view import View
from agentvisor.thread_state import check_value_name
from agentvisor.threads.edits import commit_between_runs

routes = Routes()


class NamedValue(RootModel[Any]):
    """Any JSON value."""


class NameOptions(Model):
    prefix: str = ""


@routes.add("GET", "/threads/<thread_id>/values")
def list_values(request: Request, options: NameOptions) -> Response:
    names = request.thread.open_log().read(lambda view: sorted(_head(view).held))
    return respond([name for name in names if name.startswith(options.prefix)])


@routes.add("GET", "/threads/<thread_id>/values/<name>")
def get_value(request: Request) -> Response:
    name = check_value_name(request.path["name"])
    return respond(request.thread.open_log().read(lambda view: _holding(view, name).get(name)))


@routes.add("PUT", "/threads/<thread_id>/values/<name>")
def set_value(request: Request, body: NamedValue) -> Response:
    if not request.raw_body.strip():
        raise InvalidError("the body is the value, as JSON, and it is empty")
    return _write(request, encode(request.path["name"], body.root))


@routes.add("DELETE", "/threads/<thread_id>/values/<name>")
def delete_value(request: Request) -> Response:
    return _write(request, None)


def _write(request: Request, value: Blob | None) -> Response:
    request.call.check_may_decide()
    name, thread = check_value_name(request.path["name"]), request.thread_to("update")
    guard(thread, request.agents, request.call, "value edit")

    def draft(view: View) -> list[SaveCheckpoint]:
        head = _head(view) if value else _holding(view, name)
        return [head.next({name: value}, thread.services.settings.storage.max_state_bytes)]

    commit_between_runs(thread, draft)
    return no_content()


def _head(view: View) -> Saved:
    return Saved.at(view, THREAD_STATE)


def _holding(view: View, name: str) -> Saved:
    if name not in (head := _head(view)).held:
        raise NotFoundError(f"the thread has no value {name!r}")
    return head
