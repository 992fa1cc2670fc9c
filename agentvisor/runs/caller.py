"""Who asks for a run."""

from typing import NamedTuple

from agentvisor.model.access.users import User
from agentvisor.model.errors import ForbiddenError


class RunCaller(NamedTuple):
    """Who is asking, and the key under which a repeat of the call is the same run."""

    caller: str | None = None
    idempotency_key: str | None = None
    lacks_scope: str | None = None
    """The approve scope, if one is set and the caller does not have it."""
    user: User | None = None
    note: str | None = None
    """A comment on their answer."""
    is_outsider: bool = False
    """They cannot see the thread, but for the questions that name them."""
    stays: bool = False
    """They wait for the run, or stream it."""

    def check_may_decide(self) -> None:
        """To answer a question, or to steer the agent past one, is to decide it."""
        if self.lacks_scope:
            raise ForbiddenError(
                f"answering a question or editing the state needs the scope {self.lacks_scope}"
            )
