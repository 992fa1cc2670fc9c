"""A step's result as JSON that remembers its pydantic models and dataclasses."""

import dataclasses
import sys
from functools import reduce
from pathlib import Path
from typing import Any

from pydantic import BaseModel, TypeAdapter
from pydantic_core import to_jsonable_python

from agentvisor.model.errors import InvalidError
from agentvisor.threads import hosting

_CLASS = "__class__"
_CREWAIS_OWN = (
    "crewai.crews.crew_output:CrewOutput",
    "crewai.flow.human_feedback:HumanFeedbackResult",
    "crewai.lite_agent_output:LiteAgentOutput",
    "crewai.tasks.task_output:TaskOutput",
)


def pack(value: Any, *, is_typed: bool = False) -> Any:
    """Within a model, validation restores dates, sets and the like. Elsewhere nothing would."""
    if isinstance(value, BaseModel) or dataclasses.is_dataclass(value):
        kind: Any = type(value)
        name, fields = f"{kind.__module__}:{kind.__qualname__}", _fields_of(value)
        packed = {key: pack(item, is_typed=True) for key, item in fields.items()}
        if _find(name):
            return {_CLASS: name, "fields": packed}
        if not is_typed:
            raise _not_allowed(name)
        return packed
    if isinstance(value, dict):
        keys = to_jsonable_python(dict.fromkeys(value)) if is_typed else value
        packed = {k: pack(v, is_typed=is_typed) for k, v in zip(keys, value.values(), strict=True)}
        # Or a caller's input could name a class.
        return {_CLASS: None, "fields": packed} if _CLASS in packed else packed
    if isinstance(value, list | tuple):
        return [pack(item, is_typed=is_typed) for item in value]
    return to_jsonable_python(value) if is_typed else value


def unpack(packed: Any) -> Any:
    if isinstance(packed, list):
        return [unpack(item) for item in packed]
    if not isinstance(packed, dict):
        return packed
    held = packed["fields"] if _CLASS in packed else packed
    fields = {key: unpack(item) for key, item in held.items()}
    if (name := packed.get(_CLASS)) is None:
        return fields
    if (kind := _find(name)) is None:
        raise _not_allowed(name)
    return TypeAdapter(kind).validate_python(fields, by_name=True)


def _fields_of(instance: Any) -> dict[str, Any]:
    if isinstance(instance, BaseModel):
        return dict(instance)
    return {field.name: getattr(instance, field.name) for field in dataclasses.fields(instance)}


def _find(name: str) -> type | None:
    """Stored data imports nothing, and builds only a model or dataclass that is allowed."""
    module, _, path = name.partition(":")
    start: Any = sys.modules.get(module)
    found = reduce(lambda at, part: getattr(at, part, None), path.split("."), start)
    if not isinstance(found, type) or found.__module__ != module:
        return None
    is_data = issubclass(found, BaseModel) or dataclasses.is_dataclass(found)
    return found if is_data and _is_allowed(name, Path(getattr(start, "__file__", "/"))) else None


def _is_allowed(name: str, file: Path) -> bool:
    """The agent process works in the project's folder."""
    assert hosting.current is not None
    settings = hosting.current.session.settings
    is_the_projects = (
        file.resolve().is_relative_to(Path.cwd()) and "site-packages" not in file.parts
    )
    is_listed = name in (*_CREWAIS_OWN, *settings.serde.allowed_types)
    return is_the_projects or is_listed or not settings.serde.strict


def _not_allowed(name: str) -> InvalidError:
    return InvalidError(
        f"{name} cannot be rebuilt from a checkpoint: define it at the top of a module in the "
        "project's folder, or list it in serde.allowed_types"
    )
