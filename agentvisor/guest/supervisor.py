"""Supervising one attempt: commit `begin`, watch the agent, commit `end`, and only then report."""

import logging
import math
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial

from agentvisor import aws
from agentvisor.guest.api_relay import ApiRelay
from agentvisor.guest.attempt_span import AttemptSpan
from agentvisor.guest.conversation import listen
from agentvisor.guest.forking import ForkServer, ForkServers
from agentvisor.guest.heartbeats import Heartbeats
from agentvisor.guest.learning import Learning
from agentvisor.guest.messages import (
    CLEAN_UP_SECONDS,
    Cancel,
    Exited,
    Libraries,
    OpenThread,
    RunDone,
    RunJob,
    StepSaved,
)
from agentvisor.guest.processes import Child
from agentvisor.hosting import marks
from agentvisor.hosting.stops import is_asked_to_stop
from agentvisor.model.attempts import Ending, Kind, Report, Ticket
from agentvisor.model.classify import Evidence
from agentvisor.model.clock import now
from agentvisor.model.errors import AgentVisorError, ConfigError, DamageError, UnavailableError
from agentvisor.model.phases import Phase
from agentvisor.model.runs import Failure, RunRecord
from agentvisor.model.threads import ThreadSummary
from agentvisor.project.review import safe_to_host
from agentvisor.storage import documents, keys
from agentvisor.storage.blobs import beside
from agentvisor.storage.log.log import DeletedError, Log
from agentvisor.temporal.pointers import AttemptPointers
from agentvisor.temporal.reporting import report_attempt
from agentvisor.temporal.services import Services
from agentvisor.temporal.tokens import Reply, TaskToken
from agentvisor.threads.thread import Thread

_RESERVE_SHARE, _MIN_RESERVE, _MAX_RESERVE = 0.1, 1.0, 15.0
_MARGIN_SHARE = 0.15
_HEARTBEAT_SHARE = 0.4  # of the timeout, so that one can be lost
_RETRY_PATIENCE = 10.0
_IMPORT_PATIENCE = 60.0
_CHECK_SECONDS = 0.1
_OUTAGE_PATIENCE, _OUTAGE_PAUSE = 60.0, 0.5

logger = logging.getLogger(__name__)


class Supervisor:
    def __init__(
        self,
        services: Services,
        fork_servers: ForkServers,
        ticket: Ticket,
        token: TaskToken,
        seconds: float,
    ) -> None:
        self._services = services
        self._fork_servers = fork_servers
        self._ticket = ticket
        self._token = token
        self._pointers = AttemptPointers(services.workflows, ticket.thread_id)
        # The reserve is for committing `end` and reporting, once the agent has been stopped.
        reserve = min(max(seconds * _RESERVE_SHARE, _MIN_RESERVE), _MAX_RESERVE)
        self._cut_at = time.monotonic() + seconds - reserve
        self._margin = seconds * _MARGIN_SHARE
        self._longest_step = 0.0
        self._span = AttemptSpan()
        self._learning: Learning | None = None
        self._done: RunDone | None = None
        self._unsaved: Callable[[], None] | None = None
        """Writes the text of the agent's exception, which an outage kept from the bucket."""

    def supervise(self) -> Kind | None:
        """How the attempt ended, or None if this delivery had no part in it."""
        with ExitStack() as stack:
            heartbeats = stack.enter_context(Heartbeats(self._token, self._pointers))
            try:
                report = self._attempt(stack, heartbeats) if self._check_in(heartbeats) else None
            except DeletedError:
                return None
            except (UnavailableError, DamageError) as error:
                # `begin` may or may not be in the log. The settle activity finds out.
                self._token.fail(Evidence(lambda_error=type(error).__name__))
                self._services.ensure_worker()
                return None
            if report is None:
                return None
            self._span.ended_as(report.ending.kind)
            if self._learning and self._done:
                self._learning.conclude(self._done, self._cut_at)
            # If the report is lost, the heartbeat timeout leads settling to the same `end`.
            with suppress(UnavailableError):
                if self._token.complete(report) is Reply.HEARD and report.is_recorded:
                    ticket = self._ticket
                    report_attempt(ticket.thread_id, RunRecord.early(ticket, report.ending))
                self._services.ensure_worker()
        if report.ending.kind is Kind.AGENT_ERROR:
            self._outwait_outage()
        if self._learning:
            self._learning.finish(min(self._cut_at, time.monotonic() + _IMPORT_PATIENCE))
        return report.ending.kind

    def _check_in(self, heartbeats: Heartbeats) -> bool:
        """Start the heartbeats. False if the event has waited, and nobody waits for it any more."""
        ticket, services = self._ticket, self._services
        interval = ticket.heartbeat_timeout * _HEARTBEAT_SHARE
        interval = min(services.settings.temporal.heartbeat_interval, interval)
        # The timeout has been running since the dispatch, through Lambda's queue and cold start.
        age = max(now() - ticket.issued_at.timestamp(), 0)
        give_up_at = time.monotonic() + _RETRY_PATIENCE
        while age >= interval and heartbeats.beat() is Reply.GONE:
            # To begin now would cost the run a restart, unless its activity is only between tries.
            summary = services.workflows.describe(ticket.thread_id)
            is_ours = summary and (summary.attempt_count, summary.phase) == (
                ticket.number,
                Phase.RUNNING,
            )
            if not is_ours or time.monotonic() > give_up_at:
                return False
            services.ensure_worker()
            time.sleep(_OUTAGE_PAUSE)
        store = services.store.under(keys.generation_prefix(ticket.thread_id, ticket.generation))
        is_stopped = partial(is_asked_to_stop, store, ticket.run_id)
        heartbeats.start(interval - age if age < interval else interval, interval, is_stopped)
        return True

    def _thread(self) -> Thread | None:
        """As the ticket has it. If that is too long ago, the log looks at the pointer itself."""
        ticket = self._ticket
        if ticket.pointer is None:
            return Thread.find(self._services, ticket.thread_id)
        summary = ThreadSummary(
            thread_id=ticket.thread_id,
            pointer=ticket.pointer,
            pending_writes=ticket.pending_writes,
            created_at=ticket.issued_at,
            updated_at=ticket.issued_at,
            agent=ticket.agent,
            attempt_count=ticket.number,
            active_run=ticket.run_id,
        )
        return Thread(self._services, summary, min(ticket.issued_at.timestamp(), now()))

    def _attempt(self, stack: ExitStack, heartbeats: Heartbeats) -> Report | None:
        ticket, thread = self._ticket, self._thread()
        if thread is None or thread.generation.generation != ticket.generation:
            return None
        agent = thread.summary.agent
        server = self._fork_server(agent)
        with beside(partial(thread.store.get, keys.run_request(ticket.run_id))) as request:
            log = thread.open_log(is_current=True, pointers=self._pointers)
        if server is None:
            return self._end(log, Evidence(reported=Kind.AGENT_ERROR))
        self._preload(server, agent, heartbeats)
        if heartbeats.reply is Reply.GONE:
            return None
        child = server.fork()
        self._learning = Learning(server, agent, child) if agent else None
        stack.callback(child.reap)
        try:
            is_first = log.snapshot.attempt is None or log.snapshot.attempt.run != ticket.run_id
            with beside(log.prefetch):
                has_begun = marks.begin(log, ticket)
            if not has_begun:
                child.kill()
                return self._end(log, Evidence()) if marks.has_moved(log, ticket) else None
            budget_at = time.monotonic() + ticket.time_left
            hand_off_by = self._cut_at if self._cut_at < budget_at else math.inf
            opened = OpenThread(thread.id, thread.summary.pending_writes, log.hand_over())
            job = RunJob(
                opened, ticket, hand_off_by, self._margin, request.result(), is_first, aws.lent_keys
            )
            child.send(job._replace(trace=self._span.open(stack, ticket, job.request)))
            relay = ApiRelay(child, thread, ticket.run_id)
            with beside(partial(_shorten_tail, log)):
                evidence = self._watch(child, relay, heartbeats, budget_at)
                if evidence and evidence.cut in ("cancel", "budget") and self._done is None:
                    self._let_clean_up(child, relay)
                if self._done is None:
                    child.kill()
        finally:
            if self._done is None:
                child.kill()
        if self._done and self._done.ended:
            return self._done.ended.evolve(proposal=self._pointers.proposal)
        return self._end(log, evidence) if evidence else None

    def _preload(self, server: ForkServer, agent: str | None, heartbeats: Heartbeats) -> None:
        """An import that hangs is left to the agent process, whose attempt it then times out."""
        seconds = min(self._cut_at - time.monotonic(), self._ticket.time_left)
        give_up_at = time.monotonic() + seconds / 2
        server.preload(
            agent, lambda: heartbeats.reply is Reply.HEARD and time.monotonic() < give_up_at
        )

    def _fork_server(self, agent: str | None) -> ForkServer | None:
        try:
            project = safe_to_host(self._services.settings)
        except ConfigError as error:
            self._done = RunDone(
                Kind.AGENT_ERROR, failure=Failure(error="ConfigError", message=str(error))
            )
            return None
        return self._fork_servers.prepared(project, agent)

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
                case Libraries() if self._learning:
                    self._learning.hear(news)
                case RunDone(kind):
                    self._done = news
                    return Evidence(cut="cancel") if news.was_stopped else Evidence(reported=kind)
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
        while isinstance(listen(child, self._pointers, until, relay), StepSaved | Libraries):
            pass

    def _end(self, log: Log, evidence: Evidence) -> Report | None:
        ticket, done = self._ticket, self._done
        ending = marks.ending_of(
            evidence, log.snapshot.attempt if marks.has_reached(log, ticket) else None
        )
        ending = ending.evolve(longest_step=self._longest_step)
        if done:
            ending = ending.evolve(
                waiting=done.waiting, blocked_types=done.blocked_types, has_result=done.has_result
            )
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


def _shorten_tail(log: Log) -> None:
    """Done while the agent works, so that no caller waits for it and the report carries it."""
    try:
        log.shorten_tail()
    except AgentVisorError as error:
        logger.warning("a fold of %s was put off: %s", log.store.url, error)
