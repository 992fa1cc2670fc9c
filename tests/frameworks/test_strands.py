from tests.api.client import kinds, refusal
from tests.kinds.contract import Contract
from tests.kinds.desk import Desk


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
