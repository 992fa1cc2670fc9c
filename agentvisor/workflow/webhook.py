"""Delivering a run's webhook, in a workflow of its own so that no thread waits for it."""

from datetime import timedelta

from temporalio import workflow

from agentvisor.workflow.messages import Notice
from agentvisor.workflow.retries import BACKING_OFF, JOB_TIMEOUT


@workflow.defn(name="WebhookWorkflow")
class WebhookWorkflow:
    @workflow.run
    async def run(self, notice: Notice) -> None:
        await workflow.execute_activity(
            "notify",
            notice,
            start_to_close_timeout=JOB_TIMEOUT,
            schedule_to_close_timeout=timedelta(seconds=notice.seconds),
            retry_policy=BACKING_OFF,
        )
