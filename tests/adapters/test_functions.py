"""A hosted function's saves and questions."""

import pytest

from tests.adapters.agent_driver import AgentDriver
from tests.adapters.examples import check_example
from tests.api.client import body_of, kinds, refusal


def test_a_loop_carries_on_from_its_last_save(stack):
    driver = AgentDriver(stack, "count")
    driver.trap("n1", "late")
    driver.trap("n3", "kill")

    assert kinds(driver.order("", to=4)) == ["handoff", "crash", "finished"]

    assert driver.steps() == ["n0", "n1", "n2", "n3", "n3"]
    assert driver.read()["values"] == 4
    history = driver.read("/history")
    assert [state["values"]["n"] for state in history] == [4, 4, 3, 2, 1]
    older = driver.read("/history", before=history[2]["checkpoint_id"], limit=1, select="values")
    assert older == [{"values": {"n": 2}}]

    driver.wake("/resume", {"checkpoint_id": history[3]["checkpoint_id"]})
    assert driver.steps()[5:] == ["n2", "n3"]
    assert driver.keys()[5] != driver.keys()[2]


def test_a_run_with_no_input_is_a_new_turn_and_resume_is_not(stack):
    driver = AgentDriver(stack, "tally")
    driver.run("tally")
    driver.run("tally")
    driver.wake("/resume")
    assert driver.read()["values"] == 2

    body_of(driver.post("/state", {"values": {"runs": 10}}))
    assert driver.read()["values"] == {"runs": 10}
    stream = driver.post("/runs/stream", {"assistant_id": "tally", "stream_mode": "values"}).text
    assert 'data: {"runs":11}' in stream
    assert "is for graphs" in driver.run("tally", interrupt_before="*")["error"]["message"]


def test_a_growing_list_is_stored_as_deltas(stack):
    def stored():
        return sum(path.stat().st_size for path in stack.data_dir.glob("blobs/**/log/*"))

    before = stored()
    assert kinds(AgentDriver(stack, "hoards").order("")) == ["finished"]

    assert 25 * 4000 < stored() - before < 1.5 * 25 * 4000


def test_each_asking_takes_its_own_answer(stack):
    driver = AgentDriver(stack, "insists")
    driver.run("insists")
    first = driver.questions()["now?"]

    assert "response_schema" in refusal(driver.post("/approve", "yes"), 422)
    assert kinds(driver.wake("/resume")) == ["paused"]
    assert driver.questions()["now?"] == first
    driver.approve(False)
    refusal(driver.post("/approve", True, params={"interrupt_id": first}), 409)

    assert driver.approve(True) == 1


def test_a_swallowed_pause_still_pauses_and_can_be_dismissed(stack):
    driver = AgentDriver(stack, "swallows")
    assert kinds(driver.run("swallows")) == ["paused"]
    assert [each["value"] for each in driver.read("/state")["interrupts"]] == ["pay?"]

    body_of(driver.post("/state", {"values": None, "as_node": "__end__"}))

    assert driver.read()["status"] == "idle"
    refusal(driver.post("/approve", True), 409)


@pytest.mark.slow
def test_a_paused_thread_is_answered_after_pruning_compaction_and_a_rebuild(stack):
    driver = AgentDriver(stack, "python")
    driver.order("refund")
    body_of(
        stack.http.post(
            "/threads/prune", json={"thread_ids": [driver.id], "strategy": "keep_latest"}
        )
    )

    assert stack.command("compact", driver.id).returncode == 0
    stack.stop()
    for database in stack.data_dir.glob("temporal*.db*"):
        database.unlink()
    stack.start()
    assert "0 damaged, 1 rebuilt" in stack.command("verify", "--rebuild", driver.id).stdout

    assert len(driver.read("/history")) == 1
    assert "pay of refund" in driver.approve({"approved": True})
    assert driver.steps() == ["research", "draft", "pay"]


def test_graphs_and_saves_do_not_share_a_thread(stack):
    driver = AgentDriver(stack, "python")
    driver.order("tea")
    driver.agent = "langgraph"
    assert "not by the LangGraph checkpointer" in driver.order("tea")["error"]["message"]

    run = AgentDriver(stack, "graph_saves").run("graph_saves", {"done": []})
    assert "written by the LangGraph checkpointer" in run["error"]["message"]


@pytest.mark.slow
def test_the_example(tmp_path):
    check_example("python", tmp_path)
