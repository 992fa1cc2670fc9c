from tests.adapters.agent_driver import AgentDriver
from tests.adapters.contract import Contract
from tests.api.client import kinds


class TestContract(Contract):
    agents = ("crew", "flow")
    forgetful = ("crew",)


def test_feedback_on_a_task_gets_a_new_draft_and_the_approved_one_goes_on(stack):
    driver = AgentDriver(stack, "crew")
    driver.order("refund", apart=True)  # on a thread of CrewAI's, which a pause must get out of

    driver.wake("/approve", "shorter")
    [question] = driver.open_questions()
    assert question["value"] == {"task": "draft", "output": "draft of refund, shorter"}
    assert kinds(driver.wake("/approve", True)) == ["finished"]

    assert driver.steps() == ["research", "draft", "draft", "pay"]
    assert driver.read()["values"]["output"] == "pay of refund, draft of refund, shorter"


def test_a_flow_takes_the_route_that_feedback_chose_and_can_ask(stack):
    driver = AgentDriver(stack, "flow")
    driver.order("refund")

    driver.wake("/approve", {"approved": False})
    assert [each["value"] for each in driver.open_questions()] == [{"message": "why?"}]
    driver.wake("/approve", "too late")

    assert driver.read()["values"]["output"] == "declined: too late"
    assert driver.steps() == ["research", "draft"]


def test_copies_of_a_crew_get_their_own_results_whatever_order_they_start_in(stack):
    driver = AgentDriver(stack, "copies")
    driver.trap("collect", "kill")

    assert kinds(run := driver.order("")) == ["crash", "finished"], run

    assert driver.steps() == ["research", "research", "collect", "collect"]
    assert driver.read()["values"]["output"] == {"tea": "research of tea", "jam": "research of jam"}


def test_a_hand_off_waits_for_a_method_that_runs_beside_it(stack):
    driver = AgentDriver(stack, "both")
    driver.trap("quick", "late")

    assert kinds(run := driver.order("tea")) == ["handoff", "finished"], run

    assert sorted(driver.steps()) == ["quick", "slow"]


def test_a_pause_waits_for_a_method_that_runs_beside_it(stack):
    driver = AgentDriver(stack, "both")
    assert kinds(run := driver.order("refund")) == ["paused"], run

    assert kinds(driver.wake("/approve", "go")) == ["finished"]
    assert driver.steps().count("slow") == 1


def test_a_crew_that_is_given_the_flows_state_is_known_again(stack):
    driver = AgentDriver(stack, "reviewed")
    driver.order("tea")

    assert driver.approve(True)["output"] == "draft of tea"
    assert driver.steps() == ["draft"]


def test_a_model_that_is_not_allowed_is_kept_only_where_its_field_would_rebuild_it(stack):
    driver = AgentDriver(stack, "keeps")
    driver.trap("use", "kill")
    assert kinds(run := driver.order("declared")) == ["crash", "finished"], run
    assert driver.read()["values"]["output"] == 2030

    assert "pydantic:Stranger cannot be rebuilt" in driver.order("anything")["error"]["message"]
