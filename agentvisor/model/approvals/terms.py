"""What a pause waits for, and the answers that the runtime itself gives."""

from datetime import datetime, timedelta
from typing import Any, Literal

from agentvisor.model.access.users import User
from agentvisor.model.approvals.policy import Policy
from agentvisor.model.base import Frozen, Moment
from agentvisor.model.errors import InvalidError

MAX_EVENT_NAME = 100
_OURS = "__agentvisor__"
DUE = {_OURS: "due"}
"""The answer that ends a sleep, or a wait or a question whose time has run out."""


class Rules(Frozen):
    """What a call of `ask`, `sleep` or `wait_for` asks of the runtime."""

    kind: Literal["question", "sleep", "event"] = "question"
    policy: Policy | None = None
    """For a sleep or a wait, it has only a deadline."""
    event: str | None = None

    @property
    def signature(self) -> str | None:
        """What belongs to a question's identity. Changing how long to wait makes no other wait."""
        return self.policy.signature if self.policy and self.kind == "question" else None

    @property
    def marker(self) -> dict[str, str]:
        """The value that a sleep or a wait pauses with."""
        return {"__wait__": self.kind} | ({"event": self.event} if self.event else {})

    def result_of(self, answer: Any) -> Any:
        """What the call returns, once it has been given `answer`."""
        if not is_ours(answer) or answer != DUE:
            return answer["body"] if self.kind == "event" else answer
        if self.kind == "sleep":
            return None
        raise TimeoutError(
            f"no event {self.event!r} came in time"
            if self.event
            else "the question was not answered before its deadline"
        )


class Terms(Rules):
    """They are fixed when the call is first reached, and saved with its pause."""

    asked_at: Moment
    requester: User | None = None

    @property
    def due_at(self) -> datetime | None:
        deadline = self.policy.deadline if self.policy else None
        if deadline is None or isinstance(deadline, datetime):
            return deadline
        return self.asked_at + timedelta(seconds=deadline)


def delivery(event_id: str, body: Any) -> dict[str, Any]:
    """The answer that hands an event to a wait."""
    return {_OURS: "event", "id": event_id, "body": body}


def delivered_id(answer: Any) -> str | None:
    return answer.get("id") if is_ours(answer) else None


def is_ours(answer: Any) -> bool:
    return isinstance(answer, dict) and _OURS in answer


def check_event_name(name: object) -> str:
    is_text = isinstance(name, str) and name.isprintable() and 0 < len(name) <= MAX_EVENT_NAME
    if not is_text or "/" in str(name) or name in (".", ".."):
        raise InvalidError(
            f"an event's name is 1 to {MAX_EVENT_NAME} printable characters with no /, "
            f"and {name!r:.120} is not"
        )
    return str(name)
