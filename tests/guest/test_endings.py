"""The table of endings in `docs/guides/failures.md`. Those of time are in `test_long_runs.py`."""

from datetime import datetime

import pytest

from agentvisor.model.runs import Failure
from agentvisor.storage import documents, keys
from agentvisor.storage.log.segment import segment_key
from agentvisor.temporal.invoker import InvokeError
from tests.api.client import kinds
from tests.guest.traps import REFUSING
from tests.support import wait_for

NO_RESTARTS = {"temporal.run_restart.max_attempts": 0}
WHOLE = ["one", "middle", "two"]


def seconds_between(earlier, later):
    return (datetime.fromisoformat(later) - datetime.fromisoformat(earlier)).total_seconds()


@pytest.mark.parametrize(
    ("trouble", "reason"),
    [("kill", "SIGKILL"), ("segfault", "SIGSEGV"), ("kill fork server", "SIGKILL")],
)
def test_a_crash_restarts_from_the_last_step(thread, trouble, reason):
    run = thread.join(thread.start_troubled(trouble, times=1))

    assert (run["status"], kinds(run), run["error"]) == ("success", ["crash", "finished"], None)
    assert reason in run["attempts"][0]["reason"]
    assert thread.effects() == ["one", "middle", "middle", "two"]
    assert (thread.read()["status"], thread.log()) == ("idle", WHOLE)


def test_restarts_back_off_and_run_out_and_the_thread_can_be_resumed(rig, thread):
    with rig.settings({"temporal.run_restart.initial_interval": 0.2}):
        run = thread.join(thread.start_troubled("kill", times=4))

    assert (run["status"], kinds(run)) == ("error", ["crash"] * 4)
    assert "no restart is left" in run["error"]["message"]
    attempts = run["attempts"]
    assert [attempt["number"] for attempt in attempts] == [1, 2, 3, 4]
    for earlier, later, pause in zip(attempts, attempts[1:], [0.2, 0.4, 0.8], strict=False):
        assert seconds_between(earlier["started_at"], earlier["ended_at"]) > 0
        assert seconds_between(earlier["ended_at"], later["started_at"]) >= pause
    assert thread.read()["status"] == "error"
    assert kinds(thread.wake("/resume")) == ["finished"]
    assert thread.log() == WHOLE


def test_no_restart_begins_after_the_time_for_them(rig, thread):
    budget = {"temporal.run_restart.initial_interval": 5, "temporal.run_restart.max_elapsed": 4}
    with rig.settings(budget):
        run = thread.join(thread.start_troubled("kill"))

    assert (run["status"], kinds(run)) == ("error", ["crash"])
    assert "time for restarts" in run["error"]["message"]


def test_with_no_restarts_no_step_is_replayed(rig, thread):
    with rig.settings(NO_RESTARTS):
        run = thread.join(thread.start_troubled("kill", times=1))

    assert (run["status"], kinds(run)) == ("error", ["crash"])
    assert thread.effects() == ["one", "middle"]


def test_an_exception_is_final_and_its_traceback_is_in_the_bucket(thread):
    run = thread.join(thread.start_troubled("raise", times=1))

    assert (run["status"], kinds(run)) == ("error", ["agent_error"])
    assert run["error"] == {"error": "ValueError", "message": "the ledger does not balance"}
    stored = documents.require(thread.store, keys.run_failure(run["run_id"], 1), Failure)
    assert "in _raise" in stored.traceback
    assert run["attempts"][0]["error"]["traceback"] == stored.traceback
    assert thread.effects() == ["one", "middle"]
    assert kinds(thread.wake("/resume")) == ["finished"]
    assert thread.log() == WHOLE


@pytest.mark.parametrize(
    ("trouble", "told"),
    [
        ("sys.exit", "SystemExit"),
        ("os._exit", "code 3"),
        ("exit quietly", "code 0"),
        ("unsaveable", "'log'"),
        ("huge integer", "'log'"),
    ],
)
def test_an_agents_other_failures_are_final_too(thread, trouble, told):
    run = thread.join(thread.start_troubled(trouble))

    assert (run["status"], kinds(run)) == ("error", ["agent_error"])
    assert told in " ".join(run["error"].values())
    assert thread.effects() == ["one", "middle"]


def test_an_agent_that_stops_importing_is_not_restarted(rig, thread):
    assert kinds(thread.run("unimportable", {"log": []})) == ["finished"]
    (rig.folder / "bad-deploy").touch()
    run = thread.run("unimportable", {"log": []})

    assert (run["status"], kinds(run)) == ("error", ["agent_error"])
    assert "no such model" in run["error"]["message"]


@pytest.mark.parametrize("when", ["before", "after"])
def test_an_outage_restarts_though_the_agent_wraps_it_in_an_error_of_its_own(thread, when):
    thread.arm("outage", when, commit=4)  # the subgraph's first
    run = thread.run("careless", {"log": []})

    assert kinds(run) == ["infrastructure", "finished"]
    assert thread.log() == ["one"]


def test_an_exception_stays_final_when_an_outage_follows_it(rig, thread):
    rehearsal = rig.thread()
    rehearsal.join(rehearsal.start_troubled("raise"))
    thread.arm("outage", "before", commit=rehearsal.position() - 1)  # LangGraph's note of the error
    run = thread.join(thread.start_troubled("raise"))

    assert thread.victims()
    assert kinds(run) == ["agent_error"]


@pytest.mark.parametrize(("action", "when"), [("outage", "before"), ("kill supervisor", "after")])
def test_an_exception_stays_final_when_its_end_or_its_report_is_lost(rig, thread, action, when):
    rehearsal = rig.thread()
    rehearsal.join(rehearsal.start_troubled("raise"))
    thread.arm(action, when, commit=rehearsal.position())
    run = thread.join(thread.start_troubled("raise"))

    assert thread.victims()
    assert (kinds(run), run["error"]["error"]) == (["agent_error"], "ValueError")


def test_an_exception_in_an_outage_is_final_at_once_and_its_text_follows(thread):
    (thread.folder / REFUSING).touch()
    run = thread.join(thread.start_troubled("raise"))
    assert (kinds(run), run["error"]["error"]) == (["agent_error"], "agent_error")

    (thread.folder / REFUSING).unlink()

    wait_for(lambda: thread.read(f"/runs/{run['run_id']}")["error"]["error"] == "ValueError")


def test_a_guest_that_never_began_is_sent_again_even_with_no_restarts(rig, thread):
    def expire(event):
        rig.give_up_on(event, condition="EventAgeExceeded")

    def throttle(event):
        rig.diversions[thread.id] = expire
        raise InvokeError("TooManyRequestsException", "Rate exceeded")

    rig.diversions[thread.id] = throttle
    with rig.settings(NO_RESTARTS | {"temporal.heartbeat_timeout": 8}):
        run = thread.run("line", {"log": []})

    assert kinds(run) == ["not_started", "finished"]  # an expired event is sent again as it was
    throttled, _ = run["attempts"]
    assert "TooManyRequests" in throttled["reason"]
    assert (throttled["started_at"], thread.effects()) == (None, ["one", "two"])


def test_a_guest_function_that_cannot_load_is_not_sent_again(rig, thread):
    rig.diversions[thread.id] = lambda event: rig.give_up_on(event, "Runtime.ImportModuleError")
    run = thread.run("line", {"log": []})

    assert (run["status"], kinds(run)) == ("error", ["agent_error"])


def test_damage_is_named_and_not_restarted(thread):
    thread.run("line", {"log": []})
    (thread.folder / segment_key(3)).write_bytes(b"rot")
    run = thread.run("line", {"log": []})

    assert (run["status"], kinds(run)) == ("error", ["damage"])
    assert segment_key(3) in run["error"]["message"]
    assert thread.effects() == ["one", "two"]


def test_a_writer_that_comes_between_an_answer_and_its_run_is_a_conflict(rig, thread):
    thread.run("ask", {"log": []})
    held = []
    rig.diversions[thread.id] = held.append
    run = thread.post("/approve", True).json()
    [event] = wait_for(lambda: held)
    thread.commit_from_outside()
    rig.deliver(event)
    run = thread.join(run)

    assert (run["status"], kinds(run)) == ("error", ["conflict"])
    assert thread.effects() == ["before ok?"]
