"""`checkpointer.serde` in `langgraph.json`."""

from typing import Annotated, Literal, Self

from pydantic import Field, StrictBool, ValidationError

from agentvisor.model.errors import ConfigError
from agentvisor.model.settings import Section
from agentvisor.project.config import Project

_Classes = tuple[Annotated[tuple[str, ...], Field(min_length=2)], ...] | Literal[True, False] | None
"""Each is its module, whole or in parts, and then its name. `True` stands for every class."""


class SerdeConfig(Section):
    allowed_msgpack_modules: _Classes = None
    allowed_json_modules: _Classes = None
    pickle_fallback: StrictBool = False

    @classmethod
    def of(cls, project: Project) -> Self:
        try:
            return cls.model_validate(project.section("checkpointer").get("serde") or {})
        except ValidationError as error:
            key = ".".join(["checkpointer.serde", *map(str, error.errors()[0]["loc"][:1])])
            expected = 'true, null or a list such as [["shop.orders", "Order"]]'
            if not key.endswith("modules"):
                expected = "an object" if key.endswith("serde") else "true or false"
            raise ConfigError(f'langgraph.json: "{key}" must be {expected}') from None

    @property
    def names_its_classes(self) -> bool:
        """Even as null, which allows none."""
        return "allowed_msgpack_modules" in self.model_fields_set

    @property
    def listed_classes(self) -> set[tuple[str, str]]:
        listed = self.allowed_msgpack_modules
        return {(".".join(p[:-1]), p[-1]) for p in listed} if isinstance(listed, tuple) else set()
