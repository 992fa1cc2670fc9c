"""The directory as one owner sees it, with nobody else's threads in it.

The check sits on the only two ways of learning of a thread, describing and listing, so code that is
handed an `OwnedThreads` cannot forget it.
"""

import copy

from agentvisor.model.access.users import User
from agentvisor.model.errors import NotFoundError
from agentvisor.model.threads import ThreadProfile, ThreadSummary
from agentvisor.temporal.client import Workflows
from agentvisor.temporal.services import Services
from agentvisor.threads.directory import Fill, FirstRun, Threads
from agentvisor.threads.thread import Thread
from agentvisor.workflow.attributes import OWNER


class OwnedThreads(Threads):
    def __init__(self, services: Services, owner: str, user: User | None = None) -> None:
        confined = copy.copy(services)
        confined.functions = services.functions  # or each copy would build a client of its own
        confined.workflows = _OwnedWorkflows(services.workflows, owner)
        super().__init__(confined, user)
        self._owner = owner

    def find(self, thread_id: str) -> Thread | None:
        try:
            return super().find(thread_id)
        except _ForeignThreadError:
            return None

    def _create(
        self, profile: ThreadProfile, fill: Fill | None = None, first_run: FirstRun | None = None
    ) -> Thread:
        super().find(profile.thread_id)  # raises if the id is someone else's
        creator = self.user.identity if self.user else profile.creator
        return super()._create(profile.evolve(owner=self._owner, creator=creator), fill, first_run)


def threads_of(services: Services, user: User | None) -> Threads:
    if user and user.owner and not services.settings.auth.is_admin(user):
        return OwnedThreads(services, user.owner, user)
    return Threads(services, user)


class _ForeignThreadError(NotFoundError):
    pass


class _OwnedWorkflows(Workflows):
    def __init__(self, everyones: Workflows, owner: str) -> None:
        vars(self).update(vars(everyones))
        self._owner = owner

    def describe(self, thread_id: str, *, freshest: bool = False) -> ThreadSummary | None:
        summary = super().describe(thread_id, freshest=freshest)
        if summary and summary.owner != self._owner:
            raise _ForeignThreadError(f"thread {thread_id!r} was not found")
        return summary

    def query(self, where: str | None = None) -> str:
        return f"{super().query(where)} AND {OWNER.name} = '{self._owner}'"
