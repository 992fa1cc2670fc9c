"""The user on whose behalf a run acts."""

import hashlib
import json
from typing import Any

from pydantic import Field

from agentvisor.model.base import Frozen

ACTING_FOR = "agentvisor_user"
"""Where, under `requestContext.authorizer`, a direct invocation of the api function names its user.

API Gateway builds that context itself, so nothing in an HTTP request can put a user there.
"""

AS_HEADER = "x-agentvisor-as"
"""Where nobody is authenticated, it names the caller: `NAME,GROUP,...`, each percent-encoded."""


class User(Frozen):
    """As the API verified them. It is stored with the run, and never passes through Temporal."""

    identity: str
    permissions: tuple[str, ...] = ()
    display_name: str | None = None
    extras: dict[str, Any] = Field(default_factory=dict)
    """Whatever else the project's `auth` returned."""
    owner: str | None = None
    """Confines the user to the threads that were created under this value."""
    groups: tuple[str, ...] = ()
    """A token's groups and roles, or an IAM caller's role."""
    email: str | None = None
    """Only one that the token's issuer has verified."""

    @property
    def aliases(self) -> set[str]:
        """The names that stand for this person alone."""
        return {plain_name(name) for name in (self.identity, self.email) if name}

    @property
    def memberships(self) -> set[str]:
        return {*self.permissions, *self.groups}


def owner_of(issuer: str, subject: str) -> str:
    return hashlib.sha256(json.dumps([issuer, subject]).encode()).hexdigest()[:32]


def plain_name(name: str) -> str:
    """Nobody keeps to one case in writing an email address."""
    return name.lower() if "@" in name else name


def acting_for(user: User | None) -> dict[str, str]:
    """The `authorizer` of a direct invocation that is made for `user`."""
    return {ACTING_FOR: user.model_dump_json() if user else ""}


class AuthUser(dict[str, Any]):
    """The SDK's `BaseUser`: its fields read both as keys and as attributes."""

    @classmethod
    def of(cls, user: User | None) -> "AuthUser | None":
        if user is None:
            return None
        return cls(
            user.extras,
            identity=user.identity,
            is_authenticated=True,
            display_name=user.display_name or user.identity,
            permissions=list(user.permissions),
        )

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(f"the user has no {name!r}")
        return AuthUser(self[name]) if isinstance(self[name], dict) else self[name]

    def model_dump(self) -> dict[str, Any]:
        return {**self}

    dict = model_dump
