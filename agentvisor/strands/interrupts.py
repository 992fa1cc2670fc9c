"""Strands' interrupts as a turn's questions, and its answers as their responses."""

from collections.abc import Iterable, Mapping
from typing import Any

from strands.types.session import decode_bytes_values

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
    return [
        {"interruptResponse": {"interruptId": name, "response": answer}}
        for name, answer in turn.record.answers.items()
        if name in interrupt_state["interrupts"]
    ]


def prompt(turn: Turn) -> Any:
    return decode_bytes_values(prompt_of(turn.input))
