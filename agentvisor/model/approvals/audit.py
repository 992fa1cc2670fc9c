"""What is recorded of who decided: rows, which outlive their thread, and votes, which do not."""

import hashlib
import json
from datetime import UTC, datetime
from typing import Any, Literal, NamedTuple, Self

from agentvisor.model.base import Frozen

Happening = Literal[
    "question", "vote", "answer", "unused", "resend", "withdrawn", "deadline", "escalation",
    "override",
]  # fmt: skip


class Row(NamedTuple):
    """It holds no text of a question, an answer or a note."""

    at: str
    by: str | None
    event: Happening
    thread_id: str
    interrupt_id: str | None
    verdict: str | None

    @classmethod
    def of(
        cls,
        at: datetime,
        by: str | None,
        event: Happening,
        thread_id: str,
        interrupt_id: str | None = None,
        verdict: str | None = None,
    ) -> Self:
        return cls(stamp(at), by, event, thread_id, interrupt_id, verdict)

    @property
    def name(self) -> str:
        """Sorts by time. The same row has the same name, so to write it twice doubles nothing."""
        rank = int(self.event == "answer")  # after the vote that it shares its time with
        digest = hashlib.sha256(json.dumps(self).encode()).hexdigest()[:16]
        return f"{position_at(self.at)}-{rank}{digest}"


def stamp(moment: datetime) -> str:
    return moment.astimezone(UTC).isoformat(timespec="microseconds")


def position_at(stamped: str) -> str:
    """Sorts before the names of the rows of that time: `2027-01-31/235959.000000`."""
    return f"{stamped[:10]}/{stamped[11:26].replace(':', '')}"


class Vote(Frozen):
    by: str | None
    at: datetime
    answer: Any = None
    note: str | None = None
    aliases: tuple[str, ...] = ()
    """Every name of the voter, so that a link and a token do not count as two people."""
    key: str | None = None
    """A digest of the call's Idempotency-Key."""

    def shown(self) -> dict[str, Any]:
        return {"by": self.by, "at": self.at, "answer": self.answer, "note": self.note}

    def agrees_with(self, answer: Any) -> bool:
        return canonical(self.answer) == canonical(answer)


class Receipt(Frozen):
    """All that an approver who cannot see a thread learns by answering."""

    interrupt_id: str
    outcome: Literal["counted", "accepted", "used", "unused"]
    votes: int
    quorum: int


def canonical(answer: Any) -> str:
    """In JSON `1.0` is `1`, and `true` is not."""

    def number(text: str) -> float | int:
        return int(value) if (value := float(text)).is_integer() else value

    return json.dumps(json.loads(json.dumps(answer), parse_float=number), sort_keys=True)
