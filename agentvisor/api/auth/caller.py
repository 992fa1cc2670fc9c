"""Whoever sent a request, once that is proved."""

from typing import NamedTuple

from agentvisor.model.errors import AgentVisorError


class Caller(NamedTuple):
    name: str | None
    """Recorded with each run."""
    owner: str | None = None
    """Confines the caller to the threads that were created under this value."""
    lacks_scope: str | None = None
    """The approve scope, if one is set and the caller does not have it."""


class UnauthenticatedError(AgentVisorError):
    """The text never quotes the credential."""

    def __init__(self, text: str, challenge: str | None = None) -> None:
        super().__init__(text)
        self.challenge = challenge
