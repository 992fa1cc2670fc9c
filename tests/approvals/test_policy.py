"""Policies that cannot be met are refused where they are written."""

import tomllib

import pytest

from agentvisor.model.approvals.forms import verdict_of
from agentvisor.model.errors import ConfigError
from agentvisor.model.settings import Settings
from agentvisor.project.config import Project
from agentvisor.project.review import check_approvals
from tests.approvals.conftest import PROJECT

TWO_CALLS = {"action_requests": [{"name": "pay", "args": {}}] * 2}


def approvals(table, agent="refund"):
    return Settings.parse(tomllib.loads(f"[approvals.agents.{agent}]\n{table}"), {}).approvals


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ('approvers = ["risk"]\nquorum = 0', "whole number from 1"),
        ('approvers = ["a@x.example", "A@x.example"]\nquorum = 2', "approvers names 1"),
        ("quorum = 2", "quorum needs approvers"),
        ('approvers = "risk"', "a list of names"),
        ("approvers = []", "a list of names"),
        ('aprovers = ["risk"]', "did you mean approvers"),
        ("default = false", "default needs a deadline"),
        ("deadline = 2030-01-01T00:00:00", "no time zone"),
        ('deadline = "soon"', "deadline cannot be 'soon'"),
        ('approvers = ["a"]\ndeadline = "1h"\nescalate = { 2h = ["b"] }', "no shorter than"),
    ],
)
def test_an_impossible_table_is_refused(table, cause):
    with pytest.raises(ConfigError, match=cause):
        approvals(table)


def test_a_table_must_be_an_agents():
    with pytest.raises(ConfigError, match=r"no such agent \(did you mean refund"):
        check_approvals(
            Project.load(PROJECT / "langgraph.json"), approvals("guarded = true", "refnd")
        )


@pytest.mark.parametrize(
    ("value", "answer", "verdict"),
    [
        ("ok?", False, "rejected"),
        ("ok?", {"approved": False, "why": "no"}, "rejected"),
        ("ok?", 0, "answered"),
        ("ok?", {"decisions": [{"type": "reject"}]}, "answered"),
        (TWO_CALLS, {"decisions": [{"type": "reject"}] * 2}, "rejected"),
        (TWO_CALLS, {"decisions": [{"type": "reject"}, {"type": "approve"}]}, "answered"),
        (TWO_CALLS, {"approved": False, "decisions": [{"type": "approve"}] * 2}, "approved"),
    ],
)
def test_only_an_answer_that_refuses_everything_needs_no_quorum(value, answer, verdict):
    assert verdict_of(value, answer) == verdict
