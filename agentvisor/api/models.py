"""The bodies and query strings that routes accept. The protocol ignores unknown fields."""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, field_validator, model_validator

from agentvisor.model.errors import InvalidError
from agentvisor.model.runs import Breakpoints, Durability, Strategy
from agentvisor.model.threads import check_thread_id

MAX_PAGE = 1000
_MAX_DELAY_SECONDS = 366 * 86400


def check_routable(thread_id: str) -> str:
    check_thread_id(thread_id)
    if "/" in thread_id or thread_id in (".", ".."):
        raise InvalidError(
            "a thread id cannot hold a / or be . or ..: the gateway could not route it"
        )
    if "\0" in thread_id:
        raise InvalidError("a thread id cannot hold a NUL character")
    return thread_id


class Model(BaseModel):
    model_config = ConfigDict(defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _null_means_absent(cls, given: Any) -> Any:
        return (
            {k: v for k, v in given.items() if v is not None} if isinstance(given, dict) else given
        )


class ThreadCreate(Model):
    thread_id: Annotated[str, AfterValidator(check_routable)] | None = None
    metadata: dict[str, Any] = Field(default_factory=dict)
    if_exists: Literal["raise", "do_nothing"] = "raise"
    ttl: Any = None
    supersteps: Any = None


class CheckpointRef(Model):
    checkpoint_id: str | None = None
    checkpoint_ns: str = ""


class Command(Model):
    resume: Any = None
    update: Any = None
    goto: str | dict[str, Any] | list[str | dict[str, Any]] | None = None


class RunConfig(Model):
    model_config = ConfigDict(extra="allow")

    configurable: dict[str, Any] = Field(default_factory=dict)
    metadata: dict[str, Any] = Field(default_factory=dict)
    tags: list[str] = Field(default_factory=list)
    recursion_limit: int | None = Field(default=None, ge=1)


class RunCreate(Model):
    assistant_id: str
    input: Any = None
    command: Command = Field(default_factory=Command)
    config: RunConfig = Field(default_factory=RunConfig)
    context: Any = None
    metadata: dict[str, Any] = Field(default_factory=dict)
    checkpoint: CheckpointRef = Field(default_factory=CheckpointRef)
    checkpoint_id: str | None = None
    interrupt_before: Breakpoints = None
    interrupt_after: Breakpoints = None
    multitask_strategy: Strategy = "enqueue"
    if_not_exists: Literal["reject", "create"] = "reject"
    durability: Durability = "sync"
    after_seconds: float = Field(default=0, ge=0, le=_MAX_DELAY_SECONDS)
    webhook: Any = None

    @model_validator(mode="after")
    def _input_or_command(self) -> Self:
        command = self.command
        if self.input is not None and (
            command.resume is not None or command.update or command.goto
        ):
            raise ValueError("a run takes an input or a command, not both")
        return self


class Resume(Model):
    # A misspelt `answers` must not pass for "carry on".
    model_config = ConfigDict(extra="forbid")

    answers: dict[str, Any] | None = Field(default=None, min_length=1)
    checkpoint_id: str | None = Field(default=None, min_length=1)


class AnswerOptions(Model):
    interrupt_id: str | None = Field(default=None, min_length=1)
    wait: bool = False


class CancelOptions(Model):
    action: Literal["interrupt", "rollback"] = "interrupt"
    wait: bool = False


class Paging(Model):
    limit: int = Field(default=10, ge=1, le=MAX_PAGE)
    offset: int = Field(default=0, ge=0)


class StateOptions(Model):
    subgraphs: bool = False


class HistoryOptions(Model):
    limit: int = Field(default=10, ge=1, le=MAX_PAGE)
    before: str | None = None
    checkpoint: CheckpointRef = Field(default_factory=CheckpointRef)
    metadata: dict[str, Any] | None = None

    @field_validator("before", mode="before")
    @classmethod
    def _any_form_of_checkpoint(cls, given: Any) -> Any:
        if isinstance(given, dict) and isinstance(given.get("configurable"), dict):
            given = given["configurable"]
        return given.get("checkpoint_id") if isinstance(given, dict) else given
