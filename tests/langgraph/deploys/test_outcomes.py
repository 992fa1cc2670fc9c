"""What an answer does when other code has been deployed since its question."""

import pytest

from agentvisor.langgraph.saver.codec import OWN_CHANNEL
from agentvisor.storage.format.records import ROOT
from agentvisor.storage.log.changes import TrimWrites
from agentvisor.threads.directory import Threads
from agentvisor.threads.edits import commit_between_runs
from tests.api.client import kinds, refusal


def error_of(run):
    assert run["status"] == "error", run
    return run["error"]["message"]


def test_an_answer_applies_where_the_same_questions_are_asked(paused):
    thread = paused("unchanged", "sure")

    assert thread.approve("yes")["log"] == [{"Sure?": "sure", "Refund?": "yes"}, "pay anew"]


def test_a_timestamp_in_a_question_matters_only_under_another_version(paused, deployment):
    same, other = paused("timestamped"), paused("timestamped")
    assert "not used" in error_of(other.wake("/approve", "yes"))
    assert other.approve("again")["log"] == ["again"]

    deployment.release(1)
    assert same.approve("yes")["log"] == ["yes"]


@pytest.mark.parametrize("place", ["", "_inside", "_in_a_call", "_in_a_task"])
def test_a_question_put_before_the_old_one_does_not_get_its_answer(paused, place):
    thread = paused(f"preceded{place}")
    old = {"interrupt_id": thread.questions()["Refund?"]}

    assert "no longer asks" in error_of(thread.wake("/approve", "yes", **old))
    assert list(thread.questions()) == ["Close the account?"]
    assert "not open" in refusal(thread.post("/approve", "yes", params=old), 409)
    thread.approve("no")
    assert thread.approve("ok")["log"] == [{"Close the account?": "no", "Refund?": "ok"}, "pay"]


def test_an_earlier_answer_is_void_once_its_question_has_changed(paused):
    thread = paused("earlier_changed", "sure")
    old = thread.questions()["Refund?"]

    assert "node 'approve'" in error_of(thread.wake("/approve", "yes"))
    thread.approve("no")
    assert thread.questions()["Refund?"] != old
    assert thread.approve("ok")["log"] == [{"Close the account?": "no", "Refund?": "ok"}]


def test_a_schema_is_part_of_its_question(paused):
    assert "not used" in error_of(paused("schema_changed").wake("/approve", "yes"))


def test_a_run_that_dies_after_asking_anew_is_still_an_error(paused):
    thread = paused("preceded")
    thread.arm("kill agent", "after", commit=2)
    run = thread.wake("/approve", "yes")

    assert kinds(run)[0] == "crash"
    assert "not used" in error_of(run)
    assert list(thread.questions()) == ["Close the account?"]


@pytest.mark.parametrize("agent", ["silent", "silent_inside"])
def test_a_node_that_no_longer_asks_is_not_saved_until_someone_resumes(paused, agent):
    thread = paused(agent)

    assert "ends without asking" in error_of(thread.wake("/approve", "no"))
    assert (thread.log(), list(thread.questions())) == ([], ["Refund?"])
    assert "pay" not in thread.effects()
    assert thread.wake("/resume")["status"] == "success"
    assert thread.log() == ["approve", "pay"]


def test_a_node_that_asks_again_after_a_rollback_takes_an_answer(paused, deployment):
    thread = paused("silent")
    error_of(thread.wake("/approve", "no"))
    deployment.release(1)

    assert thread.approve("no")["log"] == [{"Refund?": "no"}, "pay"]


def test_a_parallel_question_that_changes_gets_a_new_id(paused):
    thread = paused("parallel")
    ids = thread.questions()

    assert thread.wake("/approve", "left", interrupt_id=ids["Left?"])["status"] == "success"
    assert thread.post("/approve", "yes", params={"interrupt_id": ids["Right?"]}).status_code == 409
    assert thread.approve("no")["log"] == [{"Left?": "left"}, {"Wrong?": "no"}]


@pytest.mark.parametrize(
    ("agent", "why"),
    [
        ("node_gone", "node 'approve' is gone"),
        ("node_gone_inside", "node 'approve' of subgraph 'outer' is gone"),
        ("node_gone_in_a_call", "node 'approve' of subgraph 'outer' is gone"),
        ("sent_node_gone", "node 'approve' is gone"),
        ("key_gone", "key 'amount' would be dropped"),
        ("field_required", "key 'currency' is refused"),
    ],
)
def test_a_thread_that_does_not_fit_is_refused_and_works_under_the_old_code(
    paused, deployment, agent, why
):
    thread = paused(agent)
    questions = thread.questions()

    assert why in error_of(thread.wake("/approve", "no"))
    assert (thread.questions(), thread.effects()) == (questions, ["ask"])
    state = thread.read("/state")
    assert (state["values"]["amount"], state["interrupts"][0]["value"]) == (5, "Refund?")
    deployment.release(1)
    assert thread.approve("yes")["log"][0] == {"Refund?": "yes"}


def test_a_key_that_went_before_the_pause_is_not_missed(paused):
    thread = paused("key_gone")
    thread.run("key_gone", {"total": 7})

    assert thread.approve("yes") == {"log": [{"Refund?": "yes"}, "pay"], "total": 7}


def test_a_breakpoint_before_a_node_that_is_gone_is_not_passed(paused, deployment):
    thread = paused("held")

    assert "node 'pay' is gone" in error_of(thread.wake("/resume"))
    assert thread.read("/state")["next"] == ["pay"]
    deployment.release(1)
    assert thread.wake("/resume")["status"] == "success"
    assert thread.log() == ["look", "pay"]


def test_a_run_that_a_deploy_overtakes_is_checked_at_its_next_attempt(rig, deployment):
    deployment.release(1)
    run = rig.thread().run("overtaken", {"log": []})

    assert kinds(run)[0] == "crash"
    assert "node 'pay' is gone" in error_of(run)


@pytest.mark.parametrize(
    ("agent", "why"), [("silent", "without asking"), ("node_gone", "gone"), ("timestamped", None)]
)
def test_a_pause_with_no_version_gets_the_checks_that_need_none(rig, paused, agent, why):
    thread = paused(agent)

    def forget_the_version(view):
        head = view.head(ROOT)
        assert [write.channel for write in head.writes] == ["__interrupt__", OWN_CHANNEL]
        return [TrimWrites(head.key, 1)]

    commit_between_runs(Threads(rig.services).get(thread.id), forget_the_version)
    run = thread.wake("/approve", "yes")

    assert why in error_of(run) if why else run["status"] == "success"


def test_a_function_that_asks_the_same_takes_its_answer(paused):
    assert paused("function_unchanged").approve("yes") == {"log": ["yes", "pay anew"]}


def test_a_function_that_asks_something_else_first_does_not(paused):
    thread = paused("function_preceded")
    run = thread.wake("/approve", "yes")

    assert "no longer asks" in error_of(run)
    assert list(run["answered"]["used"].values()) == [False]
    thread.approve("no")
    assert thread.approve("ok")["log"] == [{"Close the account?": "no", "Refund?": "ok"}]


def test_a_function_asks_again_where_an_earlier_schema_has_changed(paused):
    thread = paused("function_schema_changed", "sure")

    assert "no longer asks" in error_of(thread.wake("/approve", "yes"))
    thread.approve(1)
    assert thread.approve("ok")["log"] == [1, "ok"]


def test_a_function_that_no_longer_asks_can_be_resumed_or_rolled_back(paused, deployment):
    resumed, answered = paused("function_silent"), paused("function_silent")
    for thread in resumed, answered:
        assert "ends without asking" in error_of(thread.wake("/approve", "no"))

    assert resumed.wake("/resume")["status"] == "success"
    assert resumed.read()["status"] == "idle"
    deployment.release(1)
    assert answered.approve("no") == {"log": ["no"]}
