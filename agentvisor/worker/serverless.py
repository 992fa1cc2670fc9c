"""The worker function, where Temporal's Serverless Workers invoke it instead of our wake-ups.

The SDK's own Lambda worker polls until the deadline, which would bill 15 minutes for each burst.
"""

from typing import TYPE_CHECKING, Any

from temporalio.common import VersioningBehavior, WorkerDeploymentVersion
from temporalio.worker import WorkerDeploymentConfig

from agentvisor.telemetry import observed
from agentvisor.temporal.reporting import forward_core_logs
from agentvisor.temporal.services import shared_services
from agentvisor.worker.handler import IDLE_SECONDS
from agentvisor.worker.worker import ThreadWorker

if TYPE_CHECKING:
    from aws_lambda_powertools.utilities.typing import LambdaContext

BUILD_ID = "live"
"""Serverless Workers demand a version. Every release replays every history, so one is enough."""

_SHUTDOWN_SECONDS = 10


class VersionedWorker(ThreadWorker):
    def options(self) -> dict[str, Any]:
        options = super().options()
        deployment = WorkerDeploymentConfig(
            version=WorkerDeploymentVersion(options["task_queue"], BUILD_ID),
            use_worker_versioning=True,
            default_versioning_behavior=VersioningBehavior.AUTO_UPGRADE,
        )
        return options | {"deployment_config": deployment}


@observed("worker")
def handler(event: object, context: "LambdaContext") -> None:
    forward_core_logs()
    seconds = context.get_remaining_time_in_millis() / 1000 - _SHUTDOWN_SECONDS
    VersionedWorker(shared_services()).run_while_needed(seconds, IDLE_SECONDS)
