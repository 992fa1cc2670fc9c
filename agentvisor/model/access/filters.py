"""What an `@auth.on` handler returns to confine a caller: conditions on an object's metadata."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

from agentvisor.model.errors import ConfigError

T = TypeVar("T")


class Condition(NamedTuple):
    key: str
    operator: str
    operand: Any

    def holds(self, metadata: Mapping[str, Any]) -> bool:
        if self.key not in metadata:
            return False
        value = metadata[self.key]
        if self.operator == "$eq":
            return bool(value == self.operand)
        return isinstance(value, list) and all(item in value for item in self._items)

    @property
    def example(self) -> dict[str, Any]:
        """Metadata that is part of all that meets the condition."""
        if self.operator == "$eq":
            return {self.key: self.operand}
        return {self.key: self._items} if self._items else {}

    @property
    def is_flat(self) -> bool:
        """Whether all metadata that has the example as a part also meets the condition."""
        items = [self.operand] if self.operator == "$eq" else self._items
        return bool(items) and not any(isinstance(item, dict | list) for item in items)

    @property
    def _items(self) -> list[Any]:
        return self.operand if isinstance(self.operand, list) else [self.operand]


@dataclass(frozen=True)
class MetadataFilter:
    """With no conditions it admits everything, and is false."""

    conditions: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.fold(bool, all, all)  # which checks each part: none may pass for true unread

    def __bool__(self) -> bool:
        return bool(self.conditions)

    def admits(self, metadata: Mapping[str, Any]) -> bool:
        return self.fold(lambda condition: condition.holds(metadata), all, any)

    def fold(
        self,
        leaf: Callable[[Condition], T],
        every: Callable[[Iterable[T]], T],
        some: Callable[[Iterable[T]], T],
    ) -> T:
        """The filter in other terms, such as a verdict or a query."""

        def whole(conditions: object) -> T:
            if not isinstance(conditions, Mapping):
                raise _unusable("a condition that is not a dict")
            return every(part(key, given) for key, given in conditions.items())

        def part(key: str, given: Any) -> T:
            if key not in ("$and", "$or"):
                return leaf(_condition(key, given))
            if not isinstance(given, list) or not given:
                raise _unusable(f"an {key} that is not a list of conditions")
            return (every if key == "$and" else some)(map(whole, given))

        return whole(self.conditions)


def _condition(key: str, given: Any) -> Condition:
    if key.startswith("$"):
        raise _unusable(f"the operator {key}")
    if not isinstance(given, Mapping):
        return Condition(key, "$eq", given)
    if list(given) not in (["$eq"], ["$contains"]):
        raise _unusable(f"a condition on {key!r} that is neither $eq nor $contains")
    return Condition(key, *next(iter(given.items())))


def _unusable(what: str) -> ConfigError:
    return ConfigError(f"an auth handler returned a filter with {what}")
