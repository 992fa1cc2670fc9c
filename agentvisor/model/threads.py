"""A thread's identity, and the summary of it that Temporal's memo mirrors."""

from datetime import datetime
from enum import StrEnum
from typing import Any

from pydantic import Field

from agentvisor.model.base import Frozen
from agentvisor.model.errors import InvalidError
from agentvisor.model.pointer import Pointer

MAX_THREAD_ID_BYTES = 256
MAX_QUEUED_RUNS = 20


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


class ThreadSummary(Frozen):
    """All that a reader needs from Temporal. One Describe returns it, with no worker running."""

    thread_id: str
    pointer: Pointer
    pending_writes: bool
    created_at: datetime
    updated_at: datetime
    status: ThreadStatus = ThreadStatus.IDLE
    agent: str | None = None
    run_count: int = 0
    attempt_count: int = 0
    active_run: str | None = None
    queued_runs: tuple[str, ...] = ()
    cancelled_runs: tuple[str, ...] = ()
    """Queued runs that will be passed over."""
    last_run: str | None = None
    """The latest run to have made an attempt."""
    settled_position: int | None = None
    """Where that run left the log. If it stands elsewhere, someone has written since."""


class ThreadProfile(Frozen):
    """What a caller says about a thread. It is content, so it stays in S3."""

    thread_id: str
    pending_writes: bool = True
    metadata: dict[str, Any] = Field(default_factory=dict)
