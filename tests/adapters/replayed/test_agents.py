import json
from typing import ClassVar

import pytest
from agents import Agent as OpenAIAgent
from agents import LocalShellTool
from pydantic_ai import Agent as PydanticAgent
from pydantic_ai import FunctionToolset

from agentvisor.guest.agent.frameworks import adapted
from agentvisor.model.errors import InvalidError
from tests.adapters.agent_driver import AgentDriver
from tests.adapters.contract import STEPS, Contract
from tests.api.client import body_of, kinds, refusal

YES = {"type": "approve"}
each_framework = pytest.mark.parametrize("agent", ["pydantic", "openai"])


class TestContract(Contract):
    agents = ("pydantic", "openai", "openai_handoff", "openai_nested")
    yes: ClassVar = YES


@pytest.mark.parametrize(
    ("agent", "calls"),
    [("pydantic", 4), ("openai", 4), ("openai_handoff", 5), ("openai_nested", 6)],
)
def test_no_model_call_is_repeated_by_a_kill_or_a_pause(stack, agent, calls):
    driver = AgentDriver(stack, agent)
    driver.trap("draft", "kill")
    assert kinds(run := driver.order("refund")) == ["crash", "paused"], run
    assert kinds(run := driver.wake("/approve", YES)) == ["finished"], run
    assert (driver.model_calls(), driver.steps()) == (calls, ["research", "draft", "draft", "pay"])


@each_framework
def test_parallel_approvals_are_open_at_once_and_each_takes_its_own_decision(stack, agent):
    driver = AgentDriver(stack, f"{agent}_both")
    driver.order("refund")
    listed = body_of(stack.http.get("/approvals", params={"thread_id": driver.id}))
    assert [[call["name"] for call in each["form"]["calls"]] for each in listed] == [["pay"]] * 2
    first, second = (each["interrupt_id"] for each in listed)
    refusal(driver.post("/approve", {"approved": True}, params={"interrupt_id": first}), 422)

    run = driver.wake("/approve", {"type": "reject", "message": "once will do"}, interrupt_id=first)
    assert (kinds(run), driver.steps()) == (["paused"], ["research"]), run
    assert kinds(run := driver.wake("/approve", YES, interrupt_id=second)) == ["finished"], run

    assert driver.steps() == ["research", "pay"]
    assert "once will do" in driver.read()["values"]["output"]


def test_pydantic_ai_takes_an_edit_and_the_result_of_a_deferred_call(stack):
    editing, quoting = AgentDriver(stack, "pydantic"), AgentDriver(stack, "pydantic_quotes")
    editing.order("refund")
    order = editing.open_questions()[0]["value"]["args"]["order"].replace("refund", "half")
    editing.wake("/approve", {"type": "edit", "edited_action": {"args": {"order": order}}})
    assert editing.read()["values"]["output"].endswith("pay of half")

    quoting.order("tea")
    quoting.wake("/approve", "a fiver")
    assert quoting.read()["values"]["output"] == "a fiver"


@each_framework
def test_tokens_stream_and_a_turn_that_streamed_is_carried_on_by_a_run_that_does_not(stack, agent):
    def tokens(driver, **fields):
        fields |= {"assistant_id": agent, "stream_mode": "messages-tuple"}
        events = driver.post("/runs/stream", fields).text.split("event: messages")[1:]
        data = (json.loads(each.split("data: ")[1].splitlines()[0]) for each in events)
        return "".join(chunk["content"] for chunk, _ in data)

    driver = AgentDriver(stack, agent)
    assert tokens(driver, input=driver.prompt("tea")) == driver.read()["values"]["output"] != ""
    assert tokens(driver, input=driver.prompt("refund")) == ""
    assert kinds(run := driver.wake("/approve", YES)) == ["finished"], run
    assert (driver.steps(), driver.model_calls()) == (STEPS * 2, 8)


@each_framework
def test_a_conversation_grows_linearly(stack, agent):
    driver, sizes = AgentDriver(stack, agent), []
    for turn in range(6):
        driver.order(f"topic {turn}")
        channels = driver.read("/storage")["channels"].values()
        sizes.append(sum(channel["distinct_bytes"] for channel in channels))
    assert sizes[5] - sizes[4] < 1.3 * (sizes[1] - sizes[0]), sizes


@pytest.mark.parametrize(
    ("agent", "cause"),
    [
        (OpenAIAgent("shell", tools=[LocalShellTool(print)]), "LocalShellTool"),
        (PydanticAgent("test", toolsets=[FunctionToolset()]), "unique `id`"),
    ],
)
def test_an_agent_that_cannot_be_made_durable_is_refused_with_the_cause(agent, cause):
    with pytest.raises(InvalidError, match=f"cannot be made durable: .*{cause}"):
        adapted("mine", agent)
