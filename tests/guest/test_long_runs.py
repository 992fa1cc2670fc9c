"""Lambda's deadline and the run's budget, on a function with a timeout of ten seconds.

The agent is cut at nine, and a step is allowed at least one and a half.
"""

import pytest

from tests.api.client import kinds

pytestmark = pytest.mark.slow

NO_RESTARTS = {"temporal.run_restart.max_attempts": 0}
FOREVER = 600

# By name: the agent, the seconds that each of its steps takes, settings, and the run's config.
RUNS = {
    # A third of these would be cut, and only a margin that has adapted says so.
    "long steps": ("slow", [3.1, 3.1, 3.1], NO_RESTARTS, {}),
    "subgraph": ("nested_slow", [3.1, 3.1, 3.1], NO_RESTARTS, {}),
    "sibling": ("slow_beside_a_subgraph", [4, 0, 0], NO_RESTARTS, {}),
    "cut": ("slow", [0, [FOREVER, 0]], {}, {}),
    "cut with no restarts": ("slow", [0, FOREVER], NO_RESTARTS, {}),
    "endless step": ("slow", [FOREVER], {}, {}),
    "budget": ("slow", [4, *[1] * 50], {"temporal.run_timeout": 12}, {}),
    "over the limit": ("slow", [4, *[0] * 50], {}, {"recursion_limit": 5}),
    "over the limit at once": ("slow", [0] * 50, {}, {"recursion_limit": 5}),
    "within the limit": ("slow", [4, 0, 0, 0], {}, {"recursion_limit": 5}),
    "subgraph within the limit": ("short_then_nested", [0] * 4, {}, {"recursion_limit": 5}),
}


@pytest.fixture(scope="module")
def function():
    return {"timeout": 10}


@pytest.fixture(scope="module")
def ended(rig):
    """They all run at once, since they mostly sleep."""
    with rig.function_timeout(20):  # for its first invocation
        thread = rig.thread()
        with rig.settings(NO_RESTARTS):
            started = {"20 s": (thread, thread.start("slow", {"log": [], "plan": [6.1] * 3}))}
        thread.await_effect("step 0")
    for name, (agent, plan, settings, config) in RUNS.items():
        thread = rig.thread()
        with rig.settings(settings):
            started[name] = thread, thread.start(agent, {"log": [], "plan": plan}, config=config)
    return {name: (thread, thread.join(run)) for name, (thread, run) in started.items()}


def steps(count):
    return [f"step {number}" for number in range(count)]


@pytest.mark.parametrize("name", ["long steps", "subgraph", "20 s"])
def test_a_run_outlives_its_invocation_with_nothing_repeated(ended, name):
    thread, run = ended[name]

    assert (set(kinds(run)[:-1]), kinds(run)[-1]) == ({"handoff"}, "finished")
    assert (thread.effects(), thread.log()) == (steps(3), [0, 1, 2])


def test_a_subgraph_that_hands_off_lets_its_sibling_finish(ended):
    thread, run = ended["sibling"]

    assert kinds(run) == ["handoff", "finished"]
    assert sorted(thread.effects()) == ["sibling", *steps(3)]


def test_a_step_that_the_deadline_cuts_is_restarted(ended):
    thread, run = ended["cut"]

    assert kinds(run) == ["deadline", "finished"]
    assert thread.effects() == ["step 0", "step 1", "step 1"]


def test_with_no_restarts_a_step_that_was_cut_is_not(ended):
    thread, run = ended["cut with no restarts"]

    assert (run["status"], kinds(run), thread.effects()) == ("error", ["deadline"], steps(2))


def test_a_step_that_outlasts_an_invocation_is_a_timeout(ended):
    thread, run = ended["endless step"]

    assert (run["status"], kinds(run), thread.effects()) == ("timeout", ["timeout"], steps(1))
    assert "whole Lambda invocation" in run["error"]["message"]


def test_the_time_budget_is_spent_across_invocations(ended):
    thread, run = ended["budget"]

    assert (run["status"], kinds(run)[0]) == ("timeout", "handoff")
    assert "budget" in run["error"]["message"]
    assert 1 < len(thread.effects()) <= 9


def test_the_recursion_limit_is_spent_across_invocations(ended):
    (thread, run), (reference, _) = ended["over the limit"], ended["over the limit at once"]

    assert kinds(run) == ["handoff", "agent_error"]
    assert run["error"]["error"] == "GraphRecursionError"
    assert thread.effects() == reference.effects()
    assert kinds(ended["within the limit"][1]) == ["handoff", "finished"]


def test_a_subgraph_keeps_its_whole_recursion_limit_after_a_restart(ended):
    assert kinds(ended["subgraph within the limit"][1]) == ["crash", "finished"]
