"""An attempt: one invocation of the guest on behalf of a run."""

from datetime import datetime
from enum import StrEnum

from agentvisor.model.base import Frozen
from agentvisor.model.pointer import Pointer, Proposal

MAX_INVOCATION_SECONDS = 1800
"""The longest timeout that Lambda lets the guest have."""


class Kind(StrEnum):
    """How an attempt ended. `docs/guides/failures.md` says what follows each."""

    FINISHED = "finished"
    PAUSED = "paused"
    CRASH = "crash"
    INFRASTRUCTURE = "infrastructure"
    NOT_STARTED = "not_started"
    HANDOFF = "handoff"
    DEADLINE = "deadline"
    TIMEOUT = "timeout"
    AGENT_ERROR = "agent_error"
    CANCELLED = "cancelled"
    CONFLICT = "conflict"
    DAMAGE = "damage"

    @property
    def may_leave_failure(self) -> bool:
        """Whether S3 may hold an error's text for an attempt of this kind."""
        return self in (Kind.AGENT_ERROR, Kind.INFRASTRUCTURE, Kind.CONFLICT, Kind.DAMAGE)


class Ticket(Frozen):
    """What the workflow tells a guest about the attempt that it is to make."""

    thread_id: str
    generation: str
    run_id: str
    number: int
    """Counts the thread's attempts. The log admits each number once, and in order."""
    ordinal: int = 1
    """Counts the run's attempts."""
    issued_at: datetime
    expected_position: int | None = None
    """Where the log must still stand: at the answer's question, or at this run's last `end`."""
    time_left: float
    heartbeat_timeout: float
    longest_step: float = 0
    pointer: Pointer | None = None
    """As it stood when the ticket was issued. With the next two, it spares the guest a Describe."""
    agent: str | None = None
    pending_writes: bool = True
    run_number: int | None = None
    """For a run's first attempt, which stores the run's record itself if it succeeds."""

    @property
    def ids(self) -> dict[str, object]:
        """What labels the attempt's logs."""
        return {"thread_id": self.thread_id, "run_id": self.run_id, "attempt": self.number}


class Ending(Frozen):
    """An attempt's outcome. It passes through Temporal, so `reason` never quotes the agent."""

    kind: Kind
    reason: str
    started_at: datetime | None = None
    ended_at: datetime
    last_alive_at: datetime | None = None
    """The last sign of life, when the guest vanished some time before `ended_at`."""
    longest_step: float = 0
    progressed: bool = False
    """The attempt saved a step."""
    was_throttled: bool = False
    """Lambda had no sandbox for it."""
    has_result: bool = False
    """The log holds the run's result."""
    waiting: bool = False
    """Work remains that needs a person: an open question or a breakpoint."""
    blocked_types: tuple[str, ...] = ()
    """Classes whose stored values were loaded as plain data."""
    used_answers: tuple[int, ...] | None = None
    """By their places among the run's answers. None in format version 1, which did not say."""


class Pulse(Frozen):
    """A heartbeat. Each overwrites the last and some are lost, so it is only ever a hint."""

    at: datetime
    proposal: Proposal | None = None


class Report(Frozen):
    """An ending on its way to the workflow. `position` is that of its `end`, once committed."""

    ending: Ending
    position: int | None = None
    proposal: Proposal | None = None
    is_recorded: bool = False
    """The guest has stored the run's record, and counts the attempt."""
