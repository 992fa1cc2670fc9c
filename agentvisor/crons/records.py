"""A cron: what to run, when, and as whom. It stays in S3."""

from datetime import datetime
from typing import Any, Literal

from agentvisor.model.access.users import User
from agentvisor.model.base import Frozen
from agentvisor.model.runs import RunSpec, RunStatus

OnCompleted = Literal["delete", "keep"]


class Timing(Frozen):
    schedule: str
    timezone: str | None = None
    end_time: datetime | None = None
    enabled: bool = True


class LastRun(Frozen):
    """What became of a firing. Its thread may have been deleted since."""

    due_at: datetime
    thread_id: str | None = None
    run_id: str | None = None
    status: RunStatus | None = None
    """Set when the run's thread is deleted. Until then the run itself tells."""
    skipped: str | None = None
    """Why it started no run."""


class Cron(Frozen):
    id: str
    created_at: datetime
    updated_at: datetime
    timing: Timing
    assistant_id: str
    spec: RunSpec
    """Without the assistant's settings, which each firing takes as they are by then."""
    payload: dict[str, Any]
    """The run's fields as the caller gave them, to show and to edit."""
    thread_id: str | None = None
    generation: str | None = None
    """The life of `thread_id` that the cron belongs to, and ends with."""
    on_run_completed: OnCompleted | None = None
    """What becomes of each firing's own thread. None for a cron on a thread."""
    user: User | None = None
    lacks_scope: str | None = None
    """The approve scope, if whoever made the cron, or anyone who edited it, did not have it."""
    last_run: LastRun | None = None

    @property
    def owner(self) -> str | None:
        return self.user.owner if self.user else None

    @property
    def run_spec(self) -> RunSpec:
        """What each firing asks for: `spec`, with the cron's id where the agent can see it."""
        spec, name = self.spec, {"cron_id": self.id}
        config = spec.config | {"configurable": spec.config.get("configurable", {}) | name}
        return spec.evolve(config=config, metadata=spec.metadata | name, is_background=True)
