"""The bodies that the cron routes accept, and the JSON that they return."""

from datetime import UTC, datetime
from typing import Any, Literal

from pydantic import Field, field_validator

from agentvisor.api.schemas.common import Body, Items, Paging
from agentvisor.api.schemas.runs import RunConfig, RunCreate
from agentvisor.api.schemas.shapes import redacted
from agentvisor.crons.records import Cron, OnCompleted, Timing
from agentvisor.crons.timetable import Timetable
from agentvisor.model.runs import Breakpoints, Durability, Strategy, StreamMode

CronField = Literal[
    "cron_id", "assistant_id", "thread_id", "user_id", "schedule", "timezone", "end_time",
    "enabled", "on_run_completed", "next_run_date", "metadata", "payload", "created_at",
    "updated_at", "now", "last_run",
]  # fmt: skip
CronOrder = Literal[
    "cron_id", "assistant_id", "thread_id", "created_at", "updated_at", "next_run_date", "end_time"
]

_MAX_SCHEDULE_LENGTH = 512
_END_YEARS = range(1970, 9999)


class CronPatch(Body):
    schedule: str | None = Field(default=None, max_length=_MAX_SCHEDULE_LENGTH)
    timezone: str | None = Field(default=None, max_length=64)
    end_time: datetime | None = Field(default=None, description="In UTC, unless it has an offset")
    enabled: bool = True
    on_run_completed: OnCompleted | None = None
    input: Any = None
    config: RunConfig = Field(default_factory=RunConfig)
    context: Any = None
    metadata: dict[str, Any] = Field(default_factory=dict)
    interrupt_before: Breakpoints = None
    interrupt_after: Breakpoints = None
    multitask_strategy: Strategy = "enqueue"
    durability: Durability | None = None
    checkpoint_during: bool | None = None
    stream_mode: StreamMode | Items[StreamMode] = Field(default_factory=list)
    stream_subgraphs: bool = False
    stream_resumable: bool = False
    webhook: str | None = Field(default=None, max_length=2048)

    @property
    def timing(self) -> dict[str, Any]:
        """Those of a `Timing`'s fields that were given."""
        return self.model_dump(include=set(Timing.model_fields), exclude_unset=True)

    @property
    def payload(self) -> dict[str, Any]:
        """Those of a run's fields that were given."""
        return self.model_dump(include=set(RunCreate.model_fields), exclude_unset=True)

    @field_validator("schedule", "timezone")
    @classmethod
    def _as_typed(cls, text: str) -> str:
        """Without what reading it from a file, or copying it from a page, may have added."""
        return " ".join(text.removeprefix("\ufeff").split())

    @field_validator("end_time")
    @classmethod
    def _in_utc(cls, time: datetime) -> datetime:
        if time.year not in _END_YEARS:
            raise ValueError("it must be in the years 1970 to 9998")
        return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)


class CronCreate(CronPatch):
    assistant_id: str
    schedule: str = Field(max_length=_MAX_SCHEDULE_LENGTH)


class CronCount(Body):
    assistant_id: str | None = None
    thread_id: str | None = None
    enabled: bool | None = None
    metadata: dict[str, Any] = Field(default_factory=dict)


class CronSearch(CronCount, Paging):
    sort_by: CronOrder = "created_at"
    sort_order: Literal["asc", "desc"] = "desc"
    select: Items[CronField] = Field(default_factory=list)


def cron_json(cron: Cron) -> dict[str, Any]:
    now, timing = datetime.now(UTC), cron.timing
    settings = {name: cron.payload[name] for name in {"config", "context"} & cron.payload.keys()}
    return {
        "cron_id": cron.id,
        "assistant_id": cron.assistant_id,
        "thread_id": cron.thread_id,
        "user_id": cron.user and cron.user.identity,
        **timing.model_dump(),
        "on_run_completed": cron.on_run_completed,
        "next_run_date": Timetable(timing).next_after(now),
        "last_run": cron.last_run and cron.last_run.model_dump(),
        "metadata": cron.spec.metadata,
        "payload": cron.payload | redacted(settings),
        "created_at": cron.created_at,
        "updated_at": cron.updated_at,
        "now": now,
    }
