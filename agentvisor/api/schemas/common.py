"""What the bodies and query strings of all routes have in common."""

import difflib
from typing import Annotated, Any, Self, TypeVar

from pydantic import BaseModel, ConfigDict, FailFast, Field, model_validator

from agentvisor.model.errors import InvalidError
from agentvisor.model.threads import check_thread_id

T = TypeVar("T")

MAX_NAME = 1000
MAX_PAGE = 1000
_MAX_UNKNOWN_FIELDS = 20

Items = Annotated[list[T], FailFast()]
"""Otherwise a list of a million wrong items would be a million errors."""

ExpectedHead = Annotated[
    str | None,
    Field(min_length=1, description="The latest checkpoint that the caller saw: 409 if it is not"),
]


def check_routable(thread_id: str) -> str:
    check_thread_id(thread_id)
    if "/" in thread_id or thread_id in (".", ".."):
        raise InvalidError(
            "a thread id cannot hold a / or be . or ..: the gateway could not route it"
        )
    if "\0" in thread_id:
        raise InvalidError("a thread id cannot hold a NUL character")
    return thread_id


def _unknown_fields(model: type[BaseModel], given: dict[str, Any]) -> set[str]:
    unknown = given.keys() - model.model_fields.keys()
    if len(unknown) > _MAX_UNKNOWN_FIELDS:
        raise ValueError(f"more than {_MAX_UNKNOWN_FIELDS} fields are unknown")
    return unknown


class Model(BaseModel):
    model_config = ConfigDict(defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _null_means_absent(cls, given: Any) -> Any:
        return (
            {k: v for k, v in given.items() if v is not None} if isinstance(given, dict) else given
        )


class Body(Model):
    """A field that is not known may have been meant to change something, so it is refused."""

    model_config = ConfigDict(extra="forbid")

    @model_validator(mode="before")
    @classmethod
    def _few_are_unknown(cls, given: Any) -> Any:
        if isinstance(given, dict):
            _unknown_fields(cls, given)
        return given


class Lenient(Model):
    """Newer clients add fields, so only one that looks like a misspelling is refused."""

    @model_validator(mode="before")
    @classmethod
    def _nothing_is_misspelt(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        missing = [name for name in cls.model_fields if name not in given]
        for name in _unknown_fields(cls, given):
            near = difflib.get_close_matches(name[:64].lower(), missing, n=1, cutoff=0.8)
            if near and given[name] is not None:
                raise ValueError(f"there is no field {name} (did you mean {near[0]}?)")
        return given


class CheckpointRef(Body):
    """With no id it means the head, so one that is given by another name must not pass."""

    checkpoint_id: str | None = None
    checkpoint_ns: str = ""
    thread_id: Any = Field(default=None, description="The path's thread is the one meant")
    checkpoint_map: Any = Field(default=None, description="It follows from the id")

    def with_id(self, checkpoint_id: str | None) -> Self:
        """For a body that may also give the id beside the checkpoint."""
        if not checkpoint_id:
            return self
        if self.checkpoint_id not in (None, checkpoint_id):
            raise InvalidError("checkpoint and checkpoint_id name different checkpoints")
        return self.model_copy(update={"checkpoint_id": checkpoint_id})


class Paging(Model):
    limit: int = Field(default=10, ge=1, le=MAX_PAGE)
    offset: int = Field(default=0, ge=0)
