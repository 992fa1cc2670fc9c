"""Asking a guest what only the agent's code can tell. The caller never imports that code."""

import base64
import copy
import threading
from functools import cache
from typing import Any

from agentvisor.model.access.users import User
from agentvisor.model.clock import now
from agentvisor.model.errors import InvalidError, error_from
from agentvisor.model.guest_calls import Answer, Query
from agentvisor.storage import documents
from agentvisor.temporal.services import Services, shared_services
from agentvisor.threads.thread import Thread

_TRUST_SECONDS = 300
_NEED_NO_BUCKET = ("agents", "check", "version")


class UnknownAgentError(InvalidError):
    pass


class Agents:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._checked_at: dict[str, float] = {}
        self._checking = threading.Lock()
        self._user: User | None = None
        self.anonymous = self
        """The one that every user's copy was made from."""

    @classmethod
    def from_environment(cls) -> "Agents":
        return cls(shared_services())

    def asked_by(self, user: User | None) -> "Agents":
        """The same agents, whose factories are told of this user."""
        if user is None:
            return self
        theirs = copy.copy(self)
        theirs._user = user
        return theirs

    def names(self) -> list[str]:
        return list(self.declared())

    def declared(self) -> dict[str, str | None]:
        """Each agent's description, by its name."""
        return dict(self.ask(Query(name="agents")).value)

    @property
    def langgraph_version(self) -> str:
        return _langgraph_version(self._services)

    def describe(self, agent: str, aspect: str, arguments: dict[str, Any]) -> Any:
        return self.ask(Query(name=aspect, agent=agent, arguments=arguments)).value

    def check(self, agent: str) -> None:
        """Raise `InvalidError` unless the agent is declared and its code imports."""
        if self._is_trusted(agent):
            return
        with self._checking:  # so that a burst of runs costs one guest, and not one each
            if not self._is_trusted(agent):
                self.ask(Query(name="check", agent=agent))
                self._checked_at[agent] = now()

    def _is_trusted(self, agent: str) -> bool:
        checked_at = self._checked_at.get(agent)
        return checked_at is not None and now() - checked_at <= _TRUST_SECONDS

    def of(self, thread: Thread) -> str:
        """The agent that last ran on the thread, or else the only one that could have."""
        if agent := thread.summary.agent or thread.profile.metadata.get("graph_id"):
            return str(agent)
        names = self.names()
        if len(names) != 1:
            raise UnknownAgentError(
                f"no run has said which agent thread {thread.id!r} belongs to: start one with an "
                f"assistant_id, or put graph_id in its metadata (one of {', '.join(names)})"
            )
        return names[0]

    def query(
        self, thread: Thread, name: str, arguments: dict[str, Any], agent: str | None = None
    ) -> Answer:
        agent = agent or self.of(thread)
        return self.ask(Query(name=name, agent=agent, thread_id=thread.id, arguments=arguments))

    def ask(self, query: Query) -> Answer:
        query = query.evolve(user=self._user)
        event: dict[str, Any] = {"query": base64.b64encode(documents.encode(query)).decode()}
        if query.name not in _NEED_NO_BUCKET:
            event |= self._services.access_to(query.thread_id)
        reply = self._services.functions.ask_guest(event)
        if "error" in reply:
            raise error_from(reply["error"], reply["message"])
        if "answer" in reply:
            return documents.decode(base64.b64decode(reply["answer"]), "the guest's answer", Answer)
        # The answer was too large for a Lambda response, so the guest stored it.
        answer = documents.require(self._services.store, reply["key"], Answer)
        self._services.store.delete([reply["key"]])
        return answer


@cache
def _langgraph_version(services: Services) -> str:
    return str(Agents(services).ask(Query(name="version")).value)
