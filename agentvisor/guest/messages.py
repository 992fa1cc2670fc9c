"""What the supervisor says to the fork server and to an agent process, and what they answer."""

from typing import NamedTuple

from agentvisor.model.access.users import User
from agentvisor.model.attempts import Kind, Report, Ticket
from agentvisor.model.pointer import Pointer, Proposal
from agentvisor.model.runs import Failure
from agentvisor.storage.log.log import Handover

CLEAN_UP_SECONDS = 5.0
"""How long a cancelled agent may spend in its `finally` blocks."""


class OpenThread(NamedTuple):
    thread_id: str
    pending_writes: bool
    log: Handover


class Libraries(NamedTuple):
    """Modules that a process imported, other than the project's own."""

    modules: tuple[str, ...] = ()
    variables: frozenset[tuple[str, str]] = frozenset()
    """The environment variables that changed meanwhile, with their values."""


class Preload(NamedTuple):
    agent: str
    libraries: Libraries | None
    """None for the agent itself."""


class Preloaded(NamedTuple):
    is_spoilt: bool
    """The fork server's children would not work as a process that had imported for itself."""
    libraries: Libraries
    stamps: dict[str, tuple[int, int] | None]
    """The project's files that the import read, as they then were."""


class Fork(NamedTuple):
    pass


class RunJob(NamedTuple):
    thread: OpenThread
    ticket: Ticket
    cut_at: float
    """When Lambda's deadline will stop the agent, on the monotonic clock that both share."""
    margin: float
    request: bytes | None
    """As it is stored, if it was there when the log was read."""
    is_first: bool
    """The run has made no other attempt."""
    lent_keys: list[str] | None = None
    trace: dict[str, str] | None = None
    """Names the attempt's span, where there are traces."""


class QueryJob(NamedTuple):
    thread: OpenThread | None
    agent: str | None
    """None for a query of the store."""
    name: str
    arguments: dict[str, object]
    user: User | None = None
    lent_keys: list[str] | None = None


class Cancel(NamedTuple):
    pass


class Publish(NamedTuple):
    proposal: Proposal


class ReadPointer(NamedTuple):
    pass


class PointerReply(NamedTuple):
    pointer: Pointer | None
    problem: str | None = None


class ApiCall(NamedTuple):
    number: int
    """Pairs it with its answer, since several can be under way."""
    method: str
    target: str
    headers: dict[str, str]
    body: bytes


class ApiAnswer(NamedTuple):
    number: int
    status: int = 0
    headers: dict[str, str] | None = None
    body: bytes = b""
    problem: str | None = None
    """Why there is no response."""


class StepSaved(NamedTuple):
    longest_step: float


class RunDone(NamedTuple):
    kind: Kind
    waiting: bool = False
    failure: Failure | None = None
    blocked_types: tuple[str, ...] = ()
    has_result: bool = False
    ended: Report | None = None
    """If the agent process has committed the attempt's `end`."""
    was_stopped: bool = False
    libraries: Libraries = Libraries()


class QueryDone(NamedTuple):
    answer: bytes | None = None
    error_code: str | None = None
    error_message: str = ""
    libraries: Libraries = Libraries()


class Exited(NamedTuple):
    """Made by the supervisor's side when the process is gone. Negative for a signal."""

    code: int


FromAgent = Publish | ReadPointer | ApiCall | Libraries | StepSaved | RunDone | QueryDone | Exited


def subject(agent: str | None) -> str:
    """Whose code a query ran, for an error's text."""
    return "the store's code" if agent is None else f"agent {agent!r}"
