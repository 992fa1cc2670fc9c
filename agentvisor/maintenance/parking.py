"""`retention.archive_after`: an idle thread leaves Temporal, and comes back when it is used."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

from agentvisor.maintenance.passes import Effect
from agentvisor.model.errors import ConflictError, NotFoundError
from agentvisor.model.threads import MAX_TTL_SECONDS, NEVER, ThreadStatus
from agentvisor.temporal.services import Services
from agentvisor.threads.thread import Thread
from agentvisor.workflow.amendments import Park
from agentvisor.workflow.attributes import COMPACT_AT, EXPIRES_AT, NO_TTL, STATUS, UPDATED_AT


def parking_clause(services: Services, by: datetime) -> str | None:
    if (idle_by := _before(by, services.settings.retention.archive_after)) is None:
        return None
    return (
        f"{STATUS.name} IN ('{ThreadStatus.IDLE}', '{ThreadStatus.ERROR}') "
        f"AND {UPDATED_AT.name} <= '{idle_by.isoformat()}' "
        f"AND {COMPACT_AT.name} >= '{NEVER.isoformat()}' "
        f"AND {EXPIRES_AT.name} >= '{NO_TTL.isoformat()}'"
    )


def park_if_due(services: Services, thread_id: str, *, dry_run: bool = False) -> Effect | None:
    idle_by = _before(datetime.now(UTC), services.settings.retention.archive_after)
    thread = Thread.find(services, thread_id) if idle_by else None
    if not (thread and idle_by and thread.summary.may_be_parked):
        return None
    if (idle_since := thread.summary.updated_at) > idle_by:
        return None
    try:
        if not dry_run:
            services.workflows.amend(thread.generation, Park(idle_since=idle_since))
    except (ConflictError, NotFoundError):
        return None
    return Effect()


def expired_while_parked(services: Services, by: datetime) -> Iterator[str]:
    """They expire as any thread does, once they have been brought back."""
    if idle_by := _before(by, services.settings.retention.idle_ttl):
        yield from (summary.thread_id for summary in services.parked.oldest_first(idle_by))


def _before(moment: datetime, seconds: float | None) -> datetime | None:
    return None if seconds is None else moment - timedelta(seconds=min(seconds, MAX_TTL_SECONDS))
