"""AgentVisor: a serverless runtime that makes AI agents durable."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from agentvisor.idempotency import idempotency_key
    from agentvisor.thread_state import ThreadState

__all__ = ["ThreadState", "idempotency_key"]

# Loaded on first use, because Temporal's workflow sandbox and `--help` both import this module.
_HOMES = {"ThreadState": "agentvisor.thread_state", "idempotency_key": "agentvisor.idempotency"}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
