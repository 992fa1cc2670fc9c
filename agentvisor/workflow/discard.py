"""Deleting a response that was too large to return, once its link has expired."""

from temporalio import workflow

from agentvisor.workflow.messages import Discard
from agentvisor.workflow.retries import BACKING_OFF, JOB_TIMEOUT


@workflow.defn(name="DiscardWorkflow")
class DiscardWorkflow:
    @workflow.run
    async def run(self, discard: Discard) -> None:
        await workflow.execute_activity(
            "discard", discard, start_to_close_timeout=JOB_TIMEOUT, retry_policy=BACKING_OFF
        )
