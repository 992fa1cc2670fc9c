"""Tools whose every call is a step of the turn."""

import json
from contextlib import suppress
from copy import copy
from functools import partial
from typing import Any

import agents
from agents import Agent, FunctionTool, RunContextWrapper, ToolOriginType
from agents.tool import (
    DEFAULT_APPROVAL_REJECTION_MESSAGE,
    get_function_tool_origin,
    invoke_function_tool,
)
from agents.tool_context import ToolContext

from agentvisor.model.display.jsonable import jsonable
from agentvisor.model.errors import InvalidError
from agentvisor.openai_agents import private_api
from agentvisor.saves.replaying import Asked, approval_of, decide, was_asked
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
            _SavedCalls(turn, tool).take_over(tool)


def question_about(call_id: str, name: str, arguments: Any) -> Asked:
    with suppress(TypeError, ValueError):
        arguments = json.loads(arguments)
    return approval_of(call_id, name, arguments, may_edit=False)


class _SavedCalls:
    def __init__(self, turn: Turn, tool: FunctionTool) -> None:
        origin = get_function_tool_origin(tool)
        self._turn, self._tool = turn, copy(tool)
        self._is_agent = origin is not None and origin.type is ToolOriginType.AGENT_AS_TOOL
        self._packing = Packing(jsonable if tool.output_json_schema else _pack)

    def take_over(self, tool: FunctionTool) -> None:
        tool.on_invoke_tool = self
        if not self._is_agent:
            tool.timeout_seconds = None  # the copy's applies, inside the step, and so is saved
        if callable(tool.needs_approval):
            tool.needs_approval = self._needs_approval

    async def __call__(self, context: ToolContext[Any], arguments: str) -> Any:
        name, call_id = self._tool.name, context.tool_call_id
        question = question_about(call_id, name, arguments)
        # A deploy may have dropped the tool's `needs_approval` since it was asked about.
        if not context.is_tool_approved(name, call_id) and was_asked(self._turn, question):
            [decision] = decide(self._turn, [question])
            if decision["type"] != "approve":
                return decision.get("message") or DEFAULT_APPROVAL_REJECTION_MESSAGE
        if self._is_agent:
            # Its own calls are the steps. It is replayed, as it may have stopped for an approval.
            with within(self._label(call_id)):
                return await self._tool.on_invoke_tool(context, arguments)
        work = partial(
            invoke_function_tool, function_tool=self._tool, context=context, arguments=arguments
        )
        return await self._turn.once_async(self._label(call_id), work, self._packing)

    async def _needs_approval(
        self, context: RunContextWrapper[Any], given: dict[str, Any], call_id: str
    ) -> bool:
        arguments = json.dumps(given)
        if was_asked(self._turn, question_about(call_id, self._tool.name, arguments)):
            return True
        if self._turn.has_saved(self._label(call_id)):
            return False
        return await private_api.needs_approval(self._tool, context, arguments, call_id)

    def _label(self, call_id: str) -> str:
        return f"{self._tool.name}@{call_id}"


def _pack(result: Any) -> Any:
    """The model must be shown the same on a replay, and of most objects it is shown their text."""
    items = result if isinstance(result, list | tuple) else [result]
    if items and all(isinstance(each, _RICH_OUTPUTS) for each in items):
        return [each.model_dump(mode="json", exclude_none=True) for each in items]
    as_json = jsonable(result)
    return as_json if repr(as_json) == repr(result) else str(result)
