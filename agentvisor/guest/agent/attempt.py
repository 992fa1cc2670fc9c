"""An attempt, inside the agent process."""

import os
import threading

from agentvisor.guest.agent.failures import failure_of, kind_of
from agentvisor.guest.agent.link import Link
from agentvisor.guest.agent.loading import Loader
from agentvisor.guest.agent.traces import trace_attempt
from agentvisor.guest.messages import (
    CLEAN_UP_SECONDS,
    RunDone,
    RunJob,
    StepSaved,
)
from agentvisor.hosting import marks
from agentvisor.hosting.events import EventWriter
from agentvisor.hosting.host import Attempt, Host, Outcome
from agentvisor.hosting.leases import watch_lease
from agentvisor.hosting.pace import Pace
from agentvisor.hosting.results import commit_result
from agentvisor.hosting.stops import heeding_stop
from agentvisor.langgraph.hosted import allowlist
from agentvisor.model.attempts import Kind, Report
from agentvisor.model.classify import Evidence
from agentvisor.model.errors import (
    ConflictError,
)
from agentvisor.model.runs import RunRequest
from agentvisor.storage import documents, keys
from agentvisor.storage.run_documents import require_request


class AttemptRunner:
    def __init__(self, loader: Loader, job: RunJob, host: Host, link: Link) -> None:
        self._loader = loader
        self._job = job
        self._host = host
        self._link = link
        self._cancelled: RunDone | None = None
        self._first_cancel = threading.Lock()

    def run(self) -> RunDone:
        host, ticket = self._host, self._job.ticket
        try:
            outcome = self._run_agent()
            result = outcome.status_view
            if result and not outcome.error:
                return RunDone(outcome.kind, ended=self._end(outcome, result.waiting))
            if result:
                commit_result(host, ticket, outcome, None)
            host.close()
            if host.own_cursor.failure:  # the agent may have swallowed it
                raise host.own_cursor.failure
        except BaseException as error:
            if host.session.log.has_staged:
                host.close()
            return self._cancelled or RunDone(kind_of(error, host), failure=failure_of(error))
        failure = failure_of(outcome.error) if outcome.error else None
        kind = kind_of(outcome.error, host) if outcome.error else outcome.kind
        return RunDone(kind, bool(result and result.waiting), failure, has_result=bool(result))

    def cancel(self, *, was_stopped: bool = False) -> None:
        """From any thread. An agent that unwinds in time ends the process itself."""
        if not self._first_cancel.acquire(blocking=False):
            return  # to unwind the agent again would cut its clean-up short
        self._cancelled = RunDone(Kind.CANCELLED, was_stopped=was_stopped)
        if self._host.unwind is None:
            self._leave()
            return
        # Nothing more is saved, so the thread is left as a kill would leave it.
        self._host.own_cursor.failure = ConflictError("the run was cancelled")
        self._host.unwind()
        leaving = threading.Timer(CLEAN_UP_SECONDS, self._leave)
        leaving.daemon = True
        leaving.start()

    def _leave(self) -> None:
        assert self._cancelled is not None
        self._link.send(self._cancelled)
        os._exit(0)

    def _run_agent(self) -> Outcome:
        host, job, ticket = self._host, self._job, self._job.ticket
        store, writer, run_id = host.session.log.store, host.session.writer, ticket.run_id
        request = self._request()
        spec, mark = request.spec, host.session.log.snapshot.attempt
        assert mark is not None
        agent = self._loader.load_to_run(spec.agent)
        pace = Pace(
            job.cut_at, job.margin, ticket.longest_step, lambda s: self._link.send(StepSaved(s))
        )
        watch_lease(store, run_id, self._loader.settings.streaming.rejoin_grace, self.cancel)
        writer.around_commit = lambda: heeding_stop(
            store, run_id, lambda: self.cancel(was_stopped=True)
        )
        if job.trace:
            trace_attempt(job.trace, writer)
        modes = spec.stream_modes
        with EventWriter(store, run_id, ticket.number, modes, is_first=job.is_first) as events:
            writer.before_commit = events.flush  # so a saved step's events are saved
            host.attempt = Attempt(
                run_id,
                spec,
                pace,
                events,
                mark.applied,
                mark.base,
                request.user,
                ticket.ordinal,
                request.lacks_scope,
                request.requested_by,
            )
            return agent.run(host, host.attempt)

    def _request(self) -> RunRequest:
        store, run_id = self._host.session.log.store, self._job.ticket.run_id
        if self._job.request is None:
            return require_request(store, run_id)
        return documents.decode(self._job.request, store.url + keys.run_request(run_id), RunRequest)

    def _end(self, outcome: Outcome, is_waiting: bool) -> Report:
        host, log = self._host, self._host.session.log
        assert host.attempt is not None
        ending = marks.ending_of(Evidence(reported=outcome.kind), log.snapshot.attempt).evolve(
            longest_step=host.attempt.pace.longest_step,
            waiting=is_waiting,
            blocked_types=allowlist.blocked_types(),
            has_result=True,
        )
        is_recorded = commit_result(host, self._job.ticket, outcome, ending)
        return Report(ending=ending, position=log.position, is_recorded=is_recorded)
