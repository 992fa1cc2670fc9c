"""An ordinary ADK agent whose tool needs confirmation."""

from google.adk.agents import LlmAgent
from google.adk.tools import FunctionTool, ToolContext
from scripted import ScriptedModel


def refund(order: str, tool_context: ToolContext) -> str:
    """Refund an order."""
    # Send this id to the payment provider. It stays the same if a crash repeats the call.
    return f"paid with key {tool_context.function_call_id}"


root_agent = LlmAgent(
    name="desk", model=ScriptedModel(), tools=[FunctionTool(refund, require_confirmation=True)]
)
