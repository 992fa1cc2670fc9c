"""One workflow for each thread: it holds the pointer, and runs one attempt at a time.

Threads sleep for months, so every change here must replay the histories saved under
`tests/workflow/histories`. Guard a change to the order of commands with `workflow.patched`.
"""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta
from types import NoneType
from typing import Any, NoReturn, TypeVar

from temporalio import exceptions, workflow

from agentvisor.model.attempts import Pulse, Report, Ticket
from agentvisor.model.classify import Evidence
from agentvisor.model.errors import AgentVisorError, UnavailableError
from agentvisor.model.phases import Phase
from agentvisor.model.pointer import Proposal
from agentvisor.model.runs import RunOrder, RunRecord
from agentvisor.model.threads import Outlook, Parked, ThreadSummary
from agentvisor.workflow.amendments import Amendment, Compacted
from agentvisor.workflow.attributes import COMPACT_AT, UPDATED_AT, attributes_of, values_of
from agentvisor.workflow.messages import (
    GUEST_LOST,
    MEMO_KEY,
    Notice,
    Nudge,
    Recording,
    Review,
    Rollback,
    Settlement,
    Unparking,
)
from agentvisor.workflow.retries import JOB_TIMEOUT, UNTIL_A_GUEST_BEGINS, UNTIL_IT_WORKS
from agentvisor.workflow.state import Cancellation, Dormant, Turn, WorkflowState
from agentvisor.workflow.version1 import Version1State

T = TypeVar("T")

# A worker that has just been woken replays the whole history, so it is kept short.
_DORMANT_HISTORY = 60
_BUSY_HISTORY = 300
# An attempt is bound to its execution, which cannot be renewed under it. Past this, other updates
# are refused until the attempt ends, so that Temporal's limit of 2,000 never shuts out a cancel.
_FULL_HISTORY = 3000
# Nobody wakes a worker for a timer, so this wait is shorter than a worker's idle time.
_CANCEL_PATIENCE = timedelta(seconds=8)
# The line may have been terminated, or have shed this thread.
_LINE_UP_AGAIN = timedelta(hours=1)
_STORAGE_TIMEOUT = timedelta(seconds=25)
_MOVING_TIMES: set[object] = {UPDATED_AT, COMPACT_AT}


@workflow.defn(name="ThreadWorkflow")
class ThreadWorkflow:
    """Handlers change the state before they await, so of two answers the second sees the first."""

    @workflow.init
    def __init__(self, state: WorkflowState | Dormant) -> None:
        self._state: WorkflowState
        if isinstance(state, Dormant):  # which no worker of version 1 can have read
            thread = workflow.memo_value(MEMO_KEY, type_hint=ThreadSummary)
            self._state = WorkflowState(thread=thread, accepted=state.accepted)
        else:
            self._state = Version1State.of(state)
        self._mirrored = self._state
        self._indexed = values_of(self._state.summary())
        self._upgrades_tried = self._short_paths_tried = 0
        self._has_short_path = False
        self._is_compacted = False

    @workflow.run
    async def run(self, state: WorkflowState | Dormant) -> None:
        self._upgrade()
        helpers = [asyncio.create_task(self._mirror()), asyncio.create_task(self._keep_time())]
        while True:
            await self._await_work()
            if self._should_renew():
                for helper in helpers:
                    helper.cancel()
                self._renew()
            if turn := self._state.spent_turn:
                await self._release(turn)
            elif self._state.awaits_turn:
                await self._await_turn()
            elif self._state.active:
                if await self._back_off():
                    await self._advance()
            elif self._state.is_to_park:
                if await self._park():
                    return
            elif at := self._state.parked_at:
                await _stubbornly("unpark", Unparking(**self._generation(), parked_at=at), NoneType)
                self._state = self._state.evolve(parked_at=None)
            else:
                await self._review(None)

    # A caller whose update a renewal cuts short goes on waiting by other means.
    @workflow.update(name="submit", unfinished_policy=workflow.HandlerUnfinishedPolicy.ABANDON)
    async def submit(self, order: RunOrder) -> ThreadSummary:
        self._upgrade()
        with _refusing():
            self._state = self._state.submitted(order, workflow.now())
        if self._takes_short_path() and order.is_awaited:
            await workflow.wait_condition(lambda: not self._state.is_on_first_try(order.run_id))
        return self._state.summary()

    @submit.validator
    def check_submit(self, order: RunOrder) -> None:
        with _refusing():
            self._check_room()
            self._upgraded().submitted(order, workflow.now())

    @workflow.update(name="cancel")
    def cancel(self, cancellation: Cancellation) -> None:
        self._upgrade()
        with _refusing():
            self._state = self._state.cancelled(cancellation).advanced(workflow.now())

    @workflow.update(name="amend")
    def amend(self, amendment: Amendment) -> None:
        self._upgrade()
        with _refusing():
            self._state = self._state.amended(amendment, workflow.now())
        is_done = isinstance(amendment.change, Compacted) and not self._state.thread.compact_at
        self._is_compacted = is_done and not self._is_version1()

    @amend.validator
    def check_amend(self, amendment: Amendment) -> None:
        with _refusing():
            self._check_room()

    @workflow.signal(name="publish")
    def publish(self, proposal: Proposal) -> None:
        self._state = self._state.published(proposal, workflow.now())

    @workflow.signal(name="nudge")
    def nudge(self, nudge: Nudge) -> None:
        self._upgrade()
        if not self._is_version1():
            self._state = self._state.nudged(nudge.after, workflow.now())

    @workflow.signal(name="admit")
    def admit(self, line: str) -> None:
        self._state = self._state.admitted(line)

    async def _await_work(self) -> None:

        def next_review() -> datetime | None:
            return self._state.next_review(workflow.now())

        def has_work() -> bool:
            is_due = (due := next_review()) is not None and due <= workflow.now()
            state = self._state
            has_chore = state.turn or state.is_to_park or state.parked_at
            return is_due or bool(state.active or has_chore) or self._should_renew()

        async def await_change(due: datetime | None) -> None:
            await _until(due, lambda: has_work() or next_review() != due)

        # Even a wait that is already over lets `_mirror` go first, as saved histories have it.
        await await_change(next_review())
        while not has_work():
            await await_change(next_review())

    async def _await_turn(self) -> None:
        line = await _stubbornly("line_up", workflow.info().workflow_id, str)
        await _until(
            workflow.now() + _LINE_UP_AGAIN,
            lambda: not self._state.awaits_turn or self._should_renew(),
        )
        if not self._state.awaits_turn:  # if it was not admitted, this gives up its place
            self._state = self._state.admitted(line)

    async def _release(self, turn: Turn) -> None:
        with suppress(exceptions.FailureError):  # the line has closed
            line = workflow.get_external_workflow_handle(turn.line)
            await line.signal("release", workflow.info().workflow_id)
        self._state = self._state.evolve(turn=None)

    async def _park(self) -> bool:
        """True if the bucket now holds all that there is to the thread."""
        self._state = self._state.evolve(is_to_park=False)
        if not (self._state.is_dormant and self._state.thread.may_be_parked):
            return False
        self._state = parked = self._state.evolve(parked_at=workflow.now())
        await _stubbornly("park", Parked(thread=parked.thread, at=workflow.now()), NoneType)
        return self._state == parked

    async def _advance(self) -> None:
        """Take the active run through one attempt, and through its end if that was the last."""
        self._state = self._state.dispatched()
        early = None
        if is_attempt := self._state.run.phase is Phase.RUNNING:
            ticket = self._state.ticket(workflow.now(), may_record=self._has_short_path)
            report = await self._attempt(ticket)
            if ticket.run_number and report.is_recorded:
                early = RunRecord.early(ticket, report.ending)
            self._state = self._state.reported(report, workflow.now())
        run = self._state.run
        if run.is_to_be_rolled_back and run.attempts:
            is_answer = run.order.bound_position is not None
            rollback = Rollback(**self._generation(), run_id=run.order.run_id, is_answer=is_answer)
            proposal = await _stubbornly("roll_back", rollback, Proposal)
            self._state = self._state.published(proposal, workflow.now())
        record = early if early and not run.is_to_be_rolled_back else run.record(workflow.now())
        is_reviewed = run.status.has_ended and self._state.is_run_reviewed
        # Whoever learns of a pause finds its questions listed. No caller waits for another review.
        listing = asyncio.create_task(self._review(record)) if is_reviewed and run.waiting else None
        # The record is stored first, so that whoever sees the run gone from the memo finds it.
        if record is not early:
            await self._record(record, is_new_attempt=is_attempt and not early)
        if listing:
            await listing
        # A rollback that was asked for meanwhile sends the run through here once more.
        is_outdated = self._state.run.is_to_be_rolled_back != run.is_to_be_rolled_back
        if run.status.has_ended and not is_outdated:
            self._state = self._state.concluded(record, workflow.now())
            await self._announce(run.order)
            if is_reviewed and not listing:
                await self._review(record)

    async def _record(self, record: RunRecord, *, is_new_attempt: bool) -> None:
        # Not a local activity, which would keep the workflow task open for as long as S3 is slow:
        # each task that times out doubles Temporal's wait for the next, up to ten minutes.
        recording = Recording(
            **self._generation(),
            record=record,
            next_attempt_at=self._state.run.not_before,
            is_new_attempt=is_new_attempt,
            earlier_attempts=self._state.run.earlier_attempts,
        )
        await _stubbornly("record_run", recording, NoneType)

    async def _review(self, record: RunRecord | None) -> None:
        """Bring the thread's agenda up to date, and start the run that is due if one is."""
        self._state = self._state.reviewing(workflow.now())
        review = Review(**self._generation(), at=workflow.now(), record=record)
        outlook = await _stubbornly("review", review, Outlook, JOB_TIMEOUT)
        self._state = self._state.reviewed(outlook)

    async def _announce(self, order: RunOrder) -> None:
        """The webhook is sent after the thread is free, or an immediate answer would get 409."""
        if order.notify_for is None:
            return
        with suppress(exceptions.WorkflowAlreadyStartedError):
            await workflow.start_child_workflow(
                "WebhookWorkflow",
                Notice(**self._generation(), run_id=order.run_id, seconds=order.notify_for),
                id=f"webhook:{order.run_id}",  # with no task queue in it, as a replay has another
                parent_close_policy=workflow.ParentClosePolicy.ABANDON,
            )

    async def _back_off(self) -> bool:
        """Wait until the active run may go on. False if a renewal or an upgrade came first."""
        not_before, was_version1 = self._state.run.not_before, self._is_version1()

        def is_overtaken() -> bool:
            return not self._is_version1() and (was_version1 or self._should_renew())

        if not_before:
            await _until(not_before, lambda: is_overtaken() or self._is_cancelling())
        return not is_overtaken()

    async def _keep_time(self) -> None:
        """Queue each scheduled run when it is due, whatever the active run is doing."""
        while True:
            await workflow.wait_condition(lambda: self._state.next_due is not None)
            await self._await_due(self._state.next_due or workflow.now())
            self._state = self._state.advanced(workflow.now())

    async def _await_due(self, due: datetime) -> None:
        await _until(due, lambda: self._state.next_due != due)

    async def _attempt(self, ticket: Ticket) -> Report:
        guest = workflow.start_activity(
            "dispatch",
            ticket,
            result_type=Report,
            start_to_close_timeout=timedelta(
                seconds=ticket.time_left + 2 * ticket.heartbeat_timeout
            ),
            heartbeat_timeout=timedelta(seconds=ticket.heartbeat_timeout),
            retry_policy=UNTIL_A_GUEST_BEGINS,
            cancellation_type=workflow.ActivityCancellationType.WAIT_CANCELLATION_COMPLETED,
        )
        await workflow.wait_condition(lambda: guest.done() or self._is_cancelling())
        if not guest.done():
            guest.cancel()
            with suppress(TimeoutError):
                await workflow.wait_condition(guest.done, timeout=_CANCEL_PATIENCE)
        if not guest.done() or guest.cancelled():
            guest.add_done_callback(lambda late: late.cancelled() or late.exception())
            return await self._settle(ticket, None)
        if failure := guest.exception():
            return await self._settle(ticket, failure.__cause__)
        report: Report = guest.result()
        if report.position is not None:
            return report
        self._state = self._state.published(report.proposal, workflow.now())
        return await _stubbornly("settle", Settlement(ticket=ticket, ending=report.ending), Report)

    async def _settle(self, ticket: Ticket, failure: BaseException | None) -> Report:
        """No report came. Read the real ending from the log, or commit one and fence the guest."""
        evidence, pulse = Evidence(), None
        if isinstance(failure, exceptions.TimeoutError):
            silent = failure.type is exceptions.TimeoutType.HEARTBEAT
            evidence = Evidence(temporal_timeout="heartbeat" if silent else "run")
            pulse = next(map(Pulse.model_validate, failure.last_heartbeat_details), None)
        elif isinstance(failure, exceptions.ApplicationError) and failure.type == GUEST_LOST:
            evidence = Evidence.model_validate(failure.details[0])
            pulse = next(map(Pulse.model_validate, failure.details[1:]), None)
        if self._is_cancelling():
            evidence = evidence.evolve(cut="cancel")
        if pulse:
            self._state = self._state.published(pulse.proposal, workflow.now())
        settlement = Settlement(
            ticket=ticket, evidence=evidence, last_alive_at=pulse.at if pulse else None
        )
        return await _stubbornly("settle", settlement, Report)

    async def _mirror(self) -> None:
        """Copy each change to the memo and search attributes, in the task that made it."""
        while True:
            await workflow.wait_condition(lambda: self._state is not self._mirrored)
            before, after = self._mirrored.summary(), self._state.summary()
            self._mirrored = self._state
            if after != before:
                workflow.upsert_memo({MEMO_KEY: after})
            values = values_of(after)
            changed = [key for key, value in values.items() if value != self._indexed[key]]
            # An upsert is billed, so the times that move during a run wait for its end.
            can_wait = after.active_run and not self._is_version1()
            if set(changed) - (_MOVING_TIMES if can_wait else set()):
                workflow.upsert_search_attributes([key.value_set(values[key]) for key in changed])
                self._indexed = values

    def _upgrade(self) -> None:
        """Leave version 1's rules, unless this is the replay of a task that followed them."""
        if self._is_version1():
            # Temporal remembers the verdict on each id, so every try needs its own.
            self._upgrades_tried += 1
            if self._takes_short_path() or workflow.patched(f"phases-{self._upgrades_tried}"):
                self._state = self._upgraded()

    def _takes_short_path(self) -> bool:
        """An older worker ignores `is_awaited` and `is_recorded`, and so must its tasks' replay."""
        if not self._has_short_path:
            self._short_paths_tried += 1
            self._has_short_path = workflow.patched(f"short-path-{self._short_paths_tried}")
        return self._has_short_path

    def _upgraded(self) -> WorkflowState:
        state = self._state
        return state.upgraded(workflow.now()) if isinstance(state, Version1State) else state

    def _is_version1(self) -> bool:
        return isinstance(self._state, Version1State)

    def _check_room(self) -> None:
        is_full = workflow.info().get_current_history_length() > _FULL_HISTORY
        if is_full and self._upgraded().holder:
            raise UnavailableError("the thread has had too many changes during one attempt")

    def _should_renew(self) -> bool:
        info = workflow.info()
        if self._is_compacted and self._state.is_dormant:  # it may now sleep for months
            return True
        limit = _BUSY_HISTORY if self._state.active else _DORMANT_HISTORY
        return info.get_current_history_length() > limit or info.is_continue_as_new_suggested()

    def _renew(self) -> NoReturn:
        state, summary = self._state, self._state.summary()
        carried: WorkflowState | Dormant = state
        if self._is_compacted and state.is_dormant:
            carried, summary = (
                Dormant(accepted=state.accepted[-8:]),
                summary.evolve(last_record=None),
            )
        workflow.continue_as_new(
            carried,
            memo={MEMO_KEY: summary},  # or it would go back to the one given at the start
            search_attributes=attributes_of(summary),
        )

    def _is_cancelling(self) -> bool:
        return self._state.run.order.cancel is not None

    def _generation(self) -> dict[str, Any]:
        thread = self._state.thread
        return {"thread_id": thread.thread_id, "generation": thread.pointer.generation}


async def _until(moment: datetime | None, is_over: Callable[[], bool]) -> None:
    if moment is None:
        await workflow.wait_condition(is_over)
    elif moment > workflow.now() and not is_over():
        with suppress(TimeoutError):
            await workflow.wait_condition(is_over, timeout=moment - workflow.now())


async def _stubbornly(
    activity: str, argument: object, result_type: type[T], timeout: timedelta = _STORAGE_TIMEOUT
) -> T:
    result: T = await workflow.execute_activity(
        activity,
        argument,
        result_type=result_type,
        start_to_close_timeout=timeout,
        retry_policy=UNTIL_IT_WORKS,
    )
    return result


@contextmanager
def _refusing() -> Iterator[None]:
    try:
        yield
    except AgentVisorError as error:
        raise exceptions.ApplicationError(str(error), type=error.code, non_retryable=True) from None
