"""Reading every paused thread of a stack, with nothing written."""

from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple

from agentvisor.hosting.session import Session
from agentvisor.model.clock import now
from agentvisor.model.errors import DamageError, NotFoundError
from agentvisor.model.runs import RunSpec
from agentvisor.model.threads import ThreadStatus
from agentvisor.runs.read import last_spec
from agentvisor.storage.log.log import DeletedError, Log, Sighting
from agentvisor.temporal.services import Services
from agentvisor.threads.thread import Thread
from agentvisor.workflow.attributes import STATUS

_AT_ONCE = 32


class Paused(NamedTuple):
    id: str
    agent: str
    saved: tuple[Session, RunSpec] | None
    """Its log, with the head in memory, and what its last run was asked. None if it is damaged."""
    damage: str = ""


def paused_ids(services: Services) -> list[str]:
    return sorted(services.workflows.thread_ids(f"{STATUS.name} = '{ThreadStatus.INTERRUPTED}'"))


def read_paused(services: Services, ids: Sequence[str]) -> Iterator[Paused | None]:
    """In order, with None for one that is no longer paused. Only a few are in memory at a time."""
    with ThreadPoolExecutor(_AT_ONCE, thread_name_prefix="agentvisor-paused") as pool:
        reading: deque[Future[Paused | None]] = deque()
        for thread_id in ids:
            reading.append(pool.submit(_read, services, thread_id))
            if len(reading) > _AT_ONCE:
                yield reading.popleft().result()
        yield from (each.result() for each in reading)


def _read(services: Services, thread_id: str) -> Paused | None:
    asked_at, thread = now(), Thread.find(services, thread_id)
    if thread is None or thread.summary.status is not ThreadStatus.INTERRUPTED:
        return None
    summary = thread.summary
    agent = summary.agent or ""
    try:
        # Not `Thread.open_log`, which may commit the end of an abandoned attempt.
        sighting = Sighting(summary.pointer, asked_at)
        log = Log(thread.store, thread.pointers, sighting, services.limits).load(prefetch=True)
        spec = last_spec(thread) or RunSpec(agent=agent or thread.metadata.get("graph_id", ""))
    except (NotFoundError, DeletedError):
        return None
    except DamageError as error:
        return Paused(thread_id, agent, None, str(error))
    session = Session(thread_id, log, services.settings, pending_writes=summary.pending_writes)
    return Paused(thread_id, spec.agent, (session, spec))
