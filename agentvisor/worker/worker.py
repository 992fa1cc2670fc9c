"""The Temporal worker: long-lived, or polling only while there is work."""

import asyncio
import signal
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any, TypeVar

from temporalio.api.enums.v1 import TaskQueueType
from temporalio.api.taskqueue.v1 import TaskQueue
from temporalio.api.workflowservice.v1 import DescribeTaskQueueRequest
from temporalio.client import Client
from temporalio.worker import Worker
from temporalio.worker.workflow_sandbox import SandboxedWorkflowRunner, SandboxRestrictions

from agentvisor import telemetry
from agentvisor.approvals.activities import ApprovalActivities
from agentvisor.crons.firing import CronActivities
from agentvisor.model.base import Frozen
from agentvisor.model.errors import AgentVisorError, ConfigError
from agentvisor.model.metrics import Metric
from agentvisor.model.settings import Settings
from agentvisor.temporal.lease import WorkerLease
from agentvisor.temporal.reporting import forward_core_logs
from agentvisor.temporal.services import Services
from agentvisor.temporal.worker.activities import Activities
from agentvisor.workflow.background import BackgroundWorkflow
from agentvisor.workflow.cron import CronWorkflow
from agentvisor.workflow.discard import DiscardWorkflow
from agentvisor.workflow.purge import PurgeWorkflow
from agentvisor.workflow.thread import ThreadWorkflow
from agentvisor.workflow.webhook import NoticeWorkflow, WebhookWorkflow

T = TypeVar("T")

WORKFLOWS = (
    ThreadWorkflow,
    PurgeWorkflow,
    WebhookWorkflow,
    NoticeWorkflow,
    DiscardWorkflow,
    CronWorkflow,
    BackgroundWorkflow,
)
_SHUTDOWN = timedelta(seconds=5)
_SLOTS = 64
_CACHED_WORKFLOWS = 4 * _SLOTS
# How long a task waits for a worker that was killed with its workflow in cache.
_STICKY_PATIENCE = timedelta(milliseconds=500)
_BACKLOG_SECONDS = 60
_CHECK_SECONDS = 0.1
_LAST_CALL_SECONDS = 0.25


def workflow_runner() -> SandboxedWorkflowRunner:
    # Each workflow has a converter of its own, which would build any deferred validator afresh.
    for model in Frozen.__subclasses__():
        model.model_rebuild()
    # Every replay builds a sandbox. Importing our modules anew would be most of it.
    return SandboxedWorkflowRunner(
        SandboxRestrictions.default.with_passthrough_modules("agentvisor", "pydantic_core")
    )


class ThreadWorker:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._task_queue = services.settings.temporal.task_queue
        self._activities = Activities(services)
        self._pool = _WatchedPool(2 * _SLOTS)

    def options(self) -> dict[str, Any]:
        """The arguments for Temporal's `Worker`."""
        return {
            "task_queue": self._task_queue,
            "workflows": WORKFLOWS,
            "activities": [
                *self._activities.all(),
                *CronActivities(self._services).all(),
                *ApprovalActivities(self._services, self._activities.stay_until).all(),
            ],
            "workflow_runner": workflow_runner(),
            "activity_executor": self._pool,
            "workflow_task_executor": self._pool,
            "max_concurrent_activities": _SLOTS,
            "max_concurrent_workflow_tasks": _SLOTS,
            "max_cached_workflows": _CACHED_WORKFLOWS,
            "sticky_queue_schedule_to_start_timeout": _STICKY_PATIENCE,
            "graceful_shutdown_timeout": _SHUTDOWN,
        }

    def run_until(self, stop: threading.Event) -> None:
        threading.Thread(target=self._report_backlog, args=[stop], daemon=True).start()
        self._poll(stop.is_set)

    def run_while_needed(self, seconds: float, idle_seconds: float) -> bool:
        """Poll until idle, for at most `seconds`. True if another worker should follow."""
        lease, started_at = WorkerLease(self._services.store), time.monotonic()
        check_at = started_at

        def is_surplus() -> bool:
            """Temporal shares tasks among all pollers, so under steady traffic none is idle."""
            nonlocal check_at
            if time.monotonic() < check_at:
                return False
            check_at = time.monotonic() + idle_seconds / 2
            if lease.take() or time.monotonic() < started_at + idle_seconds:
                return False
            with suppress(AgentVisorError):
                return not (self._is_expecting(idle_seconds) or self.has_backlog())
            return False

        def should_stop() -> bool:
            is_late = time.monotonic() >= started_at + seconds
            if not (is_late or self._is_idle(idle_seconds) or is_surplus()):
                return False
            lease.release()
            time.sleep(_LAST_CALL_SECONDS)  # for the task of whoever has just seen the lease held
            return True

        self._poll(should_stop)
        # A task that ran as the pollers stopped may have scheduled one that nobody has taken.
        return not (self._is_idle(idle_seconds) or lease.is_held())

    def has_backlog(self) -> bool:
        """The server caches this for 5 s, so it serves the schedule and nothing quicker."""
        return self._services.temporal.call(self._has_backlog)

    def _report_backlog(self, stop: threading.Event) -> None:
        """What the worker function's schedule does for it."""
        while not stop.wait(_BACKLOG_SECONDS):
            with suppress(AgentVisorError):
                self.has_backlog()

    def _poll(self, should_stop: Callable[[], bool]) -> None:
        async def poll(client: Client) -> None:
            async with Worker(client, **self.options()):
                self._pool.touch()  # a slow start is not idleness: nothing has been polled for yet
                while not await asyncio.to_thread(should_stop):
                    await asyncio.sleep(_CHECK_SECONDS)

        self._services.temporal.call(poll, timeout=None)

    def _is_idle(self, seconds: float) -> bool:
        return not self._is_expecting(seconds) and self._pool.idle_for() >= seconds

    def _is_expecting(self, seconds: float) -> bool:
        due = self._activities.needed_until
        return due is not None and (datetime.now(UTC) - due).total_seconds() < seconds

    async def _has_backlog(self, client: Client) -> bool:
        # Dead pollers stay listed, so only the backlog tells whether anything is waiting.
        backlog = 0
        for kind in TaskQueueType.TASK_QUEUE_TYPE_WORKFLOW, TaskQueueType.TASK_QUEUE_TYPE_ACTIVITY:
            request = DescribeTaskQueueRequest(
                namespace=client.namespace,
                task_queue=TaskQueue(name=self._task_queue),
                task_queue_type=kind,
                report_stats=True,
            )
            response = await client.workflow_service.describe_task_queue(request, retry=True)
            if not response.HasField("stats"):  # a server before 1.28 cannot tell
                return True
            backlog += response.stats.approximate_backlog_count
        telemetry.measure({Metric.WORKER_BACKLOG: backlog})
        return backlog > 0


def serve(settings: Settings) -> None:
    """Poll until SIGTERM or SIGINT."""
    if problem := settings.notice_problem:
        raise ConfigError(problem)
    telemetry.start("worker", settings)
    forward_core_logs()
    stop = threading.Event()
    for number in signal.SIGTERM, signal.SIGINT:
        signal.signal(number, lambda *_: stop.set())
    ThreadWorker(Services(settings)).run_until(stop)


class _WatchedPool(ThreadPoolExecutor):
    """Every workflow task and activity runs here, so it knows when the worker was last of use."""

    def __init__(self, size: int) -> None:
        super().__init__(size, thread_name_prefix="agentvisor-worker")
        self._running: set[Future[Any]] = set()
        self.touch()

    def submit(self, fn: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]:
        future = super().submit(fn, *args, **kwargs)
        self._running.add(future)
        future.add_done_callback(self._finished)
        return future

    def touch(self) -> None:
        self._used_at = time.monotonic()

    def idle_for(self) -> float:
        return -1 if self._running else time.monotonic() - self._used_at

    def _finished(self, future: Future[Any]) -> None:
        self.touch()
        self._running.discard(future)
