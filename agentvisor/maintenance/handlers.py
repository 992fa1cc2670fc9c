"""The scheduled functions. What is left to do is stored, so a pass can die at any moment."""

import logging
import time
from collections.abc import Callable
from datetime import UTC, datetime
from functools import partial
from typing import TYPE_CHECKING, Any

from agentvisor import telemetry
from agentvisor.maintenance.approvals import expire_trail, list_questions, pack_trail
from agentvisor.maintenance.compaction import compact_if_due, due_for_compaction
from agentvisor.maintenance.passes import Effect, Tally, visit_each
from agentvisor.maintenance.retention import due_for_expiry, expire_if_due
from agentvisor.maintenance.store import StorePass
from agentvisor.model.metrics import Metric
from agentvisor.temporal.services import Services, shared_services

if TYPE_CHECKING:
    from aws_lambda_powertools.utilities.typing import LambdaContext

_RESERVE = 1 / 3
"""The share of an invocation that is kept for finishing the threads under way."""
_TRAIL_SECONDS = 300

logger = logging.getLogger(__name__)


@telemetry.observed("compaction")
def compaction(event: dict[str, Any], context: "LambdaContext") -> dict[str, int]:
    if "due_by" not in event:
        until = time.monotonic() + _TRAIL_SECONDS
        pack_trail(shared_services(), lambda: time.monotonic() < until)
        list_questions(shared_services())
    return _run(
        event, context, due_for_compaction, compact_if_due, Metric.THREADS_COMPACTED, sweeps=True
    )


@telemetry.observed("retention")
def retention(event: dict[str, Any], context: "LambdaContext") -> dict[str, int]:
    expire_trail(shared_services(), datetime.now(UTC))
    return _run(event, context, due_for_expiry, expire_if_due, Metric.THREADS_EXPIRED)


def _run(
    event: dict[str, Any],
    context: "LambdaContext",
    select: Callable[[Services, datetime], list[str]],
    job: Callable[[Services, str], Effect | None],
    metric: Metric,
    *,
    sweeps: bool = False,
) -> dict[str, int]:
    services, tally, swept = shared_services(), Tally(), Tally()
    reserve = context.get_remaining_time_in_millis() * _RESERVE
    # What falls due later waits for the next pass, so that this one ends.
    due_by = datetime.fromisoformat(event["due_by"]) if "due_by" in event else datetime.now(UTC)
    due = select(services, due_by)

    def has_time() -> bool:
        return context.get_remaining_time_in_millis() > reserve

    for visit in visit_each(due, partial(job, services), has_time):
        tally.add(visit)
        if visit.error:
            with telemetry.about(thread_id=visit.thread_id):
                logger.error("a thread was passed over", exc_info=visit.error)
    left = len(due) - tally.visited
    if sweeps:
        store = StorePass(services.store, due_by)
        for visit in visit_each(store.prefixes, store.job, has_time):
            swept.add(visit)
            if visit.error:
                logger.error("%s was passed over", visit.thread_id, exc_info=visit.error)
        left += len(store.prefixes) - swept.visited
    total, failed = tally.total.plus(swept.total), len(tally.failures + swept.failures)
    telemetry.measure(
        {
            metric: tally.changed,
            Metric.BYTES_FREED: total.freed_bytes,
            Metric.MAINTENANCE_FAILURES: failed,
        }
    )
    if left and (tally.changed or swept.changed):
        services.functions.send(context.invoked_function_arn, {"due_by": due_by.isoformat()})
    return {
        "threads": tally.changed,
        **({"namespaces": swept.changed} if sweeps else {}),
        "failed": failed,
        "left": left,
        **total._asdict(),
    }
