"""What the routes for threads and their state accept."""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, field_validator, model_validator

from agentvisor.api.schemas.common import (
    MAX_PAGE,
    Body,
    CheckpointRef,
    ExpectedHead,
    Items,
    Model,
    check_routable,
)
from agentvisor.model.threads import MAX_TTL_SECONDS, ThreadStatus, ThreadTtl

MAX_OFFSET = 10_000
MAX_PRUNED = 100

ThreadField = Literal[
    "thread_id",
    "created_at",
    "updated_at",
    "state_updated_at",
    "metadata",
    "config",
    "context",
    "status",
    "values",
    "interrupts",
    "headlines",
    "waits",
    "error",
    "ttl",
]
ThreadStreamMode = Literal["run_modes", "lifecycle", "state_update"]
StateField = Annotated[
    str,
    Field(
        pattern=r"^(values(\..+)?|next|tasks|interrupts|metadata|created_at"
        r"|(parent_)?checkpoint(_id)?)$"
    ),
]
Path = Annotated[
    str, Field(pattern=r"^(values|metadata|interrupts|config)(\.[^.\[\]]+|\[-?[0-9]{1,9}\])*$")
]


class Ttl(Body):
    ttl: float = Field(ge=0, le=MAX_TTL_SECONDS // 60, description="Minutes")
    strategy: Literal["delete", "keep_latest"] = "delete"

    def stored(self) -> ThreadTtl:
        return ThreadTtl(seconds=self.ttl * 60, strategy=self.strategy)


class Update(Body):
    values: Any = None
    as_node: str | None = None
    command: Any = Field(default=None, description="Not offered")


class Superstep(Body):
    updates: Items[Update] = Field(min_length=1)


class ThreadCreate(Body):
    thread_id: Annotated[str, AfterValidator(check_routable)] | None = None
    metadata: dict[str, Any] = Field(default_factory=dict)
    if_exists: Literal["raise", "do_nothing"] = "raise"
    ttl: Ttl | None = None
    supersteps: Items[Superstep] = Field(default_factory=list)


class ThreadOptions(Model):
    include: Items[Literal["ttl"]] = Field(default_factory=list)


class ThreadStreamOptions(Model):
    stream_mode: Items[ThreadStreamMode] = Field(default_factory=list)
    stream_modes: Items[ThreadStreamMode] = Field(default_factory=list, description="The same")


class ThreadPatch(Body):
    metadata: dict[str, Any] = Field(default_factory=dict)
    ttl: Ttl | None = None


class ThreadCount(Body):
    status: ThreadStatus | None = None
    metadata: dict[str, Any] = Field(default_factory=dict)
    ids: Items[str] | None = Field(default=None, max_length=MAX_PAGE)
    values: dict[str, Any] = Field(default_factory=dict)


class ThreadSearch(ThreadCount):
    limit: int = Field(default=10, ge=1, le=MAX_PAGE)
    offset: int = Field(default=0, ge=0, le=MAX_OFFSET)
    sort_by: Literal["thread_id", "status", "created_at", "updated_at", "state_updated_at"] = (
        "created_at"
    )
    sort_order: Literal["asc", "desc"] = "desc"
    select: Items[ThreadField] = Field(default_factory=list)
    extract: dict[str, Path] = Field(default_factory=dict, max_length=10)


class Prune(Body):
    thread_ids: Items[str] = Field(max_length=MAX_PRUNED)
    strategy: Literal["delete", "keep_latest"] = "delete"


class StateOptions(Model):
    subgraphs: bool = False
    select: Items[StateField] = Field(default_factory=list)


class StateAt(StateOptions, Body):
    checkpoint: CheckpointRef = Field(default_factory=CheckpointRef)


class StateEdit(Body):
    values: Any = None
    as_node: str | None = None
    checkpoint: CheckpointRef = Field(default_factory=CheckpointRef)
    checkpoint_id: str | None = None
    replace: dict[str, Any] | None = Field(
        default=None, description="Values that skip the reducers"
    )
    goto: Items[str] | None = Field(default=None, min_length=1, description="The nodes to run next")
    expected_head: ExpectedHead = None

    @field_validator("goto", mode="before", json_schema_input_type=str | list[str] | None)
    @classmethod
    def _one_or_many(cls, given: Any) -> Any:
        return [given] if isinstance(given, str) else given

    @model_validator(mode="after")
    def _says_each_thing_once(self) -> Self:
        if self.goto and self.as_node:
            raise ValueError("goto and as_node both choose what runs next: give one")
        if self.replace and not isinstance(self.values, dict | None):
            raise ValueError("beside replace, values must be an object")
        if self.replace and (both := self.replace.keys() & (self.values or {})):
            raise ValueError(f"key {min(both)!r} is in both values and replace")
        return self


class HistoryPage(Model):
    limit: int = Field(default=10, ge=1, le=MAX_PAGE)
    before: str | None = None


class HistoryOptions(HistoryPage):
    select: Items[StateField] = Field(default_factory=list)


class HistorySearch(HistoryOptions, Body):
    checkpoint: CheckpointRef = Field(default_factory=CheckpointRef)
    metadata: dict[str, Any] | None = None

    @field_validator("before", mode="before", json_schema_input_type=str | dict[str, Any] | None)
    @classmethod
    def _any_form_of_checkpoint(cls, given: Any) -> Any:
        if isinstance(given, dict) and isinstance(given.get("configurable"), dict):
            given = given["configurable"]
        if isinstance(given, dict) and given and not given.get("checkpoint_id"):
            raise ValueError("it names no checkpoint_id")
        return given.get("checkpoint_id") if isinstance(given, dict) else given
