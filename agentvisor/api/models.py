"""The bodies and query strings that routes accept. The protocol ignores unknown fields."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, field_validator, model_validator

from agentvisor.model.errors import InvalidError
from agentvisor.model.threads import check_thread_id

MAX_PAGE = 1000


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
