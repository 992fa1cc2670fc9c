"""The line of background runs, as seen from outside."""

from collections.abc import Callable

from temporalio.client import Client, WorkflowExecutionStatus
from temporalio.service import RPCError

from agentvisor.model.errors import OverloadedError
from agentvisor.temporal.connection import Connection, is_absent
from agentvisor.workflow.background import LINE, WAITING_MEMO_KEY, Line
from agentvisor.workflow.messages import Place
from agentvisor.workflow.retries import TASK_TIMEOUT


class BackgroundLine:
    def __init__(self, connection: Connection, task_queue: str) -> None:
        self._temporal = connection
        self._task_queue = task_queue
        self._id = f"{self._task_queue}:background"

    def join(self, place: Place) -> str:
        """Returns the line's workflow id."""
        self._temporal.call(
            lambda client: client.start_workflow(
                "BackgroundWorkflow",
                Line(),
                id=self._id,
                task_queue=self._task_queue,
                task_timeout=TASK_TIMEOUT,
                priority=LINE,
                start_signal="join",
                start_signal_args=[place],
            )
        )
        return self._id

    def release(self, workflow_id: str) -> None:
        """For a thread whose workflow has been terminated, and so cannot."""

        async def signal(client: Client) -> None:
            try:
                await client.get_workflow_handle(self._id).signal("release", workflow_id)
            except RPCError as error:
                if not is_absent(error):
                    raise

        self._temporal.call(signal)

    def waiting(self) -> int:
        """It lags by the runs that a worker has yet to bring to the line."""

        async def read(client: Client) -> int:
            try:
                line = await client.get_workflow_handle(self._id).describe()
            except RPCError as error:
                if is_absent(error):
                    return 0
                raise
            is_over = line.status is WorkflowExecutionStatus.TERMINATED
            return 0 if is_over else int(await line.memo_value(WAITING_MEMO_KEY, 0))

        return self._temporal.call(read)

    def check_room(self, runs: int, max_waiting: int, is_repeat: Callable[[], bool]) -> None:
        """An empty line takes any batch, and a full one a batch that it has begun to take."""
        waiting = self.waiting()
        if waiting and waiting + runs > max_waiting and not is_repeat():
            raise OverloadedError(
                f"{waiting:,} background runs are waiting, and background.max_waiting is "
                f"{max_waiting:,}"
            )
