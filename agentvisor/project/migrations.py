"""`migrations` in `langgraph.json`: what has changed in each graph since its threads were saved."""

from typing import Any

from pydantic import ConfigDict, Field, ValidationError, field_validator

from agentvisor.model.base import Frozen
from agentvisor.model.errors import ConfigError
from agentvisor.project.config import Project, Reference


class Changes(Frozen):
    model_config = ConfigDict(extra="forbid")

    nodes: dict[str, str] = Field(default_factory=dict)
    """Today's name, by each old one."""
    keys: dict[str, str | None] = Field(default_factory=dict)
    """The same for keys of the state. None lets a key be dropped."""
    state: tuple[str, ...] = ()
    """References to functions from old state to new, oldest first."""
    subgraphs: dict[str, "Changes"] = Field(default_factory=dict)
    """By today's name of the node that holds the subgraph."""

    @field_validator("state", mode="before")
    @classmethod
    def _one_or_several(cls, given: Any) -> Any:
        return [given] if isinstance(given, str) else given

    @field_validator("state")
    @classmethod
    def _are_references(cls, references: tuple[str, ...]) -> tuple[str, ...]:
        try:
            return tuple(str(Reference.parse(each)) for each in references)
        except ConfigError as error:
            raise ValueError(error) from None


def declared_changes(project: Project) -> dict[str, Changes]:
    """By agent."""
    found = {}
    for agent, given in project.section("migrations").items():
        if agent not in project.agents:
            raise ConfigError(f'langgraph.json: "migrations" names {agent!r}, which is no agent')
        try:
            found[agent] = Changes.model_validate(given)
        except ValidationError as error:
            problem = error.errors()[0]
            key = ".".join(["migrations", agent, *map(str, problem["loc"])])
            raise ConfigError(f'langgraph.json: "{key}": {problem["msg"]}') from None
    return found
