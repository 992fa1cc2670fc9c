"""What the bodies and query strings of all routes have in common."""

import difflib
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, model_validator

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


class Body(Model):
    """A field that is not known may have been meant to change something, so it is refused."""

    model_config = ConfigDict(extra="forbid")


class Lenient(Model):
    """Newer clients add fields, so only one that looks like a misspelling is refused."""

    @model_validator(mode="before")
    @classmethod
    def _nothing_is_misspelt(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        missing = [name for name in cls.model_fields if name not in given]
        for name in given.keys() - cls.model_fields.keys():
            near = difflib.get_close_matches(name[:64].lower(), missing, n=1, cutoff=0.8)
            if near and given[name] is not None:
                raise ValueError(f"there is no field {name} (did you mean {near[0]}?)")
        return given


class CheckpointRef(Model):
    checkpoint_id: str | None = None
    checkpoint_ns: str = ""


class Paging(Model):
    limit: int = Field(default=10, ge=1, le=MAX_PAGE)
    offset: int = Field(default=0, ge=0)
