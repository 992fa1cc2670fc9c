"""What the workflows ask of a worker. Each is safe to repeat."""

from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from functools import partial
from typing import Any

from temporalio import activity
from temporalio.exceptions import ApplicationError

from agentvisor.hosting import marks
from agentvisor.model.attempts import Ending, Kind, Report, Ticket
from agentvisor.model.classify import Evidence
from agentvisor.model.errors import AgentVisorError, DamageError
from agentvisor.model.pointer import Proposal
from agentvisor.model.runs import Failure, RunRecord
from agentvisor.model.threads import Parked
from agentvisor.storage import documents, keys
from agentvisor.storage.blobs import BlobStore
from agentvisor.storage.events import EventLog
from agentvisor.storage.log.snapshot import AttemptMark
from agentvisor.storage.run_documents import read_request, write_record
from agentvisor.temporal.invoker import InvokeError
from agentvisor.temporal.pointers import AttemptPointers
from agentvisor.temporal.reporting import report_attempt
from agentvisor.temporal.services import Services
from agentvisor.temporal.tokens import address_of
from agentvisor.temporal.worker import erasure, webhooks
from agentvisor.workflow.messages import (
    GUEST_LOST,
    Discard,
    Generation,
    Notice,
    Place,
    Purge,
    Recording,
    Rollback,
    Settlement,
    Unparking,
)

_TRIES_FOR_EACH_COPY = 8


class Activities:
    def __init__(self, services: Services) -> None:
        self._services = services
        self.needed_until: datetime | None = None
        """When the last restart or short timer that this worker has heard of is due."""

    def stay_until(self, due: datetime) -> None:
        self.needed_until = max(due, self.needed_until or due)

    def all(self) -> list[Callable[..., Any]]:
        for_runs: list[Callable[..., Any]] = [
            self.line_up,
            self.dispatch,
            self.settle,
            self.record_run,
            self.roll_back,
            self.notify,
        ]
        return [*for_runs, self.erase, self.free, self.discard, self.park, self.unpark]

    @activity.defn(name="dispatch", no_thread_cancel_exception=True)
    def dispatch(self, ticket: Ticket) -> Report:
        """Start the guest and return at once. The guest completes this activity.

        Temporal tries it again when no heartbeat has come. If the attempt has yet to begin, its
        event is waiting for a sandbox, and keeps its place. Or it is lost, so copies follow.
        """
        info, services = activity.info(), self._services
        if info.attempt > 1 and not self._is_yet_to_begin(ticket, info.started_time):
            silence = Evidence(temporal_timeout="heartbeat")
            raise ApplicationError(
                "no heartbeat", silence, *info.heartbeat_details, type=GUEST_LOST
            )
        try:
            if info.attempt in (1, 2, 4) or info.attempt % _TRIES_FOR_EACH_COPY == 0:
                event = {"ticket": ticket.model_dump(mode="json"), **address_of(info)}
                services.functions.send_to_guest(event | services.access_to(ticket.thread_id))
        except AgentVisorError as error:
            cause = error.error_type if isinstance(error, InvokeError) else type(error).__name__
            raise ApplicationError(
                str(error), Evidence(lambda_error=cause), type=GUEST_LOST
            ) from None
        activity.raise_complete_async()

    def _is_yet_to_begin(self, ticket: Ticket, tried_at: datetime) -> bool:
        """Or its guest began only now, and so has reached this try with a heartbeat."""
        target = Generation(thread_id=ticket.thread_id, generation=ticket.generation)
        pointers = AttemptPointers(self._services.workflows, ticket.thread_id)
        with suppress(AgentVisorError):  # which settling will meet, and outwait
            log = self._services.open_log(target, pointers)
            if (mark := log.snapshot.attempt) is None or mark.number < ticket.number:
                return True
            is_new = (mark.began_at or 0) >= tried_at.timestamp()
            return is_new and not marks.has_ended(log, ticket)
        return False

    @activity.defn(name="line_up", no_thread_cancel_exception=True)
    def line_up(self, workflow_id: str) -> str:
        max_runs = self._services.settings.background.max_runs
        return self._services.background.join(Place(workflow_id=workflow_id, max_runs=max_runs))

    @activity.defn(name="park", no_thread_cancel_exception=True)
    def park(self, copy: Parked) -> None:
        self._services.parked.add(copy)

    @activity.defn(name="unpark", no_thread_cancel_exception=True)
    def unpark(self, target: Unparking) -> None:
        prefix = keys.generation_prefix(target.thread_id, target.generation)
        self._services.parked.remove(prefix, target.parked_at)

    @activity.defn(name="settle", no_thread_cancel_exception=True)
    def settle(self, settlement: Settlement) -> Report:
        ticket = settlement.ticket
        target = Generation(thread_id=ticket.thread_id, generation=ticket.generation)
        pointers = AttemptPointers(self._services.workflows, ticket.thread_id)

        def decide(mark: AttemptMark | None) -> Ending:
            if settlement.ending:
                return settlement.ending
            progressed = mark is not None and log.snapshot.count >= mark.first_order
            evidence = settlement.evidence.evolve(began=mark is not None, progressed=progressed)
            ending = marks.ending_of(evidence, mark)
            # Lambda reports a failure at once, so the attempt was alive until now.
            if mark and evidence.lambda_error:
                return ending
            last_alive = settlement.last_alive_at if mark else None
            return ending.evolve(last_alive_at=last_alive or ending.started_at or ticket.issued_at)

        try:
            log = self._services.open_log(target, pointers)
            mark = marks.end(log, ticket, decide)
            # Fence the events after the log, or a live guest could save a step but not its events.
            _fence_events(log.store, ticket)
        except DamageError as error:
            failure = Failure(error=type(error).__name__, message=str(error))
            store = self._services.store_of(target)
            documents.write(store, keys.run_failure(ticket.run_id, ticket.number), failure)
            return Report(ending=marks.ending_of(Evidence(reported=Kind.DAMAGE)))
        if mark.number != ticket.number or mark.ending is None:
            return Report(ending=marks.ending_of(Evidence(reported=Kind.CONFLICT)))
        ending = Ending.model_validate_json(mark.ending)
        return Report(
            ending=ending, position=mark.end_position, proposal=Proposal(pointer=log.pointer)
        )

    @activity.defn(name="record_run", no_thread_cancel_exception=True)
    def record_run(self, recording: Recording) -> None:
        record, due = recording.record, recording.next_attempt_at
        store, key = self._services.store_of(recording), keys.run_record(record.run_id)
        if recording.earlier_attempts:
            with suppress(DamageError):  # which costs the record its early attempts, and no more
                earlier = documents.require(store, key, RunRecord).attempts
                attempts = (*earlier[: recording.earlier_attempts], *record.attempts)
                record = record.evolve(attempts=attempts)
        write_record(store, record)
        if recording.is_new_attempt:
            report_attempt(recording.thread_id, record)
        if due and not record.status.has_ended:
            self.stay_until(due)

    @activity.defn(name="roll_back", no_thread_cancel_exception=True)
    def roll_back(self, rollback: Rollback) -> Proposal:
        pointers = AttemptPointers(self._services.workflows, rollback.thread_id)
        try:
            log = self._services.open_log(rollback, pointers)
            undoing = partial(
                marks.undoing, run_id=rollback.run_id, keeps_writes=rollback.is_answer
            )
            if changes := log.read(undoing):
                log.commit(changes, at=log.position)
        except DamageError:
            # The run has reported the damage, and keeping the thread busy would not help.
            pointer = pointers.read()
            assert pointer is not None
            return Proposal(pointer=pointer)
        return Proposal(pointer=log.pointer)

    @activity.defn(name="notify", no_thread_cancel_exception=True)
    def notify(self, notice: Notice) -> None:
        webhooks.notify(self._services, notice)

    @activity.defn(name="discard", no_thread_cancel_exception=True)
    def discard(self, discard: Discard) -> None:
        self._services.store.delete([discard.key])

    @activity.defn(name="erase", no_thread_cancel_exception=True)
    def erase(self, purge: Purge) -> None:
        erasure.erase(self._services, purge)

    @activity.defn(name="free", no_thread_cancel_exception=True)
    def free(self, purge: Purge) -> None:
        erasure.free(self._services, purge)


def _fence_events(store: BlobStore, ticket: Ticket) -> None:
    with suppress(DamageError):  # the stream's readers report it
        request = read_request(store, ticket.run_id)
        if request and request.spec.stream_modes:
            EventLog(store, ticket.run_id).fence(ticket.number)
