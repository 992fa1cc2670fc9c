"""The `store` section of `langgraph.json`."""

from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from agentvisor.model.errors import ConfigError
from agentvisor.store.items import MAX_TTL_MINUTES

_NAMES_SOMETHING = r"^.+:.+$"


class _Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)


class IndexSection(_Section):
    dims: int = Field(gt=0)
    embed: str = Field(pattern=_NAMES_SOMETHING)
    fields: list[str] | None = None


class TtlSection(_Section):
    default_ttl: float | None = Field(default=None, gt=0, le=MAX_TTL_MINUTES)
    refresh_on_read: bool = True
    # These two ask for nothing more: an item is hidden from the moment that it expires.
    sweep_interval_minutes: float | None = None
    omit_expired: bool = True


class StoreConfig(_Section):
    index: IndexSection | None = None
    ttl: TtlSection = Field(default_factory=TtlSection)
    path: str | None = Field(default=None, pattern=_NAMES_SOMETHING)

    @model_validator(mode="before")
    @classmethod
    def _null_means_absent(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        return {key: value for key, value in given.items() if value not in (None, {})}

    @classmethod
    def parse(cls, section: Any) -> Self:
        try:
            return cls.model_validate({} if section is None else section)
        except ValidationError as error:
            problem = error.errors()[0]
            place = ".".join(map(str, ("store", *problem["loc"])))
            reason = {
                "extra_forbidden": "there is no such key",
                "string_pattern_mismatch": 'it must look like "./file.py:name"',
            }.get(problem["type"], problem["msg"])
            raise ConfigError(f"langgraph.json: {place}: {reason}") from None
