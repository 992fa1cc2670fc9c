"""`agentvisor.testing`, and the project that `agentvisor init` starts."""

import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from agentvisor.cli import main
from agentvisor.testing.crashes import crash_testing


@pytest.fixture(scope="module")
def crash_test(tmp_path_factory):
    config = Path(__file__).with_name("project") / "langgraph.json"
    with crash_testing(config, tmp_path_factory.mktemp("crashes")) as tester:
        yield tester


@pytest.fixture
def ledger(crash_test, tmp_path, monkeypatch):
    monkeypatch.setenv("LEDGER", str(tmp_path / "ledger"))
    return lambda: (tmp_path / "ledger").read_text().split()


def test_a_node_in_a_subgraph_is_killed_after_its_effect(crash_test, ledger):
    recovery = crash_test("nested", {}, kill_at="charge")
    assert recovery.steps == ["greet", "charge", "charge", "inner"]
    assert [attempt["kind"] for attempt in recovery.runs[0]["attempts"]] == ["crash", "finished"]
    assert recovery.values["log"].count("charged") == 1
    killed, repeated = ledger()
    assert killed == repeated


@pytest.mark.slow
def test_a_step_can_be_chosen_by_number(crash_test, ledger):
    recovery = crash_test("functional", {}, kill_at=2)
    first, killed, *unsaved, repeated = ledger()
    assert first != killed == repeated
    assert unsaved in ([], [first])  # an entrypoint does not wait for a task's save
    assert recovery.steps == ["charge"] * len(ledger()) + ["functional"]


@pytest.mark.slow
def test_a_plain_functions_steps_are_its_saves(crash_test, ledger):
    assert crash_test("plain", {}, kill_at="balance").steps == ["deposit", "balance", "balance"]
    first, killed, repeated = ledger()
    assert first != killed == repeated


@pytest.mark.slow
def test_it_fails_an_agent_that_cannot_repeat_a_step(crash_test, ledger):
    with pytest.raises(AssertionError, match=r"(?s)crash, agent_error.*charged twice"):
        crash_test("brittle", {}, kill_at="charge")


@pytest.mark.slow
def test_it_fails_when_a_repeat_would_get_another_key(crash_test, ledger):
    with pytest.raises(AssertionError, match="not repeated as the same step"):
        crash_test("nested", {}, kill_at="charge", durability="exit")


@pytest.mark.slow
def test_it_fails_when_nothing_was_killed(crash_test):
    with pytest.raises(AssertionError, match=r"never finished step 'gret'\. Its steps: greet"):
        crash_test("asks", {"question": "ok?"}, kill_at="gret")


@pytest.mark.slow
def test_a_new_project_passes_its_own_test_and_is_never_overwritten(tmp_path):
    folder = tmp_path / "my shop"
    assert f"cd '{folder}'" in CliRunner().invoke(main, ["init", str(folder)]).output
    (folder / ".env").write_text("AGENTVISOR_STORAGE_URL=file:///dev/null/not-for-tests\n")
    tested = subprocess.run([sys.executable, "-m", "pytest"], cwd=folder, capture_output=True)
    assert b"1 passed" in tested.stdout, tested.stdout.decode()

    (folder / "agent.py").write_text("mine")
    (folder / "langgraph.json").unlink()
    again = CliRunner().invoke(main, ["init", str(folder)])
    assert (again.exit_code, "nothing was written" in again.output) == (1, True)
    assert (folder / "agent.py").read_text() == "mine"
    assert not (folder / "langgraph.json").exists()
