"""An ordinary Strands agent whose tool asks a person first."""

from scripted import ScriptedModel
from strands import Agent, ToolContext, tool

from agentvisor import idempotency_key


@tool(context=True)
def refund(order: str, tool_context: ToolContext) -> str:
    """Refund an order."""
    if tool_context.interrupt("approval", f"Refund order {order}?") != {"approved": True}:
        return "declined"
    # Send this key to the payment provider. It stays the same if a crash repeats the call.
    return f"paid with key {idempotency_key()}"


agent = Agent(model=ScriptedModel(), tools=[refund], callback_handler=None)
