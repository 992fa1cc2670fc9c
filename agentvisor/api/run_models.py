"""The bodies and query strings that the run routes accept."""

from typing import Any, Literal, Self

from pydantic import ConfigDict, Field, model_validator

from agentvisor.api.models import CheckpointRef, Model
from agentvisor.model.runs import Breakpoints, Durability, Strategy

_MAX_DELAY_SECONDS = 366 * 86400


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
