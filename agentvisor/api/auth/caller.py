"""Whoever sent a request, once that is proved."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from agentvisor.model.access.filters import MetadataFilter
from agentvisor.model.access.users import User
from agentvisor.model.errors import AgentVisorError
from agentvisor.model.settings import AuthSettings


class Caller(NamedTuple):
    name: str | None
    """Recorded with each run."""
    owner: str | None = None
    """Confines the caller to the threads that were created under this value."""
    lacks_scope: str | None = None
    """The approve scope, if one is set and the caller does not have it."""
    user: User | None = None
    """None where callers have no identity, as under a shared key."""
    is_admin: bool = True
    """A caller with no identity operates the stack."""

    @classmethod
    def of(cls, user: User, settings: AuthSettings) -> "Caller":
        is_admin = settings.is_admin(user)
        has_scope = is_admin or settings.approve_scope in user.permissions
        lacks_scope = None if has_scope else settings.approve_scope
        return cls(user.identity, user.owner, lacks_scope, user, is_admin)


class Admitted(NamedTuple):
    caller: Caller
    authorize: Callable[[str, str, dict[str, Any]], MetadataFilter] | None = None
    """Asks the project's handlers, if they have a say. It blocks, so it is for a view's thread."""


class UnauthenticatedError(AgentVisorError):
    """The text never quotes the credential."""

    def __init__(self, text: str, challenge: str | None = None) -> None:
        super().__init__(text)
        self.challenge = challenge


class RefusedError(AgentVisorError):
    """A project's auth handler has chosen the response."""

    def __init__(self, status: int, detail: Any, headers: Mapping[str, str] | None) -> None:
        super().__init__(f"an auth handler answered {status}")
        self.status, self.detail, self.headers = status, detail, dict(headers or {})
