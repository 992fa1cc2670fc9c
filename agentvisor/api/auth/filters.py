"""What an `@auth.on` handler returns to confine a caller: conditions on an object's metadata."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from agentvisor.model.errors import ConfigError

_BRANCHING = {"$and": all, "$or": any}
_OPERATORS = ("$eq", "$contains")


@dataclass(frozen=True)
class MetadataFilter:
    """With no conditions it admits everything, and is false."""

    conditions: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        _check(self.conditions)

    def __bool__(self) -> bool:
        return bool(self.conditions)

    def admits(self, metadata: Mapping[str, Any]) -> bool:
        return _holds(self.conditions, metadata)

    @property
    def required(self) -> dict[str, Any]:
        """Values that all admitted metadata has, by which an index can narrow a search."""
        return _required(self.conditions)


def _check(conditions: object) -> None:
    """A condition that is not understood must not pass for one that holds."""
    if not isinstance(conditions, Mapping):
        raise _unusable("a condition that is not a dict")
    for key, condition in conditions.items():
        if key in _BRANCHING:
            if not isinstance(condition, list) or not condition:
                raise _unusable(f"a {key} that is not a list of conditions")
            for branch in condition:
                _check(branch)
        elif not isinstance(key, str) or key.startswith("$"):
            raise _unusable(f"the key {key!r}")
        elif isinstance(condition, Mapping) and (
            len(condition) != 1 or next(iter(condition)) not in _OPERATORS
        ):
            raise _unusable(f"a condition on {key!r} that is neither $eq nor $contains")


def _holds(conditions: Mapping[str, Any], metadata: Mapping[str, Any]) -> bool:
    return all(
        _BRANCHING[key](_holds(branch, metadata) for branch in condition)
        if key in _BRANCHING
        else key in metadata and _matches(condition, metadata[key])
        for key, condition in conditions.items()
    )


def _matches(condition: Any, value: Any) -> bool:
    operator, operand = _parts(condition)
    if operator == "$eq":
        return bool(value == operand)
    wanted = operand if isinstance(operand, list) else [operand]
    return isinstance(value, list) and all(item in value for item in wanted)


def _required(conditions: Mapping[str, Any]) -> dict[str, Any]:
    required: dict[str, Any] = {}
    for key, condition in conditions.items():
        if key == "$and":
            for branch in condition:
                required |= _required(branch)
        elif key != "$or" and (parts := _parts(condition))[0] == "$eq":
            required[key] = parts[1]
    return required


def _parts(condition: Any) -> tuple[str, Any]:
    return next(iter(condition.items())) if isinstance(condition, Mapping) else ("$eq", condition)


def _unusable(what: str) -> ConfigError:
    return ConfigError(f"an auth handler returned a filter with {what}")
