"""Small jobs that must get done, each in a workflow of its own so that no thread waits for it."""

from datetime import timedelta

from temporalio import workflow
from temporalio.common import RetryPolicy

from agentvisor.control.messages import Discard, Notice

_TIMEOUT = timedelta(seconds=45)
_BACKING_OFF = RetryPolicy(
    initial_interval=timedelta(seconds=1), maximum_interval=timedelta(minutes=10)
)


@workflow.defn
class WebhookWorkflow:
    @workflow.run
    async def run(self, notice: Notice) -> None:
        await workflow.execute_activity(
            "notify",
            notice,
            start_to_close_timeout=_TIMEOUT,
            schedule_to_close_timeout=timedelta(seconds=notice.seconds),
            retry_policy=_BACKING_OFF,
        )


@workflow.defn
class DiscardWorkflow:
    """Deletes a response that was too large to return, once its link has expired."""

    @workflow.run
    async def run(self, discard: Discard) -> None:
        await workflow.execute_activity(
            "discard", discard, start_to_close_timeout=_TIMEOUT, retry_policy=_BACKING_OFF
        )
