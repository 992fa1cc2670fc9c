"""The table of phases, and the state that follows it, with no Temporal server."""

import random
from collections import Counter
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import pytest

from agentvisor.model.attempts import Ending, Kind, Report
from agentvisor.model.errors import ConflictError, ForbiddenError, NotFoundError
from agentvisor.model.phases import TRANSITIONS, Event, Phase
from agentvisor.model.pointer import Pointer
from agentvisor.model.runs import RunOrder, RunPolicy
from agentvisor.model.settings import RestartSettings
from agentvisor.model.threads import ThreadSummary
from agentvisor.workflow.state import Cancellation, WorkflowState
from agentvisor.workflow.version1 import Version1State

START = datetime(2026, 1, 1, tzinfo=UTC)
POLICY = RunPolicy(restart=RestartSettings(), run_timeout=1e9, heartbeat_timeout=10)
ENDINGS = [Kind.HANDOFF] * 6 + list(Kind)


def reachable_from(phase, events=Event):
    found = {phase}
    for _ in Phase:
        found |= {to for each in found for on, to in TRANSITIONS[each].items() if on in events}
    return found


def test_every_phase_is_reached_and_leads_to_the_end():
    assert reachable_from(Phase.SCHEDULED) == set(Phase) == TRANSITIONS.keys()
    assert all(Phase.ENDED in reachable_from(phase) for phase in Phase)
    assert {event for row in TRANSITIONS.values() for event in row} == set(Event)


@pytest.mark.parametrize("phase", sorted(set(Phase) - {Phase.ENDED}), ids=str)
def test_a_run_can_be_cancelled_in_any_phase_and_makes_no_attempt_after(phase):
    assert Phase.RUNNING not in reachable_from(TRANSITIONS[phase][Event.CANCEL])


class Life:
    """Plays the workflow's loop and its callers in a random order, and keeps its own account."""

    def __init__(self, seed):
        self.rng, self.now = random.Random(seed), START
        pointer = Pointer(generation="g", gc_grace=1)
        self.state = WorkflowState(
            thread=ThreadSummary(
                thread_id="t",
                pointer=pointer,
                pending_writes=True,
                created_at=START,
                updated_at=START,
            )
        )
        self.accepted, self.cancels, self.records, self.attempts = {}, {}, {}, Counter()
        self.began_as, self.is_attempting, self.seen = None, False, Counter()

    def submit(self):
        rng, state = self.rng, self.state
        order = RunOrder(
            run_id=f"run-{rng.getrandbits(48)}",
            generation="g",
            agent=rng.choice("ab"),
            strategy=rng.choice(["enqueue"] * 9 + ["reject", "interrupt", "rollback"]),
            policy=POLICY,
            bound_position=rng.choice([None] * 5 + [0]),
            start_at=rng.choice([None, None, self.now + timedelta(seconds=rng.randint(1, 60))]),
            lacks_scope=rng.choice([None, None, "approve"]),
        )
        if self.accepted and rng.random() < 0.1:
            repeat = rng.choice(list(self.accepted.values())[-30:])
            assert state.submitted(repeat, self.now) is state
            return
        try:
            self.state = state.submitted(order, self.now)
        except (ConflictError, ForbiddenError):
            summary = state.summary()
            assert summary.status in ("busy", "interrupted") or len(summary.queued_runs) >= 20
            return
        if order.strategy in ("interrupt", "rollback"):
            for earlier in state.orders:
                self.note_cancel(earlier.run_id, order.strategy)
        self.accepted[order.run_id] = order

    def cancel(self):
        run_id = self.rng.choice([*self.accepted][-5:] or ["unknown"])
        action = self.rng.choice(["interrupt", "rollback"])
        with suppress(NotFoundError):
            cancellation = Cancellation(run_id=run_id, action=action)
            self.state = self.state.cancelled(cancellation).advanced(self.now)
            self.note_cancel(run_id, action)

    def note_cancel(self, run_id, action):
        assert run_id not in self.records
        self.cancels.setdefault(run_id, set()).add(action)

    def tick(self):
        self.now += timedelta(seconds=self.rng.choice([1, 1, 30]))
        self.state = self.state.advanced(self.now)

    def renew(self):
        if not self.is_attempting:
            carried = WorkflowState.model_validate_json(self.state.model_dump_json())
            assert Version1State.of(carried).upgraded(self.now) == self.state

    def step(self):
        if self.is_attempting:
            self.report()
        elif self.state.active and self.state.run.status.has_ended:
            self.conclude()
        elif self.state.active:
            self.dispatch()

    def dispatch(self):
        before, self.state = self.state, self.state.dispatched()
        order = self.state.run.order
        self.is_attempting = order.phase is Phase.RUNNING
        if self.is_attempting:
            assert order.run_id not in self.cancels
            assert (order.start_at or self.now) <= self.now
            is_first = not self.attempts[order.run_id]
            assert not (is_first and order.lacks_scope and before.thread.status == "interrupted")
            self.attempts[order.run_id] += 1
        self.seen["refused"] += self.state.run.status == "error"

    def report(self):
        kind = self.rng.choice(ENDINGS)
        ending = Ending(
            kind=kind,
            reason="a reason",
            started_at=None if kind is Kind.NOT_STARTED else self.now,
            ended_at=self.now,
            waiting=kind is Kind.PAUSED,
        )
        self.state, self.is_attempting = self.state.reported(Report(ending=ending), self.now), False

    def conclude(self):
        run, before = self.state.run, self.state.thread
        record, run_id = run.record(self.now), run.order.run_id
        assert run_id not in self.records
        assert record.number == len(self.records) + 1
        assert record.rolled_back == ("rollback" in self.cancels.get(run_id, ()))
        assert run.earlier_attempts + len(record.attempts) == self.attempts[run_id]
        self.records[run_id], self.state = record, self.state.concluded(record, self.now)
        if run.has_begun and not record.rolled_back:
            self.began_as = run.order.agent
        assert self.began_as in (None, self.state.thread.agent)
        assert record.attempts or self.state.thread.status == before.status
        self.seen["trimmed"] += run.earlier_attempts > 0

    def check(self):
        summary = self.state.summary()
        assert sorted(summary.unended_runs) == sorted(self.accepted.keys() - self.records.keys())
        phases = {run_id: summary.phase_of(run_id) for run_id in summary.unended_runs}
        self.seen.update(phases.values())
        if set(phases.values()) <= {Phase.SCHEDULED}:
            assert (summary.status, summary.active_run) == (self.state.thread.status, None)
        assert self.is_attempting == (summary.phase in (Phase.RUNNING, Phase.STOPPING))
        assert self.state.active or all(o.start_at > self.now for o in self.state.queue)
        assert len(self.state.model_dump_json()) < 40_000


def test_whatever_the_order_of_events_each_accepted_run_ends_once():
    seen = Counter()
    for seed in range(40):
        life = Life(seed)
        moves = [life.submit] * 3 + [life.cancel, life.tick, life.renew] + [life.step] * 14
        for _ in range(250):
            life.rng.choice(moves)()
            life.check()
        while life.state.orders:
            life.tick()
            life.step()
        assert life.records.keys() == life.accepted.keys(), seed
        seen += life.seen
    assert seen.keys() >= {*Phase, "refused", "trimmed"} - {Phase.ENDED}
