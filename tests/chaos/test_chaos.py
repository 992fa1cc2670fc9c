"""A short chaos run, and proof that its checker can fail."""

import copy
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.chaos.checker import check
from tests.chaos.faults import MIX, own_process

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]


def chaos(folder, *arguments):
    command = [sys.executable, "-m", "tests.chaos", "--store=folder", f"--keep={folder / 'run'}"]
    result = subprocess.run(
        [*command, *arguments], cwd=Path(__file__).parents[2], capture_output=True, text=True
    )
    print(result.stdout, result.stderr)
    return result.returncode, json.loads((folder / "run" / "evidence.json").read_text())


@pytest.fixture(scope="module")
def short_run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("chaos")
    return chaos(folder, "--faults=20", "--threads=4", "--heartbeat-timeout=3")


def test_every_promise_holds_under_every_kind_of_fault(short_run):
    status, evidence = short_run
    assert check(evidence) == []
    assert status == 0
    assert set(MIX) - {fault["kind"] for fault in evidence["faults"]} == {"kill s3", "freeze s3"}
    assert {"crash", "infrastructure", "agent_error", "paused", "finished"} <= {
        attempt["kind"] for _, run in runs_of(evidence) for attempt in run["attempts"]
    }


def runs_of(evidence):
    return [(case, run) for case in evidence["threads"].values() for run in case["runs"]]


def calls_of(evidence, verb):
    """Of the clerk."""
    calls = (call for call in evidence["ledger"] if call["subject"].startswith('["t'))
    return [call for call in calls if call["action"].startswith(verb)]


def redo_a_saved_step(evidence):
    case = evidence["threads"]["t00"]
    for shown in case["state"], case["thread"]:
        shown["values"]["trail"][0]["memo"] = "another"


def drop_the_last_step(evidence):
    case = evidence["threads"]["t00"]
    for shown in case["state"], case["thread"]:
        shown["values"]["trail"].pop()


def pay_under_a_new_key(evidence):
    evidence["ledger"].append(calls_of(evidence, "pay")[0] | {"key": "new"})


def apply_input_twice(evidence):
    evidence["threads"]["t00"]["state"]["values"]["plan"] *= 2


def accept_both_rivals(evidence):
    case = next(case for case in evidence["threads"].values() if case["answers"])
    case["answers"].append(case["answers"][0] | {"run_id": "rival"})


def answer_another_question(evidence):
    first, *_, last = calls_of(evidence, "obey")
    last["subject"] = json.dumps(
        [*json.loads(last["subject"])[:-1], json.loads(first["subject"])[-1]]
    )


def restart_after_an_exception(evidence):
    run = next(run for _, run in runs_of(evidence) if run["status"] == "error")
    run["attempts"].append(run["attempts"][-1])


def restart_and_call_it_a_crash(evidence):
    run = next(run for _, run in runs_of(evidence) if run["status"] == "error")
    run["attempts"] = [{"kind": "crash", "reason": ""}, run["attempts"][-1]]
    raised = calls_of(evidence, f"raise {run['run_id']}")[0]
    evidence["ledger"] += [raised | {"pid": pid, "repeat": True} for pid in (-1, -2)]


def blame_the_agent(evidence):
    evidence["ledger"] = [call for call in evidence["ledger"] if "raise" not in call["action"]]


def show_an_answered_question(evidence):
    case = next(case for case in evidence["threads"].values() if case["answers"])
    case["sightings"][-1]["asked"] = [case["answers"][0]["answer"]["to"]]


def show_an_earlier_result(evidence):
    evidence["threads"]["t00"]["sightings"][-1]["done"] -= 1


def run_the_code_from_before_an_edit(evidence):
    case = evidence["threads"]["t00"]
    for plan in case["plan"], case["state"]["values"]["plan"]:
        plan[0]["edition"] = case["state"]["values"]["trail"][0]["edition"] + 1


def lose_a_decision(evidence):
    audit = evidence["petitions"]["p00"]["audit"]
    audit.remove(next(row for row in audit if row["event"] in ("answer", "deadline")))


def double_a_question(evidence):
    audit = evidence["petitions"]["p00"]["audit"]
    audit.append(audit[0])


def turn_each_decision(evidence):
    for row in evidence["petitions"]["p00"]["audit"]:
        row["verdict"] = "rejected" if row["verdict"] == "approved" else "approved"


def obey_what_no_one_decided(evidence):
    call = next(c for c in evidence["ledger"] if c["action"] in ("obey True", "obey False"))
    subject = json.dumps([*json.loads(call["subject"])[:-1], "neither"])
    evidence["ledger"].append(call | {"subject": subject, "repeat": True})


def take_an_event_twice(evidence):
    closed = evidence["petitions"]["p00"]["thread"]["values"]["closed"]
    closed.append(closed[-1])


def stay_busy(evidence):
    evidence["threads"]["t00"]["thread"]["status"] = "busy"


def fail_verification(evidence):
    evidence["verify"]["status"] = 1


@pytest.mark.parametrize(
    ("forge", "promise"),
    [
        (redo_a_saved_step, "no acknowledged step is lost"),
        (drop_the_last_step, "no acknowledged step is lost"),
        (pay_under_a_new_key, "effects happen once"),
        (apply_input_twice, "input applies once"),
        (accept_both_rivals, "an answer applies once, to its question"),
        (answer_another_question, "an answer applies once, to its question"),
        (restart_after_an_exception, "no exception is retried"),
        (restart_and_call_it_a_crash, "no exception is retried"),
        (blame_the_agent, "no exception is retried"),
        (show_an_answered_question, "no read is stale"),
        (show_an_earlier_result, "no read is stale"),
        (run_the_code_from_before_an_edit, "an edit applies to the next run"),
        (lose_a_decision, "who decided is never lost"),
        (double_a_question, "who decided is never lost"),
        (turn_each_decision, "who decided is never lost"),
        (obey_what_no_one_decided, "who decided is never lost"),
        (take_an_event_twice, "an event is taken once"),
        (stay_busy, "no thread is left busy"),
        (fail_verification, "storage is whole"),
    ],
)
def test_the_checker_names_each_broken_promise(short_run, forge, promise):
    evidence = copy.deepcopy(short_run[1])
    forge(evidence)
    assert {violation.promise for violation in check(evidence)} == {promise}


def test_only_a_process_that_the_harness_started_can_be_struck():
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as child:
        assert own_process(child.pid).pid == child.pid
    assert own_process(child.pid) is None
    assert own_process(os.getpid()) is None
