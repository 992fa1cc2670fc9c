"""The model is a script, which reads where it stands from its input. It notes each call."""

import asyncio
import json
import os
import uuid
from pathlib import Path

import desk
import world
from agents import Agent, Model, RunContextWrapper, function_tool, handoff
from agents.testing import ScriptedModel, assistant_message, function_call


class Scripted(Model):
    def __init__(self, *rounds):
        self.rounds = rounds

    async def get_response(self, system_instructions, input, *args, **kwargs):
        return await self._next(input).get_response(system_instructions, input, *args, **kwargs)

    def stream_response(self, system_instructions, input, *args, **kwargs):
        return self._next(input).stream_response(system_instructions, input, *args, **kwargs)

    def _next(self, items):
        at = max(n for n, item in enumerate(items) if item.get("role") == "user")
        order, since = desk.order_in(items[at]["content"]), items[at:]
        called = {item["name"] for item in since if item.get("type") == "function_call"}
        results = [item["output"] for item in since if item.get("type") == "function_call_output"]
        with Path(os.environ["JOURNALS"], f"{order.partition(':')[0]}.model").open("a") as calls:
            print(len(results), file=calls)
        for names in self.rounds:
            if names[0] not in called:
                return ScriptedModel([[call(name, order) for name in names]])
        return ScriptedModel([[assistant_message(", ".join(results))]])


def call(name, order):
    arguments = {"input" if name == "clerk" else "order": order}
    arguments |= {"force": "true"} if name == "drop" else {}
    return function_call(name, json.dumps(arguments), call_id=uuid.uuid4().hex)


async def is_a_refund(_, arguments, __):
    return world.needs_approval(arguments["order"])


@function_tool(failure_error_function=None)
def research(order: str) -> str:
    return world.act("research", order)


@function_tool(failure_error_function=None)
async def draft(order: str) -> str:
    return world.act("draft", order)


@function_tool(needs_approval=is_a_refund)
def pay(order: str) -> str:
    return world.act("pay", order)


@function_tool(needs_approval=lambda *_: desk.is_wary())
def wire(order: str) -> str:
    return world.act("wire", order)


@function_tool(needs_approval=lambda _, arguments, __: arguments["force"] is True)
def drop(order: str, force: bool) -> str:
    return world.act("drop", order)


@function_tool(timeout=0.2)
async def stall(order: str) -> str:
    world.act("stall", order)
    await asyncio.Event().wait()


@function_tool
def greet(wrapper: RunContextWrapper[desk.Customer], order: str) -> str:
    return f"{wrapper.context.name} {wrapper.context.client.is_set()}"


@function_tool(name_override="wire")
def wire_as_deployed(order: str) -> str:
    return world.act("wire", order)


class AsDeployed(list):
    """The tools of an agent whose `needs_approval=True` comes and goes with a deploy."""

    def __iter__(self):
        wire_as_deployed.needs_approval = desk.is_wary()
        return super().__iter__()


def scripted(name, *rounds, **more):
    return Agent(name, model=Scripted(*rounds), **{"tools": [research, draft, pay], **more})


agent = scripted("desk", ["research"], ["draft"], ["pay"])
both = scripted("both", ["research", "pay", "pay"])
clerk = scripted("clerk", ["draft"], ["pay"])
hands_off = scripted("front", ["research"], ["transfer_to_clerk"], handoffs=[handoff(clerk)])
as_tool = clerk.as_tool("clerk", "Drafts and pays", failure_error_function=None)
delegates = scripted("boss", ["research"], ["clerk"], tools=[research, as_tool])
wary = scripted("wary", ["wire"], ["pay"], tools=[wire, pay])
relaxed = scripted("relaxed", ["wire"], ["pay"], tools=AsDeployed([wire_as_deployed, pay]))
hasty = scripted("hasty", ["stall"], ["drop"], tools=[stall, drop])
typed = Agent[desk.Customer]("typed", model=Scripted(["greet"]), tools=[greet])
