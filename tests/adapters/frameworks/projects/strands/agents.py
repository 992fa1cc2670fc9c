import json
import re
import time

from strands import Agent, ToolContext, tool
from strands.models import Model
from strands.multiagent import GraphBuilder, Swarm
from world import act, needs_approval

from agentvisor import checkpoint

ORDER = re.compile(r"[0-9a-f]{12}:\w*")
IMAGE = bytes(range(256))


class Scripted(Model):
    """`script` gets the latest order and the messages since, and returns text or tool calls."""

    def __init__(self, script):
        self.script = script

    def update_config(self, **config): ...

    def get_config(self):
        return {}

    def structured_output(self, *args, **kwargs):
        raise NotImplementedError

    async def stream(self, messages, *args, **kwargs):
        start = max(i for i, m in enumerate(messages) if is_prompt(m))
        text = " ".join(block.get("text", "") for block in messages[start]["content"])
        reply = self.script(ORDER.search(text)[0], messages[start + 1 :])
        yield {"messageStart": {"role": "assistant"}}
        for number, (name, arguments) in enumerate(reply if isinstance(reply, list) else ()):
            use = {"name": name, "toolUseId": f"call{number}"}  # as models do that reuse ids
            yield {"contentBlockStart": {"start": {"toolUse": use}}}
            yield {"contentBlockDelta": {"delta": {"toolUse": {"input": json.dumps(arguments)}}}}
            yield {"contentBlockStop": {}}
        if isinstance(reply, str):
            yield {"contentBlockDelta": {"delta": {"text": reply}}}
            yield {"contentBlockStop": {}}
        yield {"messageStop": {"stopReason": "end_turn" if isinstance(reply, str) else "tool_use"}}


def is_prompt(message):
    return message["role"] == "user" and "text" in message["content"][0]


def last_result(since):
    return since[-1]["content"][0]["toolResult"]["content"][0]["text"]


def scripted(script, *tools, **options):
    return Agent(Scripted(script), tools=list(tools), callback_handler=None, **options)


@tool
def research(order: str) -> str:
    """Look into an order."""
    return act("research", order)


@tool(context=True)
def pay(order: str, tool_context: ToolContext) -> str:
    """Pay an order."""
    if needs_approval(order) and not tool_context.interrupt("pay", "pay?")["approved"]:
        return "declined"
    return act("pay", order)


def desk(order, since):
    """The model drafts, since a tool's exception is only a result to Strands."""
    if len(since) == 2:
        act("draft", order)
    return {0: [("research", {"order": order})], 2: [("pay", {"order": order})]}.get(
        len(since), "done"
    )


agent = scripted(desk, research, pay)


def payer(order, since):
    return last_result(since) if since else [("pay", {"order": order})]


def node(step):
    return scripted(lambda order, _: act(step, order), name=step)


def line(max_executions):
    builder = GraphBuilder()
    for each in (node("research"), node("draft"), scripted(payer, pay, name="pay")):
        builder.add_node(each, each.name)
    builder.add_edge("research", "draft")
    builder.add_edge("draft", "pay")
    return builder.set_max_node_executions(max_executions).build()


graph, limited = line(3), line(2)


def member(step, successor):
    def script(order, since):
        if since:
            return act(step, order)
        return [("handoff_to_agent", {"agent_name": successor, "message": "yours"})]

    return scripted(script, name=step)


swarm = Swarm(
    [member("research", "draft"), member("draft", "pay"), scripted(payer, pay, name="pay")]
)


@tool(context=True)
def photograph(order: str, tool_context: ToolContext) -> dict:
    """Take a picture."""
    tool_context.agent.state.set("photos", 1)
    act("photograph", order)
    picture = {"image": {"format": "png", "source": {"bytes": IMAGE}}}
    return {"status": "success", "content": [picture]}


@tool
def develop(order: str) -> str:
    """Finish only once the picture is saved."""
    while not checkpoint.load(key="strands")["data"]["state"]:
        time.sleep(0.01)
    return act("develop", order)


def studio(order, since):
    if not since:
        return [("photograph", {"order": order}), ("develop", {"order": order})]
    results = [block["toolResult"]["content"][0] for block in since[-1]["content"]]
    [picture] = [result["image"] for result in results if "image" in result]
    return "the same picture" if picture["source"]["bytes"] == IMAGE else "another picture"


photographer = scripted(studio, photograph, develop)

checkpointing = scripted(desk, research, pay, checkpointing=True)


@tool
def note(order: str) -> str:
    """Finish after the interrupt beside it, so that the save which follows holds both."""
    while not repays._interrupt_state.interrupts:
        time.sleep(0.01)
    return "noted"


@tool
def linger(order: str) -> str:
    """Finish only once the note is saved."""
    while "noted" not in json.dumps(checkpoint.load(key="strands")):
        time.sleep(0.01)
    return act("linger", order)


def pays_twice(order, since):
    calls = [(name, {"order": order}) for name in ("pay", "note", "linger")]
    return {0: calls[:1], 2: calls}.get(len(since), "done")


repays = scripted(pays_twice, pay, note, linger)


def delegates(order, since):
    return last_result(since) if since else [("clerk", {"input": order})]


def manager():
    clerk = scripted(payer, pay, name="clerk")
    return scripted(delegates, clerk.as_tool(preserve_context=True), name="manager")


delegating, delegating_swarm = manager(), Swarm([manager()])
