"""Binding a person's answer to the one question that it was given for."""

from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

from agentvisor.model.errors import ConflictError, InvalidError


class Unaddressed(NamedTuple):
    """An answer that names no question. It binds to the one that is open when it arrives."""

    value: Any


Answers = Mapping[str, Any] | Unaddressed


class AmbiguousAnswerError(InvalidError):
    def __init__(self, reason: str, interrupt_ids: list[str]) -> None:
        super().__init__(f"{reason}: give one of the interrupt ids {', '.join(interrupt_ids)}")
        self.interrupt_ids = interrupt_ids


def bind(answers: Answers, open_ids: Collection[str], *, require_id: bool) -> dict[str, Any]:
    """The answers by interrupt id, each for a question that is open."""
    if not open_ids:
        raise ConflictError("the thread has no open question")
    if isinstance(answers, Unaddressed):
        if len(open_ids) > 1:
            raise AmbiguousAnswerError(f"{len(open_ids)} questions are open", list(open_ids))
        if require_id:
            raise AmbiguousAnswerError("approvals.require_interrupt_id is set", list(open_ids))
        return dict.fromkeys(open_ids, answers.value)
    for interrupt_id in answers:
        if interrupt_id not in open_ids:
            raise ConflictError(
                f"question {interrupt_id} is not open: it is unknown, or has been answered"
            )
    return dict(answers)
