"""Supervising one attempt: commit `begin`, watch the agent, commit `end`, and only then report."""

import logging
import math
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial

from agentvisor.guest.api_relay import ApiRelay
from agentvisor.guest.conversation import listen
from agentvisor.guest.heartbeats import Heartbeats
from agentvisor.guest.messages import (
    CLEAN_UP_SECONDS,
    Cancel,
    Exited,
    OpenThread,
    RunDone,
    RunJob,
    StepSaved,
)
from agentvisor.guest.processes import Child, ForkServer
from agentvisor.hosting import marks
from agentvisor.model.attempts import Ending, Kind, Report, Ticket
from agentvisor.model.classify import Evidence
from agentvisor.model.errors import AgentVisorError, ConfigError, DamageError, UnavailableError
from agentvisor.model.runs import Failure
from agentvisor.project.config import Project
from agentvisor.storage import documents, keys
from agentvisor.storage.log.log import DeletedError, Log
from agentvisor.temporal.pointers import AttemptPointers
from agentvisor.temporal.services import Services
from agentvisor.temporal.tokens import Reply, TaskToken
from agentvisor.threads.thread import Thread

_RESERVE_SHARE, _MIN_RESERVE, _MAX_RESERVE = 0.1, 1.0, 15.0
_MARGIN_SHARE = 0.15
_CHECK_SECONDS = 0.1
_OUTAGE_PATIENCE, _OUTAGE_PAUSE = 60.0, 0.5

logger = logging.getLogger(__name__)


class Supervisor:
    def __init__(
        self,
        services: Services,
        fork_server: ForkServer,
        ticket: Ticket,
        token: str,
        seconds: float,
    ) -> None:
        self._services = services
        self._fork_server = fork_server
        self._ticket = ticket
        self._token = TaskToken(services.temporal, token)
        self._pointers = AttemptPointers(services.workflows, ticket.thread_id)
        # The reserve is for committing `end` and reporting, once the agent has been stopped.
        reserve = min(max(seconds * _RESERVE_SHARE, _MIN_RESERVE), _MAX_RESERVE)
        self._cut_at = time.monotonic() + seconds - reserve
        self._margin = seconds * _MARGIN_SHARE
        self._longest_step = 0.0
        self._done: RunDone | None = None
        self._unsaved: Callable[[], None] | None = None
        """Writes the text of the agent's exception, which an outage kept from the bucket."""

    def supervise(self) -> Kind | None:
        """How the attempt ended, or None if this delivery had no part in it."""
        with ExitStack() as stack:
            heartbeats = stack.enter_context(Heartbeats(self._token, self._ticket, self._pointers))
            try:
                report = self._attempt(stack, heartbeats)
            except DeletedError:
                return None
            except (UnavailableError, DamageError) as error:
                # `begin` may or may not be in the log. The settle activity finds out.
                self._token.fail(Evidence(lambda_error=type(error).__name__))
                self._hand_back()
                return None
            if report is None:
                return None
            # If the report is lost, the heartbeat timeout leads settling to the same `end`.
            with suppress(UnavailableError):
                self._token.complete(report)
                self._hand_back()
        if report.ending.kind is Kind.AGENT_ERROR:
            self._outwait_outage()
        return report.ending.kind

    def _attempt(self, stack: ExitStack, heartbeats: Heartbeats) -> Report | None:
        ticket = self._ticket
        project = self._project()
        thread = Thread.find(self._services, ticket.thread_id)
        if thread is None or thread.generation.generation != ticket.generation:
            return None
        log = thread.open_log(prefetch=True, pointers=self._pointers)
        if project is None:
            return self._end(log, Evidence(reported=Kind.AGENT_ERROR))
        child = self._fork_server.fork()
        stack.callback(child.reap)
        try:
            if not marks.begin(log, ticket):
                child.kill()
                return self._end(log, Evidence()) if marks.has_moved(log, ticket) else None
            budget_at = time.monotonic() + ticket.time_left
            hand_off_by = self._cut_at if self._cut_at < budget_at else math.inf
            opened = OpenThread(thread.id, thread.summary.pending_writes, log.hand_over())
            child.send(RunJob(project, opened, ticket, hand_off_by, self._margin))
            relay = ApiRelay(child, thread, ticket.run_id)
            evidence = self._watch(child, relay, heartbeats, budget_at)
            if evidence and evidence.cut in ("cancel", "budget"):
                self._let_clean_up(child, relay)
        finally:
            if self._done is None:
                child.kill()
        return self._end(log, evidence) if evidence else None

    def _project(self) -> Project | None:
        try:
            project = Project.hosted(self._services.settings.project)
        except ConfigError as error:
            self._done = RunDone(
                Kind.AGENT_ERROR, failure=Failure(error="ConfigError", message=str(error))
            )
            return None
        self._fork_server.prepare(project.environment)
        return project

    def _watch(
        self, child: Child, relay: ApiRelay, heartbeats: Heartbeats, budget_at: float
    ) -> Evidence | None:
        """Wait until the agent ends or must be stopped. None if the attempt was settled meanwhile.

        The socket is read before the clocks. Otherwise a supervisor that had stalled would miss an
        exception waiting there, report a step cut short, and have that step replayed.
        """
        progressed = False
        while True:
            moment, reply = time.monotonic(), heartbeats.reply
            match news := listen(child, self._pointers, moment + _CHECK_SECONDS, relay):
                case StepSaved(longest_step):
                    progressed, self._longest_step = True, longest_step
                case RunDone(kind):
                    self._done = news
                    return Evidence(reported=kind)
                case Exited(code):
                    return Evidence(exit_code=code)
                case _ if reply is not Reply.HEARD:
                    return Evidence(cut="cancel") if reply is Reply.CANCELLED else None
                case _ if moment >= min(budget_at, self._cut_at):
                    return Evidence(
                        progressed=progressed, cut="budget" if moment >= budget_at else "deadline"
                    )

    def _let_clean_up(self, child: Child, relay: ApiRelay) -> None:
        """Whatever the agent then reports, the attempt ends as it was cut."""
        child.send(Cancel())
        until = min(time.monotonic() + CLEAN_UP_SECONDS, self._cut_at)
        while isinstance(listen(child, self._pointers, until, relay), StepSaved):
            pass

    def _end(self, log: Log, evidence: Evidence) -> Report | None:
        ticket, done = self._ticket, self._done
        ending = marks.ending_of(
            evidence, log.snapshot.attempt if marks.has_reached(log, ticket) else None
        )
        ending = ending.evolve(longest_step=self._longest_step, waiting=bool(done and done.waiting))
        ending = ending.evolve(blocked_types=done.blocked_types if done else ())
        try:
            proposal = self._pointers.proposal
            try:
                log.refresh(pointer_too=proposal is not None and proposal.replaces is not None)
            finally:
                # Store the agent's exception, unless its attempt had already been fenced.
                if done and done.failure and not marks.has_ended(log, ticket):
                    key = keys.run_failure(ticket.run_id, ticket.number)
                    self._unsaved = partial(documents.write, log.store, key, done.failure)
                    self._unsaved()
                    self._unsaved = None
            mark = marks.end(log, ticket, lambda _: ending)
        except AgentVisorError as error:
            logger.warning("attempt %d could not commit its end: %s", ticket.number, error)
            return Report(ending=ending, proposal=self._pointers.proposal)
        if mark.number != ticket.number or mark.ending is None:
            return None
        committed = Ending.model_validate_json(mark.ending)
        return Report(
            ending=committed, position=mark.end_position, proposal=self._pointers.proposal_at(log)
        )

    def _outwait_outage(self) -> None:
        """Retry storing the exception's text. The report goes first, so the run cannot restart."""
        give_up_at = min(self._cut_at, time.monotonic() + _OUTAGE_PATIENCE)
        while self._unsaved and time.monotonic() < give_up_at:
            time.sleep(_OUTAGE_PAUSE)
            with suppress(AgentVisorError):
                self._unsaved()
                return

    def _hand_back(self) -> None:
        self._services.workflows.ensure_taken(self._ticket.thread_id)
