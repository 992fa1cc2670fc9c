"""Answers around restarts, and what Temporal is never told. `test_sweep.py` kills them all over."""

import random
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest

from agentvisor.maintenance.compaction import compact
from agentvisor.model.errors import ConflictError
from agentvisor.model.runs import RunSpec
from agentvisor.runs.questions.answers import Unaddressed
from agentvisor.runs.read import last_spec
from agentvisor.runs.start import RunCaller, start_run
from agentvisor.threads.agents import Agents
from agentvisor.threads.directory import Threads
from tests.api.client import kinds, refusal
from tests.support import wait_for

EMPTY = {"log": []}
ASKS_IN_BAD_UNICODE = rb'{"assistant_id": "telltale", "input": {"plan": "a\ud800b"}}'


def test_an_answer_reruns_its_node_from_the_first_line(thread):
    thread.run("refund", EMPTY)
    thread.approve({"approved": True})

    assert thread.effects() == ["hold", "hold", "pay"]
    # So a bank that acts once for each key holds once, and pays once.
    assert list({e["key"]: e["name"] for e in thread.journal()}.values()) == ["hold", "pay"]


def test_of_simultaneous_answers_one_applies_though_its_run_crashes(thread):
    thread.run("ask_twice", EMPTY)
    first = {"interrupt_id": thread.questions()["first?"]}
    thread.arm("kill agent", "before", commit=2)
    with ThreadPoolExecutor(6) as pool:
        responses = list(pool.map(lambda n: thread.post("/approve", n, params=first), range(6)))
    statuses = [response.status_code for response in responses]

    assert sorted(statuses) == [202, *[409] * 5]
    winner = statuses.index(202)
    assert kinds(thread.join(responses[winner].json())) == ["crash", "paused"]
    for stale in first, {"interrupt_id": "0" * 32}:
        assert "not open" in refusal(thread.post("/approve", "again", params=stale), 409)
    assert list(thread.questions()) == ["second?"]
    assert thread.approve("two") == {"log": [{"first?": winner}, {"second?": "two"}]}


def test_an_answer_that_is_overtaken_on_its_way_does_not_settle_the_next_question(rig, thread):
    thread.run("ask_twice", {"log": []})
    on_arrival = Threads(rig.services).get(thread.id)
    thread.wake("/approve", "the winner")
    spec, answer = RunSpec(agent="ask_twice"), Unaddressed("its rival")

    with pytest.raises(ConflictError, match="another run"):
        start_run(on_arrival, Agents(rig.services), spec, RunCaller(), answer)
    assert list(thread.questions()) == ["second?"]


def test_a_compacted_paused_thread_is_six_objects_and_takes_its_answers(rig):
    with rig.settings({"storage.gc_grace": 0}):
        thread = rig.thread()
    log = [random.Random(0).randbytes(1000).hex()]
    thread.run("ask_twice", {"log": log})
    for answer in "one", "two":
        shown = [thread.read(route) for route in ("", "/state", "/runs")]
        compact(Threads(rig.services).get(thread.id))
        assert len(thread.objects()) == 6
        assert len(thread.objects()["standing"]) < 1000
        assert [thread.read(route) for route in ("", "/state", "/runs")] == shown
        output = thread.approve(answer)
    assert output["log"] == [*log, {"first?": "one"}, {"second?": "two"}]


def test_a_breakpoint_that_an_archived_run_asked_for_still_needs_the_approve_scope(rig):
    with rig.settings({"storage.gc_grace": 0}):
        thread = rig.thread()
    thread.run("line", EMPTY, interrupt_before=["two"])
    spec = RunSpec(agent="line", checkpoint_id=thread.read("/state")["checkpoint_id"])
    thread.wake("/resume")
    compact(Threads(rig.services).get(thread.id))

    stored, caller = Threads(rig.services).get(thread.id), RunCaller(lacks_scope="approve")
    branch = thread.join({"run_id": start_run(stored, Agents(rig.services), spec, caller).id})
    assert "needs the scope approve" in branch["error"]["message"]
    assert thread.effects() == ["one", "two"]


def test_an_answer_that_was_used_cannot_be_given_again_after_its_run_fails(rig, thread):
    thread.run("nested_questions", EMPTY)
    first = {"interrupt_id": thread.questions()["first?"]}
    thread.arm("kill agent", "after", commit=2)  # the subgraph has moved on, and its parent has not
    with rig.settings({"temporal.run_restart.max_attempts": 0}):
        assert kinds(thread.wake("/approve", "one", **first)) == ["crash"]

    assert thread.post("/approve", "again", params=first).status_code == 409
    assert kinds(thread.wake("/resume")) == ["paused"]
    assert thread.approve("two") == {"log": [{"first?": "one"}, {"second?": "two"}]}


def test_a_question_whose_answer_was_never_used_stays_open_after_its_run_fails(rig, thread):
    thread.run("ask", EMPTY)
    thread.arm("kill agent", "after", commit=1)
    with rig.settings({"temporal.run_restart.max_attempts": 0}):
        assert kinds(thread.wake("/approve", "lost")) == ["crash"]

    assert thread.approve("kept") == {"log": [{"ok?": "kept"}, "done"]}


def test_parallel_questions_in_a_subgraph_are_answered_by_id_alone(thread):
    thread.run("nested_ask_both", EMPTY)
    asked = thread.questions()

    assert asked["left?"] in refusal(thread.post("/approve", "bare"), 422)
    thread.arm("kill agent", "before", commit=2)  # which may be the run's last
    assert kinds(thread.wake("/approve", "r", interrupt_id=asked["right?"])) == ["crash", "paused"]
    assert thread.questions() == {"left?": asked["left?"]}
    assert thread.approve("l") == {"log": [{"left?": "l"}, {"right?": "r"}]}


def test_a_rollback_does_not_reopen_a_question_that_its_run_answered(thread):
    thread.run("ask_then_wait", EMPTY)
    asked = {"interrupt_id": thread.questions()["ok?"]}
    run = thread.post("/approve", "first").json()
    thread.await_effect("waiting")
    thread.post(f"/runs/{run['run_id']}/cancel", params={"action": "rollback"})
    wait_for(lambda: thread.summary().active_run is None, what="the rollback")
    thread.open_gate()

    assert thread.post("/approve", "second", params=asked).status_code == 409
    assert kinds(thread.wake("/resume")) == ["finished"]
    assert thread.log() == [{"ok?": "first"}, "through"]


def test_a_branch_asks_afresh_and_takes_its_own_answer(thread):
    thread.run("ask", EMPTY)
    asked_at, old = thread.read("/state")["checkpoint_id"], thread.questions()["ok?"]
    thread.approve("old")
    thread.arm("kill agent", "after", commit=2)

    assert kinds(thread.wake("/resume", {"checkpoint_id": asked_at})) == ["crash", "paused"]
    assert thread.post("/approve", "old", params={"interrupt_id": old}).status_code == 409
    assert thread.approve("new") == {"log": [{"ok?": "new"}, "done"]}


def test_an_answer_that_only_the_agent_can_refuse_leaves_the_question_open(thread):
    thread.run("typed", EMPTY)
    asked = thread.questions()

    assert "response_schema" in refusal(thread.post("/approve", "seven"), 422)
    refused = thread.wake("/approve", 7)
    assert (refused["status"], kinds(refused)) == ("error", ["agent_error"])
    assert "must be even" in refused["error"]["message"]
    assert (thread.read()["status"], thread.questions()) == ("interrupted", asked)
    assert thread.approve(8) == {"log": [8]}


def test_who_answered_what_and_when_is_kept_through_a_restart(rig, thread):
    thread.run("ask", EMPTY)
    question, before = thread.questions()["ok?"], datetime.now(UTC)
    thread.arm("kill supervisor", "after", commit=2)
    held = Threads(rig.services).get(thread.id)
    spec = last_spec(held).continued()
    run = start_run(held, Agents(rig.services), spec, RunCaller("risk-desk"), Unaddressed("yes"))
    run = thread.join({"run_id": run.id})

    answered = run["answered"]
    assert kinds(run) == ["crash", "finished"]
    assert (answered["by"], answered["answers"]) == ("risk-desk", {question: "yes"})
    assert before < datetime.fromisoformat(answered["at"]) < datetime.now(UTC)


def held_by_temporal(thread):
    """Every history of the thread. Each memo and search attribute that it has had is in them."""
    events = [event for history in thread.histories() for event in history]
    return b"".join(message.SerializeToString() for message in (thread.description(), *events))


def test_temporal_holds_no_content(rig):
    thread = rig.thread(metadata={"PLANTED": "PLANTED in a thread's metadata"})
    body = {
        "assistant_id": "telltale",
        "input": {"log": [], "plan": "PLANTED in the input, state and question"},
        "metadata": {"note": "PLANTED in a run's metadata"},
        "config": {"configurable": {"note": "PLANTED in the config"}},
        "context": {"note": "PLANTED in the context"},
    }
    run = thread.post("/runs", body, headers={"Idempotency-Key": "PLANTED in a key"}).json()
    assert kinds(thread.join(run)) == ["crash", "paused"]
    thread.arm("outage", "before", commit=3)  # so that settling carries the ending too
    assert "PLANTED" in thread.wake("/approve", "PLANTED in an answer")["error"]["message"]
    for _ in range(2):
        thread.wake("/resume")

    held = held_by_temporal(thread)
    assert run["run_id"].encode() in held  # the scan reads payloads, back to the first history
    assert b"PLANTED" not in held
    assert "PLANTED" not in str(rig.events[thread.id])


def test_large_values_complete_and_never_reach_temporal(thread):
    large = "".join(map(str, range(700_000)))[:4_000_000]
    run = thread.run(
        "bulky", {"log": [], "plan": large[:1_000_000]}, config={"recursion_limit": 200}
    )
    assert kinds(run) == ["paused"]
    run = thread.wake("/approve", large)
    assert (kinds(run), run["error"]["error"]) == (["agent_error"], "ValueError")
    assert kinds(thread.run("line", {"log": [large]})) == ["finished"]

    assert thread.log() == [*range(100), large, "one", "two"]
    assert len(held_by_temporal(thread)) < 200_000


def test_a_nul_survives_a_restart_and_a_lone_surrogate_is_substituted(thread):
    thread.arm("kill agent", "after", commit=2)
    body = rb'{"assistant_id": "ask", "input": {"log": ["a\u0000b", "a\ud800b"]}, '
    body += rb'"metadata": {"note": "a\u0000b"}}'
    run = thread.join(thread.post("/runs", content=body).json())

    assert (kinds(run), run["metadata"]["note"]) == (["crash", "paused"], "a\x00b")
    assert thread.approve("a\x00b")["log"] == ["a\x00b", "a?b", {"ok?": "a\x00b"}, "done"]

    thread.join(thread.post("/runs", content=ASKS_IN_BAD_UNICODE).json())
    assert list(thread.questions()) == ["a?b"]
