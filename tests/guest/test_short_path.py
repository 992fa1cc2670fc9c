"""What a run's end stores for its readers, and how little a turn leaves for the next to read."""

import pytest

from agentvisor.storage import documents, keys
from agentvisor.storage.log.segment import segment_key
from agentvisor.storage.results import Note
from tests.api.client import body_of, kinds


@pytest.mark.parametrize("agent", ["line", "ask", "functional", "breakpoints"])
def test_the_stored_state_is_the_one_that_the_agent_gives(rig, thread, agent):
    thread.run(agent, {"log": ["x" * 500]})
    before = rig.invocations
    stored = thread.read("/state")
    assert rig.invocations == before
    assert stored == thread.read(f"/state/{stored['checkpoint_id']}")
    assert rig.invocations > before


def test_a_result_is_whole_without_the_note(rig, thread):
    first = thread.run("line", {"log": ["x" * 500]})
    results = [thread.read(f"/runs/{first['run_id']}/join")]
    second = thread.run("ask", {"log": ["y" * 500]})
    results += [thread.read(f"/runs/{second['run_id']}/join"), thread.read()]
    thread.store.delete([keys.STATUS_VIEW])
    before = rig.invocations
    joined = [thread.read(f"/runs/{run['run_id']}/join") for run in (first, second)]
    assert [*joined, thread.read()] == results
    assert rig.invocations == before


def test_a_note_whose_commit_never_landed_is_not_believed(rig, thread):
    thread.run("line", {"log": ["first"]})
    note = documents.require(thread.store, keys.STATUS_VIEW, Note)
    thread.join(thread.start_troubled("raise"))
    summary, true_state = thread.summary(), thread.read("/state")
    stray = note.evolve(position=summary.pointer.position, attempt=summary.attempt_count)
    documents.write(thread.store, keys.STATUS_VIEW, stray)
    assert thread.read("/state") == true_state
    assert thread.read()["values"] == true_state["values"] != note.standing.values


def test_an_edit_outdates_the_note(thread):
    thread.run("line", {"log": ["first"]})
    body_of(thread.post("/state", {"values": {"log": ["edit"]}}))
    assert thread.log()[-1] == "edit"


def test_a_threads_age_does_not_lengthen_its_tail(thread):
    for turn in range(12):
        before = thread.position()
        thread.run("line", {"log": [str(turn)]})
        pointer = thread.summary().pointer
        assert pointer.layout.first_segment > before - 5
    assert thread.log() == [entry for turn in range(12) for entry in (str(turn), "one", "two")]
    assert len(thread.read("/history", limit=100)) == 12 * 4


def test_a_lost_segment_past_a_stale_pointer_is_still_damage(thread):
    thread.run("line", {"log": []})
    thread.store.put(segment_key(thread.position() + 2), b"after the hole")
    assert kinds(thread.run("line", {"log": []}))[-1] == "damage"


def test_a_cancelled_run_stops_at_its_next_step(thread):
    run = thread.start("gated", {"log": []})
    thread.await_effect("waiting")
    assert thread.post(f"/runs/{run['run_id']}/cancel").status_code == 202
    thread.open_gate()
    run = thread.join(run)
    assert (run["status"], run["cancel_reason"]) == ("interrupted", "the caller cancelled the run")
    assert thread.effects()[-1] == "waiting"
