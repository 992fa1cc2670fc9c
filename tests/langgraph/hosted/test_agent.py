"""A hosted graph sees and gives what it does under `langgraph dev`."""

import json
from pathlib import Path

import pytest

from agentvisor.model.access.users import User
from agentvisor.model.errors import InvalidError
from agentvisor.model.runs import RunSpec
from agentvisor.model.threads import assistant_id
from agentvisor.runs.start import RunCaller, start_run
from agentvisor.threads.agents import Agents
from agentvisor.threads.directory import Threads
from tests.api.client import body_of
from tests.guest.rig import Rig
from tests.support import is_alive, wait_for

ANN = User(identity="ann", permissions=("refund",), extras={"org": {"name": "acme"}})
FORGED = dict.fromkeys(
    [
        "langgraph_auth_user",
        "langgraph_auth_user_id",
        "langgraph_auth_permissions",
        "langgraph_auth_role",
        "langgraph_request_id",
        "assistant_id",
        "graph_id",
        "run_id",
        "thread_id",
    ],
    "forged",
)


@pytest.fixture(scope="module")
def rig(temporal_address, tmp_path_factory):
    project = Path(__file__).with_name("project")
    with Rig(temporal_address, tmp_path_factory.mktemp("hosted"), project) as rig:
        yield rig


@pytest.fixture
def thread(rig):
    return rig.thread()


def wait(thread, agent, **fields):
    return body_of(thread.post("/runs/wait", {"assistant_id": agent, "input": {}, **fields}))


def streamed(thread, agent, mode, **fields):
    body = {"assistant_id": agent, "input": {}, "stream_mode": mode, **fields}
    events = thread.post("/runs/stream", body).text.split(f"event: {mode}\n")[1:]
    return [json.loads(event.partition("data:")[2].splitlines()[0]) for event in events]


def test_context_and_configurable_mirror_each_other(thread):
    assert wait(thread, "looks")["seen"]["context"] == "Context(model='small', limit=10)"
    given = {"model": "big", "extra": 1}
    for fields in ({"context": given}, {"config": {"configurable": given}}):
        seen = wait(thread, "looks", **fields)["seen"]
        assert seen["context"] == "Context(model='big', limit=10)"
        assert seen["configurable"].items() >= given.items()


@pytest.mark.parametrize("fields", [{"context": FORGED}, {"config": {"configurable": FORGED}}])
def test_a_caller_cannot_say_who_they_are(thread, fields):
    seen = wait(thread, "looks", metadata=FORGED, **fields)["seen"]
    assert "forged" not in json.dumps(seen)
    nobody = {"langgraph_auth_user": None, "langgraph_auth_user_id": "", "user_id": ""}
    assert seen["configurable"].items() >= nobody.items()
    assert seen["server"] == [assistant_id("looks"), "looks", None]


def test_a_graph_is_given_the_verified_user(rig, thread):
    spec = RunSpec(agent="looks", input={}, config={"configurable": FORGED})
    caller = RunCaller("ann", user=ANN)
    run = start_run(Threads(rig.services).get(thread.id), Agents(rig.services), spec, caller)
    seen = thread.read(f"/runs/{run.id}/join")["seen"]
    given = seen["configurable"]
    assert given["langgraph_auth_user"]["identity"] == "ann"
    assert given["langgraph_auth_user_id"] == given["user_id"] == "ann"
    assert given["langgraph_auth_permissions"] == ["refund"]
    assert seen["server"][2] == "acme"


def test_each_run_counts_its_own_attempts(thread):
    assert [wait(thread, "dies_once") for _ in range(2)] == [{"seen": 2}] * 2


def test_a_factory_is_told_who_reads_its_graph(rig):
    agents = Agents(rig.services)
    drawing = agents.asked_by(ANN).describe("for_a_user", "graph", {"xray": False})
    assert "ann" in [node["id"] for node in drawing["nodes"]]
    with pytest.raises(InvalidError, match="No authenticated user"):
        agents.describe("for_a_user", "graph", {"xray": False})


@pytest.mark.parametrize("agent", ["by_runtime", "by_cfg"])
def test_the_graph_of_a_factory_runs_and_is_read(thread, agent):
    assert wait(thread, agent, context={"flavour": "mint"}) == {"made_with": "mint"}
    assert len(body_of(thread.post("/history", {}))) == 3


def test_a_factory_finds_the_store(thread):
    assert wait(thread, "remembering") == {"user": "ann"}
    assert thread.read("/state")["values"] == {"user": "ann"}


def test_a_graph_is_never_the_result_of_a_run(thread):
    error = wait(thread, "inscrutable")["__error__"]
    assert "name its parameter `config`" in error["message"]


def test_a_run_gives_only_the_output_and_the_thread_keeps_all(rig, thread):
    paused = wait(thread, "discreet")
    assert paused.keys() == {"answer", "__interrupt__"}
    assert thread.approve("yes") == {"answer": "yes"}
    whole = {"answer": "yes", "scratch": "private"}
    assert thread.read()["values"] == thread.read("/state")["values"] == whole
    assert streamed(rig.thread(), "discreet", "values")[0] == {"answer": "42"}
    assert streamed(rig.thread(), "discreet", "updates")[0] == {"work": {"answer": "42"}}


@pytest.mark.parametrize(
    ("agent", "expected"), [("quotes", {"price": 5}), ("ships", {"seen": [3, "bolt", "local"]})]
)
def test_the_projects_own_classes_outlast_a_pause(thread, agent, expected):
    wait(thread, agent)
    assert thread.approve("yes").items() >= expected.items()
    assert [run["blocked_types"] for run in thread.read("/runs")] == [[], []]


def test_an_error_names_the_class_that_was_not_rebuilt(thread):
    wait(thread, "times")
    message = thread.approve("yes")["__error__"]["message"]
    assert "urllib.parse:SplitResult" in message
    assert "serde.allowed_types" in message


def test_what_a_model_hides_is_not_streamed(rig, thread):
    shown = {"card": {"number": "****4242", "last": "2"}}
    assert streamed(thread, "masks", "values")[-1] == shown
    assert streamed(rig.thread(), "masks", "updates") == [{"pay": shown}]


@pytest.mark.parametrize("is_stubborn", [False, True])
def test_a_cancelled_graph_cleans_up_and_saves_no_more(thread, is_stubborn):
    run = thread.start("tidy", {"is_stubborn": is_stubborn})
    pid = thread.await_effect("working")["pid"]
    before = thread.read("/state")
    assert thread.post(f"/runs/{run['run_id']}/cancel").is_success
    assert thread.join(run)["status"] == "interrupted"
    wait_for(lambda: not is_alive(pid), what="the agent to end")
    assert thread.effects() == ["working", "finally", *([] if is_stubborn else ["closed"])]
    assert thread.read("/state") == before


def test_a_cancel_that_is_heard_twice_does_not_cut_a_clean_up_short(thread):
    run = thread.start("stepping", {"is_stubborn": False})
    thread.await_effect("working")
    assert thread.post(f"/runs/{run['run_id']}/cancel").is_success
    assert thread.join(run)["status"] == "interrupted"
    assert thread.effects() == ["working", "finally"]


def test_a_graph_that_runs_out_of_time_cleans_up(rig, thread):
    wait(rig.thread(), "looks")  # so that the budget is not spent on a cold start
    with rig.settings({"temporal.run_timeout": "3s"}):
        run = thread.start("tidy", {"is_stubborn": False})
    assert thread.join(run)["status"] == "timeout"
    assert thread.effects() == ["working", "finally", "closed"]
