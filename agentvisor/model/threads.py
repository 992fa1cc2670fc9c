"""A thread's identity, and the summary of it that Temporal's memo mirrors."""

import uuid
from datetime import UTC, datetime, timedelta
from enum import StrEnum
from typing import Any, Literal, Self

from pydantic import Field

from agentvisor.model.base import Frozen
from agentvisor.model.errors import InvalidError, NotFoundError
from agentvisor.model.phases import Phase
from agentvisor.model.pointer import Pointer, Proposal
from agentvisor.model.runs import RunRecord

MAX_THREAD_ID_BYTES = 256
MAX_QUEUED_RUNS = 20
MAX_TTL_SECONDS = 100 * 365 * 86400
NEVER = datetime(2250, 1, 1, tzinfo=UTC)
_ASSISTANTS = uuid.UUID("2f6f0c0e-6a57-4b0e-9d53-0b1f6f5a7c11")
_LANGGRAPH_ASSISTANTS = uuid.UUID("6ba7b821-9dad-11d1-80b4-00c04fd430c8")


def assistant_id(agent: str) -> str:
    """The id of the agent's default assistant."""
    return str(uuid.uuid5(_ASSISTANTS, agent.encode(errors="replace").decode()))


def langgraph_assistant_id(agent: str) -> str:
    """The id that LangGraph's own server gives that assistant, which clients may have stored."""
    return str(uuid.uuid5(_LANGGRAPH_ASSISTANTS, agent.encode(errors="replace").decode()))


def check_thread_id(thread_id: str) -> str:
    try:
        size = len(thread_id.encode())
    except UnicodeEncodeError:
        raise InvalidError("a thread id must be valid Unicode text") from None
    if not 1 <= size <= MAX_THREAD_ID_BYTES:
        raise InvalidError(f"a thread id must be 1 to {MAX_THREAD_ID_BYTES} bytes, not {size}")
    return thread_id


class ThreadStatus(StrEnum):
    IDLE = "idle"
    BUSY = "busy"
    INTERRUPTED = "interrupted"
    ERROR = "error"


class ThreadTtl(Frozen):
    """A thread's own time to live, from its last activity. It overrides the retention settings."""

    seconds: float = Field(ge=0, le=MAX_TTL_SECONDS)
    strategy: Literal["delete", "keep_latest"] = "delete"
    is_disposable: bool = False
    """Nobody chose it: the thread was made for one run."""


class Outlook(Frozen):
    """What the last review of a thread's questions, sleeps and waits found."""

    position: int
    edition: str
    """That of the approval settings under which the questions were listed."""
    is_open: bool = False
    """Something is waited for."""
    is_kept: bool = False
    """What is waited for is more than a question with no policy."""
    since: datetime | None = None
    """When the oldest open question was asked."""
    due_at: datetime | None = None
    """When to review again, for a timer."""


class ThreadSummary(Frozen):
    """All that a reader needs from Temporal. One Describe returns it, with no worker running."""

    thread_id: str
    pointer: Pointer
    pending_writes: bool
    created_at: datetime
    updated_at: datetime
    status: ThreadStatus = ThreadStatus.IDLE
    agent: str | None = None
    assistant_id: str | None = None
    """The assistant that last ran, unless it was `agent`'s default one."""
    owner: str | None = None
    """A digest of the creator's identity, where callers are kept apart."""
    run_count: int = 0
    attempt_count: int = 0
    active_run: str | None = None
    """The run that holds the thread."""
    phase: Phase | None = None
    """That run's. A memo of format version 1 has none."""
    queued_runs: tuple[str, ...] = ()
    """Every other run that has not ended. The next two say which of them are not just queued."""
    scheduled_runs: tuple[str, ...] = ()
    cancelled_runs: tuple[str, ...] = ()
    last_run: str | None = None
    """The latest run to have made an attempt."""
    settled_position: int | None = None
    """Where that run left the log. If it stands elsewhere, someone has written since."""
    result_attempt: int | None = None
    """The attempt that left a result there, if it left one."""
    last_record: RunRecord | None = None
    """Of the run that ended last, if it is short. It spares that run's waiter a request."""
    has_archive: bool = False
    """Some of its ended runs may be nowhere else."""
    compact_at: datetime | None = None
    """When compaction has work here. A dormant thread has none, so no job visits it."""
    ttl: ThreadTtl | None = None
    trimmed_position: int | None = None
    condemned_until: datetime | None = None
    revision: str | None = None
    """Names the current profile, once the first has been revised."""
    labels: tuple[str, ...] = ()
    """Keyed hashes of the metadata, and of the creator's name."""
    outlook: Outlook | None = None

    @property
    def is_kept(self) -> bool:
        return self.outlook is not None and self.outlook.is_kept

    @property
    def listed_under(self) -> str | None:
        """The edition of the settings under which its questions are in the index, if they are."""
        outlook = self.outlook
        return outlook.edition if outlook and outlook.position >= self.pointer.position else None

    @property
    def expires_at(self) -> datetime | None:
        """None if the retention settings decide. A timer that the agent has set outranks both."""
        if self.outlook and self.outlook.due_at:
            return NEVER
        if self.ttl is None or (self.ttl.is_disposable and self.is_kept):
            return None
        is_trimmed = self.trimmed_position == self.pointer.position
        return NEVER if is_trimmed else self.updated_at + timedelta(seconds=self.ttl.seconds)

    @property
    def may_be_parked(self) -> bool:
        """Nothing will ever be due here, unless the retention settings say so."""
        is_waiting = self.outlook is not None and self.outlook.is_open
        is_idle = self.status in (ThreadStatus.IDLE, ThreadStatus.ERROR)
        return is_idle and not (
            is_waiting or self.unended_runs or self.compact_at or self.expires_at
        )

    @property
    def unended_runs(self) -> tuple[str, ...]:
        return (self.active_run, *self.queued_runs) if self.active_run else self.queued_runs

    @property
    def settled_attempts(self) -> int:
        """The workflow has given up every attempt of this number or less."""
        return self.attempt_count - (self.active_run is not None)

    def phase_of(self, run_id: str) -> Phase:
        """As the workflow published it. A run that it does not name has ended, or never was."""
        if run_id == self.active_run:
            return self.phase or Phase.RUNNING
        if run_id in self.cancelled_runs:
            return Phase.ENDING
        if run_id in self.scheduled_runs:
            return Phase.SCHEDULED
        return Phase.QUEUED if run_id in self.queued_runs else Phase.ENDED

    def check_not_condemned(self, now: datetime) -> None:
        if self.condemned_until and now < self.condemned_until:
            raise NotFoundError("the thread has expired")

    def touched(self, now: datetime) -> Self:
        return self.evolve(updated_at=now, compact_at=min(self.compact_at or now, now))

    def published(self, proposal: Proposal, busy: bool, now: datetime) -> Self:
        pointer = self.pointer.accept(proposal)
        thread = self.evolve(pointer=pointer)
        if pointer.head != self.pointer.head and not busy:  # a writer outside any run
            status = ThreadStatus.INTERRUPTED if pointer.unfinished else ThreadStatus.IDLE
            thread = thread.evolve(status=status)
        if pointer.position != self.pointer.position:
            return thread.touched(now)
        # A fold is not activity, but even a refused one leaves objects to collect.
        return thread.evolve(compact_at=self.compact_at or now) if proposal.replaces else thread


class Parked(Frozen):
    """What the bucket holds of a thread that has left Temporal."""

    thread: ThreadSummary
    at: datetime


class ThreadProfile(Frozen):
    """What a caller says about a thread. It is content, so it stays in S3."""

    thread_id: str
    pending_writes: bool = True
    owner: str | None = None
    creator: str | None = None
    """The identity of whoever made it, where callers have one."""
    ttl: ThreadTtl | None = None
    metadata: dict[str, Any] = Field(default_factory=dict)
    revised_at: datetime | None = None
    """A revision is activity, so a rebuilt thread's time to live counts from no earlier."""
