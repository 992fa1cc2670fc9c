"""Conversations in OpenAI's message format, recorded or generated, cut into turns."""

import json
import lzma
import random
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.saver.workloads import Text

Message = dict[str, Any]


class Turn(NamedTuple):
    question: str
    replies: Sequence[Message]
    """The model's and the tools', in order. The last is the answer."""

    @property
    def answer(self) -> str:
        return self.replies[-1]["content"]


class Script(NamedTuple):
    system: str
    conversations: Sequence[Sequence[Turn]]

    @property
    def tools(self) -> list[str]:
        replies = (reply for turns in self.conversations for t in turns for reply in t.replies)
        calls = (call for reply in replies for call in reply.get("tool_calls") or ())
        return sorted({call["function"]["name"] for call in calls})


def recorded(path: Path, count: int) -> Script:
    """The first of a JSON list of conversations, which share a system message. It may be .xz."""
    data = path.read_bytes()
    conversations = json.loads(lzma.decompress(data) if path.suffix == ".xz" else data)[:count]
    system = "".join(m["content"] for m in conversations[0] if m["role"] == "system")
    return Script(system, [list(_turns(messages)) for messages in conversations])


def generated(count: int) -> Script:
    text, chance = Text(), random.Random(0)

    def turn() -> Turn:
        replies: list[Message] = []
        for page in range(chance.choice((0, 0, 1, 2))):
            call = {"function": {"name": "read", "arguments": json.dumps({"page": page})}}
            replies += [
                {"role": "assistant", "content": None, "tool_calls": [call]},
                {"role": "tool", "content": text.take(700)},
            ]
        return Turn(text.take(120), [*replies, {"role": "assistant", "content": text.take(350)}])

    return Script(text.take(6000), [[turn() for _ in range(7)] for _ in range(count)])


def small_talk() -> Iterator[Turn]:
    """Turns of one model step each."""
    text = Text()
    while True:
        yield Turn(text.take(120), [{"role": "assistant", "content": text.take(350)}])


def _turns(messages: Sequence[Message]) -> Iterator[Turn]:
    """A last question that was never answered is left out."""
    question, replies = "", []
    for message in messages:
        if message["role"] == "user":
            question, replies = message["content"], []
        elif message["role"] != "system":
            replies.append(message)
            if message["role"] == "assistant" and not message.get("tool_calls"):
                yield Turn(question, replies)
