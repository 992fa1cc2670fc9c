import asyncio
import re

from google.adk.agents import LlmAgent, ParallelAgent, SequentialAgent
from google.adk.apps import App
from google.adk.models import BaseLlm, LlmResponse
from google.adk.tools import FunctionTool, LongRunningFunctionTool, ToolContext
from google.genai import types
from world import act, needs_approval, outlast_a_stop

ORDER = re.compile(r"[0-9a-f]{12}:\w*")


class Scripted(BaseLlm):
    """Calls each of its tools in turn with the latest order, and then says the last result."""

    model: str = "scripted"

    async def generate_content_async(self, llm_request, stream=False):
        parts = [part for content in llm_request.contents for part in content.parts]
        start = max(i for i, part in enumerate(parts) if ORDER.fullmatch(part.text or ""))
        results = {r.name: r.response for p in parts[start:] if (r := p.function_response)}
        if name := next((name for name in llm_request.tools_dict if name not in results), None):
            part = types.Part.from_function_call(name=name, args={"order": parts[start].text})
        else:
            part = types.Part(text=str([*results.values()][-1]))
        yield LlmResponse(content=types.Content(role="model", parts=[part]))


def research(order: str, tool_context: ToolContext) -> str:
    tool_context.state["turns"] = tool_context.state.get("turns", 0) + 1
    tool_context.state["temp:scratch"] = "not for keeping"
    return act("research", order)


def draft(order: str) -> str:
    return act("draft", order)


def pay(order: str) -> str:
    return act("pay", order)


def quote(order: str) -> None:
    act("quote", order)


def doing(name, *tools):
    return LlmAgent(name=name, model=Scripted(), tools=list(tools))


guarded = FunctionTool(pay, require_confirmation=lambda order: needs_approval(order))
agent = doing("desk", research, draft, guarded)
steps = [doing("researcher", research), doing("drafter", draft), doing("payer", guarded)]
app = App(name="desk", root_agent=SequentialAgent(name="line", sub_agents=steps))
waits = doing("buyer", LongRunningFunctionTool(quote))


async def slow(order: str) -> str:
    act("slow", order)
    await asyncio.to_thread(outlast_a_stop)
    return "done"


both = ParallelAgent(name="both", sub_agents=[doing("tortoise", slow), doing("hare", draft)])
parallel = SequentialAgent(name="race", sub_agents=[both, doing("judge", pay)])
