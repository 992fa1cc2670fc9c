"""The scheduled functions. What is left to do is in Temporal, so a pass can die at any moment."""

import logging
from collections.abc import Callable
from datetime import UTC, datetime
from functools import partial
from typing import TYPE_CHECKING, Any

from agentvisor import telemetry
from agentvisor.maintenance.compaction import compact_if_due, due_for_compaction
from agentvisor.maintenance.passes import Effect, Tally, visit_each
from agentvisor.maintenance.retention import due_for_expiry, expire_if_due
from agentvisor.model.metrics import Metric
from agentvisor.temporal.services import Services, shared_services

if TYPE_CHECKING:
    from aws_lambda_powertools.utilities.typing import LambdaContext

_RESERVE = 1 / 3
"""The share of an invocation that is kept for finishing the threads under way."""

logger = logging.getLogger(__name__)


@telemetry.observed("compaction")
def compaction(event: dict[str, Any], context: "LambdaContext") -> dict[str, int]:
    return _run(event, context, due_for_compaction, compact_if_due, Metric.THREADS_COMPACTED)


@telemetry.observed("retention")
def retention(event: dict[str, Any], context: "LambdaContext") -> dict[str, int]:
    return _run(event, context, due_for_expiry, expire_if_due, Metric.THREADS_EXPIRED)


def _run(
    event: dict[str, Any],
    context: "LambdaContext",
    select: Callable[[Services, datetime], list[str]],
    job: Callable[[Services, str], Effect | None],
    metric: Metric,
) -> dict[str, int]:
    services, tally = shared_services(), Tally()
    reserve = context.get_remaining_time_in_millis() * _RESERVE
    # What falls due later waits for the next pass, so that this one ends.
    due_by = datetime.fromisoformat(event["due_by"]) if "due_by" in event else datetime.now(UTC)
    due = select(services, due_by)
    for visit in visit_each(
        due, partial(job, services), lambda: context.get_remaining_time_in_millis() > reserve
    ):
        tally.add(visit)
        if visit.error:
            with telemetry.about(thread_id=visit.thread_id):
                logger.error("a thread was passed over", exc_info=visit.error)
    measure(tally, metric)
    left = len(due) - tally.visited
    if left and tally.changed:
        services.functions.send(context.invoked_function_arn, {"due_by": due_by.isoformat()})
    return {
        "threads": tally.changed,
        "failed": len(tally.failures),
        "left": left,
        **tally.total._asdict(),
    }


def measure(tally: Tally, metric: Metric) -> None:
    telemetry.measure(
        {
            metric: tally.changed,
            Metric.BYTES_FREED: tally.total.freed_bytes,
            Metric.MAINTENANCE_FAILURES: len(tally.failures),
        }
    )
