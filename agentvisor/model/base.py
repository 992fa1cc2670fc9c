"""The base of every record that crosses a process boundary as JSON."""

from datetime import datetime
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, PlainSerializer

Moment = Annotated[datetime, PlainSerializer(datetime.isoformat, return_type=str)]
"""A time that is text in every dump, for a record that is saved among an agent's JSON."""


class Frozen(BaseModel):
    """Immutable. Unknown fields are ignored, so that releases can overlap during a deploy."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    def evolve(self, **changes: Any) -> Self:
        return self.model_copy(update=changes)
