"""Strands' interrupts as a turn's questions, and its answers as their responses."""

from collections.abc import Iterable, Mapping
from typing import Any

from strands.types.interrupt import _Interruptible
from strands.types.session import decode_bytes_values

from agentvisor.hosting.deploys import question_digest
from agentvisor.saves.agent import prompt_of
from agentvisor.saves.turn import Turn

_NOT_NULL = {"not": {"type": "null"}}
"""To Strands a null response is no response."""


def note(turn: Turn, interrupts: Iterable[Any] | None) -> None:
    for each in interrupts or ():
        turn.note_question(each.id, {"name": each.name, "reason": each.reason}, _NOT_NULL)


def responses(turn: Turn, interrupt_state: Mapping[str, Any]) -> list[dict[str, Any]] | None:
    """What a restored agent must be called with, or None if it was not interrupted."""
    if not interrupt_state["activated"]:
        return None
    _compare_reasons(turn)
    return [
        {"interruptResponse": {"interruptId": name, "response": answer}}
        for name, answer in turn.record.answers.items()
        if name in interrupt_state["interrupts"]
    ]


def prompt(turn: Turn) -> Any:
    return decode_bytes_values(prompt_of(turn.input))


def _compare_reasons(turn: Turn) -> None:
    """Strands knows an interrupt by its name, and gives its response whatever the reason now is."""
    plain = _Interruptible.interrupt

    def interrupt(self: Any, name: str, reason: Any = None, response: Any = None) -> Any:
        asker = self.agent if hasattr(self, "agent") else self.source
        known = asker._interrupt_state.interrupts
        if (old := known.get(self._interrupt_id(name))) and (
            question_digest(old.reason, None) != question_digest(reason, None)
        ):
            del known[old.id]
            turn.void(old.id)
        return plain(self, name, reason, response)

    if turn.has_new_code:
        _Interruptible.interrupt = interrupt
