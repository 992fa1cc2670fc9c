"""The base of every record that crosses a process boundary as JSON."""

from typing import Any, Self

from pydantic import BaseModel, ConfigDict


class Frozen(BaseModel):
    """Immutable. Unknown fields are ignored, so that releases can overlap during a deploy."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    def evolve(self, **changes: Any) -> Self:
        return self.model_copy(update=changes)
