import pytest

from tests.adapters.agent_driver import AgentDriver
from tests.adapters.contract import Contract
from tests.api.client import kinds, refusal


class TestContract(Contract):
    agents = ("strands", "strands_graph", "strands_swarm")
    forgetful = ("strands_graph", "strands_swarm")


def test_a_finished_tool_and_its_image_outlive_a_crash_of_its_sibling(stack):
    driver = AgentDriver(stack, "photographer")
    driver.trap("develop", "kill")

    assert kinds(run := driver.order("cat")) == ["crash", "finished"], run

    assert driver.steps() == ["photograph", "develop", "develop"]
    values = driver.read()["values"]
    assert (values["output"], values["state"]) == ("the same picture", {"photos": 1})


def test_an_interrupt_refuses_null_and_gives_way_to_a_new_prompt(stack):
    driver = AgentDriver(stack, "strands")
    driver.order("refund")
    assert [each["value"] for each in driver.open_questions()] == [
        {"name": "pay", "reason": "pay?"}
    ]
    refusal(driver.post("/approve", content="null"), 422)

    assert "must be a prompt" in driver.run("strands", {"topic": "tea"})["error"]["message"]
    assert kinds(run := driver.order("tea")) == ["finished"], run

    assert driver.steps() == ["research", "draft", "research", "draft", "pay"]
    assert driver.read()["values"]["output"] == "done"


def test_an_agent_with_checkpointing_on_runs_to_its_end(stack):
    driver = AgentDriver(stack, "checkpointing")

    assert kinds(run := driver.order("tea")) == ["finished"], run

    assert driver.steps() == ["research", "draft", "pay"]


def test_a_tool_use_id_that_is_used_again_does_not_get_the_earlier_approval(stack):
    driver = AgentDriver(stack, "repays")
    driver.order("refund")
    driver.trap("linger", "kill")

    assert kinds(run := driver.wake("/approve", {"approved": True})) == ["crash", "paused"], run

    assert driver.steps() == ["pay", "linger", "linger"]


def test_a_graphs_limit_counts_across_a_restart(stack):
    driver = AgentDriver(stack, "limited")
    driver.trap("draft", "kill")

    assert kinds(run := driver.order("tea")) == ["crash", "agent_error"], run

    assert "limit" in run["error"]["message"]
    assert driver.steps() == ["research", "draft", "draft"]


@pytest.mark.parametrize("agent", ["delegating", "delegating_swarm"])
def test_a_subagent_that_keeps_its_context_gets_its_answer(stack, agent):
    driver = AgentDriver(stack, agent)
    driver.order("refund")

    assert kinds(run := driver.wake("/approve", {"approved": True})) == ["finished"], run

    assert driver.steps() == ["pay"]
