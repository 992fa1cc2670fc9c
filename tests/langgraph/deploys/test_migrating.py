"""One deploy from end to end: `agentvisor check`, the migrations that it calls for, the answers."""

import json
import os
import pty
import subprocess
import sys
from contextlib import suppress

import pytest

from tests.support import wait_for

RENAMED_INSIDE = {"nodes": {"approve": "review"}, "keys": {"amount": "total"}}
MIGRATIONS = {
    "reshaped": {
        "nodes": {"approve": "review", "look": "inspect", "pay": "transfer"},
        "keys": {"amount": "total"},
        "state": "./agents.py:to_cents",
    },
    "reshaped_inside": {
        "nodes": {"outer": "desk"},
        "keys": {"amount": "total"},
        "subgraphs": {"desk": RENAMED_INSIDE},
    },
    "sent_node_gone": {"nodes": {"approve": "review"}},
    "key_gone": {"keys": {"amount": None}},
    "field_required": {"state": "./agents.py:to_nothing"},
}


def check(deployment, *arguments):
    command = [sys.executable, "-m", "agentvisor", "check", *arguments]
    return subprocess.run(
        command, cwd=deployment.folder, capture_output=True, text=True, check=False
    )


@pytest.fixture(scope="module")
def threads(rig, deployment):
    """Paused by release 1, by agent. Release 2 is deployed, and declares nothing."""
    made = {name: rig.thread() for name in [*MIGRATIONS, "unchanged", "function_unchanged"]}
    for agent, thread in made.items():
        thread.run(agent, {"log": [], "amount": 5})
    made["reshaped_inside"].approve("sure")
    made["held"] = rig.thread()
    made["held"].run("reshaped", {"log": [], "amount": 7})
    made["held"].approve("yes")
    deployment.release(2)

    def is_indexed():
        found = rig.http.post("/threads/count", json={"status": "interrupted"})
        return found.json() == len(made)

    wait_for(is_indexed, what="the search index")
    return made


@pytest.fixture
def migrated(threads, deployment):
    deployment.declare(migrations=MIGRATIONS)
    return threads


def test_check_names_each_thread_that_would_be_refused_and_touches_none(threads, deployment):
    def everything():
        return [(thread.objects(), thread.journal()) for thread in threads.values()]

    before, done = everything(), check(deployment, "--json")
    report = json.loads(done.stdout)
    problems = {each["thread_id"]: each["problems"] for each in report["refused"]}

    assert (done.returncode, report["checked"]) == (1, len(threads))
    assert problems.keys() == {threads[name].id for name in [*MIGRATIONS, "held"]}
    assert problems[threads["key_gone"].id] == ["key 'amount' would be dropped"]
    assert "node 'approve' is gone" in problems[threads["reshaped"].id]
    assert everything() == before


def test_check_passes_what_migrations_mend(migrated, deployment):
    lines = check(deployment).stdout.splitlines()

    assert lines[:2] == [
        f"{migrated['field_required'].id} (field_required): "
        "./agents.py:to_nothing raised KeyError: 'currency'",
        "Checked 8 paused threads: 1 would be refused.",
    ]


def test_check_shows_its_progress_on_a_terminal_and_keeps_it_out_of_the_report(threads, deployment):
    screen, terminal = pty.openpty()
    shown = b""
    with subprocess.Popen(
        [sys.executable, "-m", "agentvisor", "check", "--json"],
        cwd=deployment.folder,
        env=os.environ | {"TERM": "xterm"},
        stdout=subprocess.PIPE,
        stderr=terminal,
    ) as process:
        os.close(terminal)
        with open(screen, "rb", 0) as drawn, suppress(OSError):  # Linux's end of a terminal
            while more := drawn.read(4096):
                shown += more
        assert json.load(process.stdout)["checked"] == len(threads)
    assert b"Checking" in shown
    assert b"8/8" in shown


def test_check_finds_a_wrong_migration_that_no_paused_thread_meets(threads, deployment):
    deployment.declare(migrations={"timestamped": {"nodes": {"old": "nowhere"}}})
    done = check(deployment)

    assert done.returncode != 0
    assert "the graph has no node 'nowhere'" in done.stderr


def test_a_migrated_step_keeps_its_ids_its_keys_and_its_finished_sibling(migrated):
    thread = migrated["reshaped"]
    shown = thread.questions()["Refund?"]
    assert thread.read("/state")["interrupts"][0]["id"] == shown

    thread.approve("yes", interrupt_id=shown)
    assert thread.read("/state")["next"] == ["transfer"]
    thread.wake("/resume")

    log = [{"Refund?": "yes"}, "look", "paid 500"]
    assert thread.read("/state")["values"] == {"log": log, "total": 500, "currency": "EUR"}
    assert sorted(thread.effects()) == ["ask", "ask", "look"]
    assert len({effect["key"] for effect in thread.journal()}) == 2
    history = thread.post("/history", {}).json()
    assert {state["values"].get("total", 500) for state in history} == {500}


def test_a_breakpoint_before_a_renamed_node_is_passed(migrated):
    assert migrated["held"].wake("/resume")["status"] == "success"
    assert migrated["held"].log()[-1] == "paid 700"


def test_a_renamed_subgraph_keeps_its_earlier_answers(migrated):
    log = [{"Sure?": "sure", "Refund?": "yes"}]
    assert migrated["reshaped_inside"].approve("yes") == {"log": log, "total": 5}


def test_what_was_sent_to_a_renamed_node_reaches_it(migrated):
    assert migrated["sent_node_gone"].approve("yes")["log"] == [{"Refund?": "yes"}]


def test_a_key_can_be_let_go(migrated):
    assert migrated["key_gone"].approve("yes") == {"log": [{"Refund?": "yes"}, "pay"]}


def test_a_function_that_raises_leaves_the_question_open(migrated):
    thread = migrated["field_required"]

    assert "to_nothing raised KeyError" in thread.wake("/approve", "yes")["error"]["message"]
    assert list(thread.questions()) == ["Refund?"]


def test_the_old_names_are_not_drawn(rig, migrated):
    nodes = rig.http.get("/assistants/reshaped/graph").json()["nodes"]
    assert {node["id"] for node in nodes} == {
        "__start__",
        "review",
        "inspect",
        "transfer",
        "__end__",
    }


def test_an_edit_keeps_the_question_of_a_renamed_node(paused, deployment):
    deployment.declare()
    thread = paused("node_gone")
    deployment.declare(migrations={"node_gone": {"nodes": {"approve": "review"}}})
    shown = thread.questions()

    assert thread.post("/state", {"values": {"log": ["note"]}}).is_success
    assert thread.questions() == shown
    assert thread.approve("yes")["log"][:2] == ["note", {"Refund?": "yes"}]
