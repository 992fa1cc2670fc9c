"""One firing of a cron. Its Temporal Schedule starts one of these at each time that is due."""

from datetime import datetime

from temporalio import workflow
from temporalio.common import RetryPolicy, SearchAttributeKey

from agentvisor.model.base import Frozen
from agentvisor.workflow.messages import Generation
from agentvisor.workflow.retries import BACKING_OFF, JOB_TIMEOUT

_DUE_AT = SearchAttributeKey.for_datetime("TemporalScheduledStartTime")
_FOR_SOME_HOURS = RetryPolicy(maximum_interval=BACKING_OFF.maximum_interval, maximum_attempts=30)
# A run that outlasts these leaves its thread to its ttl.
_LOOKS_AFTER_SECONDS = (2, 3, 5, 20, 60, 210, 600)


class Firing(Frozen):
    cron_id: str
    due_at: datetime


class Disposable(Generation):
    """A firing's own thread, which is to go once this run has ended."""

    run_id: str


@workflow.defn(name="CronWorkflow")
class CronWorkflow:
    @workflow.run
    async def run(self, cron_id: str) -> None:
        firing = Firing(cron_id=cron_id, due_at=workflow.info().typed_search_attributes[_DUE_AT])
        disposable = await workflow.execute_activity(
            "fire",
            firing,
            result_type=Disposable | None,  # type: ignore[arg-type]
            start_to_close_timeout=JOB_TIMEOUT,
            retry_policy=_FOR_SOME_HOURS,
        )
        if disposable:
            await _dispose_of(disposable)


async def _dispose_of(disposable: Disposable) -> None:
    for seconds in _LOOKS_AFTER_SECONDS:
        await workflow.sleep(seconds)
        if await workflow.execute_activity(
            "dispose", disposable, start_to_close_timeout=JOB_TIMEOUT, retry_policy=_FOR_SOME_HOURS
        ):
            return
