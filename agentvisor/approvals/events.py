"""Sending an event to a thread. It stays in the agenda until one `wait_for` has used it."""

import uuid
from collections.abc import Callable
from typing import Any

from agentvisor.model.approvals.agenda import Agenda, Event
from agentvisor.model.approvals.audit import canonical
from agentvisor.model.approvals.terms import check_event_name
from agentvisor.model.errors import ConflictError, InvalidError
from agentvisor.runs.questions.deciding import CALLER_SECONDS
from agentvisor.runs.start import digest
from agentvisor.storage.approvals import agendas
from agentvisor.storage.collections import check_size
from agentvisor.threads.thread import Thread

MAX_EVENTS = 100
MAX_EVENT_BYTES = 64 * 1024
_REMEMBERED_KEYS = 1000


def send_event(
    thread: Thread, name: str, body: Any, key: str | None = None, wait_id: str | None = None
) -> str:
    """Returns the event's id. A repeat under the same `key` sends nothing.

    With `wait_id`, it is sent only if that wait still lacks its event.
    """
    check_size("an event", body, MAX_EVENT_BYTES)
    event_id = digest(thread.generation.generation, key) if key else str(uuid.uuid4())
    event = Event(id=event_id, name=check_event_name(name), body=body)
    fingerprint = digest(name, canonical(body))

    def with_event(agenda: Agenda) -> Agenda:
        if earlier := agenda.event_keys.get(event_id):
            if earlier != fingerprint:
                raise InvalidError("this Idempotency-Key was already used for a different event")
            return agenda
        if wait_id and (wait_id not in agenda.items or wait_id in agenda.deliveries()):
            raise ConflictError("that wait has ended or has its event, so this one was not sent")
        if len(agenda.events) >= MAX_EVENTS:
            raise ConflictError(f"the thread holds {MAX_EVENTS} events that no wait has taken")
        known = [*agenda.event_keys.items(), *([(event_id, fingerprint)] if key else [])]
        return agenda.evolve(
            events=(*agenda.events, event), event_keys=dict(known[-_REMEMBERED_KEYS:])
        )

    _change(thread, with_event)
    return event_id


def skip_time(thread: Thread, seconds: float) -> None:
    """For tests: what the thread now waits for is due that much sooner."""

    def sooner(agenda: Agenda) -> Agenda:
        return agenda.with_items(
            i.evolve(skipped=i.skipped + seconds) for i in agenda.items.values()
        )

    _change(thread, sooner)


def _change(thread: Thread, edit: Callable[[Agenda], Agenda]) -> None:
    workflows = thread.services.workflows
    workflows.nudge(thread.id, after=CALLER_SECONDS)  # in case this process dies half way
    agendas.change(thread.store, thread.id, edit)
    workflows.nudge(thread.id)
    thread.services.ensure_worker()
