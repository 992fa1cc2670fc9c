"""Answers from an approver who cannot see the thread. All that they get back is a receipt."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime

from agentvisor.api.request import REFUSALS, Request
from agentvisor.model.access.users import User
from agentvisor.model.approvals.audit import Receipt
from agentvisor.model.approvals.policy import is_among
from agentvisor.model.errors import ConflictError
from agentvisor.runs.caller import RunCaller
from agentvisor.runs.questions.answers import Answers
from agentvisor.runs.questions.deciding import NotAllowedToAnswerError, Receipted, VoteConflictError
from agentvisor.runs.questions.pending import agenda_of, agent_of, carrying_on, read_pending_ahead
from agentvisor.runs.start import start_run
from agentvisor.runs.watching import wait_for_run
from agentvisor.temporal.services import shared_services
from agentvisor.threads.agents import Agents
from agentvisor.threads.thread import Thread


@contextmanager
def or_as_approver(
    request: Request, call: RunCaller, answers: Answers | None, *, wait: bool
) -> Iterator[None]:
    """If the caller is refused the path's thread, their answers may still count."""
    try:
        yield
    except NotAllowedToAnswerError:
        raise
    except REFUSALS:
        thread_id = request.path.get("thread_id")
        if answers is None or call.user is None or thread_id is None:
            raise
        thread = Thread.find(shared_services(), thread_id)
        if thread is None or not _is_asked(thread, call.user):
            raise
        seconds = request.seconds_left if wait else 0
        receipt = answer_from_outside(thread, request.agents.anonymous, answers, call, seconds)
        raise Receipted(receipt) from None


def answer_from_outside(
    thread: Thread, agents: Agents, answers: Answers, call: RunCaller, seconds: float = 0
) -> Receipt:
    """It waits that long to learn whether the agent used the answer."""
    # Their keys are their own, or one could be used to ask after another caller's run.
    key = call.idempotency_key and f"{call.caller}/{call.idempotency_key}"
    call = call._replace(idempotency_key=key, is_outsider=True)
    read_pending_ahead(thread)
    try:
        run = start_run(thread, agents, carrying_on(thread, agents), call, answers, "outside")
    except Receipted as counted:
        return counted.receipt
    except VoteConflictError:
        raise
    except ConflictError:
        raise ConflictError(
            "the question is not open, or another answer is being applied: it may have been "
            "answered or withdrawn"
        ) from None
    receipt, run = run.request.receipt, wait_for_run(run, seconds)
    assert receipt is not None
    if not (run.record and run.status.has_ended):
        return receipt
    is_used = run.record.used(run.request.spec.answers)[receipt.interrupt_id]
    return receipt.evolve(outcome="used" if is_used else "unused")


def _is_asked(thread: Thread, user: User) -> bool:
    """Now or lately. To anyone else the thread does not exist."""
    agenda, now = agenda_of(thread), datetime.now(UTC)
    table = thread.services.settings.approvals.options_for(agent_of(thread))
    names = [*agenda.approvers, *table.get("approvers", ())]
    return is_among(user, names) or any(item.names(user, now) for item in agenda.items.values())
