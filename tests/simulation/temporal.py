"""As much of Temporal as a thread's workflow and its activities rely on."""

import asyncio
from collections import deque
from datetime import UTC, datetime
from functools import partial
from types import SimpleNamespace

from temporalio import exceptions, workflow

from agentvisor.model.errors import NotFoundError, error_from
from agentvisor.temporal.client import Workflows
from agentvisor.temporal.tokens import Reply
from agentvisor.workflow.messages import GUEST_LOST, MEMO_KEY
from agentvisor.workflow.thread import ThreadWorkflow
from tests.simulation import kernel


class _Renewed(BaseException):
    pass


class _Async(Exception):
    pass


def _now():
    return datetime.fromtimestamp(kernel.current.time, UTC)


class Execution(asyncio.AbstractEventLoop):
    """One history of a workflow. As in Temporal, it is an event loop that moves in whole tasks."""

    running = None

    def __init__(self, server, state, memo):
        self.server, self.memo, self.events = server, memo, 0
        self.updates, self.conditions, self._ready = {}, [], deque()
        self.is_open = True
        Execution.running = self
        self.code = ThreadWorkflow(state)
        self._main = self.create_task(self._run(state))

    async def _run(self, state):
        try:
            return await self.code.run(state)
        except _Renewed as renewed:
            return renewed.args

    def activate(self, happening=lambda: None):
        if not self.is_open:
            return None
        Execution.running, self.events = self, self.events + 4
        asyncio._set_running_loop(self)
        try:
            return happening()
        finally:
            self._settle()
            asyncio._set_running_loop(None)
            if self._main.done():
                self.is_open = False
                self.server.closed(self, self._main.result())

    def _settle(self):
        while True:
            while self._ready:
                context, callback, arguments = self._ready.popleft()
                context.run(callback, *arguments)
            self.conditions = [each for each in self.conditions if not each[1].done()]
            for is_so, future in self.conditions:
                if is_so():
                    future.set_result(None)
            if not self._ready:
                return

    def call_soon(self, callback, *arguments, context):
        self._ready.append((context, callback, arguments))

    def create_future(self):
        return asyncio.Future(loop=self)

    def create_task(self, coroutine, **_):
        return asyncio.Task(coroutine, loop=self)

    def get_debug(self):
        return False

    def call_exception_handler(self, context):
        if isinstance(error := context.get("exception"), Exception):
            raise error


class WorkflowApi:
    """In the place of `temporalio.workflow`."""

    ActivityCancellationType = workflow.ActivityCancellationType
    now = staticmethod(_now)

    def patched(self, _):
        return True

    def info(self):
        events = Execution.running.events
        return SimpleNamespace(
            get_current_history_length=lambda: events, is_continue_as_new_suggested=lambda: False
        )

    def memo_value(self, *_, **__):
        return Execution.running.memo

    def upsert_memo(self, memo):
        Execution.running.memo = memo[MEMO_KEY]

    def upsert_search_attributes(self, _):
        pass

    def continue_as_new(self, state, memo, **_):
        raise _Renewed(state, memo[MEMO_KEY])

    async def wait_condition(self, is_so, timeout=None):
        execution = Execution.running
        future = execution.create_future()
        execution.conditions.append((is_so, future))

        def time_out():
            if not future.done():
                execution.activate(lambda: future.set_exception(TimeoutError()))

        if timeout is not None:
            kernel.current.after(timeout.total_seconds() + 0.001, time_out)
        await future

    def start_activity(self, name, argument, **options):
        return Execution.running.create_task(Activity(name, argument, **options).outcome())

    execute_activity = start_activity


class ActivityApi:
    """In the place of `temporalio.activity`."""

    def info(self):
        return kernel.current.process.info

    def raise_complete_async(self):
        raise _Async


class Activity:
    """It is tried until it works, but for a failure that its policy names. It is its own token."""

    def __init__(self, name, argument, start_to_close_timeout, heartbeat_timeout=None, **_):
        self._execution = execution = Execution.running
        self._work = partial(execution.server.activities[name], argument)
        self._patience = (heartbeat_timeout or start_to_close_timeout).total_seconds()
        self._future = execution.create_future()
        self._tries, self._details, self._alive_until = 0, [], None
        self._is_cancelled = False
        self._retry()

    async def outcome(self):
        while True:
            try:
                return await asyncio.shield(self._future)
            except asyncio.CancelledError:
                self._is_cancelled = True

    def heartbeat(self, pulse):
        def hear():
            if not self._is_started:
                return Reply.GONE
            self._details = [pulse.model_dump()]
            self._keep_alive()
            return Reply.CANCELLED if self._is_cancelled else Reply.HEARD

        return call("heartbeat", "", hear)

    def complete(self, report):
        return call("complete", "", partial(self._end, self._future.set_result, report))

    def fail(self, evidence):
        lost = exceptions.ApplicationError("lost", evidence, type=GUEST_LOST)
        return call("fail", "", lambda: self._fail(lost) if self._is_started else Reply.GONE)

    @property
    def _is_started(self):
        return self._execution.is_open and not self._future.done() and self._alive_until is not None

    def _retry(self):
        self._alive_until = None
        kernel.current.after(
            kernel.current.rng.random() * (0.3 if self._tries else 0.02), self._try
        )

    def _try(self):
        if self._future.done() or not self._execution.is_open:
            return
        self._tries = number = self._tries + 1
        self._keep_alive()

        def work():
            try:
                end = partial(self._end, self._future.set_result, self._work())
            except _Async:
                return
            except Exception as error:
                self._execution.server.judge(error)
                is_final = getattr(error, "type", None) == GUEST_LOST
                end = partial(self._fail, error) if is_final else self._retry
            call("respond", "", lambda: number == self._tries and self._is_started and end())

        kernel.current.spawn("worker", work).process.info = SimpleNamespace(
            attempt=number,
            started_time=_now(),
            heartbeat_details=self._details,
            workflow_id=self,
            workflow_run_id="",
            activity_id="",
            task_token=b"",
        )

    def _keep_alive(self):
        self._alive_until = until = kernel.current.time + self._patience
        kernel.current.after(
            self._patience, lambda: until == self._alive_until and self._time_out()
        )

    def _time_out(self):
        if self._is_cancelled:
            kind = exceptions.TimeoutType.HEARTBEAT
            self._fail(exceptions.TimeoutError("", type=kind, last_heartbeat_details=self._details))
        else:
            self._retry()

    def _fail(self, cause):
        failure = exceptions.FailureError("the activity failed")
        failure.__cause__ = cause
        return self._end(self._future.set_exception, failure)

    def _end(self, settle, outcome):
        if self._future.done() or not self._execution.is_open:
            return Reply.GONE
        self._execution.activate(partial(settle, outcome))
        return Reply.HEARD


def _at_once(handler):
    """No simulated caller stays for its run, so no handler awaits."""
    if not asyncio.iscoroutine(result := handler()):
        return result
    try:
        result.send(None)
    except StopIteration as returned:
        return returned.value
    raise AssertionError("the handler awaited")


def call(operation, key, request):
    kernel.current.step("before", operation, key)
    result = request()
    kernel.current.step("after", operation, key)
    return result


class Server(Workflows):
    """`judge` is shown each exception of an activity."""

    def __init__(self, revive, judge):
        self.revive, self.judge = revive, judge
        self.activities, self.executions = {}, {}

    def closed(self, execution, renewal):
        del self.executions[execution.memo.thread_id]
        if renewal:
            self._open(*renewal)

    def describe(self, thread_id, **_):
        return call("describe", thread_id, partial(self.memo, thread_id))

    def memo(self, thread_id):
        return (execution := self.executions.get(thread_id)) and execution.memo

    def start_as(self, state):
        thread_id = state.thread.thread_id

        def start():
            return thread_id not in self.executions and self._open(state, state.summary())

        return call("start", thread_id, start)

    def update(self, thread_id, name, argument, request_id):
        def apply(execution):
            if request_id not in execution.updates:
                handler = partial(getattr(execution.code, name), argument)
                execution.updates[request_id] = execution.activate(partial(_at_once, handler))
            return execution.updates[request_id]

        try:
            return self._send(thread_id, name, apply)
        except exceptions.ApplicationError as error:
            raise error_from(error.type, error.message) from None

    def _signal(self, thread_id, name, argument):
        def apply(execution):
            execution.activate(partial(getattr(execution.code, name), argument))

        self._send(thread_id, name, apply)

    def terminate(self, target):
        def close():
            if execution := self.executions.pop(target.thread_id, None):
                execution.is_open = False

        call("terminate", target.thread_id, close)

    def _send(self, thread_id, name, apply):
        def send():
            return [apply(execution)] if (execution := self.executions.get(thread_id)) else []

        for _ in range(2):
            if sent := call(name, thread_id, send):
                return sent[0]
            self.revive(thread_id)
        raise NotFoundError(f"thread {thread_id!r} was not found")

    def _open(self, state, memo):
        execution = self.executions[memo.thread_id] = Execution(self, state, memo)
        execution.activate()
        return True
