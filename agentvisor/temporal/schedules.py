"""The Temporal Schedules that keep crons' time. Each holds an id and times, and no content."""

from contextlib import suppress
from datetime import timedelta
from typing import NamedTuple

from temporalio.client import (
    Client,
    Schedule,
    ScheduleActionStartWorkflow,
    ScheduleAlreadyRunningError,
    ScheduleOverlapPolicy,
    SchedulePolicy,
    ScheduleSpec,
    ScheduleState,
    ScheduleUpdate,
)
from temporalio.service import RPCError, RPCStatusCode

from agentvisor.model.errors import InvalidError
from agentvisor.temporal.connection import Connection, is_absent

_SECONDS = 15.0


class Plan(NamedTuple):
    spec: ScheduleSpec
    catchup_window: timedelta
    paused: bool
    note: str
    """Tells one plan from another, as Temporal does not give a spec back as it was sent."""


class Schedules:
    def __init__(self, connection: Connection, task_queue: str) -> None:
        self._temporal = connection
        self._task_queue = task_queue

    def schedule_id(self, cron_id: str) -> str:
        return f"{self._task_queue}:cron/{cron_id}"

    def follows(self, cron_id: str, plan: Plan) -> bool:
        """Whether the cron has a schedule, and it is this one."""

        async def follows(client: Client) -> bool:
            try:
                found = await client.get_schedule_handle(self.schedule_id(cron_id)).describe()
            except RPCError as error:
                if is_absent(error):
                    return False
                raise
            state = found.schedule.state
            return (state.note, state.paused) == (plan.note, plan.paused)

        return self._temporal.call(follows, _SECONDS)

    def put(self, cron_id: str, plan: Plan) -> None:
        name = self.schedule_id(cron_id)
        schedule = Schedule(
            action=ScheduleActionStartWorkflow(
                "CronWorkflow", cron_id, id=name, task_queue=self._task_queue
            ),
            spec=plan.spec,
            # Whether runs may overlap is for the thread's multitask strategy to say.
            policy=SchedulePolicy(ScheduleOverlapPolicy.ALLOW_ALL, plan.catchup_window),
            state=ScheduleState(note=plan.note, paused=plan.paused),
        )

        async def put(client: Client) -> None:
            try:
                with suppress(ScheduleAlreadyRunningError):
                    await client.create_schedule(name, schedule)
                    return
                await client.get_schedule_handle(name).update(lambda _: ScheduleUpdate(schedule))
            except RPCError as error:
                if error.status is RPCStatusCode.INVALID_ARGUMENT:
                    raise InvalidError(f"Temporal refused the schedule: {error.message}") from None
                raise

        self._temporal.call(put, _SECONDS)

    def delete(self, cron_id: str) -> None:
        async def delete(client: Client) -> None:
            try:
                await client.get_schedule_handle(self.schedule_id(cron_id)).delete()
            except RPCError as error:
                if not is_absent(error):
                    raise

        self._temporal.call(delete, _SECONDS)
