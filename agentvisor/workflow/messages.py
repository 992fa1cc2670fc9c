"""The arguments of the workflows' activities. None holds content."""

from datetime import datetime

from agentvisor.model.attempts import MAX_INVOCATION_SECONDS, Ending, Ticket
from agentvisor.model.base import Frozen
from agentvisor.model.classify import Evidence
from agentvisor.model.runs import RunRecord

MEMO_KEY = "thread"
GUEST_LOST = "GuestLost"
"""The type of the failure with which the guest's on-failure destination ends an activity."""


class Generation(Frozen):
    """One life of a thread id."""

    thread_id: str
    generation: str


class Settlement(Frozen):
    ticket: Ticket
    evidence: Evidence = Evidence()
    last_alive_at: datetime | None = None
    ending: Ending | None = None
    """What the supervisor reported but could not commit."""


class Recording(Generation):
    record: RunRecord
    next_attempt_at: datetime | None = None
    is_new_attempt: bool = False
    """False if the run was refused, or cancelled between attempts, or its guest has counted it."""
    earlier_attempts: int = 0
    """How many of the stored record's attempts come before those of `record`."""


class Rollback(Generation):
    run_id: str
    is_answer: bool = False


class Notice(Generation):
    run_id: str
    seconds: float
    """For how long to keep trying."""


class Review(Generation):
    at: datetime
    record: RunRecord | None = None
    """Of the run that has just ended, if that is the occasion."""


class Nudge(Frozen):
    """Asks for a review."""

    after: float = 0


class Announcement(Generation):
    interrupt_id: str
    place: int
    """Of its receiver among the question's approvers, since Temporal holds no names."""
    seconds: float
    """For how long to keep trying."""


class Place(Frozen):
    """A thread's workflow asks for its place in the line of background runs."""

    workflow_id: str
    max_runs: int


class Unparking(Generation):
    parked_at: datetime


class Discard(Frozen):
    key: str


class Purge(Generation):
    gc_grace: float
    sweeps: tuple[float, ...] = (60, MAX_INVOCATION_SECONDS + 300)
    """When to look for what was written late: once a guest has missed its heartbeat, and once
    every invocation that knew the thread is over."""
