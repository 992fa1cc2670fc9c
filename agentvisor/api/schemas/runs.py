"""The bodies and query strings that the run routes accept."""

from typing import Annotated, Any, Literal, Self

from pydantic import ConfigDict, Field, RootModel, field_validator, model_validator

from agentvisor.api.schemas.common import (
    MAX_NAME,
    MAX_PAGE,
    Body,
    CheckpointRef,
    ExpectedHead,
    Items,
    Lenient,
    Model,
    Paging,
)
from agentvisor.model.runs import Breakpoints, Durability, RunStatus, Strategy, StreamMode

MAX_BATCH = 250
MAX_NOTE = 2000
_MAX_DELAY_SECONDS = 366 * 86400

Note = Annotated[
    str | None, Field(max_length=MAX_NOTE, description="A comment, kept apart from the answer")
]
RunField = Literal[
    "run_id", "thread_id", "assistant_id", "graph_id", "created_at", "created_by", "updated_at",
    "status", "metadata", "kwargs", "multitask_strategy", "attempts", "error", "answered",
    "asked", "cancel_reason", "resends", "headlines", "verdicts",
]  # fmt: skip


class Command(Lenient):
    resume: Any = None
    update: Any = None
    goto: str | dict[str, Any] | Items[str | dict[str, Any]] | None = None
    graph: Any = Field(default=None, description="Not offered")

    @model_validator(mode="after")
    def _is_well_formed(self) -> Self:
        targets = self.goto if isinstance(self.goto, list) else [self.goto]
        if not all(_is_send(target) for target in targets if isinstance(target, dict)):
            raise ValueError('goto takes the names of nodes, or {"node": name, "input": value}')
        pairs = self.update if isinstance(self.update, list) else []
        if not all(isinstance(p, list) and len(p) == 2 and isinstance(p[0], str) for p in pairs):
            raise ValueError("update takes an object, or a list of [channel, value] pairs")
        return self


def _is_send(target: dict[str, Any]) -> bool:
    """An input under another name, such as `args`, would reach the node as nothing."""
    return isinstance(target.get("node"), str) and ("input" in target or len(target) == 1)


class RunConfig(Model):
    model_config = ConfigDict(extra="allow")

    configurable: dict[str, Any] = Field(default_factory=dict)
    metadata: dict[str, Any] = Field(default_factory=dict)
    tags: Items[str] = Field(default_factory=list)
    recursion_limit: int | None = Field(default=None, ge=1)


class RunCreate(Lenient):
    assistant_id: str = Field(max_length=MAX_NAME)
    input: Any = None
    command: Command = Field(default_factory=Command)
    config: RunConfig = Field(default_factory=RunConfig)
    context: Any = None
    metadata: dict[str, Any] = Field(default_factory=dict)
    checkpoint: CheckpointRef = Field(default_factory=CheckpointRef)
    checkpoint_id: str | None = None
    expected_head: ExpectedHead = None
    interrupt_before: Breakpoints = None
    interrupt_after: Breakpoints = None
    multitask_strategy: Strategy = "enqueue"
    if_not_exists: Literal["reject", "create"] = "reject"
    durability: Durability | None = None
    checkpoint_during: bool | None = None
    after_seconds: float = Field(default=0, ge=0, le=_MAX_DELAY_SECONDS)
    stream_mode: Items[StreamMode] = Field(default_factory=list)
    stream_subgraphs: bool = False
    stream_resumable: bool = False
    on_disconnect: Literal["cancel", "continue"] = "continue"
    on_completion: Literal["delete", "keep"] | None = None
    webhook: str | None = Field(default=None, max_length=2048)
    background: bool = Field(default=False, description="Wait in line, as a batch's runs do")
    strict_resume: bool = Field(default=True, description="Answers are always checked strictly")
    feedback_keys: Any = Field(default=None, description="Not offered")
    langsmith_tracer: Any = Field(default=None, description="Not offered")

    @property
    def background_modes(self) -> list[StreamMode]:
        """The Python client names `values` for every run, so that alone does not ask for events."""
        modes = self.stream_mode or ["values"]
        is_asked = self.stream_resumable or self.stream_subgraphs or modes != ["values"]
        return modes if is_asked else []

    @field_validator("stream_mode", mode="before")
    @classmethod
    def _one_or_many(cls, given: Any) -> Any:
        return [given] if isinstance(given, str) else given

    @model_validator(mode="after")
    def _input_or_command(self) -> Self:
        command = self.command
        if self.input is not None and (
            command.resume is not None or command.update or command.goto
        ):
            raise ValueError("a run takes an input or a command, not both")
        return self


class RunBatch(RootModel[Any]):  # a type argument would be built on import
    model_config = ConfigDict(defer_build=True)

    root: Items[RunCreate] = Field(min_length=1, max_length=MAX_BATCH)


class RunListing(Paging):
    status: RunStatus | None = None
    select: Items[RunField] = Field(default_factory=list)


class JoinOptions(Model):
    cancel_on_disconnect: bool = False


class RejoinOptions(JoinOptions):
    stream_mode: Items[StreamMode] = Field(default_factory=list)
    checkpoint_id: str | None = Field(default=None, description="Not offered")


class CancelMany(Body):
    thread_id: str | None = None
    run_ids: Items[str] = Field(default_factory=list, max_length=MAX_PAGE)
    status: Literal["pending", "running", "all"] | None = None


class Approval(RootModel[Any]):
    """The answer, as it is."""


class Resume(Body):
    answers: dict[str, Any] | None = Field(default=None, min_length=1)
    checkpoint_id: str | None = Field(default=None, min_length=1)
    expected_head: ExpectedHead = None


class AnswerOptions(Model):
    interrupt_id: str | None = Field(default=None, min_length=1)
    wait: bool = False
    note: Note = None


class CancelAction(Model):
    action: Literal["interrupt", "rollback"] = "interrupt"


class CancelOptions(CancelAction):
    wait: bool = False
