"""Real agents on scripted models. The user's message is the folder where they leave their marks."""

import json
import os
import signal
from pathlib import Path

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, AIMessageChunk
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult
from langchain_core.tools import tool


class Scripted(BaseChatModel):
    """Makes `calls` one by one and then says `answer`, going by the conversation alone."""

    calls: list[tuple[str, dict]]
    answer: str

    @property
    def _llm_type(self):
        return "scripted"

    def bind_tools(self, tools, **_):
        return self

    def _generate(self, messages, stop=None, run_manager=None, **_):
        call = self._next_call(messages)
        message = AIMessage("", tool_calls=[call]) if call else AIMessage(self.answer)
        return ChatResult(generations=[ChatGeneration(message=message)])

    def _stream(self, messages, stop=None, run_manager=None, **_):
        if call := self._next_call(messages):
            part = call | {"args": json.dumps(call["args"]), "index": 0}
            yield ChatGenerationChunk(message=AIMessageChunk("", tool_call_chunks=[part]))
            return
        for word in self.answer.split():
            yield ChatGenerationChunk(message=AIMessageChunk(f"{word} "))

    def _next_call(self, messages):
        turn = sum(message.type == "ai" for message in messages)
        if turn == len(self.calls):
            return None
        folder = next(message.text for message in messages if message.type == "human")
        name, arguments = self.calls[turn]
        arguments = {key: value.format(folder=folder) for key, value in arguments.items()}
        return {"name": name, "args": arguments, "id": f"{name}-{turn}"}


def mark(folder, word):
    with Path(folder, "marks").open("a") as marks:
        print(word, file=marks)


@tool
def look_up(folder: str) -> str:
    """Find the order."""
    mark(folder, "look_up")
    return "order 17"


@tool
def check_stock(folder: str) -> str:
    """Check the stock. The first call kills the process."""
    if not (crashed := Path(folder, "crashed")).exists():
        crashed.touch()
        os.kill(os.getpid(), signal.SIGKILL)
    mark(folder, "check_stock")
    return "in stock"


@tool
def refund(folder: str) -> str:
    """Refund the order."""
    mark(folder, "refund")
    return "refunded"


HERE = {"folder": "{folder}"}


def clerk():
    from langchain.agents import create_agent
    from langchain.agents.middleware import HumanInTheLoopMiddleware

    calls = [("look_up", HERE), ("check_stock", HERE), ("refund", HERE)]
    return create_agent(
        Scripted(calls=calls, answer="all done now"),
        [look_up, check_stock, refund],
        middleware=[HumanInTheLoopMiddleware({"refund": True})],
    )


def researcher():
    """Its subagent is the one that crashes."""
    from deepagents import create_deep_agent

    helper = {
        "name": "helper",
        "description": "Checks orders",
        "system_prompt": "Check the order.",
        "tools": [look_up, check_stock],
        "model": Scripted(calls=[("look_up", HERE), ("check_stock", HERE)], answer="checked"),
    }
    calls = [
        ("write_file", {"file_path": "/notes.txt", "content": "order 17"}),
        ("task", {"description": "{folder}", "subagent_type": "helper"}),
        ("refund", HERE),
    ]
    return create_deep_agent(
        Scripted(calls=calls, answer="all done now"),
        [refund],
        subagents=[helper],
        interrupt_on={"refund": True},
    )
