"""What a thread is waiting for, and what has come in towards it.

The log says which questions are open. The agenda follows it, and adds what changes while the
thread sleeps: votes, escalations and early events.
"""

from collections.abc import Collection, Iterable
from datetime import datetime, timedelta
from typing import Any, Self

from pydantic import Field

from agentvisor.model.access.users import User
from agentvisor.model.approvals.audit import Row, Vote
from agentvisor.model.approvals.forms import verdict_of
from agentvisor.model.approvals.policy import Policy, is_among
from agentvisor.model.approvals.terms import Terms, is_ours
from agentvisor.model.base import Frozen
from agentvisor.model.runs import Question, RunSpec


class Item(Frozen):
    """An open question, sleep or wait."""

    question: Question
    """Without its terms."""
    terms: Terms
    stand_in: Policy | None = None
    """For a question that was asked with no approvers, those that its agent has now."""
    votes: tuple[Vote, ...] = ()
    announced: int = 0
    """How many stages have been listed, recorded and notified: the asking, and each escalation."""
    is_held: bool = False
    """Its timer or its event started a run that did not use it, so it waits to be resumed."""
    skipped: float = 0
    """Seconds by which a test has moved its clock on."""

    @property
    def id(self) -> str:
        return self.question.id

    @property
    def is_question(self) -> bool:
        return self.terms.kind == "question"

    @property
    def policy(self) -> Policy:
        policy, who = self.terms.policy or Policy(), self.stand_in
        if who is None:
            return policy
        return policy.evolve(
            approvers=who.approvers, quorum=who.quorum, self_approval=who.self_approval
        )

    @property
    def is_plain(self) -> bool:
        return self.is_question and self.terms.policy is None and self.stand_in is None

    @property
    def requested_by(self) -> str | None:
        return self.terms.requester.identity if self.terms.requester else None

    @property
    def due_at(self) -> datetime | None:
        due_at = self.terms.due_at
        return due_at and due_at - timedelta(seconds=self.skipped)

    @property
    def escalations(self) -> list[datetime]:
        delays = (timedelta(seconds=step.after - self.skipped) for step in self.policy.escalate)
        return [self.terms.asked_at + delay for delay in delays]

    def is_overdue(self, now: datetime) -> bool:
        return self.due_at is not None and self.due_at <= now

    def stages_by(self, now: datetime) -> int:
        return max(self.announced, 1 + sum(moment <= now for moment in self.escalations))

    def approvers_by(self, now: datetime) -> tuple[str, ...]:
        return self.policy.approvers_after(self.stages_by(now) - 1)

    def names(self, user: User | None, now: datetime) -> bool:
        return user is not None and is_among(user, self.approvers_by(now))

    def vote_of(self, user: User) -> Vote | None:
        return next((vote for vote in self.votes if user.aliases & set(vote.aliases)), None)

    def agreeing(self, answer: Any) -> list[Vote]:
        return [vote for vote in self.votes if vote.agrees_with(answer)]

    @property
    def count(self) -> int:
        """The votes for the answer that has most."""
        return max((len(self.agreeing(vote.answer)) for vote in self.votes), default=0)

    @property
    def deciding_votes(self) -> list[Vote]:
        """None until a refusal has come, or a quorum. Only the latest vote can bring either."""
        votes = self.agreeing(self.votes[-1].answer) if self.votes else []
        is_refusal = votes and self.verdict(votes[-1].answer) == "rejected"
        return votes if is_refusal or len(votes) >= self.policy.quorum else []

    def verdict(self, answer: Any) -> str:
        return "timeout" if is_ours(answer) else verdict_of(self.question.value, answer)

    def rows_of_stages(self, thread_id: str, stages: int) -> list[Row]:
        """Those that have yet to be announced. Whoever writes them writes the same."""
        asked = Row.of(self.terms.asked_at, self.requested_by, "question", thread_id, self.id)
        escalated = (
            Row.of(
                max(at, self.terms.asked_at),
                None,
                "escalation",
                thread_id,
                self.id,
                ", ".join(step.approvers),
            )
            for at, step in zip(self.escalations, self.policy.escalate, strict=True)
        )
        return [asked, *escalated][self.announced : stages] if self.is_question else []


class Event(Frozen):
    id: str
    name: str
    body: Any = None


class Agenda(Frozen):
    thread_id: str
    position: int = 0
    """Of the log, when the items last followed it. Whoever read it earlier changes none."""
    spec: RunSpec | None = None
    """How to carry on: the settings of the run that last asked anything new."""
    items: dict[str, Item] = Field(default_factory=dict)
    events: tuple[Event, ...] = ()
    """Those that no wait has taken, oldest first."""
    event_keys: dict[str, str] = Field(default_factory=dict)
    """For the latest events that came with an Idempotency-Key: a digest of each, by its id."""
    approvers: tuple[str, ...] = ()
    """Whoever has been asked here lately. To them a closed question is not a missing thread."""
    rows: tuple[Row, ...] = ()
    """Committed with the change that they record, and kept until they are in the audit trail."""
    settled: int = 0
    """The number of the last run whose answers have been accounted for."""

    def with_items(self, items: Iterable[Item]) -> Self:
        return self.evolve(items=self.items | {item.id: item for item in items})

    def deliveries(self) -> dict[str, Event]:
        """Each wait, from the oldest, takes the oldest event of its name that is left."""
        left, found = list(self.events), {}
        for item in sorted(self.items.values(), key=lambda item: item.terms.asked_at):
            if event := next((each for each in left if each.name == item.terms.event), None):
                found[item.id] = event
                left.remove(event)
        return found

    def without(self, ids: Collection[str]) -> Self:
        return self.evolve(items={name: i for name, i in self.items.items() if name not in ids})

    def recording(self, rows: Iterable[Row]) -> Self:
        return self.evolve(rows=(*self.rows, *rows))

    def withdrawing(self, ids: Collection[str], at: datetime, by: str | None) -> Self:
        questions = [self.items[name] for name in ids if self.items[name].is_question]
        asked = (row for item in questions for row in item.rows_of_stages(self.thread_id, 1))
        withdrawn = (Row.of(at, by, "withdrawn", self.thread_id, item.id) for item in questions)
        return self.recording([*asked, *withdrawn]).without(ids)
