"""Graphs called from a hosted plain function, which a crash restarts from its first line."""

from pathlib import Path

import pytest

from agentvisor.langgraph import AgentVisorCheckpointer
from tests.api.client import Thread, kinds
from tests.langgraph.graphs import on
from tests.support.stack import DevStack

pytestmark = pytest.mark.slow

STEPS = ["a1", "a2", "b1", "b2", "c1", "c2"]
WHOLE = ["a", "a1", "a2", "b", "b1", "b2", "c", "c1", "c2"]


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    project, data = Path(__file__).with_name("functions"), tmp_path_factory.mktemp("data")
    with DevStack(project, data, {"AGENTVISOR_TEMPORAL_RUN_RESTART_INITIAL_INTERVAL": "0.05"}) as s:
        yield s


class Hosted:
    def __init__(self, stack, trace):
        self.thread, self.trace = Thread.create(stack.http), trace
        trace.touch()

    def run(self, agent, **given):
        return self.thread.run(agent, {"trace": str(self.trace), **given})

    def result(self):
        return self.thread.read()["values"]

    def steps(self):
        return self.trace.read_text().split()[::2]

    def keys(self):
        return self.trace.read_text().split()[1::2]

    def saved(self):
        with AgentVisorCheckpointer() as saver:
            return saver.get(on(self.thread.id))["channel_values"]["log"]


@pytest.fixture
def hosted(stack, tmp_path, monkeypatch):
    for name, value in stack.env.items():
        monkeypatch.setenv(name, value)
    return Hosted(stack, tmp_path / "trace")


def message_of(run):
    assert run["status"] == "error", run
    return str(run["attempts"][-1]["error"])


@pytest.mark.parametrize(
    ("agent", "fatal"), [("three_calls", "a1"), ("three_calls", "c2"), ("three_calls_async", "b2")]
)
def test_each_call_takes_its_input_once_and_returns_what_it_did(hosted, agent, fatal):
    run = hosted.run(agent, fatal=fatal)

    assert kinds(run) == ["crash", "finished"], run
    assert hosted.result() == [WHOLE[:3], WHOLE[:6], WHOLE]
    assert hosted.saved() == WHOLE
    assert hosted.steps() == sorted([*STEPS, fatal])
    assert len(set(hosted.keys())) == len(STEPS)


def test_a_later_run_is_not_taken_for_a_repeat(hosted):
    hosted.run("three_calls")
    hosted.trace.write_text("")

    hosted.run("three_calls", fatal="b2", durability="exit")

    assert hosted.result()[-1] == hosted.saved() == WHOLE * 2
    assert hosted.steps() == ["a1", "a2", "b1", "b2", "b1", "b2", "c1", "c2"]


def test_entrypoints_are_retraced_too(hosted):
    hosted.run("entrypoints", fatal="b1")

    assert hosted.result() == [["a", "a1"], ["a", "a1", "b", "b1"]]
    assert hosted.steps() == ["a1", "b1", "b1"]


@pytest.mark.parametrize("by", ["Command", "update_state", "branch"])
def test_what_would_apply_twice_fails_the_run(hosted, by):
    run = hosted.run("unrepeatable", fatal="end", by=by)

    assert kinds(run) == ["crash", "agent_error"]
    assert "twice" in message_of(run)
    assert by in message_of(run)
    assert hosted.saved() == ["once"]


def test_overlapping_calls_conflict(hosted):
    assert "another graph call" in message_of(hosted.run("overlapping"))
    assert hosted.saved() == ["quick"]


def test_an_unsaveable_value_fails_once_and_names_its_channel(hosted):
    assert "channel 'log' cannot be saved" in message_of(hosted.run("unsaveable"))
    assert hosted.steps() == ["big"]
