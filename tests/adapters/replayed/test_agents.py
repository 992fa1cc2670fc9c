import json
from pathlib import Path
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
PIXEL = "data:image/gif;base64,R0lGODlhAQABAAAAACw="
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


@pytest.fixture
def wary(stack):
    switch = Path(stack.extra_env["JOURNALS"], "wary")
    yield switch
    switch.unlink(missing_ok=True)


@pytest.mark.parametrize("agent", ["pydantic_wary", "openai_wary", "openai_relaxed"])
@pytest.mark.parametrize(("decision", "steps"), [("reject", ["pay"]), ("approve", ["wire", "pay"])])
def test_a_decision_holds_when_its_call_no_longer_needs_one(stack, wary, agent, decision, steps):
    driver = AgentDriver(stack, agent)
    wary.touch()
    driver.order("refund")
    wary.unlink()

    assert kinds(run := driver.wake("/approve", {"type": decision})) == ["paused"], run
    assert kinds(run := driver.wake("/approve", YES)) == ["finished"], run
    assert driver.steps() == steps


@each_framework
def test_a_call_that_ran_unasked_is_not_asked_about_afterwards(stack, wary, agent):
    driver = AgentDriver(stack, f"{agent}_wary")
    driver.order("refund")
    wary.touch()

    assert kinds(run := driver.wake("/approve", YES)) == ["finished"], run
    assert driver.steps() == ["wire", "pay"]


def test_openai_saves_a_timeout_and_asks_about_arguments_that_validation_changes(stack):
    driver = AgentDriver(stack, "openai_hasty")
    driver.order("tea")
    assert driver.open_questions()[0]["value"]["args"]["force"] == "true"

    assert kinds(run := driver.wake("/approve", YES)) == ["finished"], run
    assert driver.steps() == ["stall", "drop"]
    assert "timed out" in driver.read()["values"]["output"]


@each_framework
def test_a_prompt_of_blocks_reaches_the_model_or_is_refused(stack, agent):
    driver, url = AgentDriver(stack, agent), "https://example.com/receipt.png"
    text = {"type": "text", "text": driver.prompt("tea")["prompt"]}
    pictures = [{"type": "image_url", "image_url": {"url": url}}, {"type": "image", "url": PIXEL}]
    for given in (
        {"messages": [{"type": "human", "content": [text, *pictures]}]},
        [{"role": "user", "content": [text]}],
    ):
        assert kinds(run := driver.run(agent, given)) == ["finished"], run
    shown = json.dumps(driver.read()["values"]["messages"])
    assert (url in shown, PIXEL.partition(",")[2] in shown, driver.steps()) == (
        True,
        True,
        STEPS * 2,
    )

    assert "block 2 of the prompt" in str(driver.run(agent, [text, {"type": "video"}]))


@each_framework
def test_the_context_is_of_the_agents_own_type(stack, agent):
    driver = AgentDriver(stack, agent := f"{agent}_typed")
    assert "context.name: Field required" in str(driver.run(agent, driver.prompt("tea")))
    driver.run(agent, driver.prompt("tea"), context={"name": "Ada"})
    assert driver.read()["values"]["output"] == "Ada False"


@each_framework
def test_recursion_limit_bounds_model_calls_and_a_higher_one_carries_on(stack, agent):
    driver = AgentDriver(stack, agent)
    assert (
        driver.run(agent, driver.prompt("tea"), config={"recursion_limit": 2})["status"] == "error"
    )
    assert driver.run(agent, None, config={"recursion_limit": 4})["status"] == "success"
    assert (driver.steps(), driver.model_calls()) == (STEPS, 4)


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
