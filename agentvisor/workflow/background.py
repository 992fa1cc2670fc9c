"""The stack's line of background runs. It admits a few at a time, and closes when it is empty."""

import asyncio
from datetime import datetime, timedelta
from itertools import accumulate, islice

from temporalio import exceptions, workflow
from temporalio.common import Priority

from agentvisor.model.base import Frozen
from agentvisor.workflow.messages import Place

WAITING_MEMO_KEY = "waiting"
# A batch puts many tasks on the queue at once. Other work has the default, 3, and goes first.
LINE, BACKGROUND_THREAD = Priority(4), Priority(5)

_LONGEST_HISTORY = 1000
# Temporal takes a payload of 2 MB. Threads beyond this are shed, and line up again by themselves.
_CARRIED_BYTES = 1_500_000
_ROLL_CALL = timedelta(minutes=2)


class Line(Frozen):
    """Of threads' workflow ids. A thread has one run in line at most."""

    max_runs: int = 1
    admitted: tuple[str, ...] = ()
    waiting: tuple[str, ...] = ()
    roll_call_at: datetime | None = None


@workflow.defn(name="BackgroundWorkflow")
class BackgroundWorkflow:
    """To admit a thread again is harmless: one that has no use for its turn gives it back.

    So a roll call frees the turn of a thread whose release was lost.
    """

    @workflow.init
    def __init__(self, line: Line) -> None:
        self._max_runs = line.max_runs
        self._admitted = dict.fromkeys(line.admitted)
        self._waiting = dict.fromkeys(line.waiting)
        self._roll_call_at = line.roll_call_at or workflow.now() + _ROLL_CALL
        self._published = len(line.waiting)

    @workflow.run
    async def run(self, line: Line) -> None:
        timer = self._start_timer()
        while self._admitted or self._waiting:
            if self._should_renew():
                timer.cancel()
                workflow.continue_as_new(self._line(), memo={WAITING_MEMO_KEY: len(self._waiting)})
            called = list(islice(self._waiting, self._room()))
            for workflow_id in called:
                self._admitted[workflow_id] = self._waiting.pop(workflow_id)
            if timer.done():
                called, self._roll_call_at = list(self._admitted), workflow.now() + _ROLL_CALL
                timer = self._start_timer()
            if self._published != len(self._waiting):
                self._published = len(self._waiting)
                workflow.upsert_memo({WAITING_MEMO_KEY: self._published})
            await asyncio.gather(*map(self._admit, called))
            await self._await_change(timer)
        timer.cancel()

    @workflow.signal(name="join")
    def join(self, place: Place) -> None:
        self._max_runs = place.max_runs
        if place.workflow_id not in self._admitted:
            self._waiting.setdefault(place.workflow_id)

    @workflow.signal(name="release")
    def release(self, workflow_id: str) -> None:
        self._admitted.pop(workflow_id, None)
        self._waiting.pop(workflow_id, None)

    async def _admit(self, workflow_id: str) -> None:
        thread = workflow.get_external_workflow_handle(workflow_id)
        try:
            await thread.signal("admit", workflow.info().workflow_id)
        except exceptions.FailureError:
            self.release(workflow_id)

    async def _await_change(self, timer: "asyncio.Task[None]") -> None:
        def has_changed() -> bool:
            may_admit = bool(self._waiting and self._room())
            is_outdated = self._published != len(self._waiting) or not self._admitted
            return may_admit or is_outdated or timer.done() or self._should_renew()

        await workflow.wait_condition(has_changed)

    def _start_timer(self) -> "asyncio.Task[None]":
        left = max(self._roll_call_at - workflow.now(), timedelta(seconds=1))
        return asyncio.create_task(workflow.sleep(left))

    def _room(self) -> int:
        return max(self._max_runs - len(self._admitted), 0)

    def _should_renew(self) -> bool:
        return workflow.info().get_current_history_length() > _LONGEST_HISTORY

    def _line(self) -> Line:
        sizes = accumulate(len(each.encode()) + 3 for each in self._waiting)
        return Line(
            max_runs=self._max_runs,
            admitted=tuple(self._admitted),
            waiting=tuple(islice(self._waiting, sum(size <= _CARRIED_BYTES for size in sizes))),
            roll_call_at=self._roll_call_at,
        )
