"""From one person's answers to a decision: who may give them, and when enough people have.

One answer is enough for most questions, and the workflow lets only one run carry it. Where more are
needed, the votes gather in the agenda, and the one that completes the quorum starts the run.
"""

import hashlib
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import Any, NamedTuple

from agentvisor.model.approvals.agenda import Agenda, Item
from agentvisor.model.approvals.audit import Happening, Receipt, Row, Vote
from agentvisor.model.approvals.fit import check_fit
from agentvisor.model.errors import AgentVisorError, ConflictError, ForbiddenError
from agentvisor.runs.caller import RunCaller
from agentvisor.runs.questions.answers import Answers, bind
from agentvisor.runs.questions.pending import Pending, is_barred
from agentvisor.storage.approvals.trail import Trail

CALLER_SECONDS = 40
"""By when a caller who is about to change an agenda has acted on the change, or died."""


class Decision(NamedTuple):
    answers: dict[str, Any]
    rows: Sequence[Row] = ()
    votes: Sequence[Vote] = ()
    receipt: Receipt | None = None
    is_automatic: bool = False


class Receipted(AgentVisorError):
    """Not a failure: the answer counts, and the caller gets a receipt in place of a run."""

    def __init__(self, receipt: Receipt) -> None:
        super().__init__(f"the answer is {receipt.outcome}: {receipt.votes} of {receipt.quorum}")
        self.receipt = receipt


class NotAllowedToAnswerError(ForbiddenError):
    pass


class VoteConflictError(ConflictError):
    """Its text tells nothing of the thread, so any approver may read it."""


def decide(pending: Pending, answers: Answers, call: RunCaller) -> Decision:
    """Raises `Receipted` if every answer is short of its quorum."""
    now, items = datetime.now(UTC), pending.items
    offered = [
        name
        for name, item in items.items()
        if item.is_question and (not call.is_outsider or item.names(call.user, now))
    ]
    if items and not (offered or call.is_outsider):
        raise ConflictError("the thread has no open question: it sleeps, or waits for an event")
    require_id = pending.thread.services.settings.approvals.require_interrupt_id
    bound = bind(answers, offered, require_id=require_id)
    for name, answer in bound.items():
        _check(pending, items[name], answer, call, now)
    votes = {name: _vote(answer, call, now) for name, answer in bound.items()}
    pending = pending.with_terms_fixed()
    if gathered := {name: vote for name, vote in votes.items() if items[name].policy.quorum > 1}:
        pending = _store(pending, gathered, call)
    voted = [
        item if name in gathered else item.evolve(votes=(votes[name],))
        for name, item in pending.items.items()
        if name in votes
    ]
    if not (decided := [item for item in voted if item.deciding_votes]):
        raise Receipted(_receipt(voted[0], call))
    return by_votes(pending.thread.id, decided)._replace(receipt=_receipt(decided[0], call))


def by_votes(thread_id: str, items: Sequence[Item]) -> Decision:
    """For items whose votes have decided them."""
    answers, rows, votes = {}, list[Row](), list[Vote]()
    for item in items:
        last = item.votes[-1]
        answers[item.id] = last.answer
        rows += rows_of(thread_id, item, "answer", last.by, last.at, last.answer)
        votes += item.deciding_votes if item.policy.quorum > 1 or last.note else ()
    return Decision(answers, rows, votes)


def rows_of(
    thread_id: str, item: Item, event: Happening, by: str | None, at: datetime, answer: Any
) -> list[Row]:
    """With those of any stage that the item has reached, and no review has yet recorded."""
    if not item.is_question:
        return []
    row = Row.of(at, by, event, thread_id, item.id, item.verdict(answer))
    return [*item.rows_of_stages(thread_id, item.stages_by(at)), row]


def _check(pending: Pending, item: Item, answer: Any, call: RunCaller, now: datetime) -> None:
    approvers = ", ".join(item.approvers_by(now))
    if not approvers:
        call.check_may_decide()
    elif call.user is None:
        raise ForbiddenError(
            f"this question is for {approvers}, and the call names no person: answer by a "
            "notice's link, or under `agentvisor dev` with --as NAME"
        )
    elif is_barred(pending.thread, item, call.user):
        raise NotAllowedToAnswerError(
            "the requester and the thread's owner may not answer this question"
        )
    elif not item.names(call.user, now):
        raise NotAllowedToAnswerError(f"this question is for {approvers}")
    if item.is_overdue(now):
        raise VoteConflictError(f"the deadline of question {item.id} has passed")
    question, which = item.question, f"question {item.id}, which stays open"
    check_fit(question.value, question.response_schema, answer, what="the answer", question=which)


def _vote(answer: Any, call: RunCaller, now: datetime) -> Vote:
    key = call.idempotency_key and hashlib.sha256(ascii(call.idempotency_key).encode()).hexdigest()
    aliases = tuple(sorted(call.user.aliases)) if call.user else ()
    return Vote(by=call.caller, at=now, answer=answer, note=call.note, aliases=aliases, key=key)


def _store(pending: Pending, votes: Mapping[str, Vote], call: RunCaller) -> Pending:
    thread = pending.thread

    def with_votes(now: Pending) -> Agenda:
        if now.is_stale:
            raise ConflictError("the thread has moved on since the question was read")
        agenda, items = now.agenda, now.items
        for name, vote in votes.items():
            item, earlier = items[name], call.user and items[name].vote_of(call.user)
            if (
                earlier
                and vote.key
                and earlier.key == vote.key
                and earlier.agrees_with(vote.answer)
            ):
                continue
            if earlier:
                raise VoteConflictError(f"{call.caller} has already voted on question {name}")
            if item.deciding_votes:
                raise VoteConflictError(f"question {name} has been decided")
            rows = rows_of(thread.id, item, "vote", vote.by, vote.at, vote.answer)
            agenda = agenda.with_items([item.evolve(votes=(*item.votes, vote))]).recording(rows)
        return agenda

    # If this process dies after the vote is stored, that review does the rest.
    thread.services.workflows.nudge(thread.id, after=CALLER_SECONDS)
    pending = pending.change(with_votes)
    Trail(thread.services.store).write(pending.agenda.rows)
    return pending


def _receipt(item: Item, call: RunCaller) -> Receipt:
    theirs = (call.user and item.vote_of(call.user)) or item.votes[-1]
    return Receipt(
        interrupt_id=item.id,
        outcome="accepted" if item.deciding_votes else "counted",
        votes=len(item.agreeing(theirs.answer)),
        quorum=item.policy.quorum,
    )
