"""Tools whose every call is a step of the turn."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

import agents
from agents import Agent, FunctionTool, ToolOriginType
from agents.tool import get_function_tool_origin
from agents.tool_context import ToolContext

from agentvisor.model.display.jsonable import jsonable
from agentvisor.model.errors import InvalidError
from agentvisor.saves.turn import Packing, Turn, within

_AT_THE_PROVIDER = (
    agents.CodeInterpreterTool,
    agents.FileSearchTool,
    agents.HostedMCPTool,
    agents.ImageGenerationTool,
    agents.ToolSearchTool,
    agents.WebSearchTool,
)
"""They run inside a model call, and are saved with it."""
_RICH_OUTPUTS = (agents.ToolOutputText, agents.ToolOutputImage, agents.ToolOutputFileContent)


def check_tools(agent: Agent[Any]) -> None:
    unsaved = [t for t in agent.tools if not isinstance(t, (FunctionTool, *_AT_THE_PROVIDER))]
    for each in [*unsaved, *agent.mcp_servers]:
        raise InvalidError(
            f"agent {agent.name!r} cannot be made durable: calls of its {type(each).__name__} "
            "cannot be saved, so a restart would repeat them. Put them in a function tool"
        )


def save_calls(turn: Turn, agent: Agent[Any]) -> None:
    """In place, since the process serves one attempt."""
    for tool in agent.tools:
        if isinstance(tool, FunctionTool) and not isinstance(tool.on_invoke_tool, _SavedCalls):
            tool.on_invoke_tool = _SavedCalls(turn, tool)


class _SavedCalls:
    def __init__(self, turn: Turn, tool: FunctionTool) -> None:
        origin = get_function_tool_origin(tool)
        self._turn = turn
        self._invoke: Callable[[ToolContext[Any], str], Awaitable[Any]] = tool.on_invoke_tool
        self._is_agent = origin is not None and origin.type is ToolOriginType.AGENT_AS_TOOL
        self._packing = Packing(jsonable if tool.output_json_schema else _pack)

    async def __call__(self, context: ToolContext[Any], arguments: str) -> Any:
        label = f"{context.tool_name}@{context.tool_call_id}"
        work = partial(self._invoke, context, arguments)
        if not self._is_agent:
            return await self._turn.once_async(label, work, self._packing)
        # Its own calls are the steps. It is replayed, since it may have stopped for an approval.
        with within(label):
            return await work()


def _pack(result: Any) -> Any:
    """The model must be shown the same on a replay, and of most objects it is shown their text."""
    items = result if isinstance(result, list | tuple) else [result]
    if items and all(isinstance(each, _RICH_OUTPUTS) for each in items):
        return [each.model_dump(mode="json", exclude_none=True) for each in items]
    as_json = jsonable(result)
    return as_json if repr(as_json) == repr(result) else str(result)
