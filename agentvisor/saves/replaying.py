"""Hosting a chat agent by replay: a turn starts over, and its saved steps return their results.

An adapter makes each model call and each tool call a step, and hands its approvals to `decide`.
Whether a call needs approval can depend on a clock or a balance, so a replay does not ask again: a
call that `was_asked` about waits for that answer, and one that ran unasked is not asked about.
"""

import asyncio
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from pydantic import ConfigDict, TypeAdapter, ValidationError

from agentvisor.model.display.jsonable import jsonable
from agentvisor.model.errors import InvalidError
from agentvisor.saves.agent import SavingAgent, prompt_of
from agentvisor.saves.entries import Saved
from agentvisor.saves.loop import attend
from agentvisor.saves.running import Stop
from agentvisor.saves.turn import INPUT, STEPS, Record, Turn, outside_any_step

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


class Image(NamedTuple):
    url: str


class Asked(NamedTuple):
    label: str
    value: Any
    schema: dict[str, Any]


class ReplayingAgent(SavingAgent):
    calls_ask = True

    @abstractmethod
    async def converse(self, turn: Turn, history: list[Any], prompt: Any) -> Reply:
        """Run one turn, after the conversation that the last one left."""

    @abstractmethod
    def content_of(self, block: Any) -> Any:
        """A block of a prompt in the framework's form, or None if it has no such kind.

        Text comes as a `str` and a picture as an `Image`, however the caller spelled them.
        """

    def perform(self, turn: Turn) -> Mapping[str, Any]:
        prompt, history = self._read(prompt_of(turn.input)), turn.get(_MESSAGES) or []
        turn.begin()
        turn.stops_after_steps = True
        reply = asyncio.run(attend(turn.running, self.converse(turn, history, prompt)))
        return {} if turn.asked else {_MESSAGES: reply.messages, _OUTPUT: jsonable(reply.output)}

    def show(self, saved: Saved) -> dict[str, Any]:
        shown = {"messages": saved.get(_MESSAGES, []), "output": saved.get(_OUTPUT)}
        if Record.of(saved) is None:
            return shown
        return shown | {"input": saved.get(INPUT), "steps": saved.get(STEPS, {})}

    def _read(self, prompt: Any) -> Any:
        match prompt:
            case str():
                return prompt
            case [{"role": "user", "content": content}]:
                return self._read(content)
        given = prompt if isinstance(prompt, list) else [prompt]
        blocks = [self.content_of(_plain(block)) for block in given]
        if None in blocks:
            raise InvalidError(
                f"block {blocks.index(None) + 1} of the prompt is not text, an image, or content "
                "of the agent's framework"
            )
        return blocks


def _plain(block: Any) -> Any:
    match block:
        case {"type": "text", "text": str(text)}:
            return text
        case {"type": "image_url", "image_url": {"url": str(url)} | str(url)} | {
            "type": "image",
            "url": str(url),
        }:
            return Image(url)
    return block


def context_as(kind: Any, turn: Turn) -> Any:
    """The run's context, as the type that the agent declares for it."""
    given = turn.attempt.spec.context
    # In a tuple, since pydantic takes no config for a dataclass itself.
    reader = TypeAdapter(tuple[kind], config=ConfigDict(arbitrary_types_allowed=True))
    if not given:
        with suppress(ValidationError):
            return reader.validate_python([None])[0]
    try:
        return reader.validate_python([given or {}])[0]
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, ["context", *first["loc"][1:]]))
        raise InvalidError(
            f"{where}: {first['msg']}, for the agent's {getattr(kind, '__name__', kind)}. A field "
            "that JSON cannot carry, such as a client, needs a default or a default_factory"
        ) from None


def most_model_calls(turn: Turn, default: int | None) -> int | None:
    limit: int | None = turn.attempt.spec.config.get("recursion_limit", default)
    return limit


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


def was_asked(turn: Turn, question: Asked) -> bool:
    with outside_any_step():
        return turn.has_asked(question.label, question.value)


def decide(turn: Turn, questions: Sequence[Asked]) -> list[Any]:
    """All are open at once, and the agent goes on when each has its answer."""
    answers = []
    for question in questions:
        with suppress(Stop), outside_any_step():
            answers.append(turn.ask(*question))
    return answers if len(answers) == len(questions) else turn.running.stop()
