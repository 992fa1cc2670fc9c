"""How the workflow of format version 1 behaved, so that the histories that it left replay.

Every execution starts under these rules. It leaves them at its start or its first update,
whichever a worker of version 1 did not handle. Nothing here may change.
"""

from datetime import datetime
from typing import Self

from agentvisor.model.attempts import Ending
from agentvisor.model.errors import AgentVisorError
from agentvisor.model.phases import Event, Phase
from agentvisor.model.runs import RunOrder
from agentvisor.model.threads import ThreadStatus, ThreadSummary
from agentvisor.workflow.restart import ActiveRun
from agentvisor.workflow.state import Cancellation, WorkflowState


class Version1State(WorkflowState):
    """The run at the front holds the thread, even while it is delayed, and nothing is refused."""

    @classmethod
    def of(cls, carried: WorkflowState) -> Self:
        """Version 1 stored no phases, so its orders all read as queued."""
        active = carried.active
        if active and active.attempts and active.phase is Phase.QUEUED:
            active = active.after(Event.DISPATCH).after(Event.RETRY)
        return cls(**dict(carried)).evolve(
            active=active and active.evolve(order=_with_its_cancel(active.order)),
            queue=tuple(map(_with_its_cancel, carried.queue)),
        )

    def upgraded(self, now: datetime) -> WorkflowState:
        """Delayed runs leave the queue, and one that was at the front gives the thread back."""
        thread, active, queue = self.thread, self.active, self.queue
        state = WorkflowState(**dict(self))
        if active and active.phase is Phase.QUEUED and (active.not_before or now) > now:
            thread = thread.evolve(
                run_count=thread.run_count - 1, agent=active.previous_agent or thread.agent
            )
            queue, active = (active.order, *queue), None
        queue = tuple(
            order.evolve(phase=state._first_phase(order, now))
            if order.phase is Phase.QUEUED
            else order
            for order in queue
        )
        return state.evolve(thread=thread, active=active, queue=queue).advanced(now)

    @property
    def holder(self) -> RunOrder | None:
        return self.active.order if self.active else None

    def summary(self) -> ThreadSummary:
        status = ThreadStatus.BUSY if self.active else self.thread.status
        return super().summary().evolve(status=status, phase=None)

    def next_review(self, now: datetime) -> datetime | None:
        return None

    @property
    def is_run_reviewed(self) -> bool:
        return False

    def cancelled(self, cancellation: Cancellation) -> Self:
        order = next((order for order in self.orders if order.run_id == cancellation.run_id), None)
        if order and (order.cancel or order.phase is Phase.ENDING):
            return self
        return super().cancelled(cancellation)

    def advanced(self, now: datetime) -> Self:
        state = super().advanced(now)
        if self.active or state.active is None:
            return state
        run = state.active.evolve(not_before=state.active.order.start_at)
        return state.evolve(active=run)._with(
            agent=run.order.agent, assistant_id=run.order.assistant_id
        )

    def _judged(self, ending: Ending) -> ActiveRun:
        return self.run

    def _objection_to(self, order: RunOrder) -> AgentVisorError | None:
        return None

    def _first_phase(self, order: RunOrder, now: datetime) -> Phase:
        return Phase.QUEUED


def _with_its_cancel(order: RunOrder) -> RunOrder:
    return order.after(Event.CANCEL) if order.cancel else order
