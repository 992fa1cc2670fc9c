from tests.adapters.agent_driver import Desk
from tests.adapters.contract import Contract
from tests.api.client import kinds, refusal


class TestContract(Contract):
    agents = ("strands", "strands_graph", "strands_swarm")
    forgetful = ("strands_graph", "strands_swarm")


def test_a_finished_tool_and_its_image_outlive_a_crash_of_its_sibling(stack):
    desk = Desk(stack, "photographer")
    desk.trap("develop", "kill")

    assert kinds(run := desk.order("cat")) == ["crash", "finished"], run

    assert desk.steps() == ["photograph", "develop", "develop"]
    values = desk.read()["values"]
    assert (values["output"], values["state"]) == ("the same picture", {"photos": 1})


def test_an_interrupt_refuses_null_and_gives_way_to_a_new_prompt(stack):
    desk = Desk(stack, "strands")
    desk.order("refund")
    assert [each["value"] for each in desk.open_questions()] == [{"name": "pay", "reason": "pay?"}]
    refusal(desk.post("/approve", content="null"), 422)

    assert "must be a prompt" in desk.run("strands", {"topic": "tea"})["error"]["message"]
    assert kinds(run := desk.order("tea")) == ["finished"], run

    assert desk.steps() == ["research", "draft", "research", "draft", "pay"]
    assert desk.read()["values"]["output"] == "done"


def test_an_agent_with_checkpointing_on_runs_to_its_end(stack):
    desk = Desk(stack, "checkpointing")

    assert kinds(run := desk.order("tea")) == ["finished"], run

    assert desk.steps() == ["research", "draft", "pay"]


def test_a_tool_use_id_that_is_used_again_does_not_get_the_earlier_approval(stack):
    desk = Desk(stack, "repays")
    desk.order("refund")
    desk.trap("linger", "kill")

    assert kinds(run := desk.wake("/approve", {"approved": True})) == ["crash", "paused"], run

    assert desk.steps() == ["pay", "linger", "linger"]


def test_a_graphs_limit_counts_across_a_restart(stack):
    desk = Desk(stack, "limited")
    desk.trap("draft", "kill")

    assert kinds(run := desk.order("tea")) == ["crash", "agent_error"], run

    assert "limit" in run["error"]["message"]
    assert desk.steps() == ["research", "draft", "draft"]
