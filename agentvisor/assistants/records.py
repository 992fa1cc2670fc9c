"""An assistant: one agent, and the versions of the settings that its runs inherit."""

from datetime import UTC, datetime
from typing import Any, Self

from pydantic import Field

from agentvisor.model.base import Frozen
from agentvisor.model.threads import assistant_id

# Clients expect times, and a declaration has none.
_ALWAYS = datetime.fromtimestamp(0, UTC)


class AssistantVersion(Frozen):
    number: int = 1
    created_at: datetime
    agent: str
    name: str
    description: str | None = None
    config: dict[str, Any] = Field(default_factory=dict)
    context: dict[str, Any] = Field(default_factory=dict)
    metadata: dict[str, Any] = Field(default_factory=dict)


class Assistant(Frozen):
    id: str
    owner: str | None = None
    created_at: datetime
    updated_at: datetime
    current: AssistantVersion
    history: tuple[str, ...] = ()
    """The names of its versions' objects, oldest first. Empty unless it is stored."""

    @classmethod
    def default(cls, agent: str, description: str | None = None) -> Self:
        """What an agent's declaration makes. It is stored only once it is edited."""
        version = AssistantVersion(
            created_at=_ALWAYS,
            agent=agent,
            name=agent,
            description=description,
            metadata={"created_by": "system"},
        )
        return cls(id=assistant_id(agent), created_at=_ALWAYS, updated_at=_ALWAYS, current=version)

    @property
    def is_default(self) -> bool:
        return self.id == assistant_id(self.current.agent)

    @property
    def is_stored(self) -> bool:
        return bool(self.history)
