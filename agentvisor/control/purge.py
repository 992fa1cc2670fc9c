"""The workflow that sees a deletion through, whatever becomes of the process that began it."""

from datetime import timedelta

from temporalio import workflow

from agentvisor.control.messages import Purge
from agentvisor.control.workflow import UNTIL_IT_WORKS

_TIMEOUT = timedelta(minutes=5)


@workflow.defn
class PurgeWorkflow:
    @workflow.run
    async def run(self, purge: Purge) -> None:
        await workflow.execute_activity(
            "erase", purge, start_to_close_timeout=_TIMEOUT, retry_policy=UNTIL_IT_WORKS
        )
        # Until then a paused writer may still trust its position, and must find its number taken.
        await workflow.sleep(timedelta(seconds=purge.gc_grace))
        await workflow.execute_activity(
            "free", purge, start_to_close_timeout=_TIMEOUT, retry_policy=UNTIL_IT_WORKS
        )
