"""The worker function: woken on demand, and by a schedule in case a wake-up is lost."""

from typing import TYPE_CHECKING, Any

from agentvisor import telemetry
from agentvisor.temporal.reporting import forward_core_logs
from agentvisor.temporal.services import shared_services
from agentvisor.worker.worker import ThreadWorker

if TYPE_CHECKING:
    from aws_lambda_powertools.utilities.typing import LambdaContext

IDLE_SECONDS = 10.0
_SHUTDOWN_SECONDS = 10


@telemetry.observed("worker")
def handler(event: dict[str, Any], context: "LambdaContext") -> dict[str, bool]:
    forward_core_logs()
    services = shared_services()
    worker = ThreadWorker(services)
    # A wake-up may be for an update, which shows in no backlog.
    if not event.get("wake") and not worker.has_backlog():
        return {"polled": False}
    remaining = context.get_remaining_time_in_millis() / 1000
    if worker.run_while_needed(max(remaining - _SHUTDOWN_SECONDS, remaining / 2), IDLE_SECONDS):
        services.functions.wake_worker()
    return {"polled": True}
