"""What an agent's exception means for its attempt, and what is kept of it."""

import traceback
from collections.abc import Iterator

from agentvisor.hosting.host import Host
from agentvisor.langgraph.hosted import allowlist
from agentvisor.model.attempts import Kind
from agentvisor.model.errors import (
    DamageError,
    UnavailableError,
)
from agentvisor.model.runs import Failure

MAX_MESSAGE_CHARACTERS = 16 * 1024
_MAX_TRACEBACK_CHARACTERS = 256 * 1024


def kind_of(error: BaseException, host: Host) -> Kind:
    """An outage is not the agent's failure, however the agent's code has wrapped it."""
    failed_commit = None if error in host.own_errors else host.own_cursor.failure
    for cause in (*_causes(failed_commit), *_causes(error)):
        if isinstance(cause, UnavailableError):
            return Kind.INFRASTRUCTURE
        if isinstance(cause, DamageError):
            return Kind.DAMAGE
    return Kind.AGENT_ERROR


def _causes(error: BaseException | None, depth: int = 20) -> Iterator[BaseException]:
    if error is not None and depth:
        yield error
        for inner in (error.__cause__ or error.__context__, *getattr(error, "exceptions", ())):
            if isinstance(inner, BaseException):
                yield from _causes(inner, depth - 1)


def failure_of(error: BaseException) -> Failure:
    described = traceback.TracebackException.from_exception(error)
    while isinstance(error, BaseExceptionGroup):  # whose own text names no cause
        error = error.exceptions[0]
    message = str(traceback.TracebackException.from_exception(error))
    if isinstance(error, MemoryError) and not message:
        message = "the agent ran out of memory"
    if len(message) > MAX_MESSAGE_CHARACTERS:
        message = f"{message[:MAX_MESSAGE_CHARACTERS]}... ({len(message):,} characters in all)"
    lines = (line[:MAX_MESSAGE_CHARACTERS] for line in described.format())
    return Failure(
        error=type(error).__name__,
        message=message + allowlist.blocked_hint(),
        traceback="".join(lines)[-_MAX_TRACEBACK_CHARACTERS:],
    )
