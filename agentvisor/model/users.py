"""The user on whose behalf a run acts."""

from typing import Any

from pydantic import Field

from agentvisor.model.base import Frozen

ACTING_FOR = "agentvisor_user"
"""Where, under `requestContext.authorizer`, a direct invocation of the api function names its user.

API Gateway builds that context itself, so nothing in an HTTP request can put a user there.
"""


class User(Frozen):
    """As the API verified them. It is stored with the run, and never passes through Temporal."""

    identity: str
    permissions: tuple[str, ...] = ()
    display_name: str | None = None
    extras: dict[str, Any] = Field(default_factory=dict)
    """Whatever else the project's `auth` returned."""
    owner: str | None = None
    """Confines the user to the threads that were created under this value."""
