"""What we use of the SDK that it does not offer in public."""

from typing import Any

from agents import FunctionTool, RunContextWrapper
from agents.util._approvals import evaluate_function_tool_approval


async def needs_approval(
    tool: FunctionTool, context: RunContextWrapper[Any], arguments: str, call_id: str
) -> bool:
    """The SDK's verdict. It asks whenever validation would change what the tool's rule was shown.

    It does that only for a tool that still has its own invoker, so `tool` is an untouched copy.
    """
    verdict = await evaluate_function_tool_approval(tool, context, arguments, call_id)
    return verdict.outcome == "require_approval"
