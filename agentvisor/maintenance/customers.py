"""Finding all that is stored of one person, and erasing it. The audit trail stays."""

from typing import Any, NamedTuple, Self

from agentvisor.crons.directory import Crons
from agentvisor.crons.records import Cron
from agentvisor.model.access.users import owner_of, plain_name
from agentvisor.model.errors import InvalidError
from agentvisor.store import sweeping
from agentvisor.store.namespaces import Namespace, owner_prefix
from agentvisor.store.store import Store
from agentvisor.temporal.services import Services
from agentvisor.threads.directory import Threads
from agentvisor.threads.labels import facts
from agentvisor.threads.search import Filter, find_all, for_each
from agentvisor.threads.thread import Thread
from agentvisor.workflow.attributes import LABELS, OWNER


class Holdings(NamedTuple):
    crons: list[Cron]
    threads: list[Thread]
    namespaces: list[Namespace]

    @classmethod
    def of(cls, services: Services, identity: str, metadata: dict[str, Any]) -> Self:
        """What they made, what holds `metadata`, and namespaces with their name."""
        if not identity.strip():
            raise InvalidError("a user's identity cannot be empty")
        threads, name = Threads(services), plain_name(identity)
        labels = [threads.labeller.creator_label(identity)]
        clauses = [f"{LABELS.name} = '{labels[0]}'"]
        if issuer := services.settings.auth.jwt_issuer:  # format version 1 recorded no creator
            labels.append(owner_of(issuer, identity))
            clauses.append(f"{OWNER.name} = '{labels[1]}'")
        wanted = threads.labeller.labels(metadata)

        def parked_ids() -> list[str]:
            theirs = [each for label in labels for each in services.parked.labelled(label)]
            about = (each for label in wanted[:1] for each in services.parked.labelled(label))
            theirs += (each for each in about if set(wanted) <= set(each.labels))
            return [each.thread_id for each in theirs]

        # The bucket is asked before and after Temporal, as a thread may be moving either way.
        ids = [*parked_ids(), *services.workflows.thread_ids(" OR ".join(clauses))]
        found = find_all(threads, Filter(metadata=metadata)) if metadata else []
        found += for_each(threads.find, list(dict.fromkeys([*ids, *parked_ids()])))
        root, marks = owner_prefix(identity), facts(metadata)

        def is_theirs(cron: Cron) -> bool:
            is_about_them = bool(marks) and marks <= facts(cron.spec.metadata)
            return is_about_them or bool(cron.user and name in cron.user.aliases)

        def names_them(namespace: Namespace) -> bool:
            labels = [*map(plain_name, namespace)]
            if namespace[0] == root[0]:
                return labels[1:2] == [plain_name(root[1])]
            return name in labels

        return cls(
            [*filter(is_theirs, Crons(services).all())],
            sorted({thread.id: thread for thread in found}.values(), key=lambda thread: thread.id),
            [*filter(names_them, Store(services.store).names(()))],
        )

    def erase(self, services: Services) -> None:
        """In this order, so that nothing is left that could write the rest again."""
        for cron in self.crons:
            Crons(services).delete(cron)
        for_each(Threads(services).delete, self.threads)
        for namespace in self.namespaces:
            sweeping.erase(Store(services.store), namespace)
