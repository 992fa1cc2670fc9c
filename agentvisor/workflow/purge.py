"""The workflow that sees a deletion through, whatever becomes of the process that began it."""

from datetime import timedelta
from itertools import pairwise

from temporalio import workflow

from agentvisor.workflow.messages import Purge
from agentvisor.workflow.retries import UNTIL_IT_WORKS

_TIMEOUT = timedelta(minutes=5)


@workflow.defn(name="PurgeWorkflow")
class PurgeWorkflow:
    @workflow.run
    async def run(self, purge: Purge) -> None:
        await _do("erase", purge)
        for before, moment in pairwise([0, *sorted({purge.gc_grace, *purge.sweeps})]):
            await workflow.sleep(moment - before)
            # Within the grace a writer may trust its position, and must find its number taken.
            await _do("erase" if moment < purge.gc_grace else "free", purge)


async def _do(activity: str, purge: Purge) -> None:
    await workflow.execute_activity(
        activity, purge, start_to_close_timeout=_TIMEOUT, retry_policy=UNTIL_IT_WORKS
    )
