"""Mistakes and edits between a question and its answer, through the API."""

from pathlib import Path

import pytest

from agentvisor.model.runs import RunSpec
from agentvisor.runs.start import RunCaller, start_run
from agentvisor.threads.agents import Agents
from agentvisor.threads.directory import Threads
from tests.api.client import body_of, refusal
from tests.guest.rig import Rig

EMPTY, YES = {"log": []}, {"approved": True}


@pytest.fixture(scope="module")
def rig(temporal_address, tmp_path_factory):
    project = Path(__file__).with_name("project")
    with Rig(temporal_address, tmp_path_factory.mktemp("answers"), project) as rig:
        yield rig


@pytest.fixture
def thread(rig):
    return rig.thread()


def outcome(run):
    return run["status"], *run["answered"]["used"].values()


def head(thread):
    return thread.read("/state")["checkpoint_id"]


@pytest.mark.parametrize("agent", ["nested", "function"])
def test_a_question_outlives_an_answer_that_made_its_node_raise(thread, agent):
    thread.run(agent, EMPTY)
    asked = thread.questions()

    assert outcome(thread.wake("/approve", {"aproved": True})) == ("error", False)
    shown = thread.read()
    assert (shown["status"], shown["error"]["error"]) == ("interrupted", "KeyError")
    assert thread.questions() == asked

    failed = thread.wake("/approve", {"approved": "kept", "gated": True})
    assert failed["error"]["message"] == "the gate is shut"
    thread.open_gate()
    resumed = thread.wake("/resume")
    assert (outcome(resumed), resumed["resends"]) == (("success", True), failed["run_id"])
    assert resumed["answered"]["at"] == failed["answered"]["at"]
    assert "kept" in str(thread.read()["values"])


def test_an_answer_is_used_though_a_later_node_raises(thread):
    thread.run("fails_later", EMPTY)

    assert outcome(thread.wake("/approve", YES)) == ("error", True)
    refusal(thread.post("/approve", YES), 409)
    thread.open_gate()
    resumed = thread.wake("/resume")
    assert (resumed["status"], resumed["answered"]) == ("success", None)


@pytest.mark.parametrize("agent", ["gated_factory", "gated_function"])
def test_resume_sends_the_input_of_a_run_that_saved_nothing(thread, agent):
    assert thread.run(agent, {"log": ["given"]})["status"] == "error"
    assert thread.wake("/resume")["status"] == "error"
    thread.open_gate()

    assert body_of(thread.post("/resume", params={"wait": "true"}))["log"] == ["given", "pay"]


def test_an_input_that_the_state_refuses_leaves_the_thread_as_it_was(thread):
    assert thread.run("strict", {"items": [5]})["error"]["error"] == "ValidationError"
    assert thread.read("/history") == []
    thread.run("strict", {"items": ["tea"]})
    before = thread.read("/history"), thread.questions()

    assert thread.run("strict", {"items": [5]})["status"] == "error"
    assert thread.run("strict", command={"update": {"items": [5]}})["status"] == "error"
    assert "items" in refusal(thread.post("/state", {"values": {"items": [5]}}), 400)
    assert (thread.read("/history"), thread.questions()) == before
    assert thread.approve("milk") == {"items": ["tea", "milk"]}


def test_whoever_names_the_head_is_refused_once_it_has_moved(thread):
    thread.run("stops", EMPTY)
    seen = {"expected_head": head(thread)}
    assert thread.wake("/resume", seen)["status"] == "success"

    branch = seen | {"checkpoint_id": seen["expected_head"]}
    for route, body in [
        ("/resume", seen),
        ("/resume", branch),
        ("/runs", branch | {"assistant_id": "stops"}),
        ("/state", branch | {"values": EMPTY}),
    ]:
        assert "has moved" in refusal(thread.post(route, body), 409)
    assert thread.log() == ["first", "pay"]


@pytest.mark.parametrize(
    ("agent", "fields"), [("stops", {}), ("refund", {"interrupt_before": ["ask"]})]
)
def test_a_breakpoint_is_never_passed_without_the_approve_scope(rig, thread, agent, fields):
    def without_scope(**spec):
        held, caller = Threads(rig.services).get(thread.id), RunCaller(lacks_scope="approve")
        run = start_run(held, Agents(rig.services), RunSpec(agent=agent, **spec), caller)
        return thread.join({"run_id": run.id})

    thread.run(agent, EMPTY, **fields)
    at_breakpoint, before_it = (state["checkpoint_id"] for state in thread.read("/history")[:2])
    thread.run("gated_factory", EMPTY)
    assert thread.summary().status == "error"

    for spec in {}, {"checkpoint_id": at_breakpoint}:
        assert "needs the scope approve" in without_scope(**spec)["error"]["message"]
        assert head(thread) == at_breakpoint
    assert without_scope(checkpoint_id=before_it)["status"] == "success"


@pytest.mark.parametrize("agent", ["refund", "nested"])
def test_a_node_gets_an_edit_and_then_its_answer(thread, agent):
    thread.run(agent, EMPTY)
    asked, [task] = thread.questions(), thread.read("/state")["tasks"]
    for amount in 8, 9:
        inside = {"checkpoint": task["checkpoint"]}
        body_of(thread.post("/state", {"values": {"amount": amount}} | inside))
        assert thread.questions() == asked

    assert outcome(thread.run(agent, command={"resume": YES})) == ("success", True)
    assert thread.log() == ["first", [True, 9], "pay"]


def test_an_edit_that_skips_a_subgraphs_question_withdraws_it(thread):
    thread.run("nested", EMPTY)
    [task] = thread.read("/state")["tasks"]
    body_of(thread.post("/state", {"checkpoint": task["checkpoint"], "as_node": "ask"}))

    assert "no open question" in refusal(thread.post("/approve", YES), 409)


def test_an_edit_is_previewed_and_then_replaces_a_value_and_chooses_a_node(thread):
    thread.run("refund", {"log": [], "messages": ["old"]})
    before = thread.objects()
    edit = {"values": {"amount": 3}, "replace": {"log": ["new"], "messages": ["hi"]}, "goto": "pay"}

    preview = body_of(thread.post("/state/preview", edit))
    assert thread.objects() == before
    [message] = preview["values"].pop("messages")
    assert (message["type"], message["content"]) == ("human", "hi")
    assert (preview["values"], preview["next"]) == ({"log": ["new"], "amount": 3}, ["pay"])

    for slip in {"goto": "nowhere"}, {"replace": {"nowhere": 1}}:
        assert "nowhere" in refusal(thread.post("/state", slip), 400)
    body_of(thread.post("/state", edit))
    assert thread.questions() == {}
    thread.wake("/resume")
    assert thread.log() == ["new", "pay"]


def test_a_functions_edit_is_previewed_too(thread):
    thread.run("function", EMPTY)
    before = thread.objects()

    preview = body_of(thread.post("/state/preview", {"replace": {"amount": 3}}))
    assert (preview["values"], thread.objects()) == ({"amount": 3}, before)
    assert "for graphs" in refusal(thread.post("/state", {"goto": "function"}), 400)
