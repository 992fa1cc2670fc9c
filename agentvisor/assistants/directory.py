"""Finding, creating, editing and deleting assistants.

One object holds an assistant with its current version, so that a run needs a single read. Each
version also has an object of its own, which is written before the assistant names it.
"""

import secrets
from datetime import UTC, datetime
from typing import Any

from agentvisor.assistants.records import Assistant, AssistantVersion
from agentvisor.model.errors import ConflictError, ForbiddenError, InvalidError, NotFoundError
from agentvisor.model.threads import assistant_id, langgraph_assistant_id
from agentvisor.storage import documents, keys
from agentvisor.storage.blobs import BlobStore, in_parallel
from agentvisor.storage.collections import UUID, Collection, check_size
from agentvisor.threads.agents import Agents
from agentvisor.threads.labels import facts

MAX_VERSION_BYTES = 2**20


class AssistantExistsError(ConflictError):
    pass


class Assistants:
    """With an `owner`, only that owner's assistants and the default ones exist."""

    def __init__(self, store: BlobStore, agents: Agents, owner: str | None = None) -> None:
        self._store = store
        self.stored = Collection(store.under(keys.ASSISTANTS), Assistant)
        self._agents = agents
        self._owner = owner

    def all(self) -> list[Assistant]:
        defaults = [Assistant.default(*each) for each in self._agents.declared().items()]
        stored = filter(self._is_visible, self.stored.find_all(self.stored.ids()))
        return list({each.id: each for each in [*defaults, *stored]}.values())

    def find(self, name: str) -> Assistant | None:
        """By its id. A default one also goes by its agent's name, and by LangGraph's id for it."""
        if stored := self.stored.find(name.lower()):
            return stored if self._is_visible(stored) else None
        return self._declared_as(name)

    def get(self, name: str) -> Assistant:
        if assistant := self.find(name):
            return assistant
        raise _not_found(name)

    def default_of(self, agent: str, description: str | None = None) -> Assistant:
        return self.stored.find(assistant_id(agent)) or Assistant.default(agent, description)

    def runnable(self, name: str) -> Assistant:
        """As `get`, and its agent loads. An agent's name costs no listing of the declared ones."""
        assistant = self.get(name) if UUID.fullmatch(name.lower()) else self.default_of(name)
        self._agents.check(assistant.current.agent)
        return assistant

    def create(self, new_id: str, agent: str, name: str, **settings: Any) -> Assistant:
        self._check_declared(agent)
        now = datetime.now(UTC)
        first = _revised(AssistantVersion(created_at=now, agent=agent, name=name), settings)
        assistant = Assistant(
            id=new_id, owner=self._owner, created_at=now, updated_at=now, current=first
        )
        if self._declared_as(new_id) is None and (stored := self._insert(assistant)):
            return stored
        raise AssistantExistsError(f"assistant {new_id!r} already exists")

    def revise(self, assistant: Assistant, **changes: Any) -> Assistant:
        """Add a version and make it current. It merges `metadata`, and replaces the rest."""
        self.check_may_change(assistant)
        if (agent := changes.get("agent", assistant.current.agent)) != assistant.current.agent:
            if assistant.is_default:
                raise InvalidError("graph_id: a default assistant keeps its graph: create another")
            self._check_declared(agent)
        written = []

        def add_version(latest: Assistant) -> Assistant:
            now = datetime.now(UTC)
            version = _revised(latest.current, changes)
            version = version.evolve(number=len(latest.history) + 1, created_at=now)
            written.append(self._write(latest, version))
            history = (*latest.history, written[-1])
            return latest.evolve(current=version, history=history, updated_at=now)

        if not assistant.is_stored:
            _revised(assistant.current, changes)  # so that a refused edit stores nothing
            self._insert(assistant)
        revised = self.stored.edit(assistant.id, add_version)
        self._versions_of(assistant).delete(written[:-1] if revised else written)
        if revised is None:
            raise _not_found(assistant.id)
        return revised

    def version(self, assistant: Assistant, number: int) -> AssistantVersion:
        if number == assistant.current.number:
            return assistant.current
        if not 1 <= number <= len(assistant.history):
            raise NotFoundError(f"assistant {assistant.id!r} has no version {number}")
        name = assistant.history[number - 1]
        return documents.require(self._versions_of(assistant), name, AssistantVersion)

    def versions(self, assistant: Assistant, window: slice = slice(None)) -> list[AssistantVersion]:
        """Newest first."""
        numbers = range(len(assistant.history) or 1, 0, -1)[window]
        return in_parallel(self._store, lambda number: self.version(assistant, number), numbers)

    def make_current(self, assistant: Assistant, number: int) -> Assistant:
        self.check_may_change(assistant)
        if not assistant.is_stored:
            return assistant.evolve(current=self.version(assistant, number))

        def choose(latest: Assistant) -> Assistant:
            return latest.evolve(current=self.version(latest, number), updated_at=datetime.now(UTC))

        if chosen := self.stored.edit(assistant.id, choose):
            return chosen
        raise _not_found(assistant.id)

    def delete(self, assistant: Assistant) -> None:
        """A default assistant is then as its declaration makes it."""
        self.check_may_change(assistant)
        versions = self._versions_of(assistant)
        # Listed while the id is still taken, so that none of them can be a successor's.
        names = [info.key for info in versions.list()]
        self.stored.delete(assistant.id)
        versions.delete(names)

    def check_may_change(self, assistant: Assistant) -> None:
        if assistant.is_default and self._owner:
            raise ForbiddenError("every user shares a default assistant: create one of your own")

    def _insert(self, assistant: Assistant) -> Assistant | None:
        assistant = assistant.evolve(history=(self._write(assistant, assistant.current),))
        if self.stored.create(assistant.id, assistant):
            return assistant
        self._versions_of(assistant).delete(assistant.history)
        return None

    def _write(self, assistant: Assistant, version: AssistantVersion) -> str:
        name = f"{version.number}-{secrets.token_hex(6)}"
        documents.write(self._versions_of(assistant), name, version)
        return name

    def _versions_of(self, assistant: Assistant) -> BlobStore:
        return self._store.under(f"{keys.ASSISTANT_VERSIONS}{assistant.id}/")

    def _declared_as(self, name: str) -> Assistant | None:
        for agent, description in self._agents.declared().items():
            ids = assistant_id(agent), langgraph_assistant_id(agent)
            if name == agent or name.lower() in ids:
                return self.default_of(agent, description)
        return None

    def _check_declared(self, agent: str) -> None:
        if agent not in (names := self._agents.names()):
            raise NotFoundError(f"graph {agent!r} was not found: there are {', '.join(names)}")

    def _is_visible(self, assistant: Assistant) -> bool:
        return assistant.is_default or self._owner in (None, assistant.owner)


def _revised(version: AssistantVersion, changes: dict[str, Any]) -> AssistantVersion:
    """`context` and `config.configurable` are two names for one thing, unless both are given."""
    revised = version.evolve(**changes)
    config, context = revised.config, revised.context
    if "context" in changes and "configurable" not in changes.get("config", {}):
        config = {name: value for name, value in config.items() if name != "configurable"}
        config |= {"configurable": context} if context else {}
    elif "config" in changes and "context" not in changes:
        context = config.get("configurable", context)
        config = config | ({"configurable": context} if context else {})
    metadata = version.metadata | revised.metadata
    facts(metadata)  # which bounds it, as a thread's is
    revised = revised.evolve(config=config, context=context, metadata=metadata)
    check_size("an assistant", revised.model_dump(), MAX_VERSION_BYTES)
    return revised


def _not_found(name: str) -> NotFoundError:
    return NotFoundError(f"assistant {name!r} was not found")
