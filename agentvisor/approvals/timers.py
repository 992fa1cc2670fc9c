"""The answers that no caller brings: a timer's, an event's, or a quorum's that started no run."""

import logging
from datetime import UTC, datetime
from typing import Any

from agentvisor.model.approvals.agenda import Agenda, Event, Item
from agentvisor.model.approvals.terms import DUE, delivery
from agentvisor.model.errors import ConflictError, NotFoundError
from agentvisor.model.threads import ThreadStatus
from agentvisor.runs.caller import RunCaller
from agentvisor.runs.questions.deciding import Decision, by_votes, rows_of
from agentvisor.runs.questions.pending import Pending, carrying_on
from agentvisor.runs.start import start_decided
from agentvisor.threads.agents import Agents

logger = logging.getLogger(__name__)


def fire(pending: Pending, agents: Agents) -> bool:
    """Start a run with the answers that are due. The workflow lets in only one for a question."""
    if (due := _decision(pending.agenda)) is None:
        return False
    # A batch's runs may all wake at one time, so they go back to the line that they came from.
    asking = pending.agenda.spec
    is_background = due.is_automatic and asking is not None and asking.is_background

    def decide(latest: Pending) -> Decision:
        is_unmoved = latest.located.position == pending.located.position
        if decision := is_unmoved and _decision(latest.agenda):
            return decision
        raise ConflictError("the thread has moved on")

    try:
        thread = pending.thread.again()
        if thread.summary.status is ThreadStatus.BUSY:
            return False
        spec = carrying_on(thread, agents).evolve(is_background=is_background)
        start_decided(thread, agents, spec, RunCaller(), decide)
    except (ConflictError, NotFoundError) as error:
        logger.info("a run that was due was not started: %s", error)
        return False
    return True


def next_moment(agenda: Agenda) -> datetime | None:
    """When something will be due, which may be already."""
    events = agenda.deliveries()
    moments = [at for item in agenda.items.values() if (at := _ready_at(item, events))]
    for item in agenda.items.values():
        moments += item.escalations[item.announced - 1 :]
    return min(moments, default=None)


def _decision(agenda: Agenda) -> Decision | None:
    now, events = datetime.now(UTC), agenda.deliveries()
    ready = [
        item for item in agenda.items.values() if (at := _ready_at(item, events)) and at <= now
    ]
    if voted := [item for item in ready if item.deciding_votes]:
        return by_votes(agenda.thread_id, voted)
    answers = {item.id: _answer(item, events.get(item.id)) for item in ready}
    rows = [
        row
        for item in ready
        for row in rows_of(agenda.thread_id, item, "deadline", None, now, answers[item.id])
    ]
    return Decision(answers, rows, is_automatic=True) if answers else None


def _ready_at(item: Item, events: dict[str, Event]) -> datetime | None:
    if votes := item.deciding_votes:  # they came in time, so they outrank the deadline
        return votes[-1].at
    if item.is_held:
        return None
    return item.terms.asked_at if item.id in events else item.due_at


def _answer(item: Item, event: Event | None) -> Any:
    if event:
        return delivery(event.id, event.body)
    return next(iter(item.policy.default), DUE)
