"""A hosted function's saves and questions."""

from tests.adapters.agent_driver import Desk
from tests.adapters.examples import check_example
from tests.api.client import body_of, kinds, refusal


def test_a_loop_carries_on_from_its_last_save(stack):
    desk = Desk(stack, "count")
    desk.trap("n1", "late")
    desk.trap("n3", "kill")

    assert kinds(desk.order("", to=4)) == ["handoff", "crash", "finished"]

    assert desk.steps() == ["n0", "n1", "n2", "n3", "n3"]
    assert desk.read()["values"] == 4
    history = desk.read("/history")
    assert [state["values"]["n"] for state in history] == [4, 4, 3, 2, 1]
    older = desk.read("/history", before=history[2]["checkpoint_id"], limit=1, select="values")
    assert older == [{"values": {"n": 2}}]

    desk.wake("/resume", {"checkpoint_id": history[3]["checkpoint_id"]})
    assert desk.steps()[5:] == ["n2", "n3"]
    assert desk.keys()[5] != desk.keys()[2]


def test_a_run_with_no_input_is_a_new_turn_and_resume_is_not(stack):
    desk = Desk(stack, "tally")
    desk.run("tally")
    desk.run("tally")
    desk.wake("/resume")
    assert desk.read()["values"] == 2

    body_of(desk.post("/state", {"values": {"runs": 10}}))
    assert desk.read()["values"] == {"runs": 10}
    stream = desk.post("/runs/stream", {"assistant_id": "tally", "stream_mode": "values"}).text
    assert 'data: {"runs":11}' in stream
    assert "is for graphs" in desk.run("tally", interrupt_before="*")["error"]["message"]


def test_a_growing_list_is_stored_as_deltas(stack):
    def stored():
        return sum(path.stat().st_size for path in stack.data_dir.glob("blobs/**/log/*"))

    before = stored()
    assert kinds(Desk(stack, "hoards").order("")) == ["finished"]

    assert 25 * 4000 < stored() - before < 1.5 * 25 * 4000


def test_each_asking_takes_its_own_answer(stack):
    desk = Desk(stack, "insists")
    desk.run("insists")
    first = desk.questions()["now?"]

    assert "response_schema" in refusal(desk.post("/approve", "yes"), 422)
    assert kinds(desk.wake("/resume")) == ["paused"]
    assert desk.questions()["now?"] == first
    desk.approve(False)
    refusal(desk.post("/approve", True, params={"interrupt_id": first}), 409)

    assert desk.approve(True) == 1


def test_a_swallowed_pause_still_pauses_and_can_be_dismissed(stack):
    desk = Desk(stack, "swallows")
    assert kinds(desk.run("swallows")) == ["paused"]
    assert [each["value"] for each in desk.read("/state")["interrupts"]] == ["pay?"]

    body_of(desk.post("/state", {"values": None, "as_node": "__end__"}))

    assert desk.read()["status"] == "idle"
    refusal(desk.post("/approve", True), 409)


def test_a_paused_thread_is_answered_after_pruning_compaction_and_a_rebuild(stack):
    desk = Desk(stack, "python")
    desk.order("refund")
    body_of(
        stack.http.post("/threads/prune", json={"thread_ids": [desk.id], "strategy": "keep_latest"})
    )

    assert stack.command("compact", desk.id).returncode == 0
    stack.stop()
    for database in stack.data_dir.glob("temporal*.db*"):
        database.unlink()
    stack.start()
    assert "0 damaged, 1 rebuilt" in stack.command("verify", "--rebuild", desk.id).stdout

    assert len(desk.read("/history")) == 1
    assert "pay of refund" in desk.approve({"approved": True})
    assert desk.steps() == ["research", "draft", "pay"]


def test_graphs_and_saves_do_not_share_a_thread(stack):
    desk = Desk(stack, "python")
    desk.order("tea")
    desk.agent = "langgraph"
    assert "not by the LangGraph checkpointer" in desk.order("tea")["error"]["message"]

    run = Desk(stack, "graph_saves").run("graph_saves", {"done": []})
    assert "written by the LangGraph checkpointer" in run["error"]["message"]


def test_the_example(tmp_path):
    check_example("python", tmp_path)
