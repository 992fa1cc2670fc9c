"""The commands that call the API, against a real stack."""

import json
import os
import signal
import subprocess
import sys
import uuid
from functools import partial
from pathlib import Path

import pytest
from click.testing import CliRunner

from agentvisor.cli import main
from agentvisor.cli.threads.remote import Exit
from agentvisor.local.ports import LOOPBACK, free_ports
from tests.support import wait_for
from tests.support.stack import DevStack

PROJECT = Path(__file__).with_name("project")
ESCAPES = "\x1b[2J\x1b]0;title\x07\x9b31m\r\u202e"


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    with DevStack(PROJECT, tmp_path_factory.mktemp("folder") / ".agentvisor") as stack:
        yield stack


@pytest.fixture
def agentvisor(stack, monkeypatch):
    """From the folder that `dev` keeps its data in, so with no --url."""
    monkeypatch.chdir(stack.data_dir.parent)

    def invoke(*arguments, status=0, **options):
        words = [each if isinstance(each, str) else json.dumps(each) for each in arguments]
        result = CliRunner().invoke(main, words, catch_exceptions=False, color=True, **options)
        assert result.exit_code == status, result.output
        return result

    return invoke


@pytest.fixture
def thread():
    return uuid.uuid4().hex


def log_of(result):
    return json.loads(result.stdout)["log"]


def test_a_run_shows_its_steps_waits_in_the_inbox_and_is_approved(agentvisor, thread):
    question = {"question": "Ship it?", "to": "Oslo"}
    paused = agentvisor("run", "asks", {"question": question}, "--thread", thread, status=3)
    assert 'greet  {"log": ["hello"]}' in paused.stderr
    assert 'Asks: Ship it? {"to": "Oslo"}' in paused.stdout
    assert f"agentvisor approve {thread}" in paused.stdout

    def listed():
        return [
            q
            for q in json.loads(agentvisor("approvals", "--json").stdout)
            if q["value"] == question
        ]

    [asked] = wait_for(listed)
    [row] = [line for line in agentvisor("approvals").stdout.splitlines() if thread in line]
    assert row.split()[:2] + row.split()[3:6] == [thread, "asks", asked["id"], "Ship", "it?"]
    state = agentvisor("state", thread)
    assert (log_of(state), "Next: ask" in state.stderr) == (["hello"], True)

    assert log_of(agentvisor("approve", thread)) == ["hello", {"approved": True}]
    assert "no open question" in agentvisor("approve", thread, status=5).stderr


@pytest.mark.parametrize(
    ("state", "words", "answer"),
    [
        ({"question": "ok?"}, ["yes, go on"], "yes, go on"),
        ({"question": "ok?"}, ["null"], None),
        ({"question": "ok?", "schema": {"type": "boolean"}}, [], True),
        ({"question": {"type": "tool_approval", "name": "pay"}}, [], {"type": "approve"}),
        (
            {"question": {"action_requests": [{"name": "pay", "args": {}}] * 2}},
            [],
            {"decisions": [{"type": "approve"}] * 2},
        ),
    ],
)
def test_answers(agentvisor, thread, state, words, answer):
    agentvisor("run", "asks", "-", "--thread", thread, input=json.dumps(state), status=3)
    assert log_of(agentvisor("approve", thread, *words)) == ["hello", answer]


def test_no_answer_is_guessed(agentvisor, thread):
    question = {"question": "Which?", "options": ["red", "green"]}
    report = agentvisor(
        "run", "both", {"question": question}, "--thread", thread, "--json", status=3
    )
    first, second = (each["id"] for each in json.loads(report.stdout)["interrupts"])
    assert f"--id {second}" in agentvisor("approve", thread, "red", status=2).stderr
    assert '["red", "green"]' in agentvisor("approve", thread, "--id", first, status=2).stderr
    assert "not valid JSON" in agentvisor("approve", thread, "{'a': 1}", status=2).stderr
    agentvisor("approve", thread, "red", "--id", first, status=3)
    assert "is not open" in agentvisor("approve", thread, "red", "--id", first, status=5).stderr
    done = agentvisor("resume", thread, "--answers", {second: "green"})
    assert sorted(log_of(done)) == ["green", "red"]


def test_a_failed_run_is_resumed(agentvisor, thread, tmp_path):
    given = tmp_path / "input.json"
    given.write_text(json.dumps({"question": "closed", "gate": str(tmp_path / "gate")}), "utf-16")
    failed = agentvisor("run", "fails", f"@{given}", "--thread", thread, status=1)
    assert "Failed: ValueError: closed" in failed.stderr
    wait_for(lambda: thread in agentvisor("threads", "--status", "error").stdout)
    (tmp_path / "gate").touch()
    assert log_of(agentvisor("resume", thread)) == ["hello", "through"]


def test_a_fork_corrects_a_decision_and_keeps_the_old_branch(agentvisor, thread):
    agentvisor("run", "asks", {"question": "first?"}, "--thread", thread, status=3)
    agentvisor("approve", thread, "wrong")
    wrong, asking, *_ = json.loads(agentvisor("history", thread, "--json").stdout)
    wrong, asking = wrong["checkpoint_id"], asking["checkpoint_id"]
    previewed = agentvisor("fork", thread, asking, "--replace", {"log": ["hi"]}, "--preview")
    assert json.loads(previewed.stdout)["values"]["log"] == ["hi"]
    assert "has moved" in agentvisor("fork", thread, asking, "--head", asking, status=5).stderr
    forked = agentvisor("fork", thread, asking, {"question": "second?"}, status=3)
    assert ("not undone" in forked.stderr, "Asks: second?" in forked.stdout) == (True, True)
    assert log_of(agentvisor("approve", thread, "right")) == ["hello", "right"]
    assert log_of(agentvisor("state", thread, "--checkpoint", wrong)) == ["hello", "wrong"]
    rows = [line.split() for line in agentvisor("history", thread).stdout.splitlines()[1:]]
    assert [row[-1] == asking for row in rows] == [False, True, False, False, False, False], rows
    assert "Asks: first?" in agentvisor("fork", thread, asking, status=3).stdout


def test_ctrl_c_leaves_the_run_and_cancel_stops_it(agentvisor, stack, thread, tmp_path):
    given = json.dumps({"gate": str(tmp_path / "never")})
    command = [sys.executable, "-m", "agentvisor", "run", "gated", given, "--thread", thread]
    # A shell's background jobs ignore SIGINT, and so would their children.
    hear_sigint = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    process = subprocess.Popen(command, stderr=subprocess.PIPE, text=True, preexec_fn=hear_sigint)
    try:
        assert any("greet" in line for line in process.stderr)  # while the run is under way
        process.send_signal(signal.SIGINT)
        assert f"agentvisor cancel {thread}" in process.stderr.read()
        assert process.wait() == 130
    finally:
        process.kill()
    queued = json.loads(agentvisor("run", "gated", "--thread", thread, "--detach", "--json").stdout)
    assert queued["status"] == "pending"
    assert len(json.loads(agentvisor("cancel", thread, "--json").stdout)["cancelled"]) == 2
    wait_for(lambda: stack.http.get(f"/threads/{thread}").json()["status"] != "busy")
    runs = stack.http.get(f"/threads/{thread}/runs").json()
    assert [run["status"] for run in runs] == ["interrupted"] * 2
    agentvisor("cancel", thread, status=5)


def test_agents_text_cannot_steer_the_terminal(agentvisor, stack, tmp_path):
    thread, other = f"t{ESCAPES}", f"u{ESCAPES}"
    stack.http.post("/threads", json={"thread_id": thread, "metadata": {"n": 7, ESCAPES: ESCAPES}})
    given = {"question": ESCAPES, "gate": str(tmp_path / "gate")}
    results = [
        agentvisor("run", "asks", given, "--thread", thread, status=3),
        agentvisor("run", "fails", given, "--thread", other, status=1),
        agentvisor("run", ESCAPES, status=2),
    ]
    for command in ["threads", "--metadata", "n=7"], ["approvals", "--metadata", "n=7"]:
        wait_for(lambda command=command: agentvisor(*command).stdout)
        results += agentvisor(*command), agentvisor(*command, "--json")
    results += agentvisor("state", thread), agentvisor("approve", thread)
    assert json.loads(results[-1].stdout)["question"] == ESCAPES
    for result in results:
        assert "[2J" in result.output
        assert not any(part in result.output for part in ("\x1b[2J", "\x1b]", *"\x07\x9b\r\u202e"))


def test_each_kind_of_refusal_has_its_exit_code(agentvisor, stack):
    [closed] = free_ports(1)
    for arguments, status, words in [
        (["state", "nobody"], 4, "'nobody' was not found"),
        (["state", "../assistants"], 2, "no route can name"),
        (["run", "nobody"], 2, "there is no agent 'nobody'"),
        (["run", "asks", "@missing.json"], 2, "cannot read missing.json"),
        (["threads", "--metadata", "n"], 2, "KEY=VALUE"),
        (["threads", "--url", "localhost:8090"], 2, "must start with http"),
        (["threads", "--url", f"http://{LOOPBACK}:{closed}"], 6, "Is `agentvisor dev` running?"),
    ]:
        assert words in agentvisor(*arguments, status=status).stderr


def test_bash_completes_commands_and_only_safe_thread_ids(agentvisor, stack):
    for thread_id in "complete-me", "complete-$(me)":
        stack.http.post("/threads", json={"thread_id": thread_id})
    wait_for(lambda: agentvisor("threads").stdout.count("complete-") == 2)

    def complete(*words):
        script = f"""{agentvisor("completion", "bash").stdout}
            COMP_WORDS=(agentvisor {" ".join(words)}) COMP_CWORD={len(words)}
            _agentvisor_completion agentvisor; echo "${{COMPREPLY[@]}}" """
        path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
        shell = ["bash", "-c", script]
        return subprocess.check_output(shell, env=os.environ | {"PATH": path}, text=True).split()

    assert complete("appr") == ["approvals", "approve"]
    assert complete("state", "compl") == ["complete-me"]


def test_an_unused_answer_is_followed_by_the_question_that_is_open(agentvisor, stack, thread):
    agentvisor("run", "picky", {}, "--thread", thread, status=Exit.PAUSED)
    result = agentvisor("approve", thread, "0", status=Exit.FAILED)
    [question] = stack.http.get(f"/threads/{thread}/state").json()["interrupts"]

    assert "was not used" in result.stderr
    assert "How many?" in result.stdout
    assert f"--id {question['id']}" in result.stdout
