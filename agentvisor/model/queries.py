"""A question that only an agent's code can answer, and its answer."""

from typing import Any

from pydantic import Field

from agentvisor.model.base import Frozen


class Query(Frozen):
    name: str
    agent: str | None = None
    thread_id: str | None = None
    arguments: dict[str, Any] = Field(default_factory=dict)


class Answer(Frozen):
    value: Any = None
    position: int = 0
    """Where the thread's log stood."""
