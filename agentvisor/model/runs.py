"""A run: what was asked for, how far it has got, and what came of it.

`RunOrder` and `RunRecord` pass through Temporal and hold no content. The rest stay in S3.
"""

from collections.abc import Iterable
from datetime import datetime
from enum import StrEnum
from typing import Any, Literal, Self

from pydantic import Field

from agentvisor.model.access.users import User
from agentvisor.model.approvals.audit import Receipt, Row, Vote
from agentvisor.model.approvals.terms import Terms
from agentvisor.model.attempts import Ending, Kind, Ticket
from agentvisor.model.base import Frozen
from agentvisor.model.phases import TRANSITIONS, Event, Phase
from agentvisor.model.settings import RestartSettings

Strategy = Literal["enqueue", "reject", "interrupt", "rollback"]
CancelAction = Literal["interrupt", "rollback"]
Durability = Literal["sync", "async", "exit"]
StreamMode = Literal[
    "values", "updates", "messages", "messages-tuple", "custom", "tasks", "checkpoints", "debug",
    "events", "tools",
]  # fmt: skip
Breakpoints = Literal["*"] | list[str] | None


class RunStatus(StrEnum):
    PENDING = "pending"
    RUNNING = "running"
    SUCCESS = "success"
    ERROR = "error"
    TIMEOUT = "timeout"
    INTERRUPTED = "interrupted"

    @property
    def has_ended(self) -> bool:
        return self not in (RunStatus.PENDING, RunStatus.RUNNING)


class RunPolicy(Frozen):
    """The settings that govern a run, fixed when it is accepted so that replay never changes."""

    restart: RestartSettings
    run_timeout: float
    heartbeat_timeout: float


class RunOrder(Frozen):
    """What the workflow needs to know to carry out a run."""

    run_id: str
    generation: str
    agent: str
    strategy: Strategy
    policy: RunPolicy
    assistant_id: str | None = None
    """None for the agent's default assistant."""
    bound_position: int | None = None
    """For an answer, the log position at which its question was open."""
    start_at: datetime | None = None
    lacks_scope: str | None = None
    """For a run with no input, the approve scope if its caller does not have it."""
    guarded: tuple[str, ...] = ()
    """The agents whose threads it may not share with another agent. Empty for an admin."""
    has_rows: bool = False
    """Its request holds rows for the audit trail."""
    is_background: bool = False
    """It starts only when the stack's line of background runs admits it."""
    is_automatic: bool = False
    """A timer or an event started it, so if it fails, nobody can mend that by answering again."""
    is_awaited: bool = False
    """If it starts at once, the update that brought it is answered only after its first attempt."""
    notify_for: float | None = None
    """For how many seconds its webhook is tried, if it has one."""
    phase: Phase = Phase.QUEUED
    cancel: CancelAction | None = None

    def after(self, event: Event) -> Self:
        return self.evolve(phase=TRANSITIONS[self.phase][event])

    def is_due(self, now: datetime) -> bool:
        return self.phase is Phase.SCHEDULED and (self.start_at or now) <= now


class AttemptRecord(Frozen):
    number: int
    kind: Kind
    reason: str
    started_at: datetime | None
    ended_at: datetime
    has_result: bool = False
    """The log holds the run's result."""
    blocked_types: tuple[str, ...] = ()
    used_answers: tuple[int, ...] | None = None

    @classmethod
    def of(cls, number: int, ending: Ending) -> Self:
        return cls(number=number, **dict(ending))


class RunRecord(Frozen):
    run_id: str
    number: int
    """Counts the thread's runs."""
    status: RunStatus
    updated_at: datetime
    attempts: tuple[AttemptRecord, ...] = ()
    reason: str | None = None
    """Why the run failed or was cut short."""
    rolled_back: bool = False
    deleted: bool = False
    is_early: bool = False
    """A guest put it beside its last commit, so it is true only once the workflow has ended the
    run. If that commit fails, the workflow replaces it first."""

    @classmethod
    def early(cls, ticket: Ticket, ending: Ending) -> Self:
        return cls(
            run_id=ticket.run_id,
            number=ticket.run_number,
            status=RunStatus.SUCCESS,
            updated_at=ending.ended_at,
            attempts=(AttemptRecord.of(ticket.number, ending),),
            is_early=True,
        )

    def used(self, answers: Iterable[str]) -> dict[str, bool | None]:
        """Whether the agent saved a step on the strength of each. None where that is not known."""
        marked = [a.used_answers for a in self.attempts if a.used_answers is not None]
        if self.attempts and not marked:
            return dict.fromkeys(answers, self.status is RunStatus.SUCCESS or None)
        unused = False if self.status.has_ended else None
        return {
            name: any(place in places for places in marked) or unused
            for place, name in enumerate(answers)
        }


class RunSpec(Frozen):
    """What a caller asks of a run."""

    agent: str
    assistant_id: str | None = None
    """None for the agent's default assistant."""
    assistant_version: int | None = None
    """The version whose settings are merged in below. None for a default that was never edited."""
    input: Any = None
    answers: dict[str, Any] = Field(default_factory=dict)
    """By interrupt id."""
    update: Any = None
    goto: Any = None
    checkpoint_id: str | None = None
    expected_head: str | None = None
    """The latest checkpoint that the caller saw. The run is refused if there is a later one."""
    config: dict[str, Any] = Field(default_factory=dict)
    context: Any = None
    metadata: dict[str, Any] = Field(default_factory=dict)
    interrupt_before: Breakpoints = None
    interrupt_after: Breakpoints = None
    durability: Durability = "sync"
    strategy: Strategy = "enqueue"
    after_seconds: float = 0
    stream_modes: tuple[StreamMode, ...] = ()
    """With none, no event is stored."""
    stream_subgraphs: bool = False
    webhook: str | None = None
    carries_on: bool = False
    """It was asked to continue the thread, and not merely given no input."""
    is_background: bool = False
    is_stateless: bool = False
    """Its thread was made for it, and goes once a client has had the result."""

    def continued(self) -> "RunSpec":
        """A run that carries on after this one: the same settings and webhook, and no input."""
        return RunSpec(
            agent=self.agent,
            assistant_id=self.assistant_id,
            assistant_version=self.assistant_version,
            config=self.config,
            context=self.context,
            metadata=self.metadata,
            interrupt_before=self.interrupt_before,
            interrupt_after=self.interrupt_after,
            durability=self.durability,
            strategy="reject",
            carries_on=True,
            webhook=self.webhook,
        )


class Origin(Frozen):
    """The run that first carried an input or an answer."""

    run_id: str
    created_at: datetime
    caller: str | None = None


class RunRequest(Frozen):
    """A run as it was submitted: who asked for what, and when."""

    run_id: str
    spec: RunSpec
    created_at: datetime
    caller: str | None = None
    user: User | None = None
    """Whom the run acts as. None where callers have no identity."""
    requester: User | None = None
    """Who sent the input that it carries on from, if that is not `user`."""
    votes: tuple[Vote, ...] = ()
    """Who gave its answers, where a quorum did or someone left a note."""
    rows: tuple[Row, ...] = ()
    """What the audit trail must hold if the workflow accepts the run."""
    receipt: Receipt | None = None
    """For its first answer."""
    is_automatic: bool = False
    """Its answers are a timer's or an event's."""
    bound_position: int | None = None
    fingerprint: str | None = None
    """A digest of the call, to tell a repeat from another use of its idempotency key."""
    resends: Origin | None = None
    """Set if the input or the answers are those that an earlier run left unused."""
    lacks_scope: str | None = None
    """The approve scope, if the caller does not have it."""
    trace: dict[str, str] = Field(default_factory=dict)
    """Names the span that its attempts go under, where there are traces."""

    @property
    def requested_by(self) -> User | None:
        return self.requester or self.user

    @property
    def origin(self) -> Origin:
        own = Origin(run_id=self.run_id, created_at=self.created_at, caller=self.caller)
        return self.resends or own

    def answered(self, record: RunRecord | None) -> dict[str, Any] | None:
        """Who answered and when, and whether each answer was used."""
        if not (answers := self.spec.answers):
            return None
        used = record.used(answers) if record else dict.fromkeys(answers)
        votes = [vote.model_dump(include={"by", "at", "note"}) for vote in self.votes]
        answered = {"by": self.origin.caller, "at": self.origin.created_at, "used": used}
        if self.is_automatic:
            is_deadline = any(row.event == "deadline" for row in self.rows)
            answered["cause"] = "deadline" if is_deadline else "wait"
        return answered | {"votes": votes} if votes else answered


class Question(Frozen):
    id: str
    value: Any = None
    response_schema: dict[str, Any] | None = None
    task_id: str | None = None
    terms: Terms | None = None
    """None if it was asked outside a run, or in format version 1."""

    @property
    def is_wait(self) -> bool:
        """It is a sleep or a wait for an event, which no person answers."""
        return self.terms is not None and self.terms.kind != "question"

    def shown(self) -> dict[str, Any]:
        shown = {"id": self.id, "value": self.value, "response_schema": self.response_schema}
        if not (self.terms and self.is_wait):
            return shown
        return shown | {"until": self.terms.due_at and self.terms.due_at.isoformat()}


class StatusView(Frozen):
    """Where an agent has got to, as JSON that needs no agent code to read."""

    checkpoint_id: str | None = None
    values: Any = None
    values_id: str | None = None
    """The result in the log that holds the values, for when they are left out here."""
    next: list[str] = Field(default_factory=list)
    questions: list[Question] = Field(default_factory=list)
    output_keys: list[str] | None = None
    """For a graph whose output is only a part of its state."""

    def output(self, values: Any) -> Any:
        """What a run returns of these values."""
        if self.output_keys is None or not isinstance(values, dict):
            return values
        return {key: value for key, value in values.items() if key in self.output_keys}

    @property
    def waiting(self) -> bool:
        return bool(self.next or self.questions)


class Failure(Frozen):
    """What an attempt said as it failed."""

    error: str
    message: str
    traceback: str | None = None
