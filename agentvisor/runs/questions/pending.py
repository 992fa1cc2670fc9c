"""What a thread is waiting for: the log's questions, with what its agenda adds to them."""

from collections.abc import Callable
from typing import NamedTuple, Self

from agentvisor.model.access.users import User, plain_name
from agentvisor.model.approvals.agenda import Agenda, Item
from agentvisor.model.approvals.policy import Policy
from agentvisor.model.approvals.terms import Terms
from agentvisor.model.runs import Question, RunSpec
from agentvisor.runs.read import last_request, last_spec
from agentvisor.storage import keys
from agentvisor.storage.approvals import agendas
from agentvisor.threads.agents import Agents
from agentvisor.threads.status_view import Located, locate, read_ahead
from agentvisor.threads.thread import Thread


class Pending(NamedTuple):
    thread: Thread
    located: Located
    agenda: Agenda

    @classmethod
    def of(cls, thread: Thread, agents: Agents, agent: str | None = None) -> Self:
        read_pending_ahead(thread)
        return cls(thread, locate(thread, agents, agent), agenda_of(thread))

    @property
    def items(self) -> dict[str, Item]:
        return {each.id: self._item(each) for each in self.located.status_view.questions}

    @property
    def is_stale(self) -> bool:
        return self.agenda.position > self.located.position

    def change(self, edit: Callable[[Self], Agenda]) -> Self:
        """`edit` is given this, with the agenda as it is at that moment."""
        thread = self.thread
        agenda = agendas.change(thread.store, thread.id, lambda a: edit(self._replace(agenda=a)))
        return self._replace(agenda=agenda)

    def with_terms_fixed(self) -> Self:
        """Store the terms that were made up for a question with none, before a row quotes them."""

        def fixed(now: Self) -> Agenda:
            return now.agenda if now.is_stale else now.agenda.with_items(now._made_up())

        return self.change(fixed) if self._made_up() else self

    def _made_up(self) -> list[Item]:
        questions, known = self.located.status_view.questions, self.agenda.items
        return [self._item(q) for q in questions if q.terms is None and q.id not in known]

    def _item(self, question: Question) -> Item:
        known, bare = self.agenda.items.get(question.id), question.evolve(terms=None)
        if known and (question.terms or known.terms).asked_at == known.terms.asked_at:
            item = known.evolve(question=bare)
        else:
            item = Item(question=bare, terms=question.terms or self._terms_for_an_old_question())
        return item.evolve(stand_in=self._stand_in(item))

    def _terms_for_an_old_question(self) -> Terms:
        request = last_request(self.thread)
        requester = request.requested_by if request else None
        return Terms(asked_at=self.thread.summary.updated_at, requester=requester)

    def _stand_in(self, item: Item) -> Policy | None:
        """To give an agent approvers protects the questions that it has already asked."""
        if not item.is_question or (item.terms.policy and item.terms.policy.approvers):
            return None
        options = self.thread.services.settings.approvals.options_for(agent_of(self.thread))
        return Policy.of(options) if "approvers" in options else None


def read_pending_ahead(thread: Thread) -> None:
    """Fetch all that answering a question will need, in one round."""
    summary = thread.summary
    request = [keys.run_request(summary.last_run)] if summary.last_run else []
    read_ahead(thread, keys.AGENDA, keys.profile(summary.revision), *request)


def agenda_of(thread: Thread) -> Agenda:
    return thread.document(keys.AGENDA, Agenda) or Agenda(thread_id=thread.id)


def agent_of(thread: Thread) -> str | None:
    named = thread.summary.agent or thread.metadata.get("graph_id")
    return named if isinstance(named, str) else None


def carrying_on(thread: Thread, agents: Agents) -> RunSpec:
    """A run with the settings of the one that asked. A later run with no input may have others."""
    spec = agenda_of(thread).spec or last_spec(thread)
    return (spec or RunSpec(agent=agents.of(thread))).continued()


def is_barred(thread: Thread, item: Item, user: User) -> bool:
    """Nobody approves their own request, unless the policy says that they may."""
    if item.policy.self_approval:
        return False
    requester, creator = item.terms.requester, thread.profile.creator
    theirs = {
        *(requester.aliases if requester else ()),
        *([plain_name(creator)] if creator else ()),
    }
    is_owner = user.owner is not None and user.owner == thread.summary.owner
    return is_owner or bool(user.aliases & theirs)
