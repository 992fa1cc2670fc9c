"""AgentVisor: a serverless runtime that makes AI agents durable."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from agentvisor.idempotency import idempotency_key
    from agentvisor.thread_state import ThreadState
    from agentvisor.waiting import ask, sleep, wait_for

__all__ = ["ThreadState", "ask", "idempotency_key", "sleep", "wait_for"]

# Loaded on first use, because Temporal's workflow sandbox and `--help` both import this module.
_HOMES = {
    "ThreadState": "agentvisor.thread_state",
    "idempotency_key": "agentvisor.idempotency",
    **dict.fromkeys(["ask", "sleep", "wait_for"], "agentvisor.waiting"),
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
