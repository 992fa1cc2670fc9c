"""The model is a script, which reads where it stands from the messages. It notes each call."""

import json
import os
from pathlib import Path

import desk
import world
from pydantic_ai import Agent, ApprovalRequired, CallDeferred, FunctionToolset, RunContext
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import DeltaToolCall, FunctionModel


def scripted(*rounds):
    def reply(messages, _):
        parts = [part for message in messages for part in message.parts]
        at = max(n for n, part in enumerate(parts) if part.part_kind == "user-prompt")
        order = desk.order_in(parts[at].content)
        results = [str(part.content) for part in parts[at:] if part.part_kind == "tool-return"]
        with Path(os.environ["JOURNALS"], f"{order.partition(':')[0]}.model").open("a") as calls:
            print(len(results), file=calls)
        done = sum(part.part_kind == "tool-call" for part in parts[at:])
        for names in rounds:
            if (done := done - len(names)) < 0:
                return ModelResponse([ToolCallPart(name, {"order": order}) for name in names])
        return ModelResponse([TextPart(", ".join(results))])

    async def stream(messages, info):
        for at, part in enumerate(reply(messages, info).parts):
            if isinstance(part, ToolCallPart):
                yield {at: DeltaToolCall(part.tool_name, json.dumps(part.args))}
            else:
                for character in part.content:
                    yield character

    return FunctionModel(reply, stream_function=stream)


def research(order: str) -> str:
    return world.act("research", order)


async def draft(order: str) -> str:
    return world.act("draft", order)


def pay(context: RunContext, order: str) -> str:
    if world.needs_approval(order) and not context.tool_call_approved:
        raise ApprovalRequired
    return world.act("pay", order)


def wire(order: str) -> str:
    return world.act("wire", order)


def greet(context: RunContext[desk.Customer], order: str) -> str:
    return f"{context.deps.name} {context.deps.client.is_set()}"


def quote(order: str) -> str:
    raise CallDeferred


agent = Agent(scripted(["research"], ["draft"], ["pay"]), tools=[research, draft, pay])
both = Agent(scripted(["research", "pay", "pay"]), tools=[research, pay])
quotes = Agent(scripted(["quote"]), tools=[quote])
wiring = FunctionToolset([wire], id="bank").approval_required(lambda *_: desk.is_wary())
wary = Agent(scripted(["wire"], ["pay"]), tools=[pay], toolsets=[wiring])
typed = Agent(scripted(["greet"]), tools=[greet], deps_type=desk.Customer)
