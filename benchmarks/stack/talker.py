"""The streaming benchmark's agent: five model calls of 50 tokens, at 100 tokens a second."""

import asyncio
import time
from collections.abc import AsyncIterator
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.language_models.chat_models import agenerate_from_stream
from langchain_core.messages import AIMessageChunk
from langchain_core.outputs import ChatGenerationChunk, ChatResult
from langgraph.graph import START, MessagesState, StateGraph

CALLS, TOKENS, TOKEN_SECONDS = 5, 50, 0.01


class Clock(BaseChatModel):
    """It keeps its pace whoever listens, as a remote model does."""

    @property
    def _llm_type(self) -> str:
        return "clock"

    def _generate(self, *_: Any, **__: Any) -> ChatResult:
        raise NotImplementedError("it is async")

    async def _agenerate(self, *_: Any, **__: Any) -> ChatResult:
        return await agenerate_from_stream(self._astream())

    async def _astream(self, *_: Any, **__: Any) -> AsyncIterator[ChatGenerationChunk]:
        started = time.time()
        for number in range(1, TOKENS + 1):
            due = started + number * TOKEN_SECONDS
            await asyncio.sleep(due - time.time())
            yield ChatGenerationChunk(message=AIMessageChunk(f"{due:.4f} "))


async def talk(state: MessagesState) -> dict[str, Any]:
    return {"messages": [await Clock().ainvoke("the time, please")]}


steps = [(f"call{number}", talk) for number in range(CALLS)]
graph = StateGraph(MessagesState).add_sequence(steps).add_edge(START, "call0").compile()
