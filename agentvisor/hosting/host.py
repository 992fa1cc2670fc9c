"""What an adapter sees of its host when it runs inside the agent process."""

from collections.abc import Callable, Container
from dataclasses import dataclass
from typing import Any, NamedTuple, NoReturn, Protocol

from agentvisor.hosting.events import EventWriter
from agentvisor.hosting.pace import Pace
from agentvisor.hosting.session import Session
from agentvisor.model.access.users import User
from agentvisor.model.attempts import Kind
from agentvisor.model.errors import InvalidError
from agentvisor.model.runs import RunSpec, StatusView
from agentvisor.storage.format.records import Applied
from agentvisor.storage.log.changes import Change
from agentvisor.storage.log.writer import Cursor


@dataclass(frozen=True)
class Attempt:
    run_id: str
    spec: RunSpec
    pace: Pace
    events: EventWriter
    applied: bool
    """An earlier attempt committed the first effect of the run's input, so it is not sent again."""
    base: str | None
    """The thread's head before the run began."""
    user: User | None = None
    ordinal: int = 1
    """Counts the run's attempts."""
    lacks_scope: str | None = None
    """The approve scope, if the run's caller does not have it."""
    requester: User | None = None
    """Who sent the input that the run carries on from."""

    def having_used(self, answers: Container[str]) -> Applied:
        """The mark to commit with what the agent made of these answers."""
        places = (place for place, name in enumerate(self.spec.answers) if name in answers)
        return Applied(self.run_id, tuple(places))


class Outcome(NamedTuple):
    kind: Kind
    status_view: StatusView | None = None
    error: BaseException | None = None
    state: dict[str, Any] | None = None
    """The answer to the `state` query, which is stored so that reading it needs no guest."""


class Agent(Protocol):
    """What each adapter makes of a user's object."""

    def run(self, host: "Host", attempt: Attempt) -> Outcome:
        """Carry on from the last commit until the agent finishes, pauses or is handed off."""

    def query(self, host: "Host", name: str, arguments: dict[str, Any]) -> Any:
        """Answer `standing`, `state` or `history` as JSON, in the wire protocol's shapes."""


class Host:
    """The one thread that this process serves. Its supervisor has already opened the log."""

    def __init__(self, session: Session, attempt: Attempt | None) -> None:
        self.session = session
        self.attempt = attempt
        self.own_cursor = Cursor(session.log.position)
        self.cursor: Cursor | None = self.own_cursor
        self.own_errors: list[BaseException] = []
        self.unwind: Callable[[], object] | None = None
        """Set by an adapter that can be cancelled in mid-step. Any thread may call it."""

    def note_error(self, error: BaseException) -> None:
        """Record an error as the agent's own if no commit has failed yet, as none caused it."""
        if self.own_cursor.failure is None:
            self.own_errors.append(error)

    def unused_answers(self) -> list[str]:
        """The interrupt ids of the run's answers that no saved step has used."""
        mark = self.session.log.snapshot.attempt
        assert mark is not None
        given = enumerate(self.attempt.spec.answers if self.attempt else ())
        return [name for place, name in given if place not in mark.used_answers]

    def commit(self, *changes: Change) -> None:
        self.session.submit(changes, self.own_cursor).result()

    def open(self, thread_id: str, *, refresh: bool) -> Session:
        return self.create(thread_id)

    def create(self, thread_id: str) -> Session:
        if thread_id != self.session.thread_id:
            self._refuse(f"use thread {thread_id!r}")
        return self.session

    def thread_ids(self) -> list[str]:
        return [self.session.thread_id]

    def copy(self, source_id: str, target_id: str) -> None:
        self._refuse("copy a thread")

    def delete(self, thread_id: str) -> None:
        self._refuse("delete a thread")

    def close(self) -> None:
        self.session.writer.flush()

    def _refuse(self, action: str) -> NoReturn:
        raise InvalidError(
            f"an agent hosted on thread {self.session.thread_id!r} cannot {action}: "
            "it has no Temporal credentials, so it must go through the HTTP API"
        )


current: Host | None = None
"""Set once, in the agent process. A module variable, so that threads the agent starts see it."""
