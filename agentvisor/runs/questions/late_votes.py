"""A vote that decided its question while the thread was busy. It is stored, so it counts."""

from datetime import datetime, timedelta

from agentvisor.model.approvals.audit import Receipt
from agentvisor.runs.questions.deciding import CALLER_SECONDS
from agentvisor.runs.questions.pending import agenda_of
from agentvisor.runs.read import list_runs
from agentvisor.threads.thread import Thread

_RECENT_RUNS = 20


def leave_to_review(thread: Thread, receipt: Receipt, voted_at: datetime) -> Receipt:
    """A review starts its run. A repeat of the call learns here what came of that."""
    thread, name = thread.again(), receipt.interrupt_id
    if (item := agenda_of(thread).items.get(name)) and item.deciding_votes:
        thread.services.workflows.nudge(thread.id)
        thread.services.ensure_worker()
        return receipt
    since = voted_at - timedelta(seconds=CALLER_SECONDS)
    for run in list_runs(thread.again(), limit=_RECENT_RUNS):
        if name in run.request.spec.answers and run.request.created_at >= since:
            if not (run.record and run.status.has_ended):
                return receipt
            is_used = run.record.used(run.request.spec.answers)[name]
            return receipt.evolve(outcome="used" if is_used else "unused")
    return receipt.evolve(outcome="unused")
