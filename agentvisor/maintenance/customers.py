"""Finding all that is stored of one person, and erasing it. The audit trail stays."""

from typing import Any, NamedTuple, Self

from agentvisor.crons.directory import Crons
from agentvisor.crons.records import Cron
from agentvisor.model.errors import InvalidError
from agentvisor.model.users import owner_of, plain_name
from agentvisor.store import sweeping
from agentvisor.store.namespaces import Namespace, owner_prefix
from agentvisor.store.store import Store
from agentvisor.temporal.services import Services
from agentvisor.threads.directory import Threads
from agentvisor.threads.search import Filter, find_all, for_each
from agentvisor.threads.thread import Thread
from agentvisor.workflow.attributes import LABELS, OWNER


class Holdings(NamedTuple):
    crons: list[Cron]
    threads: list[Thread]
    namespaces: list[Namespace]

    @classmethod
    def of(cls, services: Services, identity: str, metadata: dict[str, Any]) -> Self:
        """What they made, the threads that hold `metadata`, and namespaces with their name."""
        if not identity.strip():
            raise InvalidError("a user's identity cannot be empty")
        threads, name = Threads(services), plain_name(identity)
        clauses = [f"{LABELS.name} = '{threads.labeller.creator_label(identity)}'"]
        if issuer := services.settings.auth.jwt_issuer:  # format version 1 recorded no creator
            clauses.append(f"{OWNER.name} = '{owner_of(issuer, identity)}'")
        ids = services.workflows.thread_ids(" OR ".join(clauses))
        found = for_each(lambda thread_id: Thread.find(services, thread_id), ids)
        found += find_all(threads, Filter(metadata=metadata)) if metadata else []
        root = owner_prefix(identity)
        return cls(
            [c for c in Crons(services).all() if c.user and name in c.user.aliases],
            sorted({thread.id: thread for thread in found}.values(), key=lambda thread: thread.id),
            [
                namespace
                for namespace in Store(services.store).names(())
                if namespace[: len(root)] == root
                or (namespace[0] != root[0] and identity in namespace)
            ],
        )

    def erase(self, services: Services) -> None:
        """In this order, so that nothing is left that could write the rest again."""
        for cron in self.crons:
            Crons(services).delete(cron)
        for_each(Threads(services).delete, self.threads)
        for namespace in self.namespaces:
            sweeping.erase(Store(services.store), namespace)
