from datetime import UTC, datetime, timedelta

import pytest

from agentvisor.model.attempts import Ending, Kind
from agentvisor.model.runs import RunOrder, RunPolicy
from agentvisor.model.settings import RestartSettings
from agentvisor.workflow.restart import ActiveRun, after_attempt


def play(kinds, seconds_each=1, run_timeout=1800, saves=False, **restart):
    """The run after attempts of these kinds, and the pause that followed each."""
    policy = RunPolicy(
        restart=RestartSettings(**restart), run_timeout=run_timeout, heartbeat_timeout=30
    )
    order = RunOrder(run_id="r", generation="g", agent="a", strategy="enqueue", policy=policy)
    run, now, pauses = ActiveRun(order=order, number=1), datetime(2030, 1, 1, tzinfo=UTC), []
    for number, kind in enumerate(kinds, 1):
        started_at = None if kind == "not_started" else now
        now += timedelta(seconds=seconds_each)
        ending = Ending(kind=Kind(kind), reason="why", started_at=started_at, ended_at=now)
        ending = ending.evolve(progressed=saves and kind != "not_started")
        if (run := after_attempt(run.forgiven(ending), number, ending, now)).status.has_ended:
            break
        pauses.append(((run.not_before or now) - now).total_seconds())
        now = run.not_before or now
    return run, pauses


@pytest.mark.parametrize(
    ("kind", "status"),
    [
        ("finished", "success"),
        ("paused", "success"),
        ("cancelled", "interrupted"),
        ("timeout", "timeout"),
        ("agent_error", "error"),
        ("conflict", "error"),
        ("damage", "error"),
    ],
)
def test_these_endings_are_never_retried(kind, status):
    run, pauses = play([kind, "finished"])
    assert (run.status, pauses) == (status, [])


@pytest.mark.parametrize("kind", ["crash", "infrastructure", "deadline"])
def test_three_restarts_double_from_two_seconds(kind):
    run, pauses = play([kind] * 10)
    assert (run.status, pauses) == ("error", [2, 4, 8])
    assert run.reason == "why, and no restart is left"


@pytest.mark.parametrize(("saves", "status"), [(True, "success"), (False, "error")])
def test_a_saved_step_gives_back_the_time_for_restarts(saves, status):
    run, _ = play(["crash", "crash", "finished"], 700, run_timeout=3000, saves=saves)
    assert run.status == status


def test_an_early_throttle_forfeits_no_restart():
    assert play(["not_started", "crash", "finished"], 700)[0].status == "success"


def test_the_pause_stops_doubling_at_its_cap():
    assert play(["crash"] * 6, max_attempts=9)[1] == [2, 4, 8, 16, 30, 30]


def test_with_no_restarts_hand_offs_and_resends_go_on():
    run, pauses = play(["handoff", "not_started", "handoff", "crash", "finished"], max_attempts=0)
    assert (run.status, pauses) == ("error", [0, 2, 0])


def test_resends_spend_only_the_wall_clock_budget():
    run, pauses = play(["not_started"] * 100, seconds_each=30)
    assert run.reason == "why, and the time for restarts is spent"
    assert (run.restarts, run.spent) == (0, 0)
    assert 600 - 60 < sum(pauses) + 30 * (len(pauses) - 1) <= 600


def test_the_wall_clock_budget_starts_at_the_first_failure():
    assert play(["handoff", "crash", "finished"], seconds_each=590)[0].status == "success"
    assert play(["crash", "crash", "finished"], seconds_each=599)[0].status == "error"


def test_hand_offs_spend_the_runs_time():
    run, _ = play(["handoff"] * 10, seconds_each=800)
    assert (run.status, len(run.attempts)) == ("timeout", 3)
