from tests.adapters.agent_driver import Desk
from tests.adapters.contract import Contract
from tests.api.client import kinds


class TestContract(Contract):
    agents = ("crew", "flow")
    forgetful = ("crew",)


def test_feedback_on_a_task_gets_a_new_draft_and_the_approved_one_goes_on(stack):
    desk = Desk(stack, "crew")
    desk.order("refund", apart=True)  # on a thread of CrewAI's, which a pause must get out of

    desk.wake("/approve", "shorter")
    [question] = desk.open_questions()
    assert question["value"] == {"task": "draft", "output": "draft of refund, shorter"}
    assert kinds(desk.wake("/approve", True)) == ["finished"]

    assert desk.steps() == ["research", "draft", "draft", "pay"]
    assert desk.read()["values"]["output"] == "pay of refund, draft of refund, shorter"


def test_a_flow_takes_the_route_that_feedback_chose_and_can_ask(stack):
    desk = Desk(stack, "flow")
    desk.order("refund")

    desk.wake("/approve", {"approved": False})
    assert [each["value"] for each in desk.open_questions()] == [{"message": "why?"}]
    desk.wake("/approve", "too late")

    assert desk.read()["values"]["output"] == "declined: too late"
    assert desk.steps() == ["research", "draft"]


def test_copies_of_a_crew_get_their_own_results_whatever_order_they_start_in(stack):
    desk = Desk(stack, "copies")
    desk.trap("collect", "kill")

    assert kinds(run := desk.order("")) == ["crash", "finished"], run

    assert desk.steps() == ["research", "research", "collect", "collect"]
    assert desk.read()["values"]["output"] == {"tea": "research of tea", "jam": "research of jam"}


def test_a_hand_off_waits_for_a_method_that_runs_beside_it(stack):
    desk = Desk(stack, "both")
    desk.trap("quick", "late")

    assert kinds(run := desk.order("tea")) == ["handoff", "finished"], run

    assert sorted(desk.steps()) == ["quick", "slow"]


def test_a_pause_waits_for_a_method_that_runs_beside_it(stack):
    desk = Desk(stack, "both")
    assert kinds(run := desk.order("refund")) == ["paused"], run

    assert kinds(desk.wake("/approve", "go")) == ["finished"]
    assert desk.steps().count("slow") == 1


def test_a_crew_that_is_given_the_flows_state_is_known_again(stack):
    desk = Desk(stack, "reviewed")
    desk.order("tea")

    assert desk.approve(True)["output"] == "draft of tea"
    assert desk.steps() == ["draft"]


def test_a_model_that_is_not_allowed_is_kept_only_where_its_field_would_rebuild_it(stack):
    desk = Desk(stack, "keeps")
    desk.trap("use", "kill")
    assert kinds(run := desk.order("declared")) == ["crash", "finished"], run
    assert desk.read()["values"]["output"] == 2030

    assert "pydantic:Stranger cannot be rebuilt" in desk.order("anything")["error"]["message"]
