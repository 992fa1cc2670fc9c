"""Scheduled work for approvals: packing and expiring the audit trail, and filling the index."""

import logging
from collections.abc import Callable, Iterator
from datetime import datetime, timedelta

from agentvisor.approvals.inbox import nudge_unlisted, unlisted_clause
from agentvisor.model.approvals.audit import stamp
from agentvisor.model.errors import DamageError
from agentvisor.model.threads import MAX_TTL_SECONDS
from agentvisor.storage.approvals.trail import Trail
from agentvisor.temporal.services import Services

_NUDGES = 5000

logger = logging.getLogger(__name__)


def pack_trail(
    services: Services, has_time: Callable[[], bool] = lambda: True, *, dry_run: bool = False
) -> int:
    """Leave one object for each day. Returns how many days had more."""
    trail, packed = Trail(services.store), 0
    for day in trail.days():
        if not day.is_packed and has_time():
            try:
                packed += dry_run or bool(trail.pack(day))
            except DamageError as error:  # which must not stop the other days, or the threads
                logger.error("the audit trail of %s was not packed: %s", day.date, error)
    return packed


def expire_trail(services: Services, now: datetime, *, dry_run: bool = False) -> int:
    """Remove each day whose last row has outlived `retention.audit_ttl`. Returns how many."""
    if (ttl := services.settings.retention.audit_ttl) is None:
        return 0
    trail, expired = Trail(services.store), 0
    oldest_kept = stamp(now - timedelta(seconds=min(ttl, MAX_TTL_SECONDS)))[:10]
    for day in trail.days():
        if day.date >= oldest_kept:
            break
        expired += 1
        if not dry_run:
            trail.drop(day)
    return expired


def damage_in_trail(services: Services) -> Iterator[str]:
    trail = Trail(services.store)
    for day in trail.days():
        try:
            trail.read(day)
        except DamageError as error:
            yield str(error)


def list_questions(services: Services) -> None:
    """Have the threads reviewed whose questions are not in the index."""
    nudge_unlisted(services, services.workflows.summaries(unlisted_clause(services), _NUDGES))
