"""What a front door tells the app of a request, beyond its HTTP."""

import math
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from starlette.types import Scope

from agentvisor.model.access.users import ACTING_FOR

GATEWAY_SECONDS = 29
_SCOPE_KEY = "agentvisor.invocation"


@dataclass(frozen=True)
class Channel:
    """A front door that can send a body piece by piece."""

    deadline: float = math.inf
    """When the response must have ended, on the monotonic clock."""
    cut: Callable[[], None] | None = None
    """Breaks the client's connection off. Only a door that holds that connection can."""

    @property
    def sees_disconnects(self) -> bool:
        return self.cut is not None

    @property
    def seconds_left(self) -> float:
        return self.deadline - time.monotonic()


@dataclass(frozen=True)
class Invocation:
    request_id: str | None
    seconds: float = GATEWAY_SECONDS
    """How long it could run when it arrived."""
    channel: Channel | None = None
    context: Mapping[str, Any] = field(default_factory=dict)
    """API Gateway's `requestContext`, which no caller of the gateway can write."""

    @staticmethod
    def of(scope: Scope) -> "Invocation":
        invocation: Invocation = scope[_SCOPE_KEY]
        return invocation

    def within(self, scope: Scope) -> Scope:
        return {**scope, _SCOPE_KEY: self}

    @property
    def acting_for(self) -> str | None:
        """In a direct invocation, its user as JSON, or empty for nobody. Otherwise None."""
        user: str | None = (self.context.get("authorizer") or {}).get(ACTING_FOR)
        return user
