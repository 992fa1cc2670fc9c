"""Verifying assistants and crons, and giving a cron the schedule that Temporal has lost."""

from collections.abc import Iterator
from datetime import UTC, datetime
from functools import partial

from agentvisor.assistants.directory import Assistants
from agentvisor.crons.directory import Crons
from agentvisor.crons.records import Cron
from agentvisor.crons.timetable import Timetable
from agentvisor.maintenance.integrity.findings import Finding
from agentvisor.model.errors import DamageError
from agentvisor.temporal.services import Services
from agentvisor.threads.agents import Agents

_finding = partial(Finding, is_thread=False)


def verify_definitions(services: Services, *, rebuilding: bool) -> Iterator[Finding]:
    """Only those that are damaged, or were rebuilt."""
    assistants, crons = Assistants(services.store, Agents(services)), Crons(services)
    for assistant_id in assistants.stored.ids():
        try:
            if assistant := assistants.stored.find(assistant_id):
                assistants.versions(assistant)
        except DamageError as error:
            yield _finding(f"assistant {assistant_id}", [str(error)])
    for cron_id in crons.stored.ids():
        name = f"cron {cron_id}"
        try:
            cron = crons.find(cron_id)
            if cron is None or _has_ended(cron) or crons.is_scheduled(cron):
                continue
            if rebuilding:
                crons.sync(cron_id)
                yield _finding(name, [], rebuilt=True)
            else:
                yield _finding(name, ["its schedule is missing or stale; --rebuild restores it"])
        except DamageError as error:
            yield _finding(name, [str(error)])


def _has_ended(cron: Cron) -> bool:
    """Such a cron needs no schedule, and Temporal may drop one that has no times left."""
    return Timetable(cron.timing).next_after(datetime.now(UTC)) is None
