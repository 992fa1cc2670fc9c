"""From errors to HTTP responses."""

from typing import Any

from agentvisor.api.auth.caller import RefusedError, UnauthenticatedError
from agentvisor.api.routing import Response, respond
from agentvisor.model.approvals.fit import MisfitError
from agentvisor.model.errors import (
    AgentVisorError,
    ConflictError,
    ForbiddenError,
    InvalidError,
    NotFoundError,
    OverloadedError,
    TooLargeError,
    UnavailableError,
)
from agentvisor.runs.questions.answers import AmbiguousAnswerError
from agentvisor.runs.questions.deciding import Receipted
from agentvisor.runs.start import UnconfirmedError
from agentvisor.store.filters import FilterError
from agentvisor.store.namespaces import AddressError


class UnsupportedError(AgentVisorError):
    """A part of the protocol that is not offered."""


class ImpossibleEditError(InvalidError):
    """The graph will not take this change to its state."""


_STATUSES: dict[type[AgentVisorError], int] = {
    ImpossibleEditError: 400,
    AddressError: 400,
    FilterError: 400,
    TooLargeError: 413,
    InvalidError: 422,
    UnauthenticatedError: 401,
    ForbiddenError: 403,
    NotFoundError: 404,
    ConflictError: 409,
    OverloadedError: 429,
    UnsupportedError: 501,
    UnavailableError: 503,
}
_RETRY_AFTER = {429: {"Retry-After": "30"}, 503: {"Retry-After": "2"}}


def refuse_unsupported(**fields: object) -> None:
    """A field that would change behaviour is never silently ignored."""
    if given := [name for name, value in fields.items() if value]:
        raise UnsupportedError(f"{given[0]} is not supported")


def error_response(error: AgentVisorError) -> Response:
    if isinstance(error, RefusedError):
        return respond({"detail": error.detail}, error.status, error.headers)
    if isinstance(error, Receipted):
        is_final = error.receipt.outcome in ("used", "unused")
        return respond(error.receipt.model_dump(), 200 if is_final else 202)
    status = next((status for kind, status in _STATUSES.items() if isinstance(error, kind)), 500)
    body: dict[str, Any] = {"detail": str(error)}
    if isinstance(error, AmbiguousAnswerError):
        body["interrupt_ids"] = error.interrupt_ids
    if isinstance(error, MisfitError):
        body |= {"reason": error.reason, "path": error.path}
    if isinstance(error, UnconfirmedError):
        body["run_id"] = error.run_id
    if isinstance(error, UnauthenticatedError) and error.challenge:
        return respond(body, status, {"WWW-Authenticate": error.challenge})
    return respond(body, status, _RETRY_AFTER.get(status))
