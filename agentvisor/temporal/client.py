"""Thread workflows, as seen from outside."""

import asyncio
import hashlib
import uuid
from base64 import b64decode, b64encode
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from contextlib import suppress
from datetime import timedelta
from functools import partial
from typing import Any, TypeVar

from temporalio.api.enums.v1 import IndexedValueType
from temporalio.api.operatorservice.v1 import AddSearchAttributesRequest
from temporalio.client import (
    Client,
    WorkflowExecution,
    WorkflowExecutionDescription,
    WorkflowExecutionStatus,
    WorkflowHandle,
    WorkflowUpdateFailedError,
    WorkflowUpdateRPCTimeoutOrCancelledError,
)
from temporalio.common import Priority, WorkflowIDConflictPolicy, WorkflowIDReusePolicy
from temporalio.exceptions import ApplicationError, WorkflowAlreadyStartedError
from temporalio.service import RPCError, RPCStatusCode

from agentvisor.model.attempts import Pulse
from agentvisor.model.base import Frozen
from agentvisor.model.errors import ConfigError, NotFoundError, error_from
from agentvisor.model.pointer import Proposal
from agentvisor.model.threads import ThreadSummary
from agentvisor.temporal import updates
from agentvisor.temporal.connection import CALL_SECONDS, Connection, is_absent
from agentvisor.workflow.amendments import Amendment, Change
from agentvisor.workflow.attributes import SEARCH_ATTRIBUTES, attributes_of
from agentvisor.workflow.background import BACKGROUND_THREAD
from agentvisor.workflow.messages import MEMO_KEY, Announcement, Discard, Generation, Nudge, Purge
from agentvisor.workflow.retries import TASK_TIMEOUT
from agentvisor.workflow.state import WorkflowState

T = TypeVar("T")

WAKE_AFTER_SECONDS = 0.25
# Repeat the wake-up, since the scheduled backlog check cannot see a waiting update.
_WAKE_AGAIN_SECONDS = 5.0
_MAX_PAGE = 1000
_UPDATE_SECONDS = 15.0
_MAX_ID_BYTES = 255  # what Temporal's tables take on PostgreSQL and MySQL


class Workflows:
    """`wake` starts a worker, and is None where one is always running.

    `revive` gives a parked thread a workflow again, and is false if the thread is not parked.
    """

    def __init__(
        self,
        connection: Connection,
        task_queue: str,
        wake: Callable[[], None] | None,
        revive: Callable[[str], bool],
    ) -> None:
        self.revive = revive
        self._temporal = connection
        self._task_queue = task_queue
        self._wake = wake

    def workflow_id(self, thread_id: str) -> str:
        """The task queue comes first, so that two stacks can share a namespace."""
        if len((plain := f"{self._task_queue}/{thread_id}").encode()) <= _MAX_ID_BYTES:
            return plain
        return f"{self._task_queue}:thread/{hashlib.sha256(thread_id.encode()).hexdigest()[:32]}"

    def describe(self, thread_id: str, *, freshest: bool = False) -> ThreadSummary | None:
        """The thread's memo. It needs no worker.

        With `freshest`, the pointer also has what a running attempt last put in a heartbeat.
        That is for reading only: collection goes by the memo alone.
        """

        async def describe(client: Client) -> ThreadSummary | None:
            if (description := await self._describe(client, thread_id)) is None:
                return None
            summary = await description.memo_value(MEMO_KEY, type_hint=ThreadSummary)
            for activity in description.raw_description.pending_activities if freshest else ():
                for payload in activity.heartbeat_details.payloads:
                    if proposal := Pulse.model_validate_json(payload.data).proposal:
                        summary = summary.evolve(pointer=summary.pointer.accept(proposal))
            return summary

        return self._temporal.call(describe)

    def start(self, summary: ThreadSummary) -> bool:
        """False if the thread already has a workflow."""
        return self.start_as(WorkflowState.first(summary))

    def start_as(self, state: WorkflowState) -> bool:
        summary = state.summary()

        async def start(client: Client) -> None:
            await client.start_workflow(
                "ThreadWorkflow",
                state,
                id=self.workflow_id(summary.thread_id),
                task_queue=self._task_queue,
                task_timeout=TASK_TIMEOUT,
                memo={MEMO_KEY: summary},
                search_attributes=attributes_of(summary),
                priority=BACKGROUND_THREAD if state.awaits_turn else Priority.default,
            )

        async def start_once(client: Client) -> bool:
            try:
                await _registering(client, start)
            except WorkflowAlreadyStartedError:
                return False
            return True

        return self._temporal.call(start_once, _UPDATE_SECONDS)

    def update(
        self, thread_id: str, name: str, argument: Frozen, request_id: str
    ) -> ThreadSummary | None:
        """Send an update and wait for a worker's verdict. A `submit` gives the summary after it.

        `UnavailableError` means unknown: the update may still be applied.
        """
        result = self._updating(
            thread_id, lambda _, handle: handle.execute_update(name, argument, id=request_id)
        )
        return ThreadSummary.model_validate(result) if result else None

    def start_update(
        self, thread_id: str, name: str, argument: Frozen, request_id: str
    ) -> Future[ThreadSummary | None]:
        """As `update`, but it waits only until the update is accepted."""
        accepting = partial(updates.accept, name=name, argument=argument, request_id=request_id)
        return self._temporal.spawn(updates.summary_after(self._updating(thread_id, accepting)))

    def _updating(
        self, thread_id: str, request: Callable[[Client, WorkflowHandle[Any, Any]], Awaitable[T]]
    ) -> T:
        async def send(client: Client) -> T:
            handle = await self._handle(client, thread_id)
            while True:
                try:
                    return await request(client, handle)
                except WorkflowUpdateFailedError as error:
                    if isinstance(error.cause, ApplicationError) and error.cause.type != _OVERTAKEN:
                        raise error_from(error.cause.type, error.cause.message) from None
                except WorkflowUpdateRPCTimeoutOrCancelledError:
                    raise TimeoutError from None
                except RPCError as error:
                    if not is_absent(error) and error.status not in _PASSING:
                        raise
                # Continue-as-new overtook the update, unless the workflow is really gone.
                if await self._describe(client, thread_id) is None:
                    raise _AbsentError(thread_id)
                await asyncio.sleep(0.02)

        async def send_waking(client: Client) -> T:
            sending = asyncio.ensure_future(send(client))
            try:
                await asyncio.wait([sending], timeout=WAKE_AFTER_SECONDS)
                while self._wake and not sending.done():
                    await asyncio.to_thread(self._wake)
                    await asyncio.wait([sending], timeout=_WAKE_AGAIN_SECONDS)
                return await sending
            finally:
                sending.cancel()

        return self._reviving(thread_id, send_waking, _UPDATE_SECONDS)

    def publish(self, thread_id: str, proposal: Proposal) -> None:
        self._signal(thread_id, "publish", proposal)

    def nudge(self, thread_id: str, after: float = 0) -> None:
        """Have the thread's agenda reviewed. It wakes no worker."""
        self._signal(thread_id, "nudge", Nudge(after=after))

    def _signal(self, thread_id: str, name: str, argument: Frozen) -> None:
        async def signal(client: Client) -> None:
            try:
                await (await self._handle(client, thread_id)).signal(name, argument)
            except RPCError as error:
                if is_absent(error):
                    raise _AbsentError(thread_id) from None
                raise

        with suppress(_AbsentError):
            self._reviving(thread_id, signal, CALL_SECONDS)

    def _reviving(
        self, thread_id: str, request: Callable[[Client], Awaitable[T]], seconds: float
    ) -> T:
        try:
            return self._temporal.call(request, seconds)
        except _AbsentError:
            if not self.revive(thread_id):
                raise
        return self._temporal.call(request, seconds)

    def start_purge(self, purge: Purge) -> None:
        """Start a new purge, since a running one may miss what the caller is about to write."""
        workflow_id = f"{self._task_queue}:purge/{purge.generation}/{uuid.uuid4().hex[:8]}"
        self._temporal.call(
            lambda client: client.start_workflow(
                "PurgeWorkflow", purge, id=workflow_id, task_queue=self._task_queue
            )
        )

    def start_notice(self, announcement: Announcement) -> None:
        """At most once for each question and receiver."""
        name = f"{announcement.generation}/{announcement.interrupt_id}/{announcement.place}"

        async def start(client: Client) -> None:
            with suppress(WorkflowAlreadyStartedError):
                await client.start_workflow(
                    "NoticeWorkflow",
                    announcement,
                    id=f"{self._task_queue}:notice/{name}",
                    task_queue=self._task_queue,
                    id_reuse_policy=WorkflowIDReusePolicy.REJECT_DUPLICATE,
                )

        self._temporal.call(start)

    def start_discard(self, discard: Discard, after: float = 300) -> None:
        self._temporal.call(
            lambda client: client.start_workflow(
                "DiscardWorkflow",
                discard,
                id=f"{self._task_queue}:discard/{discard.key}",
                task_queue=self._task_queue,
                start_delay=timedelta(seconds=after),
                id_conflict_policy=WorkflowIDConflictPolicy.USE_EXISTING,
            )
        )

    def terminate(self, target: Generation) -> None:
        """End this generation's workflow, and never its successor's."""

        async def terminate(client: Client) -> None:
            while description := await self._describe(client, target.thread_id):
                summary = await description.memo_value(MEMO_KEY, type_hint=ThreadSummary)
                if summary.pointer.generation != target.generation:
                    return
                handle = client.get_workflow_handle(description.id, run_id=description.run_id)
                try:
                    await handle.terminate(reason="the thread was deleted")
                except RPCError as error:
                    if not is_absent(error):
                        raise

        self._temporal.call(terminate)

    def amend(self, target: Generation, change: Change) -> None:
        amendment = Amendment(generation=target.generation, change=change)
        self.update(target.thread_id, "amend", amendment, str(uuid.uuid4()))

    def thread_ids(self, where: str | None = None, limit: int | None = None) -> list[str]:
        """This stack's threads, less the parked. The list can lag, so nothing should rest on it."""

        async def collect(client: Client) -> list[str]:
            listed = client.list_workflows(self.query(where), limit=limit)
            return list(dict.fromkeys([await self._thread_id(found) async for found in listed]))

        return self._temporal.call(collect, timeout=120)

    def page(self, where: str, size: int, token: str) -> tuple[list[str], str | None]:
        """Some of `thread_ids`, and the token of the next page. The first page's is empty."""

        async def fetch(client: Client) -> tuple[list[str], str | None]:
            listed = client.list_workflows(
                self.query(where), page_size=size, next_page_token=b64decode(token) or None
            )
            await listed.fetch_next_page()
            ids = [await self._thread_id(found) for found in listed.current_page or ()]
            return ids, b64encode(listed.next_page_token or b"").decode() or None

        return self._listing(fetch)

    def summaries(self, where: str | None, limit: int | None = None) -> list[ThreadSummary]:
        """Summaries from Temporal's index, newest first. It can lag, or list a thread twice."""

        async def collect(client: Client) -> list[ThreadSummary]:
            page_size = min(limit or _MAX_PAGE, _MAX_PAGE)
            listed = client.list_workflows(self.query(where), limit=limit, page_size=page_size)
            return [
                await found.memo_value(MEMO_KEY, type_hint=ThreadSummary) async for found in listed
            ]

        return self._listing(collect)

    def count(self, where: str | None) -> int:
        return self._listing(lambda client: client.count_workflows(self.query(where))).count

    def _listing(self, request: Callable[[Client], Awaitable[T]]) -> T:
        return self._temporal.call(lambda client: _registering(client, request), _UPDATE_SECONDS)

    def query(self, where: str | None = None) -> str:
        ours = (
            "WorkflowType = 'ThreadWorkflow' AND ExecutionStatus = 'Running' "
            f"AND TaskQueue = '{self._task_queue}'"
        )
        return f"{ours} AND ({where})" if where else ours

    async def _thread_id(self, found: WorkflowExecution) -> str:
        if found.id.startswith(prefix := f"{self._task_queue}/"):
            return found.id.removeprefix(prefix)
        return (await found.memo_value(MEMO_KEY, type_hint=ThreadSummary)).thread_id

    def _workflow_ids(self, thread_id: str) -> list[str]:
        """Format version 1 used a long id as it was, where Temporal's store could take it."""
        return list(dict.fromkeys([self.workflow_id(thread_id), f"{self._task_queue}/{thread_id}"]))

    async def _handle(self, client: Client, thread_id: str) -> WorkflowHandle[Any, Any]:
        first, *others = self._workflow_ids(thread_id)
        found = await self._describe(client, thread_id) if others else None
        return client.get_workflow_handle(found.id if found else first)

    async def _describe(
        self, client: Client, thread_id: str
    ) -> WorkflowExecutionDescription | None:
        for workflow_id in self._workflow_ids(thread_id):
            if description := await _if_running(client.get_workflow_handle(workflow_id)):
                return description
        return None


class _AbsentError(NotFoundError):
    def __init__(self, thread_id: str) -> None:
        super().__init__(f"thread {thread_id!r} was not found")


async def _if_running(handle: WorkflowHandle[Any, Any]) -> WorkflowExecutionDescription | None:
    while True:
        try:
            description = await handle.describe()
        except RPCError as error:
            if is_absent(error):
                return None
            raise
        if description.status is not WorkflowExecutionStatus.CONTINUED_AS_NEW:
            return description if description.status is WorkflowExecutionStatus.RUNNING else None


_OVERTAKEN = "AcceptedUpdateCompletedWorkflow"
_PASSING = (
    RPCStatusCode.ABORTED,
    RPCStatusCode.RESOURCE_EXHAUSTED,
    RPCStatusCode.FAILED_PRECONDITION,
)


async def _registering(client: Client, request: Callable[[Client], Awaitable[T]]) -> T:
    """Make a request that needs our search attributes, adding them if the namespace lacks one."""
    registered = False
    while True:
        try:
            return await request(client)
        except RPCError as error:
            if "search attribute" not in error.message:
                raise
        # The server's cache learns of new attributes a moment after they are added.
        await (asyncio.sleep(0.2) if registered else register_search_attributes(client))
        registered = True


async def register_search_attributes(client: Client) -> None:
    for name, kind in SEARCH_ATTRIBUTES.items():
        label = "KEYWORD_LIST" if kind == "KeywordList" else kind.upper()
        request = AddSearchAttributesRequest(
            namespace=client.namespace,
            search_attributes={name: IndexedValueType.Value(f"INDEXED_VALUE_TYPE_{label}")},
        )
        try:
            await client.operator_service.add_search_attributes(request)
        except RPCError as error:
            if error.status is not RPCStatusCode.ALREADY_EXISTS:
                raise ConfigError(
                    f"namespace {client.namespace} lacks the {kind} search attribute {name}, "
                    f"and it could not be added: {error.message}"
                ) from error
