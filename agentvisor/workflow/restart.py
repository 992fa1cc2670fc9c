"""What follows an attempt: the restart policy, as a pure function."""

from datetime import datetime, timedelta

from agentvisor.model.attempts import Ending, Kind
from agentvisor.model.base import Frozen
from agentvisor.model.phases import Event, Phase
from agentvisor.model.runs import AttemptRecord, RunOrder, RunRecord, RunStatus

_FINAL = {
    Kind.FINISHED: RunStatus.SUCCESS,
    Kind.PAUSED: RunStatus.SUCCESS,
    Kind.CANCELLED: RunStatus.INTERRUPTED,
    Kind.TIMEOUT: RunStatus.TIMEOUT,
    Kind.AGENT_ERROR: RunStatus.ERROR,
    Kind.CONFLICT: RunStatus.ERROR,
    Kind.DAMAGE: RunStatus.ERROR,
}
_MIN_RESEND_SECONDS = 0.5
_KEPT_ATTEMPTS = 4


class ActiveRun(Frozen):
    """A run that has reached the front of its thread's queue."""

    order: RunOrder
    number: int
    status: RunStatus = RunStatus.RUNNING
    reason: str | None = None
    attempts: tuple[AttemptRecord, ...] = ()
    """The latest few. The run's record in S3 has them all."""
    earlier_attempts: int = 0
    began_earlier: bool = False
    waiting: bool = False
    restarts: int = 0
    resends: int = 0
    spent: float = 0
    longest_step: float = 0
    failing_since: datetime | None = None
    not_before: datetime | None = None
    expected_position: int | None = None
    previous_agent: str | None = None
    previous_assistant_id: str | None = None
    previous_run: str | None = None
    """With the two above, what the thread goes back to if this run is rolled back."""

    @property
    def phase(self) -> Phase:
        return self.order.phase

    @property
    def has_begun(self) -> bool:
        """Whether any attempt has got as far as the log."""
        began = (a.started_at and a.kind is not Kind.NOT_STARTED for a in self.attempts)
        return self.began_earlier or any(began)

    @property
    def is_to_be_rolled_back(self) -> bool:
        return self.status.has_ended and self.order.cancel == "rollback"

    @property
    def time_left(self) -> float:
        return self.order.policy.run_timeout - self.spent

    def after(self, event: Event) -> "ActiveRun":
        return self.evolve(order=self.order.after(event))

    def ended(self, status: RunStatus, reason: str | None) -> "ActiveRun":
        return self.evolve(status=status, reason=None if status is RunStatus.SUCCESS else reason)

    def forgiven(self, ending: Ending) -> "ActiveRun":
        """A saved step starts the time for restarts afresh. A wait for a sandbox is not counted."""
        was_only_throttled = self.restarts == 0 and ending.kind is not Kind.NOT_STARTED
        if ending.progressed or was_only_throttled or self.failing_since is None:
            return self.evolve(failing_since=None)
        waited = ending.started_at and self.not_before and ending.started_at - self.not_before
        return self.evolve(failing_since=self.failing_since + (waited or timedelta()))

    def record(self, now: datetime) -> RunRecord:
        return RunRecord(
            run_id=self.order.run_id,
            number=self.number,
            status=self.status,
            updated_at=now,
            attempts=self.attempts,
            reason=self.reason,
            rolled_back=self.is_to_be_rolled_back,
        )


def after_attempt(run: ActiveRun, number: int, ending: Ending, now: datetime) -> ActiveRun:
    """The run either has ended, or says when its next attempt may start."""
    last_alive = ending.last_alive_at or ending.ended_at
    attempts = (*run.attempts, AttemptRecord.of(number, ending))
    run = run.evolve(
        attempts=attempts[-_KEPT_ATTEMPTS:],
        earlier_attempts=run.earlier_attempts + len(attempts[:-_KEPT_ATTEMPTS]),
        began_earlier=run.has_begun,
        spent=run.spent + (last_alive - (ending.started_at or last_alive)).total_seconds(),
        longest_step=max(run.longest_step, ending.longest_step),
        waiting=ending.waiting,
    )
    if ending.kind in _FINAL:
        return run.ended(_FINAL[ending.kind], ending.reason)
    if run.time_left <= 0:
        return run.ended(RunStatus.TIMEOUT, "the run's time budget is spent")
    if ending.kind is Kind.HANDOFF:
        return run.evolve(not_before=None)

    policy = run.order.policy.restart
    if ending.kind is Kind.NOT_STARTED:  # nothing ran, so nothing is replayed
        tries, run = run.resends, run.evolve(resends=run.resends + 1)
    elif run.restarts >= policy.max_attempts:
        return run.ended(RunStatus.ERROR, f"{ending.reason}, and no restart is left")
    else:
        tries, run = run.restarts, run.evolve(restarts=run.restarts + 1)
    delay = min(policy.initial_interval * 2 ** min(tries, 30), policy.max_interval)
    if ending.kind is Kind.NOT_STARTED:
        delay = max(delay, _MIN_RESEND_SECONDS)
    failing_since = run.failing_since or last_alive
    not_before = now + timedelta(seconds=delay)
    if ending.was_throttled:
        return run.evolve(failing_since=None, not_before=not_before)
    if (not_before - failing_since).total_seconds() > policy.max_elapsed:
        return run.ended(RunStatus.ERROR, f"{ending.reason}, and the time for restarts is spent")
    return run.evolve(failing_since=failing_since, not_before=not_before)
