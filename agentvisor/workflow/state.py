"""All that a ThreadWorkflow remembers, and each way in which it changes.

Its size is bounded, so continue-as-new carries it whole.
"""

from datetime import datetime
from typing import Literal, Self

from agentvisor.model.attempts import Kind, Report, Ticket
from agentvisor.model.base import Frozen
from agentvisor.model.errors import ConflictError, NotFoundError
from agentvisor.model.pointer import Proposal
from agentvisor.model.runs import RunOrder, RunStatus
from agentvisor.model.threads import MAX_QUEUED_RUNS, ThreadStatus, ThreadSummary
from agentvisor.workflow.amendments import Amendment
from agentvisor.workflow.restart import ActiveRun, after_attempt

_REMEMBERED_RUNS = 64


class Cancellation(Frozen):
    run_id: str
    action: Literal["interrupt", "rollback"] = "interrupt"


class WorkflowState(Frozen):
    thread: ThreadSummary
    """With the status that the thread has when no run is under way."""
    active: ActiveRun | None = None
    queue: tuple[RunOrder, ...] = ()
    accepted: tuple[str, ...] = ()
    """Recent run ids. Temporal forgets update ids at continue-as-new, so these catch repeats."""

    @property
    def run(self) -> ActiveRun:
        assert self.active is not None
        return self.active

    def summary(self) -> ThreadSummary:
        if self.active is None:
            return self.thread
        return self.thread.evolve(
            status=ThreadStatus.BUSY,
            active_run=self.active.order.run_id,
            queued_runs=tuple(order.run_id for order in self.queue),
            cancelled_runs=tuple(order.run_id for order in self.queue if order.cancel),
        )

    def submitted(self, order: RunOrder, now: datetime) -> Self:
        if order.run_id in self.accepted:
            return self
        if order.generation != self.thread.pointer.generation:
            raise NotFoundError("the thread was deleted")
        self.thread.check_not_condemned(now)
        is_answer = order.bound_position is not None
        if self.active and (is_answer or order.strategy == "reject"):
            raise ConflictError(f"the thread is busy with run {self.active.order.run_id}")
        if order.bound_position is not None and order.bound_position < self.thread.pointer.position:
            raise ConflictError("the thread has moved on since the question was read")
        if len(self.queue) >= MAX_QUEUED_RUNS:
            raise ConflictError(f"the thread's queue is full: it holds {MAX_QUEUED_RUNS} runs")
        state = self
        if order.strategy in ("interrupt", "rollback"):
            for earlier in self._orders():
                state = state.cancelled(Cancellation(run_id=earlier.run_id, action=order.strategy))
        accepted = (*self.accepted, order.run_id)[-_REMEMBERED_RUNS:]
        return state.evolve(queue=(*state.queue, order), accepted=accepted)._advanced(now)

    def cancelled(self, cancellation: Cancellation) -> Self:
        def mark(order: RunOrder) -> RunOrder:
            chosen = order.run_id == cancellation.run_id and order.cancel is None
            return order.evolve(cancel=cancellation.action) if chosen else order

        if all(order.run_id != cancellation.run_id for order in self._orders()):
            raise NotFoundError(f"run {cancellation.run_id} is not pending or running")
        active = (
            self.run if self.run.status.has_ended else self.run.evolve(order=mark(self.run.order))
        )
        return self.evolve(active=active, queue=tuple(map(mark, self.queue)))

    def published(self, proposal: Proposal | None, now: datetime) -> Self:
        if proposal is None:
            return self
        return self.evolve(thread=self.thread.published(proposal, self.active is not None, now))

    def amended(self, amendment: Amendment, now: datetime) -> Self:
        if amendment.generation != self.thread.pointer.generation:
            raise NotFoundError("the thread was deleted")
        return self.evolve(thread=amendment.change.apply(self.thread, self.active is not None, now))

    def dispatched(self) -> Self:
        return self._with(attempt_count=self.thread.attempt_count + 1)

    def ticket(self, now: datetime) -> Ticket:
        return Ticket(
            thread_id=self.thread.thread_id,
            generation=self.thread.pointer.generation,
            run_id=self.run.order.run_id,
            number=self.thread.attempt_count,
            issued_at=now,
            expected_position=self.run.expected_position,
            time_left=self.run.time_left,
            heartbeat_timeout=self.run.order.policy.heartbeat_timeout,
            longest_step=self.run.longest_step,
        )

    def reported(self, report: Report, now: datetime) -> Self:
        run = after_attempt(self.run, self.thread.attempt_count, report.ending, now)
        state = self.published(report.proposal, now).evolve(
            active=run.evolve(expected_position=report.position)
        )
        return state._with(last_run=run.order.run_id, settled_position=report.position)

    def stopped(self) -> Self:
        """The active run was cancelled between attempts."""
        return self.evolve(
            active=self.run.ended(RunStatus.INTERRUPTED, "the caller cancelled the run")
        )

    def concluded(self, now: datetime) -> Self:
        run = self.run
        thread = self.thread.touched(now).evolve(status=self._status_after(run))
        if run.order.cancel == "rollback":
            if agent := run.previous_agent:
                thread = thread.evolve(agent=agent, assistant_id=run.previous_assistant_id)
            if run.attempts:
                thread = thread.evolve(last_run=run.previous_run, settled_position=None)
        return self.evolve(thread=thread, active=None)._advanced(now)

    def _status_after(self, run: ActiveRun) -> ThreadStatus:
        if run.order.cancel == "rollback":
            return self.thread.status
        if run.status is RunStatus.INTERRUPTED:
            began = any(a.started_at and a.kind is not Kind.NOT_STARTED for a in run.attempts)
            return ThreadStatus.INTERRUPTED if began else self.thread.status
        if run.waiting:
            return ThreadStatus.INTERRUPTED
        return ThreadStatus.IDLE if run.status is RunStatus.SUCCESS else ThreadStatus.ERROR

    def _advanced(self, now: datetime) -> Self:
        if self.active or not self.queue:
            return self
        order, number = self.queue[0], self.thread.run_count + 1
        active = ActiveRun(
            order=order,
            number=number,
            not_before=order.start_at,
            expected_position=order.bound_position,
            previous_agent=self.thread.agent,
            previous_assistant_id=self.thread.assistant_id,
            previous_run=self.thread.last_run,
        )
        state = self._with(
            run_count=number, agent=order.agent, assistant_id=order.assistant_id, updated_at=now
        )
        return state.evolve(active=active, queue=self.queue[1:])

    def _orders(self) -> tuple[RunOrder, ...]:
        return (self.active.order, *self.queue) if self.active else ()

    def _with(self, **changes: object) -> Self:
        return self.evolve(thread=self.thread.evolve(**changes))
