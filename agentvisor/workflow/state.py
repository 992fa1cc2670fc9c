"""All that a ThreadWorkflow remembers, and each way in which it changes.

Its size is bounded, so continue-as-new carries it whole.
"""

from collections.abc import Callable
from datetime import datetime, timedelta
from typing import Self

from agentvisor.model.attempts import Ending, Report, Ticket
from agentvisor.model.base import Frozen
from agentvisor.model.errors import AgentVisorError, ConflictError, ForbiddenError, NotFoundError
from agentvisor.model.phases import Event, Phase
from agentvisor.model.pointer import Proposal
from agentvisor.model.runs import CancelAction, RunOrder, RunRecord, RunStatus
from agentvisor.model.threads import MAX_QUEUED_RUNS, Outlook, ThreadStatus, ThreadSummary
from agentvisor.workflow.amendments import Amendment, Condemn, Park
from agentvisor.workflow.restart import ActiveRun, after_attempt

REMEMBERED_RUNS = 64
# Room for a full queue each of queued, scheduled, and cancelled but unrecorded runs.
_MAX_ORDERS = 3 * MAX_QUEUED_RUNS
_ATTEMPTING = (Phase.RUNNING, Phase.STOPPING)


class Cancellation(Frozen):
    run_id: str
    action: CancelAction = "interrupt"


class Turn(Frozen):
    """The line of background runs has admitted this thread."""

    line: str
    """That workflow's id."""
    run_id: str | None
    """None if no run was waiting any longer."""


class Dormant(Frozen):
    """All that a thread with nothing to do carries into a new history, besides its memo."""

    accepted: tuple[str, ...]


class WorkflowState(Frozen):
    thread: ThreadSummary
    """With the status that the thread has when no run holds it."""
    active: ActiveRun | None = None
    """The run that the workflow is attending to, if only to record that it was cancelled."""
    queue: tuple[RunOrder, ...] = ()
    """Every other run that has not ended. Scheduled ones are passed over until they are due."""
    accepted: tuple[str, ...] = ()
    """Recent run ids. Temporal forgets update ids at continue-as-new, so these catch repeats."""
    is_nudged: bool = False
    """The agenda has changed since the last review began."""
    recheck_at: datetime | None = None
    """By then, a caller who was about to change the agenda has done so or died."""
    turn: Turn | None = None
    is_to_park: bool = False
    parked_at: datetime | None = None
    """When the latest copy was made that the bucket may still hold."""

    @classmethod
    def first(cls, thread: ThreadSummary) -> Self:
        """A thread that is copied, imported or rebuilt may have questions and timers."""
        has_history = thread.status is not ThreadStatus.IDLE or thread.last_run is not None
        return cls(thread=thread, is_nudged=has_history)

    @property
    def run(self) -> ActiveRun:
        assert self.active is not None
        return self.active

    @property
    def orders(self) -> tuple[RunOrder, ...]:
        return (self.active.order, *self.queue) if self.active else self.queue

    @property
    def holder(self) -> RunOrder | None:
        """The run that has the thread to itself: from its first attempt until it has ended."""
        run = self.active
        return run.order if run and (run.attempts or run.phase in _ATTEMPTING) else None

    @property
    def next_due(self) -> datetime | None:
        scheduled = (order for order in self.queue if order.phase is Phase.SCHEDULED)
        return min((order.start_at for order in scheduled if order.start_at), default=None)

    @property
    def awaits_turn(self) -> bool:
        """It does not keep other work waiting behind it, which may be a person's chat."""
        is_queued = self.active and self.active.phase is Phase.QUEUED and not self.turn
        queued = (order for order in self.orders if order.phase is Phase.QUEUED)
        return bool(is_queued) and all(order.is_background for order in queued)

    @property
    def spent_turn(self) -> Turn | None:
        is_in_use = self.turn and self.active and self.turn.run_id == self.active.order.run_id
        return None if is_in_use else self.turn

    @property
    def is_dormant(self) -> bool:
        """The summary is all that there is to it."""
        return self == type(self)(thread=self.thread, accepted=self.accepted)

    def is_on_first_try(self, run_id: str) -> bool:
        """True of one run at most, so Temporal's limit of ten open updates is never met."""
        run = self.active
        return run is not None and run.order.run_id == run_id and run.phase is not Phase.RETRYING

    def admitted(self, line: str) -> Self:
        run_id = self.run.order.run_id if self.awaits_turn else None
        return self if self.turn else self.evolve(turn=Turn(line=line, run_id=run_id))

    def next_review(self, now: datetime) -> datetime | None:
        """When the thread's agenda next needs attention, if no run ends before."""
        outlook = self.thread.outlook
        is_edited = outlook and outlook.is_open and self.thread.listed_under is None
        if self.is_nudged or is_edited:
            return now
        return min(
            filter(None, [outlook.due_at if outlook else None, self.recheck_at]), default=None
        )

    @property
    def is_run_reviewed(self) -> bool:
        """Whether the active run can have opened, closed or overridden anything."""
        is_open = self.thread.outlook is not None and self.thread.outlook.is_open
        return is_open or self.run.waiting or self.run.order.has_rows

    def nudged(self, after: float, now: datetime) -> Self:
        if not after:
            return self.evolve(is_nudged=True)
        return self.evolve(recheck_at=now + timedelta(seconds=after))

    def reviewing(self, now: datetime) -> Self:
        is_rechecked = self.recheck_at is not None and self.recheck_at <= now
        return self.evolve(is_nudged=False, recheck_at=None if is_rechecked else self.recheck_at)

    def reviewed(self, outlook: Outlook) -> Self:
        return self._with(outlook=outlook)

    def summary(self) -> ThreadSummary:
        holder = self.holder
        waiting = [order for order in self.orders if order is not holder]
        return self.thread.evolve(
            status=ThreadStatus.BUSY if self._busy_with() else self.thread.status,
            active_run=holder.run_id if holder else None,
            phase=holder.phase if holder else None,
            queued_runs=tuple(order.run_id for order in waiting),
            scheduled_runs=tuple(o.run_id for o in waiting if o.phase is Phase.SCHEDULED),
            cancelled_runs=tuple(order.run_id for order in waiting if order.cancel),
        )

    def submitted(self, order: RunOrder, now: datetime) -> Self:
        if order.run_id in self.accepted or any(o.run_id == order.run_id for o in self.orders):
            return self
        self._check_generation(order.generation)
        self.thread.check_not_condemned(now)
        if busy_with := self._busy_with():
            if order.bound_position is not None or order.strategy == "reject":
                raise ConflictError(f"the thread is busy with run {busy_with.run_id}")
        elif objection := self._objection_to(order):
            raise objection
        state = self
        if order.strategy in ("interrupt", "rollback"):
            for earlier in self.orders:
                state = state.cancelled(Cancellation(run_id=earlier.run_id, action=order.strategy))
        order = order.evolve(phase=self._first_phase(order, now))
        alike = sum(other.phase is order.phase for other in state.queue)
        if alike >= MAX_QUEUED_RUNS or len(state.queue) >= _MAX_ORDERS:
            raise ConflictError(f"the thread's queue is full: it holds {MAX_QUEUED_RUNS} runs")
        accepted = (*self.accepted, order.run_id)[-REMEMBERED_RUNS:]
        if state.thread.agent is None:
            state = state._with(agent=order.agent, assistant_id=order.assistant_id)
        return state.evolve(queue=(*state.queue, order), accepted=accepted).advanced(now)

    def cancelled(self, cancellation: Cancellation) -> Self:
        """Rollback overrides interrupt, for as long as the run has not ended."""

        def cancel(order: RunOrder) -> RunOrder:
            action = "rollback" if order.cancel == "rollback" else cancellation.action
            return order.after(Event.CANCEL).evolve(cancel=action)

        return self._changing(cancellation.run_id, cancel)

    def published(self, proposal: Proposal | None, now: datetime) -> Self:
        if proposal is None:
            return self
        return self.evolve(thread=self.thread.published(proposal, self.holder is not None, now))

    def amended(self, amendment: Amendment, now: datetime) -> Self:
        self._check_generation(amendment.generation)
        change = amendment.change
        # A scheduled run does not hold its thread, but it does keep it from expiring.
        is_busy = bool(self.orders if isinstance(change, Condemn | Park) else self.holder)
        thread = change.apply(self.thread, is_busy, now)
        return self.evolve(thread=thread, is_to_park=isinstance(change, Park))

    def advanced(self, now: datetime) -> Self:
        """Queue the runs that are due, and attend to the next if none is being attended to."""
        due = [order for order in self.queue if order.is_due(now)]
        due.sort(key=lambda order: order.start_at or now)
        queue = [o for o in self.queue if not o.is_due(now)] + [o.after(Event.DUE) for o in due]
        order = next((order for order in queue if order.phase is not Phase.SCHEDULED), None)
        if self.active or order is None:
            return self.evolve(queue=tuple(queue))
        queue.remove(order)
        active = ActiveRun(
            order=order,
            number=self.thread.run_count + 1,
            expected_position=order.bound_position,
            previous_agent=self.thread.agent,
            previous_assistant_id=self.thread.assistant_id,
            previous_run=self.thread.last_run,
        )
        state = self._with(run_count=active.number, updated_at=now)
        return state.evolve(active=active, queue=tuple(queue))

    def dispatched(self) -> Self:
        """The active run makes its next attempt, unless it has been cancelled or is refused."""
        run = self.run
        if run.status.has_ended:
            return self
        if run.phase is Phase.ENDING:
            return self.evolve(
                active=run.ended(RunStatus.INTERRUPTED, "the caller cancelled the run")
            )
        if run.phase is Phase.QUEUED and (objection := self._objection_to(run.order)):
            refused = run.after(Event.REFUSE).ended(RunStatus.ERROR, str(objection))
            return self.evolve(active=refused)
        return self.evolve(active=run.after(Event.DISPATCH))._with(
            attempt_count=self.thread.attempt_count + 1,
            agent=run.order.agent,
            assistant_id=run.order.assistant_id,
        )

    def ticket(self, now: datetime, *, may_record: bool = False) -> Ticket:
        return Ticket(
            thread_id=self.thread.thread_id,
            generation=self.thread.pointer.generation,
            run_id=self.run.order.run_id,
            number=self.thread.attempt_count,
            ordinal=self.run.earlier_attempts + len(self.run.attempts) + 1,
            issued_at=now,
            expected_position=self.run.expected_position,
            time_left=self.run.time_left,
            heartbeat_timeout=self.run.order.policy.heartbeat_timeout,
            longest_step=self.run.longest_step,
            pointer=self.thread.pointer,
            agent=self.thread.agent,
            pending_writes=self.thread.pending_writes,
            run_number=self.run.number if may_record and not self.run.attempts else None,
        )

    def reported(self, report: Report, now: datetime) -> Self:
        run = after_attempt(
            self._judged(report.ending), self.thread.attempt_count, report.ending, now
        )
        run = run.after(Event.FINISH if run.status.has_ended else Event.RETRY)
        state = self.published(report.proposal, now).evolve(
            active=run.evolve(expected_position=report.position)
        )
        return state._with(
            last_run=run.order.run_id,
            settled_position=report.position,
            result_attempt=self.thread.attempt_count if report.ending.has_result else None,
        )

    def concluded(self, record: RunRecord, now: datetime) -> Self:
        """The active run's record has been stored, so it has ended."""
        run = self.run.after(Event.RECORD)
        thread = self.thread.touched(now)
        thread = thread.evolve(last_record=record if len(run.attempts) == 1 else None)
        is_undone = run.order.cancel == "rollback" or (
            run.status is RunStatus.INTERRUPTED and not run.has_begun
        )
        if run.attempts and not is_undone:
            thread = thread.evolve(status=_status_after(run))
        if run.attempts and is_undone:
            thread = thread.evolve(
                last_run=run.previous_run, settled_position=None, result_attempt=None
            )
        if run.previous_agent and (is_undone or not run.has_begun):
            thread = thread.evolve(agent=run.previous_agent, assistant_id=run.previous_assistant_id)
        return self.evolve(thread=thread, active=None).advanced(now)

    def _busy_with(self) -> RunOrder | None:
        queued = (order for order in self.orders if order.phase is Phase.QUEUED)
        return self.holder or next(queued, None)

    def _objection_to(self, order: RunOrder) -> AgentVisorError | None:
        """Why the order may not start on the thread as it is now."""
        if order.bound_position is not None and order.bound_position < self.thread.pointer.position:
            return ConflictError("the thread has moved on since the question was read")
        agents = {order.agent, self.thread.agent or order.agent}
        if len(agents) > 1 and (guarded := agents.intersection(order.guarded)):
            return ForbiddenError(
                f"agent {min(guarded)!r} is guarded, so a run of another agent on its thread "
                "needs an admin"
            )
        if order.lacks_scope and self.thread.status is ThreadStatus.INTERRUPTED:
            return ForbiddenError(
                f"the thread is paused, and carrying on needs the scope {order.lacks_scope}"
            )
        return None

    def _judged(self, ending: Ending) -> ActiveRun:
        return self.run.forgiven(ending)

    def _first_phase(self, order: RunOrder, now: datetime) -> Phase:
        return Phase.SCHEDULED if order.start_at and order.start_at > now else Phase.QUEUED

    def _changing(self, run_id: str, change: Callable[[RunOrder], RunOrder]) -> Self:
        if all(order.run_id != run_id for order in self.orders):
            raise NotFoundError(f"run {run_id} is not pending or running")
        if self.active and self.active.order.run_id == run_id:
            return self.evolve(active=self.active.evolve(order=change(self.active.order)))
        return self.evolve(queue=tuple(change(o) if o.run_id == run_id else o for o in self.queue))

    def _check_generation(self, generation: str) -> None:
        if generation != self.thread.pointer.generation:
            raise NotFoundError("the thread was deleted")

    def _with(self, **changes: object) -> Self:
        return self.evolve(thread=self.thread.evolve(**changes))


def _status_after(run: ActiveRun) -> ThreadStatus:
    is_stuck = run.order.is_automatic and run.status is not RunStatus.SUCCESS
    if (run.waiting and not is_stuck) or run.status is RunStatus.INTERRUPTED:
        return ThreadStatus.INTERRUPTED
    return ThreadStatus.IDLE if run.status is RunStatus.SUCCESS else ThreadStatus.ERROR
