"""A step's result as JSON that remembers its pydantic models and dataclasses."""

import dataclasses
import sys
from functools import reduce
from pathlib import Path
from typing import Any, get_args, get_type_hints

from pydantic import BaseModel, TypeAdapter
from pydantic_core import to_jsonable_python

from agentvisor.hosting import host as hosts
from agentvisor.model.errors import InvalidError

_CLASS = "__class__"
_UNTYPED = object()
_CREWAIS_OWN = (
    "crewai.crews.crew_output:CrewOutput",
    "crewai.flow.human_feedback:HumanFeedbackResult",
    "crewai.lite_agent_output:LiteAgentOutput",
    "crewai.tasks.task_output:TaskOutput",
)


def pack(value: Any, declared: Any = _UNTYPED) -> Any:
    """`declared` is the type of the field that holds the value.

    In a field, validation restores dates, sets and the class that the field names. Elsewhere
    nothing would.
    """
    is_typed = declared is not _UNTYPED
    if isinstance(value, BaseModel) or dataclasses.is_dataclass(value):
        kind: Any = type(value)
        name = f"{kind.__module__}:{kind.__qualname__}"
        if _find(name):
            return {_CLASS: name, "fields": pack_fields(value)}
        if not _names(declared, kind):
            raise _not_allowed(name)
        return pack_fields(value)
    if isinstance(value, dict):
        keys = to_jsonable_python(dict.fromkeys(value)) if is_typed else value
        packed = {k: pack(v, declared) for k, v in zip(keys, value.values(), strict=True)}
        # Or a caller's input could name a class.
        return {_CLASS: None, "fields": packed} if _CLASS in packed else packed
    if isinstance(value, list | tuple):
        return [pack(item, declared) for item in value]
    return to_jsonable_python(value) if is_typed else value


def pack_fields(instance: Any) -> dict[str, Any]:
    kind = type(instance)
    if isinstance(instance, BaseModel):
        declared = {name: field.annotation for name, field in kind.model_fields.items()}
        values = dict(instance)
    else:
        declared = _annotations_of(kind)
        values = {each.name: getattr(instance, each.name) for each in dataclasses.fields(kind)}
    return {name: pack(value, declared.get(name, Any)) for name, value in values.items()}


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


def _annotations_of(kind: type) -> dict[str, Any]:
    try:
        return get_type_hints(kind)
    except NameError:  # a name that is imported only for type checkers
        return {}


def _names(declared: Any, kind: type) -> bool:
    return declared is kind or any(_names(part, kind) for part in get_args(declared))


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
    assert hosts.current is not None
    settings = hosts.current.session.settings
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
