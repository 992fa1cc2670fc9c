"""The scheduled functions."""

import logging
import time
from collections.abc import Callable
from functools import partial
from itertools import takewhile
from typing import TYPE_CHECKING, Any

from agentvisor import telemetry
from agentvisor.maintenance.approvals import expire_trail, list_questions, pack_trail
from agentvisor.maintenance.compaction import compact_if_due, compaction_clause
from agentvisor.maintenance.parking import expired_while_parked, park_if_due, parking_clause
from agentvisor.maintenance.passes import Effect, Tally
from agentvisor.maintenance.retention import expire_if_due, expiry_clause
from agentvisor.maintenance.shift import Shift
from agentvisor.maintenance.store import StorePass
from agentvisor.model.errors import AgentVisorError
from agentvisor.model.guest_calls import Query
from agentvisor.model.metrics import Metric
from agentvisor.temporal.services import Services, shared_services
from agentvisor.threads.agents import Agents

if TYPE_CHECKING:
    from aws_lambda_powertools.utilities.typing import LambdaContext

_CHORE_SECONDS = 300

logger = logging.getLogger(__name__)


@telemetry.observed("compaction")
def compaction(event: dict[str, Any], context: "LambdaContext") -> dict[str, int]:
    services = shared_services()
    shift, swept = Shift(services, event, context), Tally()
    if shift.is_first:
        pack_trail(services, _for_a_while())
        list_questions(services)
    tally = shift.visit_due(compaction_clause(shift.due_by), partial(compact_if_due, services))
    if shift.leads:
        store = StorePass(services.store, shift.due_by)
        swept = shift.visit_others(store.prefixes, store.job)
    return _finish(shift, Metric.THREADS_COMPACTED, tally, swept) | {"namespaces": swept.changed}


@telemetry.observed("retention")
def retention(event: dict[str, Any], context: "LambdaContext") -> dict[str, int]:
    services = shared_services()
    shift = Shift(services, event, context)
    if shift.is_first:
        expire_trail(services, shift.due_by)
        has_time, expired = _for_a_while(), expired_while_parked(services, shift.due_by)
        for thread_id in takewhile(lambda _: has_time(), expired):
            services.workflows.revive(thread_id)
        if shift.due_by.hour == 0 or event.get("exercise"):
            _exercise_guest(services)

    def tend(thread_id: str) -> Effect | None:
        if (effect := expire_if_due(services, thread_id)) is None:
            park_if_due(services, thread_id)
        return effect

    clauses = expiry_clause(services, shift.due_by), parking_clause(services, shift.due_by)
    tally = shift.visit_due(" OR ".join(f"({each})" for each in clauses if each), tend)
    return _finish(shift, Metric.THREADS_EXPIRED, tally, Tally())


def _exercise_guest(services: Services) -> None:
    """Lambda takes an image function out of service after some weeks without a call."""
    try:
        Agents(services).ask(Query(name="version"))
    except AgentVisorError as error:
        logger.warning("the guest did not answer its daily call: %s", error)


def _for_a_while() -> Callable[[], bool]:
    until = time.monotonic() + _CHORE_SECONDS
    return lambda: time.monotonic() < until


def _finish(shift: Shift, metric: Metric, threads: Tally, others: Tally) -> dict[str, int]:
    total, failed = threads.total.plus(others.total), len(threads.failures + others.failures)
    telemetry.measure(
        {
            metric: threads.changed,
            Metric.BYTES_FREED: total.freed_bytes,
            Metric.MAINTENANCE_FAILURES: failed,
        }
    )
    shift.hand_on()
    return {"threads": threads.changed, "failed": failed, "left": shift.left, **total._asdict()}
