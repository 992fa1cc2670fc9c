"""Hosting a chat agent by replay: a turn starts over, and its saved steps return their results.

An adapter makes each model call and each tool call a step, and hands its approvals to `decide`.
"""

import asyncio
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from agentvisor.model.display.jsonable import jsonable
from agentvisor.saves.agent import SavingAgent, prompt_of
from agentvisor.saves.entries import Saved
from agentvisor.saves.loop import attend
from agentvisor.saves.running import Stop
from agentvisor.saves.turn import INPUT, STEPS, Record, Turn

_MESSAGES = "messages"
_OUTPUT = "__output__"
_DECISIONS: dict[str, dict[str, Any]] = {
    "approve": {},
    "edit": {"edited_action": {"type": "object", "required": ["args"]}},
    "reject": {"message": {"type": "string"}},
}


class Reply(NamedTuple):
    messages: list[Any]
    """The whole conversation, as JSON."""
    output: Any


class Asked(NamedTuple):
    label: str
    value: Any
    schema: dict[str, Any]


class ReplayingAgent(SavingAgent):
    calls_ask = True

    @abstractmethod
    async def converse(self, turn: Turn, history: list[Any], prompt: Any) -> Reply:
        """Run one turn, after the conversation that the last one left."""

    def perform(self, turn: Turn) -> Mapping[str, Any]:
        prompt, history = prompt_of(turn.input), turn.get(_MESSAGES) or []
        turn.begin()
        turn.stops_after_steps = True
        reply = asyncio.run(attend(turn.running, self.converse(turn, history, prompt)))
        return {} if turn.asked else {_MESSAGES: reply.messages, _OUTPUT: jsonable(reply.output)}

    def show(self, saved: Saved) -> dict[str, Any]:
        shown = {"messages": saved.get(_MESSAGES, []), "output": saved.get(_OUTPUT)}
        if Record.of(saved) is None:
            return shown
        return shown | {"input": saved.get(INPUT), "steps": saved.get(STEPS, {})}


def approval_of(call_id: str, name: str, args: Any, *, may_edit: bool) -> Asked:
    """In the shape of LangChain's middleware, which every way of answering already knows."""
    branches = [
        {
            "type": "object",
            "properties": {"type": {"const": kind}, **fields},
            "required": ["type", *(fields if kind == "edit" else ())],
        }
        for kind, fields in _DECISIONS.items()
        if may_edit or kind != "edit"
    ]
    value = {"type": "tool_approval", "name": name, "args": jsonable(args)}
    return Asked(call_id, value, {"oneOf": branches})


def decide(turn: Turn, questions: Sequence[Asked]) -> list[Any]:
    """All are open at once, and the agent goes on when each has its answer."""
    answers = []
    for question in questions:
        with suppress(Stop):
            answers.append(turn.ask(*question))
    return answers if len(answers) == len(questions) else turn.running.stop()
