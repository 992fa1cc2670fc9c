"""Delivering a run's webhook or a question's notice, in workflows that no thread waits for."""

from datetime import timedelta

from temporalio import workflow

from agentvisor.workflow.messages import Announcement, Notice
from agentvisor.workflow.retries import BACKING_OFF, JOB_TIMEOUT


@workflow.defn(name="WebhookWorkflow")
class WebhookWorkflow:
    @workflow.run
    async def run(self, notice: Notice) -> None:
        await _deliver("notify", notice)


@workflow.defn(name="NoticeWorkflow")
class NoticeWorkflow:
    @workflow.run
    async def run(self, announcement: Announcement) -> None:
        await _deliver("announce", announcement)


async def _deliver(activity: str, message: Notice | Announcement) -> None:
    await workflow.execute_activity(
        activity,
        message,
        start_to_close_timeout=JOB_TIMEOUT,
        schedule_to_close_timeout=timedelta(seconds=message.seconds),
        retry_policy=BACKING_OFF,
    )
