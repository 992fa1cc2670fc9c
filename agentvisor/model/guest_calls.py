"""A question that only an agent's code can answer, and its answer."""

import json
from collections.abc import Sequence
from typing import Any

from pydantic import Field

from agentvisor.model.access.users import User
from agentvisor.model.base import Frozen

STORE_CONFIG, STORE_EMBED, STORE_CALL = "store_config", "store_embed", "store_call"
"""The names of the queries that the `/store` routes make. They name no agent."""


class Query(Frozen):
    name: str
    agent: str | None = None
    thread_id: str | None = None
    arguments: dict[str, Any] = Field(default_factory=dict)
    user: User | None = None
    """Who asks. A graph factory is told."""


class Answer(Frozen):
    value: Any = None
    position: int = 0
    """Where the thread's log stood."""


def selected(state: dict[str, Any], fields: Sequence[str]) -> dict[str, Any]:
    """A state with only these fields, where `values.name` is one key of its values."""
    if not fields:
        return state
    shown = {name: value for name, value in state.items() if name in fields}
    keys = {field.removeprefix("values.") for field in fields if field.startswith("values.")}
    if keys and "values" not in shown:
        values = state["values"] if isinstance(state["values"], dict) else {}
        shown["values"] = {key: value for key, value in values.items() if key in keys}
    return shown


def matches(stored: bytes, wanted: dict[str, Any] | None) -> bool:
    """Whether a checkpoint's metadata has every key and value that is wanted."""
    if not wanted:
        return True
    metadata = json.loads(stored)
    return all(metadata.get(key) == value for key, value in wanted.items())
