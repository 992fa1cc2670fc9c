"""One request, as a route sees it."""

import json
import math
import time
import uuid
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from typing import Any, NoReturn, TypeVar, get_origin
from urllib.parse import unquote

from pydantic import BaseModel, RootModel, ValidationError
from starlette.requests import HTTPConnection
from starlette.types import Scope

from agentvisor.api.auth.caller import Admitted, Caller, RefusedError, UnauthenticatedError
from agentvisor.api.invocation import GATEWAY_SECONDS, Channel, Invocation
from agentvisor.assistants.directory import Assistants
from agentvisor.crons.directory import Crons
from agentvisor.crons.records import Cron
from agentvisor.model.access.filters import MetadataFilter
from agentvisor.model.errors import ForbiddenError, InvalidError, NotFoundError
from agentvisor.project.api import ApiConfig
from agentvisor.runs.caller import RunCaller
from agentvisor.temporal.services import shared_services
from agentvisor.threads.agents import Agents
from agentvisor.threads.directory import Threads
from agentvisor.threads.owners import threads_of
from agentvisor.threads.search import metadata_of
from agentvisor.threads.thread import Thread

M = TypeVar("M", bound=BaseModel)

REFUSALS = ForbiddenError, NotFoundError, RefusedError
"""The ways in which a project's `auth` says no."""
MAX_NESTING = 100
_DIRECT_SECONDS = 24
"""Within the time for which a direct invoker waits."""
_TIME_TO_ANSWER = 3


class Request:
    def __init__(
        self, http: HTTPConnection, body: bytes, admitted: Admitted | None, config: ApiConfig
    ) -> None:
        """`admitted` is None on a public route."""
        self.config = config
        self.headers = http.headers
        self.raw_body = body
        self.raw_path = encoded_path(http.scope)
        self.path = {name: _decoded(name, value) for name, value in http.path_params.items()}
        self.ignored = set(http.query_params)
        """The fields and parameters that nothing has read, which the response will name."""
        self._admitted = admitted
        self._query = http.query_params
        self._threads: Threads | None = None
        self._thread: Thread | None = None
        invocation = Invocation.of(http.scope)
        is_direct = invocation.acting_for is not None
        self._channel = None if is_direct else invocation.channel
        seconds = min(invocation.seconds, _DIRECT_SECONDS if is_direct else GATEWAY_SECONDS)
        self._answer_by = time.monotonic() + seconds - _TIME_TO_ANSWER

    @property
    def caller(self) -> Caller:
        return self._admission().caller

    @property
    def threads(self) -> Threads:
        """The caller's own threads. The project's `auth` has its say in `thread` and its kin."""
        self._threads = self._threads or threads_of(shared_services(), self.caller.user)
        return self._threads

    @property
    def channel(self) -> Channel | None:
        """None where a response must be whole before any of it is sent."""
        return self._channel if shared_services().settings.streaming.enabled else None

    @property
    def agents(self) -> Agents:
        return _shared_agents().asked_by(self.caller.user)

    @property
    def assistants(self) -> Assistants:
        return Assistants(shared_services().store, self.agents, self.caller.owner)

    @property
    def crons(self) -> Crons:
        return Crons(shared_services(), self.caller.owner)

    @property
    def thread(self) -> Thread:
        """The path's thread, to read."""
        # Not `cached_property`, which before Python 3.12 has one lock for all requests.
        self._thread = self._thread or self.thread_named(self.path["thread_id"])
        return self._thread

    def thread_to(self, action: str, value: dict[str, Any] | None = None) -> Thread:
        """A thread, to do more than read it. It is the path's, unless `value` names one."""
        value = {} if value is None else value
        thread_id = value.setdefault("thread_id", self.path.get("thread_id"))
        return self.thread_named(thread_id, self.authorize("threads", action, value))

    def thread_named(
        self, thread_id: str, *filters: MetadataFilter, found: Thread | None = None
    ) -> Thread:
        """One that the caller may not read is absent, whatever other handlers would allow."""
        filters += (self.authorize("threads", "read", {"thread_id": thread_id}),)
        thread = found or self.threads.get(thread_id)
        if any(each and not each.admits(metadata_of(thread)) for each in filters):
            raise NotFoundError(f"thread {thread_id!r} was not found")
        return thread

    def may(self, action: str, thread_id: str) -> bool:
        """For a thread that the call reaches without naming it, and passes over if refused."""
        try:
            self.thread_to(action, {"thread_id": thread_id, "metadata": {}})
        except REFUSALS:
            return False
        return True

    def cron_to(self, action: str, cron: Cron, value: dict[str, Any] | None = None) -> Cron:
        value = {} if value is None else value
        value["cron_id"] = uuid.UUID(cron.id)
        if not self.sees(cron, self.authorize("crons", action, value)):
            raise NotFoundError(f"cron {cron.id!r} was not found")
        return cron

    def sees(self, cron: Cron, allowed: MetadataFilter) -> bool:
        """A cron on a thread is hidden with that thread, even if no handler guards crons."""
        if not allowed.admits(cron.spec.metadata):
            return False
        return not (cron.thread_id and self.config.auth) or self.may("read", str(cron.thread_id))

    @property
    def call(self) -> RunCaller:
        key = self.headers.get("idempotency-key") or None
        return RunCaller(self.caller.name, key, self.caller.lacks_scope, self.caller.user)

    def authorize(self, resource: str, action: str, value: dict[str, Any]) -> MetadataFilter:
        """Ask the project's `auth` handler, which may refuse the call, or change `value`.

        The names and `value` are those of `langgraph_sdk.Auth`. What the filter does not admit
        must look absent to the caller.
        """
        ask = self._admission().authorize
        if ask and not (resource == "threads" and self.caller.is_admin):
            return ask(resource, action, value)
        # Handlers mark what an admin makes. On an update they would give the admin the thread.
        if ask and action in ("create", "create_run"):
            with suppress(*REFUSALS):
                ask(resource, action, value)
        return MetadataFilter()

    @property
    def seconds_left(self) -> float:
        """How long a route may wait before the gateway would give up on it."""
        return self._answer_by - time.monotonic()

    def json(self) -> Any:
        return parse_json(self.raw_body, "the body")

    def body(self, model: type[M]) -> M:
        """An empty body reads as `{}`."""
        value = self.json() if self.raw_body.strip() else {}
        if not issubclass(model, RootModel) and not isinstance(value, dict):
            raise InvalidError("the body must be a JSON object")
        body = _validated(model, value)
        self.ignored.update(_unread(body, value))
        return body

    def query(self, model: type[M]) -> M:
        """A list is given by repeating its parameter, or with commas."""
        given: dict[str, Any] = dict(self._query)
        for name, field in model.model_fields.items():
            if name in given and get_origin(field.annotation) is list:
                values = self._query.getlist(name)
                given[name] = [item for value in values for item in value.split(",") if item]
        self.ignored -= model.model_fields.keys()
        return _validated(model, given)

    def _admission(self) -> Admitted:
        if self._admitted is None:
            raise UnauthenticatedError("a public route serves no data")
        return self._admitted


def parse_json(text: str | bytes, what: str) -> Any:
    try:
        value = json.loads(text, parse_constant=_refuse_number, parse_float=_finite)
    except RecursionError:
        raise _too_deep() from None
    except ValueError as error:
        raise InvalidError(f"{what} is not valid JSON: {error}") from None
    _check_nesting(value)
    return value


def encoded_path(scope: Scope) -> str:
    """The path as the client wrote it, less any prefix under which the API is served."""
    path: str = scope["raw_path"].decode()
    return path.removeprefix(scope.get("root_path", ""))


@cache
def _shared_agents() -> Agents:
    return Agents(shared_services())


def _validated(model: type[M], value: object) -> M:
    try:
        return model.model_validate(value)
    except ValidationError as error:
        problem = error.errors()[0]
        reason = problem["msg"].removeprefix("Value error, ")
        # Past a list's index, the rest of the location is pydantic's name for a type.
        place = problem["loc"][: 2 if issubclass(model, RootModel) else 1]
        if problem["type"] == "extra_forbidden":
            place, reason = problem["loc"], "there is no such field"
        where = ".".join(map(str, place))
        raise InvalidError(f"{where}: {reason}" if where else reason) from None


def _unread(read: object, given: Any) -> Iterator[str]:
    """The fields of `given`, at any depth, that the models it was read into do not have."""
    if isinstance(read, RootModel):
        yield from _unread(read.root, given)
    elif isinstance(read, list) and read and isinstance(read[0], BaseModel):
        for pair in zip(read, given, strict=True):
            yield from _unread(*pair)
    elif isinstance(read, BaseModel) and read.model_extra is None and given:
        for name, value in given.items():
            if name in type(read).model_fields:
                yield from (f"{name}.{inner}" for inner in _unread(getattr(read, name), value))
            else:
                yield name


def _decoded(name: str, value: str) -> str:
    try:
        return unquote(value, errors="strict")
    except UnicodeDecodeError:
        raise InvalidError(f"{name} is not percent-encoded UTF-8") from None


def _finite(text: str) -> float:
    return number if math.isfinite(number := float(text)) else _refuse_number(text)


def _refuse_number(text: str) -> NoReturn:
    raise ValueError(f"{text} is not a number that JSON allows")


def _check_nesting(value: Any) -> None:
    level = [value]
    for _ in range(MAX_NESTING + 1):
        inside = (
            v.values() if isinstance(v, dict) else v for v in level if isinstance(v, dict | list)
        )
        if not (level := [item for items in inside for item in items]):
            return
    raise _too_deep()


def _too_deep() -> InvalidError:
    return InvalidError(f"the body is nested more than {MAX_NESTING} levels deep")
